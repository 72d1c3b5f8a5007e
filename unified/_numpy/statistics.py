"""Spread, weighted means and covariance."""

from typing import Any

import numpy as np

import unified as un
from unified._errors import DTypeError, ShapeError
from unified._interface.dim import maximum
from unified._interface.dtypes import real_dtype
from unified._interface.floats import default_real
from unified._interface.shapes import as_axes
from unified._numpy import reductions
from unified._numpy.arguments import inexact, ranked, with_rank
from unified._numpy.matrices import diagonal
from unified._numpy.table import Lacking, implements
from unified._ops.complex_numbers import adjoint, squared_magnitude
from unified._ops.reductions import Axis
from unified._ops.statistics import root_of_squares
from unified._tensor.dispatch import widened
from unified._tensor.tensor import Tensor, TensorLike


@implements(np.var)
def var(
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
    return spread("var", a, axis, dtype, lost(ddof, correction), keepdims, where, mean)


@implements(np.std)
def std(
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
    return spread("std", a, axis, dtype, lost(ddof, correction), keepdims, where, mean)


def lost(ddof: float, correction: float | None) -> float:
    """Return the degrees of freedom that are lost, under whichever name they were given."""
    if ddof and correction is not None:
        raise ShapeError("`ddof` is another name for `correction`. Give only one of them.")
    return ddof if correction is None else correction


def spread(
    op: str,
    a: TensorLike,
    axis: Axis,
    dtype: Any,
    ddof: float,
    keepdims: bool,
    where: TensorLike,
    mean: TensorLike,
) -> Tensor:
    """Return the "var" or the "std" of the elements that `where` chooses."""
    x = inexact(a)
    if dtype is not None:
        if un.isdtype(dtype, ("bool", "integral")):
            raise Lacking("an integer dtype")
        x = un.asarray(x, un.result_type(x, dtype))
    dtype = real_dtype(x.dtype) if dtype is None else dtype
    if where is True and mean is None:
        plain = un.std if op == "std" else un.var
        return un.asarray(plain(x, axis, ddof=ddof, keepdims=keepdims), dtype)
    x = widened(x)
    if mean is None:  # in two passes, so that equal elements deviate by exactly 0
        x = x - un.stop_gradient(reductions.mean(x, axis, keepdims=True, where=where))
        mean = reductions.mean(x, axis, keepdims=True, where=where)
    deviations = reductions.masked(x - mean, where, 0)
    count = un.sum(reductions.mask_for(x, where), axis, keepdims=keepdims)
    freedom = un.astype(un.maximum(count - ddof, 0), real_dtype(x.dtype))
    if op == "std":
        result = root_of_squares(deviations, axis, keepdims=keepdims) / un.sqrt(freedom)
    else:
        result = un.sum(squared_magnitude(deviations), axis, keepdims=keepdims) / freedom
    return un.asarray(result, dtype)


@implements(np.average)
def average(
    a: TensorLike,
    axis: Axis = None,
    weights: TensorLike = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Weights that sum to 0 give NaN or an infinity, where NumPy raises."""
    x = un.asarray(a)
    if weights is None:
        result = un.mean(x, axis, keepdims=keepdims)
        total = un.asarray(x.size / maximum(result.size, 1), result.dtype)
    else:
        w = _weights_for(x, axis, un.asarray(weights))
        w = un.asarray(w, un.result_type(inexact(x), w))
        total = un.sum(w, axis, keepdims=keepdims)
        result = un.sum(x * w, axis, keepdims=keepdims) / total
    return (result, un.broadcast_to(total, result.shape)) if returned else result


@implements(np.cov)
def cov(
    m: TensorLike,
    y: TensorLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: TensorLike = None,
    aweights: TensorLike = None,
    *,
    dtype: Any = None,
) -> Tensor:
    given = [ranked("cov", x, 0, 2) for x in (m, y) if x is not None]
    dtype = un.result_type(*given, default_real()) if dtype is None else dtype
    rows = [with_rank(x if rowvar or x.ndim < 2 else x.T, 2) for x in given]
    data = un.asarray(un.concat(rows), dtype)
    frequencies, trust = (_sample_weights(w, data) for w in (fweights, aweights))
    weights = frequencies * trust
    total = un.sum(weights)
    ddof = int(not bias) if ddof is None else ddof
    freedom = un.maximum(total - ddof * un.sum(weights * trust) / total, 0)
    centred = data - un.sum(data * weights, 1, keepdims=True) / total
    return un.squeeze(centred @ adjoint(centred * weights) / freedom)


@implements(np.corrcoef)
def corrcoef(
    x: TensorLike, y: TensorLike = None, rowvar: bool = True, *, dtype: Any = None
) -> Tensor:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviation = un.sqrt(un.real(diagonal(c)))
    r = c / deviation[:, None] / deviation
    if r.dtype.kind == "c":
        return r
    # Only rounding passes 1, so the limit must not act as a kink.
    return un.add(r, un.stop_gradient(un.clip(r, -1, 1) - r))


def _weights_for(x: Tensor, axis: Axis, weights: Tensor) -> Tensor:
    if weights.shape == x.shape:
        return weights
    if axis is None:
        raise DTypeError(
            f"average: expected weights of the shape {x.shape}, or an axis; got {weights.shape}."
        )
    axes = as_axes("average", axis, x.ndim, keep_order=True)
    if weights.shape != (sizes := tuple([x.shape[index] for index in axes])):
        raise ShapeError(f"average: expected weights of the shape {sizes}; got {weights.shape}.")
    return un.moveaxis(with_rank(weights, x.ndim), range(-len(axes), 0), axes)


def _sample_weights(weights: TensorLike, data: Tensor) -> Tensor:
    shape, dtype = data.shape[1:], real_dtype(data.dtype)
    tensor = un.ones(shape, dtype) if weights is None else un.asarray(weights, dtype)
    if tensor.shape != shape:
        raise ShapeError(f"cov: expected weights of the shape {shape}; got {tensor.shape}.")
    return tensor
