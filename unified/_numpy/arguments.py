"""Reading the arguments of NumPy's functions."""

from typing import Any

import numpy as np

import unified as un
from unified._errors import DTypeError, ShapeError
from unified._interface.dim import Size
from unified._interface.dtypes import Array, as_dtype, kind
from unified._interface.floats import inexact_dtype
from unified._interface.shapes import as_axis
from unified._interface.stack import active_stack
from unified._tensor.access import values_for_shape
from unified._tensor.conversion import holds_tensor
from unified._tensor.dispatch import operand
from unified._tensor.tensor import Tensor, TensorLike


def flat(x: TensorLike) -> Tensor:
    """Return the elements of `x` as a vector."""
    x = un.asarray(x)
    return un.reshape(x, (x.size,))


def along(op: str, x: TensorLike, axis: int | None) -> tuple[Tensor, int]:
    """Return `x` and `axis` counted from the front; for None, the flat tensor and 0."""
    if axis is None:
        return flat(x), 0
    x = un.asarray(x)
    return x, as_axis(op, axis, x.ndim)


def with_rank(x: TensorLike, ndim: int) -> Tensor:
    """Return `x` with leading axes of size 1, so that it has at least `ndim`."""
    x = un.asarray(x)
    return un.reshape(x, (1,) * (ndim - x.ndim) + x.shape)


def ranked(op: str, x: TensorLike, least: int, most: int | None = None) -> Tensor:
    """Return `x` as a tensor, which must have from `least` to `most` axes."""
    tensor = un.asarray(x)
    if tensor.ndim < least or (most is not None and tensor.ndim > most):
        count = least if most == least else f"{least} or more" if most is None else None
        raise ShapeError(
            f"{op}: expected {count or f'{least} to {most}'} axes; got the shape {tensor.shape}."
        )
    return tensor


def inexact(x: TensorLike) -> Tensor:
    """Return `x` as a tensor, in the default float if it holds integers or bools."""
    x = un.asarray(x)
    return un.asarray(x, inexact_dtype(x.dtype))


def promoted(op: str, *values: TensorLike) -> list[Tensor]:
    """Return the values as tensors of their common dtype; Python scalars are weak."""
    operands = [operand(op, value) for value in values]
    dtype = un.result_type(*operands)
    return [un.asarray(x, dtype) for x in operands]


def converted(op: str, x: TensorLike, dtype: Any, casting: Any) -> Tensor:
    """Return `x` in `dtype`, if one is given, and if NumPy's rule `casting` allows it."""
    tensor = un.asarray(x)
    if dtype is None or tensor.dtype == as_dtype(op, dtype):
        return tensor
    source, target = [
        un.float16 if kind(one) != one.kind else one for one in (tensor.dtype, as_dtype(op, dtype))
    ]  # NumPy's rules do not know that bfloat16 is a float
    if not np.can_cast(source, target, casting):
        raise DTypeError(
            f"{op}: casting={casting!r} forbids going from {tensor.dtype} to {np.dtype(dtype)}."
        )
    return un.astype(tensor, dtype)


def known(op: str, value: Any) -> Any:
    """Return an argument that decides a shape, with tensors replaced by their values."""
    if isinstance(value, list | tuple) and holds_tensor(op, value):
        value = un.asarray(value)
    return values_for_shape(op, value) if isinstance(value, Tensor) else value


def counted(size: Size) -> Any:
    """Return 0, 1, ... below `size`: as an array, which needs no op, unless the size is named."""
    return np.arange(size) if isinstance(size, int) else un.arange(size)


def positions(x: Tensor, start: int = 0) -> Array:
    """Return the number of each element of `x` in row-major order, counted from `start`."""
    return np.arange(start, start + int(x.size)).reshape(x.shape)


def is_tracing() -> bool:
    """Tell whether tensors have no values just now."""
    return active_stack().trace is not None
