"""Seeing what the indices of a `gather` or a `scatter` do, from the nodes that made them.

`x[:, i : i + 4]` reaches a backend as `x[arange(n)[:, None], i + arange(4)]`. Such indices select a
block, which can be copied as a slice is, and they never repeat.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from unified import Graph
from unified.extend import Node, Rewriter, ValueSpec

from .types import Array, Shape

# Returns the node that makes a value, or None for an input.
Maker: TypeAlias = Callable[[ValueSpec], Node | None]


class Run(NamedTuple):
    """An index as `base + offset + step * arange(length)`, with the range along one `axis`.

    Axes count from the end, as in broadcasting. Without a range, `axis` is None.
    """

    base: ValueSpec | None
    base_axes: frozenset[int]  # along which the base varies
    offset: int = 0
    step: int = 1
    length: Any = 1
    axis: int | None = None

    @property
    def reach(self) -> int:
        """How far the last element of the range is from its first; backwards, it is negative."""
        return int(self.step * (self.length - 1))


def makers_in(graph: Graph) -> Maker:
    """Return the function that finds the node that makes a value of a graph."""
    nodes = {spec.name: node for node in graph.nodes for spec in node.outputs}
    return lambda spec: nodes.get(spec.name)


def indices_of(node: Node) -> Sequence[ValueSpec]:
    """Return the indices of a `gather`, a `scatter` or a `scatter_add`."""
    return node.inputs[1 if node.op == "gather" else 2 :]


def as_block(maker: Maker, node: Node) -> list[Run] | None:
    """Return a run for each index if they select a block, whose axes keep their order."""
    runs = [_as_run(maker, index) for index in indices_of(node)]
    axes = [run.axis for run in runs if run.axis is not None]
    if any(run.base_axes for run in runs) or axes != sorted(set(axes)):
        return None
    for run, size in zip(runs, node.inputs[0].shape, strict=False):
        if type(run.length) is not int or size == 0:
            return None
        if run.axis is not None and (type(size) is not int or abs(run.reach) >= size):
            return None
        ends = run.offset, run.offset + run.reach
        if run.base is None and type(size) is int and not 0 <= min(ends) <= max(ends) < size:
            return None  # a file may hold any graph, and the usual kernel deals with that
    return runs


def may_repeat(maker: Maker, node: Node) -> tuple[int, ...]:
    """Return which indices must be compared to find repeats: none, if no element can repeat."""
    runs = [_as_run(maker, index) for index in indices_of(node)]
    # The axes along which the place of an element follows from the indices that it has.
    told: set[int | None] = {None}
    while more := {run.axis for run in runs if run.base_axes <= told} - told:
        told |= more
    if all(run.base_axes <= told for run in runs):
        return ()
    shared = {axis for run in runs for axis in run.base_axes}
    shared.update(run.axis for run in runs if run.base_axes and run.axis is not None)
    return tuple([i for i, run in enumerate(runs) if run.base_axes or run.axis in shared])


def read_of_written(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """A rule for `rewrite`: reading what was just written gives those values.

    The gradient of a write does this on a whole table, to learn whether an index repeats.
    """
    write = rewriter.maker(node.inputs[0]) if node.op == "gather" else None
    if write is None or write.op != "scatter":
        return None
    is_same = [x.name for x in indices_of(write)] == [x.name for x in indices_of(node)]
    if not is_same:
        return None
    if not may_repeat(rewriter.maker, node):
        return write.inputs[1:2]
    table, shape = node.inputs[0].shape, node.outputs[0].shape
    is_known = all(type(n) is int for n in (*table, *shape))
    is_few = is_known and len(table) == len(indices_of(node)) and 0 < prod(shape) ** 2 < prod(table)
    return [_last_written(rewriter, node, write.inputs[1])] if is_few else None


def _last_written(rewriter: Rewriter, read: Node, values: ValueSpec) -> ValueSpec:
    """Compare a few indices in pairs, to find the last value that each place gets."""
    make, count = partial(rewriter.make, read), prod(values.shape)
    last = rewriter.constant(read, np.arange(count, dtype=np.int64))
    zero = rewriter.constant(read, np.zeros((), np.int64))
    for index in indices_of(read):
        row = make("reshape", make("broadcast_to", index, shape=values.shape), shape=(count,))
        last = make("where", make("equal", make("reshape", row, shape=(count, 1)), row), last, zero)
    last = make("reshape", make("max", last, axis=(1,), keepdims=False), shape=values.shape)
    return make("gather", make("reshape", values, shape=(count,)), last)


def _as_run(maker: Maker, index: ValueSpec) -> Run:
    axes = _long_axes(index.shape)
    node, found = maker(index), None
    if node is not None and node.is_constant:
        found = _constant_run(node.attrs["value"])
    elif node is not None and axes:
        found = _computed_run(maker, node)
    return found or Run(index, frozenset(axes))


def _constant_run(array: Array) -> Run | None:
    axes, flat = _long_axes(array.shape), array.reshape(-1)
    if not axes:
        return Run(None, frozenset(), int(flat[0]))
    if len(axes) > 1 or not flat.size or flat[0] == flat[1]:
        return None
    step = int(flat[1]) - int(flat[0])
    is_even = bool((np.diff(flat) == step).all())
    return Run(None, frozenset(), int(flat[0]), step, flat.size, axes[0]) if is_even else None


def _computed_run(maker: Maker, node: Node) -> Run | None:
    if node.op == "iota":
        return Run(None, frozenset(), length=node.attrs["size"], axis=-1)
    if node.op == "add":
        for base, other in (node.inputs, node.inputs[::-1]):
            made, axes = maker(other), frozenset(_long_axes(base.shape))
            run = _as_run(maker, other) if made is not None and made.op != "add" else None
            if run and run.base is None and run.axis is not None and run.axis not in axes:
                return run._replace(base=base, base_axes=axes)
    if node.op == "reshape":  # which may only add or drop axes of size 1
        old, new = node.inputs[0].shape, node.outputs[0].shape
        if [n for n in old if n != 1] == [n for n in new if n != 1]:
            moved = dict(zip(_long_axes(old), _long_axes(new), strict=True))
            run = _as_run(maker, node.inputs[0])
            if run.axis is not None:
                axes = frozenset([moved[axis] for axis in run.base_axes])
                return run._replace(base_axes=axes, axis=moved[run.axis])
    return None


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape, -len(shape)) if size != 1]
