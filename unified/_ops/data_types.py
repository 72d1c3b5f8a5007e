"""Questions about dtypes. They run on no backend."""

from typing import Any, NamedTuple

import numpy as np

from unified._errors import DTypeError
from unified._interface.dtypes import DType, as_dtype, float_info, kind, promote_types, real_dtype
from unified._interface.floats import within_default
from unified._interface.shapes import as_option
from unified._tensor.conversion import is_array, is_python_scalar

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


class FloatInfo(NamedTuple):
    """The limits of a float dtype, as Python numbers. `tiny` is NumPy's `smallest_normal`."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    tiny: float
    smallest_subnormal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int
    dtype: DType


def result_type(*arrays_and_dtypes: Any) -> DType:
    """Return the dtype that an op gives to a mix of tensors, dtypes and Python scalars."""
    if not arrays_and_dtypes:
        raise DTypeError("result_type: expected at least one tensor, dtype or scalar.")
    parts = list(map(_promotion_part, arrays_and_dtypes))
    return within_default(promote_types(*parts), *parts)


def can_cast(from_: Any, to: Any, /) -> bool:
    """Tell whether promotion takes a dtype, or a tensor's, to the dtype `to`."""
    target = as_dtype("can_cast", to)
    return promote_types(_dtype_of("can_cast", from_), target) == target


def isdtype(dtype: Any, kind: Any) -> bool:
    """Tell whether `dtype` is a given one, of a kind such as "integral", or any of several."""
    return _is_of(as_dtype("isdtype", dtype), kind)


def finfo(type: Any, /) -> FloatInfo:
    """Return the limits of a float dtype or tensor; for a complex one, of each part."""
    dtype = real_dtype(_dtype_of("finfo", type))
    if kind(dtype) != "f":
        raise DTypeError(f"finfo: expected a float or complex dtype; got {dtype}. Use un.iinfo.")
    info = float_info(dtype)
    limits = (info.eps, info.max, info.min, info.tiny, info.tiny, info.smallest_subnormal)
    return FloatInfo._make([info.bits, *map(float, limits), dtype])


def iinfo(type: Any, /) -> IntegerInfo:
    """Return the limits of an integer dtype or tensor."""
    dtype = _dtype_of("iinfo", type)
    if dtype.kind not in "iu":
        raise DTypeError(f"iinfo: expected an integer dtype; got {dtype}. Use un.finfo for floats.")
    info = np.iinfo(dtype)
    return IntegerInfo(info.bits, info.max, info.min, dtype)


def _is_of(dtype: DType, wanted: Any) -> bool:
    if isinstance(wanted, tuple):
        return any(_is_of(dtype, one) for one in wanted)
    if isinstance(wanted, str):
        return kind(dtype) in _KINDS[as_option("isdtype", "kind", wanted, tuple(_KINDS))]
    return dtype == as_dtype("isdtype", wanted)


def _promotion_part(x: Any) -> Any:
    if getattr(x, "_is_weak", False):
        return x.dtype.type(0).item()
    return x if is_python_scalar(x) else _dtype_of("result_type", x)


def _dtype_of(op: str, x: Any) -> DType:
    return as_dtype(op, x.dtype if is_array(x) else x)
