"""Lowering gathers, scatters and the checks of their indices.

An index that is not known to be in range is checked, even where the graph has no check: a file may
hold any graph. It is also confined to the range where it is used, in case the caller's memory
changes in between.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

from unified import bool as bool_
from unified import int64, uint64
from unified.extend import Node, size_names

from ...._shared.compiling import limits_in_dtype
from ...._shared.indices import Run, as_block, may_repeat
from ...._shared.kernels import scatter_may_drift, widest
from ...._shared.types import Array
from ..loops.expressions import Apply, Expression, Index, Load, Position, estimate, index_of
from ..loops.statements import HostCall, If, Nest, Store
from .builder import Builder, domain
from .elementwise import is_within, size_as_value, wrapped
from .graphs import Lowering, rule
from .host import run_node
from .layout import updatable
from .reductions import reduced
from .values import Lazy, Point, Stored, Value, applied, converted, filled, sliced

_GATHER_COST = 8
_MAX_COST_IN_SCATTER = 4  # it runs element by element, so dearer values come from a vector loop


@rule("check_range")
def check_range(lowering: Lowering, node: Node, x: Value) -> Value:
    """Look for a bad element, and if there is one, have NumPy's kernel raise the error."""
    builder, low, high = lowering.builder, node.attrs["low"], node.attrs["high"]
    if is_within(x, low, high):
        return x
    if (x, low, high) in lowering.checked:
        return lowering.checked[x, low, high]
    stored = builder.stored(x)
    is_bad = reduced(builder, "maximum", _is_outside(stored, node), range(len(x.shape)))

    def complain(sizes: Any, inputs: list[Array], outputs: list[Array]) -> None:
        run_node(node, sizes, inputs)

    condition = builder.copy(is_bad, builder.depth).view.buffer
    with builder.inside(is_branch=True) as failing:
        shown = builder.copy(stored, builder.depth)  # or the original could not stay in registers
        builder.add(HostCall(node.op, complain, [shown.view], []), builder.depth)
    builder.add(If(builder.depth, condition, failing, []), builder.depth)
    checked = lowering.checked[x, low, high] = Stored(stored.view, stored.depth)
    return checked.limited((low, high))


def _is_outside(x: Value, node: Node) -> Value:
    if size_names(node.attrs):
        low, high = (size_as_value(node.attrs[key], x.shape) for key in ("low", "high"))
        number = converted(x, int64)
        is_low = applied("less", bool_, number, low)
        if x.dtype == uint64:  # beyond int64, it has become negative
            is_huge = applied("less", bool_, number, filled(x.shape, 0, int64))
            is_low = applied("bitwise_or", bool_, is_low, is_huge)
        return applied("bitwise_or", bool_, is_low, applied("less_equal", bool_, high, number))
    least, most = limits_in_dtype(x, node.attrs)
    if least > most:
        return filled(x.shape, True, bool_)
    is_low = applied("less", bool_, x, filled(x.shape, least, x.dtype))
    is_high = applied("less", bool_, filled(x.shape, most, x.dtype), x)
    return applied("bitwise_or", bool_, is_low, is_high)


def _positions(lowering: Lowering, node: Node, x: Value, indices: Sequence[Value]) -> list[Value]:
    """Return the indices of a gather or a scatter, each known to be in range."""
    positions = []
    for index, size in zip(indices, x.shape, strict=False):
        if not is_within(index, 0, size):
            attrs = {"low": -size, "high": size, "op": node.op, "what": "index"}
            checked = check_range(lowering, node._replace(op="check_range", attrs=attrs), index)
            assert isinstance(checked, Value)
            index = wrapped(checked, size_as_value(size, index.shape))
        positions.append(index)
    return positions


def _place(x: Stored, indices: Sequence[Value], point: Point) -> Index:
    """Return where `x[*indices]` has the element at a point. The indices have one shape."""
    split = len(indices[0].shape)
    picked = [
        _confined(index.at(point[:split]), size)
        for index, size in zip(indices, x.shape, strict=False)
    ]
    return x.index((*picked, *point[split:]))


def _confined(position: Expression, size: Any) -> Index:
    index = index_of(position)
    if not index.computed:  # a number or a count, whose range is certain
        return index
    return index_of(Apply("confine", int64, position, Position(Index(size - 1))))


def _spread(builder: Builder, indices: Sequence[Value], shape: Any, rest: Any) -> list[Value]:
    """Broadcast indices together. With axes behind theirs, each will be read many times."""
    is_reused = any(size != 1 for size in rest)
    return [builder.broadcast(builder.cheap(x) if is_reused else x, shape) for x in indices]


