"""Lowering windows that slide over the last axes: `unfold` is a view, and `fold` adds them up."""

from collections.abc import Callable, Sequence
from itertools import product
from math import prod
from typing import TypeAlias, cast

from unified.extend import Node

from ...._shared.kernels import spans
from ..loops.expressions import Index, is_at_most
from ..loops.statements import Nest, Store
from .builder import Builder, domain
from .graphs import Lowering, rule
from .layout import overlaid
from .values import (
    ORIGIN,
    AxisMap,
    Sizes,
    Stored,
    Value,
    applied,
    filled,
    permuted,
    picked,
    sliced,
    total_of,
)

Ints: TypeAlias = tuple[int, ...]
# An offset in the window, and by how many strides it lies ahead of the window's start.
Tap: TypeAlias = tuple[Ints, Ints]

# Up to so many offsets in a window are spelled out, each as an expression of its own.
MAX_TAPS = 64
_MAX_GUARDED_TAPS, _MAX_PHASES = 32, 9


def windows_of(x: Stored, shape: Sizes, stride: Sizes, dilation: Sizes) -> Stored:
    """Return a view of the shape (*window, ..., *places), in which elements may repeat."""
    count = len(stride)
    others = len(shape) - 2 * count
    axes: list[AxisMap] = [(ORIGIN, {count + axis: 1}) for axis in range(others)]
    for axis in range(count):
        axes.append((ORIGIN, {axis: dilation[axis], count + others + axis: stride[axis]}))
    return x.viewed(shape, axes)


@rule("unfold")
def unfold(lowering: Lowering, node: Node, x: Value) -> Value:
    shape, attrs = node.outputs[0].shape, node.attrs
    return windows_of(lowering.builder.stored(x), shape, attrs["stride"], attrs["dilation"])


@rule("fold")
def fold(lowering: Lowering, node: Node, windows: Value) -> Value:
    builder, shape = lowering.builder, node.outputs[0].shape
    stride, dilation = node.attrs["stride"], node.attrs["dilation"]
    count = len(stride)
    window, places = windows.shape[:count], windows.shape[-count:]
    if windows.size == 0:
        return filled(shape, 0, windows.dtype)
    if are_apart(window, places, stride, dilation):
        return _side_by_side(builder, windows, shape, stride, dilation)
    if not (has_phases(shape, window, stride) and is_at_most(prod(window), _MAX_GUARDED_TAPS)):
        return _in_turn(builder, windows, shape, stride, dilation)

    def phase(taps: Sequence[Tap], own: Sizes) -> Value:
        zeros, others = filled(own, 0, windows.dtype), (0,) * (len(own) - count)
        return total_of([overlaid(zeros, picked(windows, at), others + by) for at, by in taps])

    return in_phases(builder, phase, shape, window, stride, dilation)


def are_apart(window: Sizes, places: Sizes, stride: Ints, dilation: Ints) -> bool:
    """Tell whether no two windows share an element."""
    axes = zip(spans(cast(Ints, window), dilation), places, stride, strict=True)
    return all(count == 1 or is_at_most(span, step) for span, count, step in axes)


def _side_by_side(
    builder: Builder, windows: Value, shape: Sizes, stride: Ints, dilation: Ints
) -> Value:
    """Write the windows in the order in which they will lie in memory."""
    count, rank, depth = len(stride), len(windows.shape), builder.depth_for(windows)
    if windows.size == prod(shape):
        total = builder.allocate(shape, windows.dtype, depth)
    else:
        total = builder.copy(filled(shape, 0, windows.dtype), depth)
    pairs = [axis for i in range(count) for axis in (rank - count + i, i)]
    order = [*range(count, rank - count), *pairs]
    target = permuted(windows_of(total, windows.shape, stride, dilation), order)
    builder.store(target, permuted(windows, order), depth)
    return total


def _in_turn(builder: Builder, windows: Value, shape: Sizes, stride: Ints, dilation: Ints) -> Value:
    """Add the elements at one offset in the window after those at the other."""
    depth = builder.depth_for(windows)
    total = builder.copy(filled(shape, 0, windows.dtype), depth)
    target = windows_of(total, windows.shape, stride, dilation)
    extents, (point,) = domain(windows.shape)
    value = applied("add", windows.dtype, target, windows).at(point)
    ordered = range(sum(size != 1 for size in windows.shape[: len(stride)]))
    store = Store(total.view.buffer, target.index(point), value)
    builder.add(Nest(extents, [store], ordered), depth)
    return total


def has_phases(shape: Sizes, window: Sizes, stride: Ints) -> bool:
    """Tell whether `in_phases` takes such windows."""
    is_known = all(type(size) is int for size in (*shape[-len(stride) :], *window))
    return is_known and prod(window) <= MAX_TAPS and prod(stride) <= _MAX_PHASES


def in_phases(
    builder: Builder,
    phase: Callable[[Sequence[Tap], Sizes], Value],
    shape: Sizes,
    window: Sizes,
    stride: Ints,
    dilation: Ints,
) -> Value:
    """Return a sum of windows that overlap, in one pass in which each element gathers its terms.

    A *phase* is the elements that are whole strides apart. All of them have their terms at the same
    offsets in the window. `phase` gives their sums, from those offsets and a shape.
    """
    count = len(stride)
    others = shape[:-count]
    counts = tuple([-(-size // step) for size, step in zip(shape[-count:], stride, strict=True)])
    taps: dict[Ints, list[Tap]] = {}
    for at in product(*map(range, window)):
        by, start = zip(*map(divmod, map(int.__mul__, at, dilation), stride), strict=True)
        taps.setdefault(start, []).append((at, by))
    sums = {start: phase(own, others + counts) for start, own in taps.items()}
    first = sums[(0,) * count]
    if prod(stride) == 1:
        return first
    depth, zeros = builder.depth_for(*sums.values()), filled(first.shape, 0, first.dtype)
    total = builder.allocate((*others, *map(int.__mul__, counts, stride)), first.dtype, depth)
    phases = windows_of(total, stride + first.shape, stride, (1,) * count)
    extents, (point,) = domain(first.shape)
    stores = [
        Store(total.view.buffer, phases.index((*map(Index, start), *point)), value.at(point))
        for start in product(*map(range, stride))
        for value in [sums.get(start, zeros)]
    ]
    builder.add(Nest(extents, stores), depth)
    return sliced(total, shape, (0,) * len(shape), (1,) * len(shape))
