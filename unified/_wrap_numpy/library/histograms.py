"""Counting values in bins. The number of bins is static, so all of it can be traced."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._errors import DTypeError, ShapeError
from unified._interface.shapes import as_shape
from unified._numpy import sorting
from unified._numpy.arguments import flat, ranked, with_rank
from unified._numpy.table import Lacking
from unified._ops.checks import ensure, in_range
from unified._tensor.tensor import Tensor, TensorLike


def bincount(x: TensorLike, /, weights: TensorLike = None, minlength: int = 0) -> Tensor:
    """Where `x` has no values the length is `minlength`, and a greater label raises."""
    (length,) = as_shape("bincount", minlength)
    if not length or not isinstance(x, Tensor) or is_known(x):
        return sorting.bincount(x, weights, length)
    labels = ranked("bincount", x, 1, 1)
    if labels.dtype.kind not in "biu":
        raise DTypeError(f"bincount: expected integers; got {labels.dtype}.")
    labels = in_range(un.astype(labels, un.int64), 0, length, "bincount", "label")
    return _totals(labels, length, _real_weights("bincount", weights, labels.shape))


def histogram_bin_edges(
    a: TensorLike, bins: Any = 10, range: Any = None, weights: TensorLike = None
) -> Tensor:
    x = _data(a)
    _weights("histogram_bin_edges", weights, x.shape)
    return _edges("histogram_bin_edges", x, bins, range)


def histogram(
    a: TensorLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: TensorLike = None,
) -> tuple[Tensor, Tensor]:
    x = _data(a)
    terms = _weights("histogram", weights, x.shape)
    edges = _edges("histogram", x, bins, range)
    locate = _by_scaling if _is_count(bins) else _by_search
    counts = _counts([flat(x)], [edges], [locate(flat(x), edges)], terms)
    if terms is not None:
        counts = un.asarray(counts, terms.dtype)
    if density:
        counts = counts / un.astype(un.diff(edges), un.float64) / un.sum(counts)
    return counts, edges


def histogram2d(
    x: TensorLike,
    y: TensorLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: TensorLike = None,
) -> tuple[Tensor, Tensor, Tensor]:
    if not _is_count(bins) and len(bins) > 2:  # the same edges for both
        bins = [bins, bins]
    sample = un.stack([ranked("histogram2d", one, 1, 1) for one in (x, y)], 1)
    counts, (x_edges, y_edges) = histogramdd(sample, bins, range, density, weights)
    return counts, x_edges, y_edges


def histogramdd(
    sample: TensorLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: TensorLike = None,
) -> tuple[Tensor, list[Tensor]]:
    points = ranked("histogramdd", _data(sample), 1, 2)
    is_table = points.ndim == 2 and not isinstance(sample, list | tuple)
    columns = list(points.T if is_table else with_rank(points, 2))
    all_bins = [bins] * len(columns) if _is_count(bins) else list(bins)
    ranges = [None] * len(columns) if range is None else list(range)
    if not len(columns) == len(all_bins) == len(ranges):
        raise ShapeError(
            f"histogramdd: expected bins and a range for each of the {len(columns)} dimensions; "
            f"got {len(all_bins)} and {len(ranges)}."
        )
    edges = [
        _edges("histogramdd", *one, like_data=False)
        for one in zip(columns, all_bins, ranges, strict=True)
    ]
    terms = _real_weights("histogramdd", weights, columns[0].shape)
    places = list(map(_by_search, columns, edges))
    counts = un.asarray(_counts(columns, edges, places, terms), un.float64)
    if density:
        total = un.sum(counts)
        for axis, one in enumerate(edges):
            counts = counts / un.moveaxis(with_rank(un.diff(one), counts.ndim), -1, axis)
        counts = counts / total
    return counts, edges


def _data(a: TensorLike) -> Tensor:
    x = un.asarray(a)
    if x.dtype.kind == "c":
        raise Lacking("complex data")
    return un.astype(x, un.uint8) if x.dtype == un.bool else x


def _weights(op: str, weights: TensorLike, shape: tuple[int, ...]) -> Tensor | None:
    if weights is None:
        return None
    terms = un.asarray(weights)
    if terms.shape != shape:
        raise ShapeError(f"{op}: expected weights of the shape {shape}; got {terms.shape}.")
    return flat(terms)


def _real_weights(op: str, weights: TensorLike, shape: tuple[int, ...]) -> Tensor | None:
    terms = _weights(op, weights, shape)
    if terms is not None and terms.dtype.kind == "c":
        raise DTypeError(f"{op}: expected real weights; got {terms.dtype}.")
    return terms


def _is_count(bins: Any) -> bool:
    if isinstance(bins, str):
        raise Lacking("a rule for the number of bins")
    return not isinstance(bins, Sequence) and not getattr(bins, "ndim", 0)


def _edges(op: str, x: Tensor, bins: Any, limits: Any, *, like_data: bool = True) -> Tensor:
    """With `like_data`, equal bins have the precision of `x`, and none may round to nothing."""
    if not _is_count(bins):
        edges = ranked(op, bins, 1, 1)
        if edges.size < 2:
            raise ShapeError(f"{op}: expected two or more edges; got {edges.size}.")
        _demand(op, un.all(edges[:-1] <= edges[1:]), "edges that rise")
        return edges
    (count,) = as_shape(op, bins, smallest=1)
    if limits is None:
        limits = (un.min(x), un.max(x)) if x.size else (0, 1)
    low, high = limits
    edges = _spaced(low, high, count)
    if like_data:
        edges = un.asarray(edges, un.result_type(x, low, high, 0.0))
    rises = edges[:-1] < edges[1:] if like_data else un.less_equal(low, high)
    _demand(op, un.all(rises) & un.all(un.isfinite(edges)), f"a finite range for {count} bins")
    return edges


def _spaced(low: Any, high: Any, count: int) -> Tensor:
    """Return equal bins that round as NumPy's do; around a single value they span 1."""
    dtype = un.result_type(low, high, 0.0)
    if not isinstance(low, Tensor) and not isinstance(high, Tensor):
        if low == high:
            low, high = low - 0.5, high + 0.5
        with np.errstate(all="ignore"):
            return un.asarray(np.linspace(low, high, count + 1))
    low, high = un.asarray(low, dtype), un.asarray(high, dtype)
    margin = un.astype(low == high, dtype) / 2
    low, high = low - margin, high + margin
    offsets = np.arange(count, dtype=dtype) * ((high - low) / count)
    return un.concat([offsets + low, high], None)


