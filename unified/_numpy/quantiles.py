"""Medians and quantiles. The gradient goes to the one or two elements that each is made of."""

import math
from typing import Any

import numpy as np

import unified as un
from unified._errors import DomainError
from unified._interface.floats import widest_real
from unified._interface.shapes import as_axes, reduced
from unified._numpy.arguments import inexact, is_tracing, known
from unified._numpy.table import Lacking, implements
from unified._ops.reductions import Axis
from unified._ops.sizes import never_empty
from unified._tensor.conversion import holds_tensor
from unified._tensor.dispatch import operand, widened
from unified._tensor.tensor import Tensor, TensorLike

# Hyndman and Fan's alpha and beta, for the methods that interpolate.
_PLOTTING_POSITIONS = {
    "linear": (1, 1),
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_ROUNDINGS = {"lower": un.floor, "higher": un.ceil, "nearest": un.round}


@implements(np.median)
def median(
    a: TensorLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Tensor:
    return _median(_Ranked(inexact(a), axis, keepdims, skips_nan=False))


@implements(np.quantile)
def quantile(
    a: TensorLike,
    q: TensorLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Tensor:
    return _quantile(_Ranked(a, axis, keepdims, skips_nan=False), q, 1, method, weights)


@implements(np.percentile)
def percentile(
    a: TensorLike,
    q: TensorLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Tensor:
    return _quantile(_Ranked(a, axis, keepdims, skips_nan=False), q, 100, method, weights)


@implements(np.nanmedian)
def nanmedian(
    a: TensorLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Tensor:
    return _median(_Ranked(inexact(a), axis, keepdims, skips_nan=True))


@implements(np.nanquantile)
def nanquantile(
    a: TensorLike,
    q: TensorLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Tensor:
    return _quantile(_Ranked(a, axis, keepdims, skips_nan=True), q, 1, method, weights)


@implements(np.nanpercentile)
def nanpercentile(
    a: TensorLike,
    q: TensorLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> Tensor:
    return _quantile(_Ranked(a, axis, keepdims, skips_nan=True), q, 100, method, weights)


class _Ranked:
    """The elements of each slice in order, along a new first axis, and how many of them count."""

    def __init__(self, a: TensorLike, axis: Axis, keepdims: bool, *, skips_nan: bool) -> None:
        x = un.asarray(a)
        axes = as_axes("quantile", axis, x.ndim)
        size, shape = math.prod([x.shape[i] for i in axes]), reduced(x.shape, axes, keepdims)
        if x.dtype.kind == "c":
            raise Lacking("a complex argument")
        slices = un.reshape(un.moveaxis(x, axes, range(len(axes))), (size, *shape))
        if x.dtype.kind not in "biu":
            slices = never_empty(slices, (0,), math.nan)
        self.values = (
            un.sort(slices, 0) if size else un.full((1, *shape), math.nan, inexact(x).dtype)
        )
        self.count = un.sum(~un.isnan(self.values), 0)  # NaN sorts last
        self.is_nan = un.equal(self.count, 0) if skips_nan else un.isnan(self.values[-1])

    def at(self, ranks: Tensor) -> Tensor:
        """Return the elements at `ranks`, whose last axes are those of the slices."""
        shape = self.count.shape
        whole = un.maximum(un.minimum(un.astype(ranks, un.int64), self.count - 1), 0)
        rows = un.reshape(whole, (math.prod(whole.shape[: whole.ndim - len(shape)]), *shape))
        found = un.reshape(un.take_along_axis(self.values, rows, 0), whole.shape)
        return found if found.dtype.kind in "biu" else un.where(self.is_nan, math.nan, found)


def _median(ranked: _Ranked) -> Tensor:
    low, high = ranked.at((ranked.count - 1) // 2), ranked.at(ranked.count // 2)
    return un.where(ranked.count % 2 == 1, low, un.asarray((widened(low) + high) / 2, low.dtype))


def _quantile(ranked: _Ranked, q: TensorLike, whole: int, method: str, weights: Any) -> Tensor:
    if weights is not None:
        raise Lacking("the keyword weights")
    if method not in (*_PLOTTING_POSITIONS, *_ROUNDINGS, "midpoint"):
        raise Lacking(f"the method {method!r}")
    if not (is_tracing() and holds_tensor("quantile", [q])):
        given = np.asarray(known("quantile", q))
        if not np.all((given >= 0) & (given <= whole)):
            raise DomainError(f"expected q from 0 to {whole}; got {given}.")
    q = operand("quantile", q)
    dtype = un.result_type(inexact(ranked.values), q)
    if method == "linear" and whole == 1 and un.result_type(q).kind in "biu":
        method = "lower"  # as in NumPy, the ends keep an integer dtype
    share = un.asarray(q, widest_real()) / whole
    share = un.reshape(share, share.shape + (1,) * ranked.count.ndim)
    rank = share * (ranked.count - 1)
    if method in _ROUNDINGS:
        found = ranked.at(_ROUNDINGS[method](rank))
    else:
        if method == "midpoint":
            rank = (un.floor(rank) + un.ceil(rank)) / 2
        elif method != "linear":
            alpha, beta = _PLOTTING_POSITIONS[method]
            rank = ranked.count * share + (alpha + share * (1 - alpha - beta)) - 1
        found = _interpolated(ranked, rank, dtype)
    if found.dtype.kind in "biu":
        return found
    return un.where((share >= 0) & (share <= 1), found, math.nan)  # a traced q was not checked


def _interpolated(ranked: _Ranked, rank: Tensor, dtype: Any) -> Tensor:
    below = un.floor(rank)
    low, high = (un.asarray(ranked.at(whole), dtype) for whole in (below, below + 1))
    share, gap = un.asarray(rank - below, dtype), high - low
    return un.where(share < 0.5, low + gap * share, high - gap * (1 - share))  # exact at both ends