def _settled(builder: Builder, index: Value) -> Value:
    """Give one index a register, or a chain of lookups would be one ever deeper expression."""
    if isinstance(index, Stored) and index.view.start.computed:
        return builder.copy(index, builder.depth_for(index))
    return builder.cheap(index)


def _corner(builder: Builder, runs: Sequence[Run], indices: Sequence[Value]) -> list[Value]:
    """Return the least element of each index of a block, as a scalar."""
    corner = []
    for run, index in zip(runs, indices, strict=True):
        rank = len(index.shape)
        start = [size - 1 if run.step < 0 else 0 for size in index.shape]
        least = sliced(index, (1,) * rank, start, (1,) * rank) if run.axis else index
        corner.append(builder.reshaped(_settled(builder, least), ()))
    return corner


def _block(x: Stored, runs: Sequence[Run], corner: Sequence[Value], shape: Any) -> Stored:
    """Return a block as a view, which loops can read and write in whole vectors."""
    rest = x.view.strides[len(runs) :]
    strides: list[Any] = [0] * (len(shape) - len(rest))
    first = []
    for axis, (run, least) in enumerate(zip(runs, corner, strict=True)):
        place = _confined(least.at(()), x.shape[axis] - abs(run.reach))
        first.append(Index(place.constant + max(-run.reach, 0), place.terms))
        if run.axis is not None:
            strides[run.axis] = run.step * x.view.strides[axis]
    block = x.laid_out(x.index((*first, *[Index()] * len(rest))), shape, (*strides, *rest))
    block.depth = max(y.depth for y in (x, *corner))
    block.sources = block.sources.union(*[y.sources for y in corner])
    return block


@rule("gather")
def gather(lowering: Lowering, node: Node, x: Value, *indices: Value) -> Value:
    builder, (result,) = lowering.builder, node.outputs
    positions = _positions(lowering, node, x, indices)
    if x.size == 0:  # a check has failed
        return filled(result.shape, 0, result.dtype)
    source, rest = builder.stored(x), x.shape[len(indices) :]
    shape = result.shape[: len(result.shape) - len(rest)]
    runs = as_block(lowering.maker, node)
    if runs is not None:
        return _block(source, runs, _corner(builder, runs, positions), result.shape)
    positions = _spread(builder, positions, shape, rest)

    def element(point: Point) -> Expression:
        return Load(source.view.buffer, _place(source, positions, point))

    value = Lazy(result.shape, result.dtype, element, [source, *positions], _GATHER_COST)
    return value.limited(x.limits)


@rule("scatter", "scatter_add")
def scatter(lowering: Lowering, node: Node, x: Value, values: Value, *indices: Value) -> Value:
    builder, rest = lowering.builder, x.shape[len(indices) :]
    if values.size == 0:
        return x
    positions = _positions(lowering, node, x, indices)
    if x.size == 0:  # a check has failed
        return x
    shape = values.shape[: len(values.shape) - len(rest)]
    runs = as_block(lowering.maker, node)
    if runs is not None and any(run.axis for run in runs):
        target, (values, *corner) = updatable(
            lowering, x, [values, *_corner(builder, runs, positions)]
        )
        block = _block(target, runs, corner, values.shape)
        if node.op == "scatter_add":
            values = applied("add", x.dtype, block, values)
        builder.store(block, values, target.depth)
        return target
    dtype, sizes = x.dtype, map(estimate, (x.size, prod(shape), prod(rest)))
    is_sum = node.op == "scatter_add" and may_repeat(lowering.maker, node)
    if is_sum and scatter_may_drift(dtype, *sizes):
        x, values = (converted(y, widest(dtype)) for y in (x, values))
    ordered = range(sum(size != 1 for size in shape))
    operands = [values, *positions]
    if ordered:
        is_scalar = all(size == 1 for size in rest)
        operands = [
            builder.cheap(y) if y.is_guarded or (is_scalar and y.cost > _MAX_COST_IN_SCATTER) else y
            for y in operands
        ]
    target, (values, *positions) = updatable(lowering, x, operands)
    positions = _spread(builder, positions, shape, rest)
    extents, (point,) = domain(values.shape)
    buffer, place, value = target.view.buffer, _place(target, positions, point), values.at(point)
    if node.op == "scatter_add":
        value = Apply("add", x.dtype, Load(buffer, place), value)
    builder.add(Nest(extents, [Store(buffer, place, value)], ordered), target.depth)
    return converted(target, dtype)
