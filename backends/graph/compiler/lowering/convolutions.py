"""Lowering convolutions. Their windows are views, and are never copied out.

A convolution is a product in register tiles, whose lanes are the channels of one group. Where those
are too few, `stencils.py` takes over.
"""

from collections.abc import Sequence
from itertools import pairwise, product
from math import prod
from typing import Any

from unified import int64
from unified.extend import Node

from ...._shared.types import Size
from ..llvm.tiles import panel_width
from ..loops.expressions import Buffer, Position, is_at_most, weighted_sum
from ..loops.statements import Contraction, Nest, Store, Tabulated, View
from . import stencils
from .builder import Builder, domain
from .graphs import Lowering, rule
from .layout import overlaid
from .phases import Phase, phases_worth_gathering
from .values import (
    ORIGIN,
    Sizes,
    Stored,
    Value,
    filled,
    inverse,
    permuted,
    row_major,
    sliced,
    split,
)
from .windows import Ints, are_apart, has_phases, windows_of

_MAX_THIN = 4  # channels in a group: they would leave most lanes of a tile empty


def _has_float_terms(node: Node) -> bool:
    return node.outputs[0].dtype.kind == "f" and all(0 not in x.shape for x in node.inputs)


@rule("conv", "conv_no_nan", when=_has_float_terms)
def conv(lowering: Lowering, node: Node, x: Value, weight: Value) -> Value:
    builder, groups, shape = lowering.builder, node.attrs["groups"], node.outputs[0].shape
    windows = _windows(builder.stored(x), weight.shape[2:], shape[2:], **_settings(node))
    filters = split(builder.stored(weight), 0, groups)
    if is_at_most(filters.shape[1], _MAX_THIN):
        return builder.reshaped(stencils.conv(builder, _masks(node), windows, filters), shape)
    y = _allocated(builder, node, x, weight)
    _convolve(builder, _masks(node), y, windows, filters)
    return y


def _convolve(builder: Builder, masks: bool, y: Stored, windows: Stored, filters: Stored) -> None:
    """Write to `y`. The filters have the axes (group, filter, channel, *window)."""
    rank, terms = len(y.shape), _term_axes(windows)
    c = _tabulated(builder, _by_group(y, filters.shape[0]), _sample_axes(rank), [])
    a = _tabulated(builder, windows, _sample_axes(rank), terms)
    b = _packed(builder, permuted(filters, [0, *[axis - rank + 2 for axis in terms], 1]), 1, rank)
    builder.add(Contraction(c, a, b, masks, None), y.depth)