def _demand(op: str, holds: Tensor, expected: str) -> None:
    ensure(holds, f"{op}: expected {expected}. Check the data, `bins` and `range`.")


def _by_search(x: Tensor, edges: Tensor) -> Tensor:
    """Return the bin of each value, and any bin for a value outside the edges."""
    return un.searchsorted(edges[1:-1], x, "right")


def _by_scaling(x: Tensor, edges: Tensor) -> Tensor:
    """Do as `_by_search` does, in linear time, for bins of equal width."""
    x, edges = un.stop_gradient((un.asarray(x, edges.dtype), edges))
    last = edges.size - 2
    wide, low, high = (un.asarray(one, un.float64) for one in (x, edges[0], edges[-1]))
    scaled = (wide - low) / (high - low) * (last + 1)
    guess = un.astype(un.where(scaled > 0, un.minimum(scaled, last), 0), un.int64)
    # The edges are rounded, so the guess may be off by one.
    return un.clip(guess - (x < edges[guess]) + (x >= edges[guess + 1]), 0, last)


def _counts(
    columns: list[Tensor], edges: list[Tensor], places: list[Tensor], terms: Tensor | None
) -> Tensor:
    """Return the total of each cell. Points outside go to a spare one, which is dropped."""
    shape = tuple([one.size - 1 for one in edges])
    cell, is_inside, spare = un.asarray(0), un.asarray(True), math.prod(shape)
    for x, one, place, size in zip(columns, edges, places, shape, strict=True):
        cell = cell * size + place
        is_inside = is_inside & (x >= one[0]) & (x <= one[-1])
    return un.reshape(_totals(un.where(is_inside, cell, spare), spare + 1, terms)[:-1], shape)


def _totals(labels: Tensor, length: int, terms: Tensor | None) -> Tensor:
    if terms is None:
        return un.scatter_add(un.zeros(length, un.int64), labels, 1)
    return un.scatter_add(un.zeros(length, un.result_type(terms, un.float64)), labels, terms)
