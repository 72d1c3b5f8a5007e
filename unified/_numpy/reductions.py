"""Reductions, with NumPy's `dtype`, `initial` and `where`."""

import math
from typing import Any

import numpy as np

import unified as un
from unified._errors import DTypeError, ShapeError
from unified._interface.dtypes import DType
from unified._interface.shapes import as_axes, reduced
from unified._numpy.arguments import along, inexact, with_rank
from unified._numpy.table import implements
from unified._ops.reductions import Axis
from unified._ops.sizes import never_empty
from unified._tensor.dispatch import widened
from unified._tensor.tensor import Tensor, TensorLike


@implements(np.sum)
def sum(
    a: TensorLike,
    axis: Axis = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: TensorLike = None,
    where: TensorLike = True,
) -> Tensor:
    total = un.sum(masked(a, where, 0), axis, dtype=dtype, keepdims=keepdims)
    return total if initial is None else total + un.asarray(initial, total.dtype)


@implements(np.prod)
def prod(
    a: TensorLike,
    axis: Axis = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: TensorLike = None,
    where: TensorLike = True,
) -> Tensor:
    total = un.prod(masked(a, where, 1), axis, dtype=dtype, keepdims=keepdims)
    return total if initial is None else total * un.asarray(initial, total.dtype)


@implements(np.max, np.amax)
def max(
    a: TensorLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: TensorLike = None,
    where: TensorLike = True,
) -> Tensor:
    return _extreme("max", a, axis, keepdims, initial, where)


@implements(np.min, np.amin)
def min(
    a: TensorLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: TensorLike = None,
    where: TensorLike = True,
) -> Tensor:
    return _extreme("min", a, axis, keepdims, initial, where)


@implements(np.ptp)
def ptp(a: TensorLike, axis: Axis = None, out: None = None, keepdims: bool = False) -> Tensor:
    return un.max(a, axis, keepdims=keepdims) - un.min(a, axis, keepdims=keepdims)


@implements(np.mean)
def mean(
    a: TensorLike,
    axis: Axis = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
) -> Tensor:
    x = inexact(a) if dtype is None else un.asarray(a, dtype)
    if where is True:
        return un.asarray(un.mean(x, axis, keepdims=keepdims), x.dtype)
    total = sum(widened(x), axis, keepdims=keepdims, where=where)
    count = un.sum(mask_for(x, where), axis, dtype=total.dtype, keepdims=keepdims)
    return un.asarray(total / count, x.dtype)


@implements(np.all)
def all(
    a: TensorLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
) -> Tensor:
    return un.all(masked(a, where, 1), axis, keepdims=keepdims)


@implements(np.any)
def any(
    a: TensorLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
) -> Tensor:
    return un.any(masked(a, where, 0), axis, keepdims=keepdims)


@implements(np.argmax)
def argmax(
    a: TensorLike, axis: int | None = None, out: None = None, *, keepdims: bool = False
) -> Tensor:
    return un.argmax(a, axis, keepdims=keepdims)


@implements(np.argmin)
def argmin(
    a: TensorLike, axis: int | None = None, out: None = None, *, keepdims: bool = False
) -> Tensor:
    return un.argmin(a, axis, keepdims=keepdims)


@implements(np.count_nonzero)
def count_nonzero(a: TensorLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    return un.count_nonzero(a, axis, keepdims=keepdims)


@implements(np.cumsum)
def cumsum(a: TensorLike, axis: int | None = None, dtype: Any = None, out: None = None) -> Tensor:
    x, axis = along("cumsum", with_rank(a, 1), axis)
    return un.cumulative_sum(x, axis=axis, dtype=dtype)


@implements(np.cumprod)
def cumprod(a: TensorLike, axis: int | None = None, dtype: Any = None, out: None = None) -> Tensor:
    x, axis = along("cumprod", with_rank(a, 1), axis)
    return un.cumulative_prod(x, axis=axis, dtype=dtype)


@implements(np.cumulative_sum)
def cumulative_sum(x: TensorLike, /, *, out: None = None, **options: Any) -> Tensor:
    return un.cumulative_sum(x, **options)


@implements(np.cumulative_prod)
def cumulative_prod(x: TensorLike, /, *, out: None = None, **options: Any) -> Tensor:
    return un.cumulative_prod(x, **options)


def mask_for(x: Tensor, where: TensorLike) -> Tensor:
    """Return the argument `where` in the shape of `x`."""
    mask = un.asarray(where)
    if mask.dtype != un.bool:
        raise DTypeError(f"expected bools as `where`; got {mask.dtype}.")
    return un.broadcast_to(mask, x.shape)


def masked(a: TensorLike, where: TensorLike, neutral: float) -> Tensor:
    """Return `a` with `neutral` in place of the elements that `where` leaves out."""
    x = un.asarray(a)
    return x if where is True else un.where(mask_for(x, where), x, un.asarray(neutral, x.dtype))


def loser(op: str, dtype: DType) -> float:
    """Return the identity of "max" or "min": the least value of a dtype, or the greatest."""
    if dtype.kind in "iu":
        return un.iinfo(dtype).min if op == "max" else un.iinfo(dtype).max
    if dtype == un.bool:
        return op == "min"
    return -math.inf if op == "max" else math.inf


def _extreme(
    op: str, a: TensorLike, axis: Axis, keepdims: bool, initial: TensorLike, where: TensorLike
) -> Tensor:
    x = un.asarray(a)
    of_all, of_two = (un.max, un.maximum) if op == "max" else (un.min, un.minimum)
    if initial is None:
        if where is not True:
            raise ShapeError(f"{op}: `where` may leave no element, so it needs `initial` too.")
        return of_all(x, axis, keepdims=keepdims)
    if not x.size:
        return un.full(reduced(x.shape, as_axes(op, axis, x.ndim), keepdims), initial, x.dtype)
    worst = loser(op, x.dtype)
    candidates = never_empty(masked(x, where, worst), as_axes(op, axis, x.ndim), worst)
    found = of_all(candidates, axis, keepdims=keepdims)
    return of_two(found, un.asarray(initial, x.dtype))
