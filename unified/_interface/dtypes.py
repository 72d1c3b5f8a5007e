"""The dtypes, which are NumPy's and bfloat16, and how they combine."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np

from unified._errors import DTypeError

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, Any]

bool_: DType = np.dtype("bool")
int8: DType = np.dtype("int8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
uint8: DType = np.dtype("uint8")
uint16: DType = np.dtype("uint16")
uint32: DType = np.dtype("uint32")
uint64: DType = np.dtype("uint64")
float16: DType = np.dtype("float16")
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")
complex64: DType = np.dtype("complex64")
complex128: DType = np.dtype("complex128")

INTEGERS = (int8, int16, int32, int64, uint8, uint16, uint32, uint64)
COMPLEX = (complex64, complex128)

# By NumPy's letters: "b" for bool, "i" and "u" for integers, "f" for floats, "c" for complex.
NAMES_BY_KIND = {
    "b": "bool",
    "i": "int8, int16, int32, int64",
    "u": "uint8, uint16, uint32, uint64",
    "f": "bfloat16, float16, float32, float64",
    "c": "complex64, complex128",
}

# `load_bfloat16` adds bfloat16 to these two tables, before any tensor can have that dtype.
DIFFERENTIABLE = {float16, float32, float64, *COMPLEX}
# Equal dtypes need not be one object, and the fast paths compare them with `is`.
_CANONICAL = {dtype: dtype for dtype in (bool_, *INTEGERS, *DIFFERENTIABLE)}


@cache
def load_bfloat16() -> DType:
    """Return bfloat16, whose library is imported only for those who use it."""
    import ml_dtypes

    dtype: DType = np.dtype(ml_dtypes.bfloat16)
    DIFFERENTIABLE.add(dtype)
    return _CANONICAL.setdefault(dtype, dtype)


def all_dtypes() -> tuple[DType, ...]:
    """Return every dtype, by kind and then by size."""
    return (bool_, *INTEGERS, load_bfloat16(), float16, float32, float64, *COMPLEX)


def as_dtype(op: str, dtype: Any) -> DType:
    """Return the supported dtype that `dtype` names, in the machine's byte order."""
    try:
        return _CANONICAL[dtype]
    except (KeyError, TypeError):
        pass
    # NumPy would also take None, and any value that has a dtype.
    if isinstance(dtype, np.dtype | type | str):
        if "bfloat16" in str(dtype):
            load_bfloat16()
        try:
            return _CANONICAL[np.dtype(dtype).newbyteorder("=")]
        except (KeyError, TypeError, ValueError):
            pass
    raise DTypeError(f"{op}: expected one of the dtypes {names()}; got {dtype!r}.")


def names(kinds: str = "biufc") -> str:
    """Return the names of the dtypes of some kinds, for a message."""
    return ", ".join(NAMES_BY_KIND[letter] for letter in kinds)


def kind(dtype: DType) -> str:
    """Return NumPy's letter for the kind of a dtype, but "f" also for bfloat16."""
    return "f" if dtype.kind == "V" else dtype.kind


def is_half(dtype: DType) -> bool:
    """Tell whether a dtype is float16 or bfloat16."""
    return dtype.itemsize == 2 and dtype.kind in "fV"


def real_dtype(dtype: DType) -> DType:
    """Return the dtype of each part of a complex number, and any other dtype as it is."""
    if dtype.kind != "c":
        return dtype
    return float32 if dtype == complex64 else float64


def complex_dtype(dtype: DType) -> DType:
    """Return the smallest complex dtype that holds `dtype`."""
    return promote_types(dtype, complex64)


def promote_types(*parts: DType | complex) -> DType:
    """Return NumPy's common dtype of dtypes and Python scalars. bfloat16 counts as float16 does."""
    is_bfloat = [isinstance(part, np.dtype) and part.kind == "V" for part in parts]
    halved = [float16 if is_it else part for part, is_it in zip(parts, is_bfloat, strict=True)]
    result = as_dtype("promotion", np.result_type(*halved))
    if result == float16 and any(is_bfloat):
        return float32 if any(part is float16 for part in parts) else load_bfloat16()
    return result


def keeps_kind(source: DType, target: DType) -> bool:
    """Tell whether converting `source` to `target` is what NumPy calls a same-kind cast."""
    return "buifc".index(kind(source)) <= "buifc".index(kind(target))


def float_info(dtype: DType) -> Any:
    """Return NumPy's `finfo`, also for bfloat16."""
    if dtype.kind != "V":
        return np.finfo(dtype)
    import ml_dtypes

    return ml_dtypes.finfo(dtype)
