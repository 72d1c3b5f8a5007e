"""The dtypes, which are NumPy's."""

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

INTEGERS = (int8, int16, int32, int64, uint8, uint16, uint32, uint64)
FLOATS = (float16, float32, float64)
ALL = (bool_, *INTEGERS, *FLOATS)

DIFFERENTIABLE = frozenset(FLOATS)

# Equal dtypes need not be one object, and the fast paths compare them with `is`.
_CANONICAL = {dtype: dtype for dtype in ALL}


def as_dtype(op: str, dtype: Any) -> DType:
    """Return the supported dtype that `dtype` names, in the machine's byte order."""
    try:
        return _CANONICAL[dtype]
    except (KeyError, TypeError):
        pass
    try:
        # NumPy would also take None, and any value that has a dtype.
        if isinstance(dtype, np.dtype | type | str):
            return _CANONICAL[np.dtype(dtype).newbyteorder("=")]
    except (KeyError, TypeError, ValueError):
        pass
    raise DTypeError(f"{op}: expected one of the dtypes {', '.join(map(str, ALL))}; got {dtype!r}.")
