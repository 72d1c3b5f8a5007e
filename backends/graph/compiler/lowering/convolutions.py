"""Lowering convolutions. Their windows are views, and are never copied out.

A convolution is a product in register tiles, whose lanes are the channels of one group. Where those
are too few, `stencils.py` takes over.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import prod
from typing import Any

from unified import int64
from unified.extend import Node

from ..loops.expressions import Buffer, Position, is_at_most, weighted_sum
from ..loops.statements import Contraction, Nest, Store, Tabulated, View
from . import stencils
from .builder import Builder, domain
from .graphs import Lowering, rule
from .values import ORIGIN, Sizes, Stored, Value, filled, inverse, permuted, row_major, split
from .windows import are_apart, has_phases, windows_of

_MAX_THIN = 4  # channels in a group: they would leave most lanes of a tile empty


def _has_float_terms(node: Node) -> bool:
    return node.outputs[0].dtype.kind == "f" and all(0 not in x.shape for x in node.inputs)


@rule("conv", "conv_no_nan", when=_has_float_terms)
def conv(lowering: Lowering, node: Node, x: Value, weight: Value) -> Value:
    builder, groups, shape = lowering.builder, node.attrs["groups"], node.outputs[0].shape
    windows = _windows(node, builder.stored(x), weight.shape[2:], shape[2:])
    filters = split(builder.stored(weight), 0, groups)
    if is_at_most(filters.shape[1], _MAX_THIN):
        return builder.reshaped(stencils.conv(builder, _masks(node), windows, filters), shape)
    rank, depth, terms = len(shape), builder.depth_for(x, weight), _term_axes(windows)
    y = _channels_first(builder.allocate(_channels_last(shape), x.dtype, depth))
    c = _tabulated(builder, _by_group(y, groups), _sample_axes(rank), [])
    a = _tabulated(builder, windows, _sample_axes(rank), terms)
    b = builder.contiguous(permuted(filters, [0, *[axis - rank + 2 for axis in terms], 1]))
    builder.add(Contraction(c, a, _matrices(b, 1, rank), _masks(node), None), depth)
    return y


@rule("conv_weight", "conv_weight_no_nan", when=_has_float_terms)
def conv_weight(lowering: Lowering, node: Node, x: Value, y: Value) -> Value:
    builder, groups, shape = lowering.builder, node.attrs["groups"], node.outputs[0].shape
    windows, given = _windows(node, builder.stored(x), shape[2:], y.shape[2:]), builder.stored(y)
    rank, depth, terms = len(shape), builder.depth_for(x, y), _term_axes(windows)
    count = shape[0] // groups
    if is_at_most(count, _MAX_THIN):
        sums = stencils.conv_weight(builder, _masks(node), windows, _by_group(given, groups))
        return builder.reshaped(sums, shape)
    order = [*[axis - rank + 1 for axis in terms], 0]
    weight = builder.allocate(tuple([shape[axis] for axis in order]), x.dtype, depth)
    by_group = permuted(split(weight, rank - 1, groups), [rank - 1, *range(rank - 1), rank])
    c = _tabulated(builder, by_group, range(1, rank), [])
    a = _tabulated(builder, windows, terms, _sample_axes(rank))
    rows = builder.contiguous(permuted(given, _channels_last(range(rank))))
    sizes = groups, 1, prod(rows.shape[:-1]), count
    b = rows.laid_out(rows.view.start, sizes, (count, 0, shape[0], 1))
    builder.add(Contraction(c, a, b.view, _masks(node), None), depth)
    return permuted(weight, inverse(order))


@rule("conv_transpose", "conv_transpose_no_nan", when=_has_float_terms)
def conv_transpose(lowering: Lowering, node: Node, y: Value, weight: Value) -> Value:
    builder, groups, shape = lowering.builder, node.attrs["groups"], node.outputs[0].shape
    stride, dilation = node.attrs["stride"], node.attrs["dilation"]
    window, places, rank = weight.shape[2:], y.shape[2:], len(shape)
    filters = split(builder.stored(weight), 0, groups)
    is_thin = is_at_most(weight.shape[1], _MAX_THIN) and has_phases(shape, window, stride)
    if is_thin and _masks(node):  # it pads `y` with zeros, and those must beat an infinite weight
        return stencils.conv_transpose(builder, y, filters, shape, stride, dilation)
    depth, turned = builder.depth_for(y, weight), _channels_last(shape)
    is_covered = prod(window) * prod(places) == prod(shape[2:])
    if is_covered and are_apart(window, places, stride, dilation):
        x, run = _channels_first(builder.allocate(turned, y.dtype, depth)), None
    else:
        zeros = builder.copy(filled(turned, 0, y.dtype), depth, is_contiguous=True)
        x, run = _channels_first(zeros), prod(places)
    # Where windows do not meet along the last axis, a row of one is as many further lanes.
    is_row = groups == 1 and dilation[-1] == 1 and is_at_most(window[-1], stride[-1])
    parts = rank - 2 - is_row
    offsets = range(rank + 1, rank + 1 + parts)
    c = _tabulated(builder, _windows(node, x, window, places), _sample_axes(rank), offsets)
    a = _tabulated(builder, _by_group(builder.stored(y), groups), _sample_axes(rank), [rank])
    order = [0, *range(3, 3 + parts), 1, *range(3 + parts, rank + 1), 2]
    b = _matrices(builder.contiguous(permuted(filters, order)), parts + 1, parts + 2)
    builder.add(Contraction(c, a, b, _masks(node), run), depth)
    return x


def _masks(node: Node) -> bool:
    return node.op.endswith("_no_nan")


def _channels_last(axes: Sequence[Any]) -> tuple[Any, ...]:
    return axes[0], *axes[2:], axes[1]


def _channels_first(x: Stored) -> Stored:
    return permuted(x, inverse(_channels_last(range(len(x.shape)))))


def _by_group(x: Stored, groups: int) -> Stored:
    """Return a view with the axes (group, sample, *places, channel)."""
    return permuted(split(x, 1, groups), [1, 0, *range(3, len(x.shape) + 1), 2])


def _windows(node: Node, x: Stored, window: Sizes, places: Sizes) -> Stored:
    """Return a view with the axes (group, sample, *places, channel, *window)."""
    attrs, count = node.attrs, len(window)
    grouped = split(x, 1, attrs["groups"])
    shape = (*window, *grouped.shape[:3], *places)
    view = windows_of(grouped, shape, attrs["stride"], attrs["dilation"])
    return permuted(
        view, [count + 1, count, *range(count + 3, len(shape)), count + 2, *range(count)]
    )


def _sample_axes(rank: int) -> range:
    """Of such views: the sample and the place."""
    return range(1, rank)


def _term_axes(windows: Stored) -> list[int]:
    """Return the axes of the channel and the window, in the order in which they lie in memory."""
    channel, *window = range(len(windows.shape) // 2 + 1, len(windows.shape))
    return [*window, channel] if windows.view.strides[channel] == 1 else [channel, *window]


def _matrices(b: Stored, first_term: int, first_lane: int) -> View:
    """Return contiguous filters in the shape (group, part, term, lane)."""
    ends = 0, 1, first_term, first_lane, len(b.shape)
    shape = tuple([prod(b.shape[first:end]) for first, end in pairwise(ends)])
    return b.view._replace(shape=shape, strides=row_major(shape))


def _tabulated(
    builder: Builder, x: Stored, rows: Sequence[int], columns: Sequence[int]
) -> Tabulated:
    """Return `x` as a matrix for each group, whose rows and columns each span some axes."""

    def table(axes: Sequence[int]) -> Buffer:
        shape, strides = (tuple([y[axis] for axis in axes]) for y in (x.shape, x.view.strides))
        target = builder.allocate(shape, int64, builder.depth_for())
        extents, (point,) = domain(shape)
        offset = Position(weighted_sum(ORIGIN, zip(point, strides, strict=True)))
        store = Store(target.view.buffer, target.index(point), offset)
        builder.add(Nest(extents, [store]), target.depth)
        return target.view.buffer

    starts = x.view._replace(shape=x.shape[:1], strides=x.view.strides[:1])
    return Tabulated(starts, table(rows), table(columns))