@rule("conv_weight", "conv_weight_no_nan", when=_has_float_terms)
def conv_weight(lowering: Lowering, node: Node, x: Value, y: Value) -> Value:
    builder, groups, shape = lowering.builder, node.attrs["groups"], node.outputs[0].shape
    windows = _windows(builder.stored(x), shape[2:], y.shape[2:], **_settings(node))
    given = _by_group(builder.stored(y), groups)
    if is_at_most(shape[0] // groups, _MAX_THIN):
        return builder.reshaped(stencils.conv_weight(builder, _masks(node), windows, given), shape)
    rank, depth, terms = len(shape), builder.depth_for(x, y), _term_axes(windows)
    order = [*[axis - rank + 1 for axis in terms], 0]
    weight = builder.allocate(tuple([shape[axis] for axis in order]), x.dtype, depth)
    by_group = permuted(split(weight, rank - 1, groups), [rank - 1, *range(rank - 1), rank])
    c = _tabulated(builder, by_group, range(1, rank), [])
    a = _tabulated(builder, windows, terms, _sample_axes(rank))
    builder.add(Contraction(c, a, _packed(builder, given, 1, rank), _masks(node), None), depth)
    return permuted(weight, inverse(order))


@rule("conv_transpose", "conv_transpose_no_nan", when=_has_float_terms)
def conv_transpose(lowering: Lowering, node: Node, y: Value, weight: Value) -> Value:
    builder, groups, shape = lowering.builder, node.attrs["groups"], node.outputs[0].shape
    stride, dilation = node.attrs["stride"], node.attrs["dilation"]
    filters = split(builder.stored(weight), 0, groups)
    # Gathering pads `y` with zeros, and those must beat an infinite weight.
    if _masks(node) and has_phases(shape, weight.shape[2:], stride):
        if is_at_most(weight.shape[1], _MAX_THIN):
            return stencils.conv_transpose(builder, y, filters, shape, stride, dilation)
        if phases := phases_worth_gathering(node, lowering.only_reader(node.outputs[0])):
            return _gathered(builder, node, y, filters, phases)
    return _scattered(builder, node, y, filters)


def _gathered(
    builder: Builder, node: Node, y: Value, filters: Stored, phases: Sequence[Sequence[Phase]]
) -> Stored:
    """Return the input's gradient, of which only the phases are written: each is a convolution."""
    x, ones = _allocated(builder, node, y, filters), (1,) * len(phases)
    before = [max(0, -min(phase.source.start for phase in axis)) for axis in phases]
    ends = [max(phase.source.stop for phase in axis) for axis in phases]
    sizes = [n + max(end, size) for n, end, size in zip(before, ends, y.shape[2:], strict=True)]
    if tuple(sizes) != y.shape[2:]:
        y = overlaid(filled((*y.shape[:2], *sizes), 0, y.dtype), y, (0, 0, *before))
    padded = builder.stored(y)
    turned = permuted(filters, [0, 2, 1, *range(3, len(filters.shape))])
    for parts in product(*phases):
        targets, sources, taps = zip(*parts, strict=True)
        moved = [range(y.start + n, y.stop + n) for y, n in zip(sources, before, strict=True)]
        target, own = _within(x, targets), _within(turned, taps)
        settings: dict[str, Any] = _settings(node) | {"stride": ones}
        windows = _windows(_within(padded, moved), own.shape[3:], target.shape[2:], **settings)
        _convolve(builder, True, target, windows, own)
    return x


def _scattered(builder: Builder, node: Node, y: Value, filters: Stored) -> Stored:
    """Return the input's gradient, to which each place of `y` adds a window."""
    shape, stride, dilation = node.outputs[0].shape, node.attrs["stride"], node.attrs["dilation"]
    groups, window, places, rank = filters.shape[0], filters.shape[3:], y.shape[2:], len(shape)
    is_covered = prod(window) * prod(places) == prod(shape[2:])
    if is_covered and are_apart(window, places, stride, dilation):
        x, run = _allocated(builder, node, y, filters), None
    else:
        zeros = filled(_channels_last(shape), 0, y.dtype)
        x = _channels_first(builder.copy(zeros, builder.depth_for(y, filters), is_contiguous=True))
        run = prod(places)
    # Where windows do not meet along the last axis, a row of one is as many further lanes.
    is_row = groups == 1 and dilation[-1] == 1 and is_at_most(window[-1], stride[-1])
    parts = rank - 2 - is_row
    windows = _windows(x, window, places, **_settings(node))
    c = _tabulated(builder, windows, _sample_axes(rank), range(rank + 1, rank + 1 + parts))
    a = _tabulated(builder, _by_group(builder.stored(y), groups), _sample_axes(rank), [rank])
    order = [0, *range(3, 3 + parts), 1, *range(3 + parts, rank + 1), 2]
    b = _packed(builder, permuted(filters, order), parts + 1, parts + 2)
    builder.add(Contraction(c, a, b, _masks(node), run), x.depth)
    return x


def _settings(node: Node) -> dict[str, Any]:
    return {name: node.attrs[name] for name in ("stride", "dilation", "groups")}


def _allocated(builder: Builder, node: Node, *operands: Value) -> Stored:
    """Return memory for a node's result, in which the channels lie last."""
    (result,), depth = node.outputs, builder.depth_for(*operands)
    return _channels_first(builder.allocate(_channels_last(result.shape), result.dtype, depth))


def _within(x: Stored, ranges: Sequence[range]) -> Stored:
    """Return a view of some elements along the last axes."""
    whole = x.shape[: -len(ranges)]
    start = [0] * len(whole) + [indices.start for indices in ranges]
    step = [1] * len(whole) + [indices.step for indices in ranges]
    return sliced(x, (*whole, *map(len, ranges)), start, step)


def _masks(node: Node) -> bool:
    return node.op.endswith("_no_nan")


def _channels_last(axes: Sequence[Any]) -> tuple[Any, ...]:
    return axes[0], *axes[2:], axes[1]


def _channels_first(x: Stored) -> Stored:
    return permuted(x, inverse(_channels_last(range(len(x.shape)))))


def _by_group(x: Stored, groups: Size) -> Stored:
    """Return a view with the axes (group, sample, *places, channel)."""
    return permuted(split(x, 1, groups), [1, 0, *range(3, len(x.shape) + 1), 2])


def _windows(
    x: Stored, window: Sizes, places: Sizes, *, stride: Ints, dilation: Ints, groups: int
) -> Stored:
    """Return a view with the axes (group, sample, *places, channel, *window)."""
    count, grouped = len(window), split(x, 1, groups)
    shape = (*window, *grouped.shape[:3], *places)
    view = windows_of(grouped, shape, stride, dilation)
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


def _packed(builder: Builder, b: Stored, first_term: int, first_lane: int) -> View:
    """Return the right factor in the shape (group, panel, part, term, lane).

    A tile reads its panel as one stream. Rows that lie far apart would share few sets of the cache.
    """
    ends = 0, 1, first_term, first_lane, len(b.shape)
    groups, parts, terms, lanes = (prod(b.shape[first:end]) for first, end in pairwise(ends))
    width = panel_width(lanes, b.dtype.itemsize) or lanes
    panels = 1 if width == lanes else lanes // width
    if panels != 1:
        rows = builder.reshaped(b, (*b.shape[:first_lane], panels, width))
        b = builder.stored(permuted(rows, [0, first_lane, *range(1, first_lane), first_lane + 1]))
    shape = groups, panels, parts, terms, width
    return builder.contiguous(b).view._replace(shape=shape, strides=row_major(shape))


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
