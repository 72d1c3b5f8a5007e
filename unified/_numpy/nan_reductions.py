"""Reductions that skip NaN. A skipped element has the gradient 0, and spoils no other's."""

import math
from typing import Any

import numpy as np

import unified as un
from unified._errors import DomainError
from unified._interface.dtypes import DIFFERENTIABLE
from unified._numpy import reductions, statistics
from unified._numpy.arguments import is_tracing
from unified._numpy.reductions import loser, mask_for, masked
from unified._numpy.table import implements
from unified._ops.checks import in_range
from unified._ops.reductions import Axis
from unified._tensor.tensor import Tensor, TensorLike


@implements(np.nansum)
def nansum(
    a: TensorLike,
    axis: Axis = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: TensorLike = None,
    where: TensorLike = True,
) -> Tensor:
    return reductions.sum(_filled(a, 0), axis, dtype, None, keepdims, initial, where)


@implements(np.nancumsum)
def nancumsum(
    a: TensorLike, axis: int | None = None, dtype: Any = None, out: None = None
) -> Tensor:
    return reductions.cumsum(_filled(a, 0), axis, dtype)


@implements(np.nanprod)
def nanprod(
    a: TensorLike,
    axis: Axis = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: TensorLike = None,
    where: TensorLike = True,
) -> Tensor:
    return reductions.prod(_filled(a, 1), axis, dtype, None, keepdims, initial, where)


@implements(np.nancumprod)
def nancumprod(
    a: TensorLike, axis: int | None = None, dtype: Any = None, out: None = None
) -> Tensor:
    return reductions.cumprod(_filled(a, 1), axis, dtype)


@implements(np.nanmax)
def nanmax(
    a: TensorLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: TensorLike = None,
    where: TensorLike = True,
) -> Tensor:
    return _extreme("max", a, axis, keepdims, initial, where)


@implements(np.nanargmax)
def nanargmax(
    a: TensorLike, axis: int | None = None, out: None = None, *, keepdims: bool = False
) -> Tensor:
    return _position("max", a, axis, keepdims)


@implements(np.nanmin)
def nanmin(
    a: TensorLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: TensorLike = None,
    where: TensorLike = True,
) -> Tensor:
    return _extreme("min", a, axis, keepdims, initial, where)


@implements(np.nanargmin)
def nanargmin(
    a: TensorLike, axis: int | None = None, out: None = None, *, keepdims: bool = False
) -> Tensor:
    return _position("min", a, axis, keepdims)


@implements(np.nanmean)
def nanmean(
    a: TensorLike,
    axis: Axis = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
) -> Tensor:
    return reductions.mean(_filled(a, 0), axis, dtype, None, keepdims, where=_counted(a, where))


@implements(np.nanvar)
def nanvar(
    a: TensorLike,
    axis: Axis = None,
    dtype: Any = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
    mean: TensorLike = None,
    correction: float | None = None,
) -> Tensor:
    return _spread("var", a, axis, dtype, statistics.lost(ddof, correction), keepdims, where, mean)


@implements(np.nanstd)
def nanstd(
    a: TensorLike,
    axis: Axis = None,
    dtype: Any = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
    mean: TensorLike = None,
    correction: float | None = None,
) -> Tensor:
    return _spread("std", a, axis, dtype, statistics.lost(ddof, correction), keepdims, where, mean)


def _filled(a: TensorLike, value: float) -> Tensor:
    x = un.asarray(a)
    return masked(x, ~un.isnan(x), value) if x.dtype in DIFFERENTIABLE else x


def _counted(a: TensorLike, where: TensorLike) -> Tensor:
    numbers = ~un.isnan(a)
    return numbers if where is True else numbers & mask_for(numbers, where)


def _extreme(
    op: str, a: TensorLike, axis: Axis, keepdims: bool, initial: TensorLike, where: TensorLike
) -> Tensor:
    x = un.asarray(a)
    plain = reductions.max if op == "max" else reductions.min
    found = plain(_filled(x, loser(op, x.dtype)), axis, None, keepdims, initial, where)
    if initial is not None or x.dtype not in DIFFERENTIABLE:
        return found
    return un.where(un.all(un.isnan(x), axis, keepdims=keepdims), math.nan, found)


def _position(op: str, a: TensorLike, axis: int | None, keepdims: bool) -> Tensor:
    x = un.asarray(a)
    plain = un.argmax if op == "max" else un.argmin
    found = plain(_filled(x, loser(op, x.dtype)), axis, keepdims=keepdims)
    is_hopeless = un.all(un.isnan(x), axis, keepdims=keepdims)
    if is_tracing():  # only an index can fail when the graph runs, so make it one past the end
        size = x.size if axis is None else x.shape[axis]
        return in_range(un.where(is_hopeless, size, found), 0, size, f"nanarg{op}", "index")
    if un.any(is_hopeless):
        raise DomainError(f"nanarg{op}: expected a number in each slice; got one that is all NaN.")
    return found


def _spread(
    op: str,
    a: TensorLike,
    axis: Axis,
    dtype: Any,
    ddof: float,
    keepdims: bool,
    where: TensorLike,
    mean: TensorLike,
) -> Tensor:
    counted = _counted(a, where)
    result = statistics.spread(op, _filled(a, 0), axis, dtype, ddof, keepdims, counted, mean)
    return un.where(un.sum(counted, axis, keepdims=keepdims) > ddof, result, math.nan)
