"""Lowering the ops that rearrange elements, or replace a window of them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from unified import Dim
from unified.extend import Node

from ...._shared.types import Size
from ..loops.expressions import Axis, Expression, Index, Within, is_small
from ..loops.statements import Fence
from .builder import MAX_UNROLLED_AXIS, short_axes
from .graphs import Lowering, rule
from .values import (
    Lazy,
    Point,
    Sizes,
    Stored,
    Value,
    filled,
    flipped,
    permuted,
    sliced,
)

_GUARD_COST = 2
_MAX_INLINED_PARTS = 4
_MAX_PATCHED_COST = 100


@rule("reshape")
def reshape(lowering: Lowering, node: Node, x: Value) -> Value:
    return lowering.builder.reshaped(x, node.outputs[0].shape)


@rule("permute_dims")
def permute_dims(lowering: Lowering, node: Node, x: Value) -> Value:
    return permuted(x, node.attrs["axes"])


@rule("broadcast_to")
def broadcast_to(lowering: Lowering, node: Node, x: Value) -> Value:
    return lowering.builder.broadcast(x, node.outputs[0].shape)


@rule("flip")
def flip(lowering: Lowering, node: Node, x: Value) -> Value:
    return flipped(x, node.attrs["axis"])


@rule("slice")
def slice_(lowering: Lowering, node: Node, x: Value) -> Value:
    return sliced(x, node.outputs[0].shape, node.attrs["start"], node.attrs["step"])


@rule("barrier")
def barrier(lowering: Lowering, node: Node, *inputs: Value) -> Sequence[Value]:
    values = [lowering.builder.cheap(x) for x in inputs]
    lowering.builder.add(Fence(), lowering.builder.depth)
    return values


@rule("concat")
def concat(lowering: Lowering, node: Node, *inputs: Value) -> Value:
    builder, axis, (result,) = lowering.builder, node.attrs["axis"], node.outputs
    parts = [x for x in inputs if x.size != 0]
    lengths: list[Any] = [x.shape[axis] for x in parts]
    corners = [
        [first if other == axis else 0 for other in range(len(result.shape))]
        for first in accumulate(lengths[:-1], initial=0)
    ]
    if len(parts) == 1:
        return parts[0]
    is_few = len(parts) <= _MAX_INLINED_PARTS and _is_worth_guarding(result.shape, axis, lengths)
    if is_few or all(_are_components(result.shape, part.shape) for part in parts):
        value: Value = filled(result.shape, 0, result.dtype)
        for part, corner in zip(parts, corners, strict=True):
            value = overlaid(value, part, corner)
        return value
    depth = builder.depth_for(*parts)
    target = builder.allocate(result.shape, result.dtype, depth)
    for part, corner in zip(parts, corners, strict=True):
        builder.store(_window(target, part.shape, corner), part, depth)
    return target


def _are_components(shape: Sizes, part: Sizes) -> bool:
    """Tell whether a part differs from the whole along unrolled axes only, so needs no guard."""
    split = len(shape) - short_axes(shape, has_components=True)
    return (
        split < len(shape) and shape[:split] == part[:split] and Dim not in map(type, part[split:])
    )


def _is_worth_guarding(shape: Sizes, axis: int, lengths: list[Any]) -> bool:
    """A vector loop is cut where the parts meet. Along another axis, all parts are computed."""
    if any(type(length) is not int for length in lengths):
        return False
    is_last = all(size == 1 for size in shape[axis + 1 :])
    is_short = is_small(shape) or (axis > 0 and sum(lengths) <= MAX_UNROLLED_AXIS)
    return is_last or is_short or 4 * max(lengths) >= 3 * sum(lengths)


@rule("update_slice")
def update_slice(lowering: Lowering, node: Node, x: Value, values: Value) -> Value:
    builder, start, step = lowering.builder, node.attrs["start"], node.attrs["step"]
    if values.size == 0:
        return x
    if _is_worth_overlaying(x, values, start, step):
        return overlaid(x, values, start)
    target, (values,) = updatable(lowering, x, [values])
    builder.store(_window(target, values.shape, start, step), values, target.depth)
    return target


def _is_worth_overlaying(x: Value, values: Value, start: Sizes, step: Sizes) -> bool:
    """Tell whether to compute the whole result, rather than to write the window in place."""
    whole = part = 1
    for size, length, first, stride in zip(x.shape, values.shape, start, step, strict=True):
        if size != length or first != 0:
            if not (type(size) is type(length) is type(first) is int and stride == 1):
                return False
            whole, part = whole * size, part * length
    # A vector that has yet to be computed takes a patch, such as a boundary value, at no cost.
    is_pending = isinstance(x, Lazy) and not x.is_free and x.cost <= _MAX_PATCHED_COST
    is_patch = is_pending and x.shape[:-1] == values.shape[:-1]
    return 2 * part >= whole or is_patch or _are_components(x.shape, values.shape)


def updatable(
    lowering: Lowering, x: Value, operands: Sequence[Value]
) -> tuple[Stored, list[Value]]:
    """Return a copy of `x` to write to, and the update's operands in a form that does not read `x`.

    If nothing reads `x` afterwards, the copy will get its memory, and cost nothing.
    """
    builder = lowering.builder
    depth = builder.depth_for(x, *operands)
    if isinstance(x, Stored):
        lowering.release(x)
        operands = [
            builder.copy(y, depth).limited(y.limits) if x.view.buffer in y.sources else y
            for y in operands
        ]
    return builder.copy(x, depth), list(operands)


def _window(
    target: Stored, shape: Sizes, start: Sequence[Size], step: Sequence[Size] | None = None
) -> Stored:
    window = sliced(target, shape, start, step or [1] * len(shape))
    assert isinstance(window, Stored)
    return window


def overlaid(x: Value, part: Value, corner: Sequence[Any]) -> Value:
    """Return `x` with `part` in place of the window at `corner`, as a recipe."""
    axes = [axis for axis, size in enumerate(x.shape) if size != part.shape[axis]]

    def element(point: Point, count: int = 0) -> Expression:
        if count == len(axes):
            moves = zip(point, corner, strict=True)
            return part.at(tuple([Index(i.constant - first, i.terms) for i, first in moves]))
        axis = axes[count]
        window = corner[axis], corner[axis] + part.shape[axis]
        inside = partial(element, point, count + 1)
        return _chosen(point[axis], *window, inside, partial(x.at, point))

    value = Lazy(x.shape, x.dtype, element, [x, part], _GUARD_COST)
    value.is_guarded = True
    if _are_components(x.shape, part.shape):  # each element is one or the other
        value.has_components, value.cost = True, max(x.cost, part.cost)
    return value


def _chosen(
    index: Index,
    low: int,
    high: int,
    inside: Callable[[], Expression],
    outside: Callable[[], Expression],
) -> Expression:
    """Choose by `low <= index < high`. Only views lead here, so the index has at most one term."""
    start: Any = index.constant
    if not index.terms:
        return inside() if low <= start < high else outside()
    term: Any
    (term,) = index.terms
    axis: Axis
    axis, step = term
    ends = (low - start, high - start) if step > 0 else (start - high + 1, start - low + 1)
    extent: Any = axis.extent
    first, end = (min(max(-(-n // abs(step)), 0), extent) for n in ends)
    if first == end:
        return outside()
    return inside() if end - first == extent else Within(axis, first, end, inside(), outside())
