"""Reading and writing parts of a tensor.

These rules run primitives directly: their indices were checked on the way forward.
"""

from collections.abc import Sequence
from math import prod

import unified as un
from unified import Backward, ForwardOperation, Tensor, register_gradient
from unified.extend import ConsumingBackward, SparseBackward, apply

from ._shared import per_input


@register_gradient("slice")
def slice(op: ForwardOperation) -> Backward:
    shape, window = op.inputs[0].shape, op.attrs

    def whole(g: Tensor) -> Tensor:
        return apply("update_slice", un.zeros(shape, g.dtype), g, **window)

    def add(total: Tensor, g: Tensor) -> Tensor:
        return apply("update_slice", total, apply("slice", total, **window) + g, **window)

    # A large window is left to compilers, which fuse it with the sum.
    size, part = prod(shape), op.outputs[0].size
    is_small = type(size) is type(part) is int and 2 * part < size
    return SparseBackward(whole, add, 1) if is_small else lambda g: [whole(g)]


@register_gradient("update_slice")
def update_slice(op: ForwardOperation) -> Backward:
    shape, window = op.inputs[1].shape, op.attrs
    return _reading_first(
        per_input(op, lambda g: apply("update_slice", g, un.zeros(shape, g.dtype), **window)),
        per_input(op, None, lambda g: apply("slice", g, **window)),
    )


def _reading_first(clear: Backward, read: Backward) -> Backward:
    """Read the values' part of a gradient before clearing it, which can then happen in place."""

    def backward(g: Tensor) -> list[Tensor | None]:
        for_others = read(g)
        return [clear(g)[0], *for_others[1:]]

    return ConsumingBackward(backward)


@register_gradient("gather")
def gather(op: ForwardOperation) -> Backward:
    shape, indices = op.inputs[0].shape, op.inputs[1:]

    def add(total: Tensor, g: Tensor) -> Tensor:
        return apply("scatter_add", total, g, *indices)

    return SparseBackward(lambda g: add(un.zeros(shape, g.dtype), g), add, 1 + len(indices))


@register_gradient("scatter_add")
def scatter_add(op: ForwardOperation) -> Backward:
    indices = op.inputs[2:]
    return per_input(op, lambda g: g, lambda g: apply("gather", g, *indices))


@register_gradient("scatter")
def scatter(op: ForwardOperation) -> Backward:
    shape, indices = op.inputs[1].shape, op.inputs[2:]

    def for_values(g: Tensor) -> Tensor:
        picked = apply("gather", g, *indices)
        rest = (1,) * (g.ndim - len(indices))
        for group in _independent(indices):
            sizes, own = [g.shape[axis] for axis in group], [indices[axis] for axis in group]
            stayed = _stayed(sizes, own)
            picked = un.where(un.reshape(stayed, stayed.shape + rest), picked, 0)
        return picked

    return _reading_first(
        per_input(op, lambda g: apply("scatter", g, un.zeros(shape, g.dtype), *indices)),
        per_input(op, None, for_values),
    )


def _independent(indices: Sequence[Tensor]) -> list[list[int]]:
    """Group the indices that vary along a common axis. Each group can repeat by itself alone."""
    groups: list[tuple[set[int], list[int]]] = []
    for position, index in enumerate(indices):
        axes = {axis for axis, size in enumerate(index.shape[::-1]) if size != 1}
        members = [position]
        for group in [group for group in groups if group[0] & axes]:
            groups.remove(group)
            axes, members = axes | group[0], group[1] + members
        if axes:
            groups.append((axes, members))
    return [members for _, members in groups]


def _stayed(sizes: Sequence[int], indices: Sequence[Tensor]) -> Tensor:
    """Tell which values a scatter keeps: where an index repeats, only the last has an effect.

    Each value gets a number, its ticket. The tickets are scattered, and read back.
    """
    shape = un.broadcast_shapes(*[index.shape for index in indices])
    tickets = un.reshape(un.arange(prod(shape)), shape)
    drawn = apply("scatter", un.zeros(tuple(sizes), un.int64), tickets, *indices)
    return apply("gather", drawn, *indices) == tickets
