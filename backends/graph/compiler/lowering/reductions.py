"""Lowering the ops that combine or order the elements along axes."""

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from math import prod

import numpy as np

from unified import bool as bool_
from unified import float32, float64, int64
from unified.extend import Node

from ..llvm.sorting import SORT
from ..loops.expressions import Apply, Expression, Index, Position, estimate, is_at_most, is_small
from ..loops.statements import Nest, Stacked, Store, identity_of
from .builder import MAX_UNROLLED_AXIS, Builder, domain, memory_order, short_axes
from .graphs import Lowering, rule
from .values import Lazy, Stored, Value, applied, converted, filled, inverse, permuted

_COMBINING = {
    "sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum", "any": "maximum",
    "all": "minimum", "argmax": "maximum", "argmin": "minimum", "cumulative_sum": "add",
    "cumulative_prod": "multiply",
}  # fmt: skip
# A float32 sum of more terms is taken in float64.
_MAX_NARROW_TERMS = 128
MAX_NARROW_PRODUCTS = 4096  # as in a kernel of BLAS, a dot product of this length stays in float32
_MAX_COST_IN_SEQUENCE = 8  # dearer terms of a running sum come from a vector loop
_SORT_COST, _MAX_SORTED = 400, 1 << 15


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

    order = memory_order(x)
    x, axes = permuted(x, order), list(map(order.index, axes))
    total = in_one_nest(builder, combine, x, axes, *_unrolled_axes(x, axes))
    return permuted(total, inverse(order))


def in_one_nest(
    builder: Builder,
    combine: str,
    x: Value,
    axes: list[int],
    unrolled: Sequence[int],
    planes: int = 0,
) -> Stored:
    """Like `reduced`, in the dtype and the order of `x`. The `unrolled` axes get no loop."""
    shape = tuple([1 if axis in axes else size for axis, size in enumerate(x.shape)])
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
    count = short_axes(rest, x.has_components)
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
    if x.cost > _MAX_COST_IN_SEQUENCE or x.is_guarded:
        x = builder.stored(x)
    is_long = combine == "add" and not is_at_most(x.shape[axis], _MAX_NARROW_TERMS)
    wide = converted(x, float64 if is_long and x.dtype == float32 else x.dtype)
    depth = builder.depth_for(x)
    target = builder.allocate(x.shape, x.dtype, depth)
    order = _with_last(axis, len(x.shape))
    terms, sums = permuted(wide, order), permuted(target, order)
    extents, (point,) = domain(terms.shape)
    store = Store(sums.view.buffer, sums.index(point), terms.at(point), combine, is_running=True)
    builder.add(Nest(extents, [store], range(len(extents) - 1, len(extents))), depth)
    return target


def _has_short_rows(node: Node) -> bool:
    """NumPy's sorts exploit narrow dtypes and runs that are in order, which repays on long rows."""
    return estimate(node.inputs[0].shape[node.attrs["axis"]]) <= _MAX_SORTED


@rule("argsort", when=_has_short_rows)
def argsort(lowering: Lowering, node: Node, x: Value) -> Value:
    builder, depth = lowering.builder, lowering.builder.depth_for(x)
    axes = _with_last(node.attrs["axis"], len(x.shape))
    keys = builder.copy(applied("sort_key", int64, permuted(x, axes)), depth, is_contiguous=True)
    order, *spare = (builder.allocate(keys.shape, int64, depth) for _ in range(3))
    *stack, length = keys.shape
    parts = [(y.view.buffer, length) for y in (keys, order, *spare)]
    builder.add(Stacked(SORT, prod(stack), [length], parts, _SORT_COST * length), depth)
    return permuted(order.limited((0, length)), inverse(axes))


def _with_last(axis: int, rank: int) -> list[int]:
    return [*range(axis), *range(axis + 1, rank), axis]
