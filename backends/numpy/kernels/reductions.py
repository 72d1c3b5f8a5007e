"""Ops that combine or order the elements along axes."""

from typing import Any

import numpy as np

from ..._shared.types import Array
from .wrappers import Ints, Kernel, in_float32


def _extremum(pick: np.ufunc) -> Kernel:
    def reduce(x: Array, *, axis: Ints, keepdims: bool) -> Any:
        # NumPy starts its loop anew for each row, so many short rows are quicker as columns.
        if x.ndim == 2 and axis == (1,) and x.shape[1] <= 16 and 32 <= len(x) <= 4096:
            result = pick.reduce(x.T.copy(), 0)
            return result[:, None] if keepdims else result
        return pick.reduce(x, axis, keepdims=keepdims)

    return reduce


def _for_ordering(x: Array) -> Array:
    return x.astype(np.float32) if x.dtype.kind == "V" else x  # bfloat16 misplaces NaN


def searchsorted(table: Array, values: Array, *, right: bool) -> Array:
    return np.searchsorted(
        _for_ordering(table), _for_ordering(values), "right" if right else "left"
    )


KERNELS: dict[str, Kernel] = {
    "sum": lambda x, *, axis, keepdims: np.add.reduce(x, axis, x.dtype, keepdims=keepdims),
    "max": _extremum(np.maximum),
    "min": _extremum(np.minimum),
    "argmax": lambda x, *, axis: x.argmax(axis),
    "argmin": lambda x, *, axis: x.argmin(axis),
    "prod": lambda x, *, axis, keepdims: np.multiply.reduce(x, axis, x.dtype, keepdims=keepdims),
    "cumulative_sum": lambda x, *, axis: np.add.accumulate(x, axis, x.dtype),
    "cumulative_prod": lambda x, *, axis: np.multiply.accumulate(x, axis, x.dtype),
    "argsort": lambda x, *, axis: _for_ordering(x).argsort(axis, kind="stable"),
    # Compositions, for speed
    "any": lambda x, *, axis, keepdims: x.any(axis, keepdims=keepdims),
    "all": lambda x, *, axis, keepdims: x.all(axis, keepdims=keepdims),
    "sort": in_float32(lambda x, *, axis: np.sort(x, axis, kind="stable")),
    "searchsorted": searchsorted,
}
