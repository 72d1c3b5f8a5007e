"""The groups of dtypes that records name, and arithmetic that serves them all."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import COMPLEX, DIFFERENTIABLE, INTEGERS, Array, DType, all_dtypes

ALL = all_dtypes()
FLOATS = (un.bfloat16, un.float16, un.float32, un.float64)
INEXACT = (*FLOATS, *COMPLEX)
BITS = (un.bool, *INTEGERS)
REAL_NUMBERS = (*INTEGERS, *FLOATS)
NUMBERS = (*REAL_NUMBERS, *COMPLEX)
ORDERED = (un.bool, *REAL_NUMBERS)

__all__ = ["COMPLEX", "INTEGERS"]


def is_inexact(x: Any) -> bool:
    """Tell whether an array, a tensor or a handle holds floats or complex numbers."""
    return x.dtype in DIFFERENTIABLE


def widest_dtype(dtype: DType) -> DType:
    """Return complex128 for a complex dtype, and float64 for any other."""
    return un.complex128 if dtype.kind == "c" else un.float64


def widest(x: Array) -> Array:
    """Return the values in 64 bits for each part."""
    with np.errstate(all="ignore"):  # a signalling NaN warns
        return x.astype(widest_dtype(x.dtype), copy=False)


def inner(a: Array, b: Array) -> float:
    """Return the inner product in which a complex number is two real ones."""
    return float(np.sum(np.conj(a) * b).real)


def without_bfloat16(reference: Callable[[Sequence[Array]], Any], arrays: Sequence[Array]) -> Array:
    """Run a reference that knows no bfloat16: in float32, rounded where float16 would be."""

    def in_dtype(dtype: DType, limit: float) -> Array:
        narrow = (
            np.clip(widest(x), -limit, limit) if x.dtype == un.bfloat16 else x for x in arrays
        )
        pairs = zip(narrow, arrays, strict=True)
        inputs = [np.asarray(x, dtype) if y.dtype == un.bfloat16 else y for x, y in pairs]
        return np.asarray(reference(inputs))

    result = in_dtype(un.float32, np.inf)
    if result.dtype == un.float32 and in_dtype(un.float16, 100).dtype == un.float16:
        return result.astype(un.bfloat16)
    return result
