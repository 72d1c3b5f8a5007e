"""Lowering the ops that combine or order the elements along axes."""

from collections.abc import Iterable
from functools import partial, reduce
from math import prod

import numpy as np

from unified._graph.graph import Node
from unified._interface.dtypes import bool_, float32, float64, int64

from ..loops.expressions import Apply, Buffer, Expression, Index, Position, is_at_most, is_small
from ..loops.statements import Nest, Sort, Store, identity_of
from .builder import MAX_UNROLLED_AXIS, Builder, domain, short_axes
from .graphs import Lowering, rule
from .values import Lazy, Stored, Value, applied, converted, filled, permuted, sliced

_COMBINING = {
    "sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum", "any": "maximum",
    "all": "minimum", "argmax": "maximum", "argmin": "minimum", "cumulative_sum": "add",
    "cumulative_prod": "multiply",
}  # fmt: skip
# A float32 sum of more terms is taken in float64.
_MAX_NARROW_TERMS = 128


@rule("sum", "prod", "max", "min", "any", "all")
def reduction(lowering: Lowering, node: Node, x: Value) -> Value:
    total = reduced(lowering.builder, _COMBINING[node.op], x, node.attrs["axis"])
    return lowering.builder.reshaped(total, node.outputs[0].shape)


def reduced(
    builder: Builder,
    combine: str,
    x: Value,
    axes: Iterable[int],
    max_narrow_terms: int = _MAX_NARROW_TERMS,
) -> Value:
    """Combine the elements along some axes, which stay with the size 1."""
    axes = [axis for axis in axes if x.shape[axis] != 1]
    shape = tuple([1 if axis in axes else size for axis, size in enumerate(x.shape)])
    terms = prod([x.shape[axis] for axis in axes])
    if not axes or terms == 0:
        return filled(shape, identity_of(combine, x.dtype), x.dtype) if axes else x
    if combine == "add" and x.dtype == float32 and not is_at_most(terms, max_narrow_terms):
        return converted(reduced(builder, combine, converted(x, float64), axes), float32)

    unrolled, planes = _unrolled_axes(x, axes)
    depth = builder.depth_for(x)
    target = builder.allocate(shape, x.dtype, depth, planes)
    extents, points = domain(x.shape, unrolled)
    parts: dict[Index, list[Expression]] = {}
    for point in points:
        kept = tuple([Index() if axis in axes else index for axis, index in enumerate(point)])
        parts.setdefault(target.index(kept), []).append(x.at(point))
    across_steps = None if set(axes) <= set(unrolled) else combine
    pair = partial(Apply, combine, x.dtype)
    stores = [
        Store(target.view.buffer, index, reduce(pair, elements), across_steps)
        for index, elements in parts.items()
    ]
    builder.add(Nest(extents, stores), depth)
    return target


def _unrolled_axes(x: Value, axes: list[int]) -> tuple[list[int], int]:
    """Return the axes that get no loop, and how many of the last are planes of the result."""
    if is_small(x.shape):
        return [], 0
    is_few = is_at_most(prod([x.shape[axis] for axis in axes]), MAX_UNROLLED_AXIS)
    unrolled = list(axes) if is_few else []
    rest = tuple([1 if axis in unrolled else size for axis, size in enumerate(x.shape)])
    count = short_axes(rest)
    last = range(len(rest) - count - 1, len(rest))  # with the axis before the short ones
    if x.is_flat and len({axis in axes for axis in last if x.shape[axis] != 1}) == 1:
        count = 0  # they make one long loop
    return [*unrolled, *range(len(rest) - count, len(rest))], count


@rule("argmax", "argmin")
def position_of_extremum(lowering: Lowering, node: Node, x: Value) -> Value:
    """Find the extremum, and then the first place that has it."""
    builder, axis = lowering.builder, node.attrs["axis"]
    x = builder.cheap(x)
    extremum = builder.broadcast(reduced(builder, _COMBINING[node.op], x, [axis]), x.shape)
    wins = applied("equal", bool_, x, extremum)
    if x.dtype.kind == "f":
        wins = applied("bitwise_or", bool_, wins, applied("isnan", bool_, x))
    place = Lazy(x.shape, int64, lambda point: Position(point[axis]))
    places = applied("where", int64, wins, place, filled(x.shape, np.iinfo(int64).max, int64))
    first = builder.reshaped(reduced(builder, "minimum", places, [axis]), node.outputs[0].shape)
    return first.limited((0, x.shape[axis]))


@rule("cumulative_sum", "cumulative_prod")
def cumulative(lowering: Lowering, node: Node, x: Value) -> Value:
    builder, axis, combine = lowering.builder, node.attrs["axis"], _COMBINING[node.op]
    if x.shape[axis] == 1:
        return x
    is_long = combine == "add" and not is_at_most(x.shape[axis], _MAX_NARROW_TERMS)
    wide = converted(builder.cheap(x), float64 if is_long and x.dtype == float32 else x.dtype)
    depth = builder.depth_for(x)
    target = builder.allocate(x.shape, wide.dtype, depth)

    def part(value: Value, start: int, length: object) -> Value:
        shape = (*x.shape[:axis], length, *x.shape[axis + 1 :])
        starts = [start * (other == axis) for other in range(len(shape))]
        return sliced(value, shape, starts, [1] * len(shape))  # type: ignore[arg-type]

    first, later = part(target, 0, 1), part(target, 1, x.shape[axis] - 1)
    assert isinstance(first, Stored)
    assert isinstance(later, Stored)
    builder.store(first, part(wide, 0, 1), depth)
    steps = later.shape[axis]
    running = applied(combine, wide.dtype, part(target, 0, steps), part(wide, 1, steps))
    extents, (point,) = domain(later.shape)
    ordered = sum(size != 1 for size in later.shape[: axis + 1])
    store = Store(target.view.buffer, later.index(point), running.at(point))
    builder.add(Nest(extents, [store], ordered), depth)
    return converted(target, x.dtype)


@rule("argsort")
def argsort(lowering: Lowering, node: Node, x: Value) -> Value:
    builder, axis, depth = lowering.builder, node.attrs["axis"], lowering.builder.depth_for(x)
    axes = [*[other for other in range(len(x.shape)) if other != axis], axis]
    keys = builder.copy(applied("sort_key", int64, permuted(x, axes)), depth)
    order = builder.allocate(keys.shape, int64, depth)
    spare = Buffer(int64, x.size, depth), Buffer(int64, x.size, depth)
    rows, length = prod(keys.shape[:-1]), keys.shape[-1]
    builder.add(Sort(order.view.buffer, keys.view.buffer, spare, rows, length), depth)
    return permuted(order.limited((0, length)), [axes.index(other) for other in range(len(axes))])
