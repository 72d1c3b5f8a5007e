"""Reading the inputs, parameters and settings of the layers of neural networks."""

import math
from typing import Any

import numpy as np

from unified._errors import ArgumentError, DomainError, DTypeError, ShapeError
from unified._interface.dtypes import DType, float64, kind
from unified._interface.floats import default_real
from unified._interface.shapes import Axes
from unified._ops.comparison import where
from unified._ops.manipulation import permute_dims, reshape
from unified._tensor.conversion import as_number, as_tensor
from unified._tensor.dispatch import cast
from unified._tensor.tensor import Tensor, TensorLike


def along(op: str, name: str, given: TensorLike, x: Tensor, axes: Axes) -> Tensor:
    """Return a scalar, or a tensor with the sizes of `axes`, in a form that broadcasts with `x`."""
    parameter = cast(as_floats(op, given), x.dtype)
    if not parameter.ndim:
        return parameter
    sizes = tuple([x.shape[axis] for axis in axes])
    if parameter.shape != sizes:
        raise ShapeError(
            f"{op}: expected a {name} of the shape {sizes}, the sizes of {x.shape} along the "
            f"axes {axes}; got {parameter.shape}."
        )
    ordered = permute_dims(parameter, [axes.index(axis) for axis in sorted(axes)])
    return reshape(ordered, [size if axis in axes else 1 for axis, size in enumerate(x.shape)])


def as_floats(op: str, x: TensorLike) -> Tensor:
    """Return real floats as they are, and integers and bools as floats."""
    x = as_tensor(op, x)
    if x.dtype.kind == "c":
        raise DTypeError(f"{op}: expected real numbers; got {x.dtype}. Take un.real or un.abs.")
    return x if kind(x.dtype) == "f" else cast(x, default_real())


def as_setting(
    op: str, what: str, value: TensorLike, limit: float, dtype: DType = float64
) -> float | Tensor:
    """Return a number from 0 to `limit`. A tensor comes in `dtype`, and is NaN if out of range."""
    if not isinstance(value, Tensor):
        if not 0 <= (given := as_number(op, what, value)) <= limit:
            raise DomainError(f"{op}: expected a number from 0 to {limit} as {what}; got {value}.")
        return float(given)
    if value.ndim:
        raise ShapeError(f"{op}: expected a scalar as {what}; got the shape {value.shape}.")
    number = cast(as_floats(op, value), dtype)
    return where((number >= 0) & (number <= limit), number, math.nan)


def as_flag(op: str, what: str, value: Any) -> bool:
    """Return a setting that must be True or False."""
    if not isinstance(value, bool | np.bool):
        raise ArgumentError(f"{op}: expected True or False for {what}; got {value!r}.")
    return bool(value)
