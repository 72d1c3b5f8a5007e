"""Gathering the elementwise nodes of a program into groups, each of which becomes one node."""

from collections.abc import Iterator, Sequence
from math import prod

import unified as un
from unified import Dim
from unified.extend import Node, Rewriter, ValueSpec, rewrite

from ..._shared.compiling import is_backward
from ..._shared.passes import UPDATES, reads_first
from ..._shared.types import Shape
from .blocks import MIN_BYTES_FOR_BLOCKS, MIN_BYTES_FOR_THREADS
from .ops import ADD_SLICE, FUSED, is_elementwise, returns_new_array
from .parts import as_part

_MAX_GROUP = 64  # a group keeps all its inputs until it runs


def fuse(graph: un.Graph) -> un.Graph:
    """Return a graph that only a program can run: it has the ops of `ops.py`."""
    if any(node.op in UPDATES or node.op == "gather" for node in graph.nodes):
        if any(node.op == "scatter_add" for node in graph.nodes):
            graph = rewrite(graph, _scatter_into_sum)
        graph = rewrite(reads_first(graph), _add_into_window, as_part)
    groups = list(_groups(graph.nodes))
    home = {spec.name: i for i, group in enumerate(groups) for x in group for spec in x.outputs}
    shared = {spec.name for spec in graph.outputs}
    for index, group in enumerate(groups):
        shared.update(x.name for node in group for x in node.inputs if home.get(x.name) != index)
    return graph.replace(nodes=[_joined(group, shared) for group in groups])


def _scatter_into_sum(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """The gradient of a gather goes straight into the sum of the others, and not into zeros."""
    if node.op == "add" and is_backward(node) and node.outputs[0].dtype.itemsize > 2:
        for total, other in (node.inputs, node.inputs[::-1]):
            spread = rewriter.maker(other)
            if spread is None or spread.op != "scatter_add" or total.shape != other.shape:
                continue
            if rewriter.uniform_value(spread.inputs[0]) == 0:
                return [rewriter.make(node, "scatter_add", total, *spread.inputs[1:])]
    return None


def _add_into_window(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """The gradient of a slice goes straight into the sum of the others, and not into zeros."""
    if node.op == "add" and is_backward(node):
        for total, other in (node.inputs, node.inputs[::-1]):
            padded = rewriter.maker(other)
            if padded is None or padded.op != "update_slice" or total.shape != other.shape:
                continue
            if rewriter.uniform_value(padded.inputs[0]) == 0:
                inputs = (total, padded.inputs[1])
                return rewriter.add(node._replace(op=ADD_SLICE, inputs=inputs, attrs=padded.attrs))
    return None


def _groups(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    """Yield the nodes in an order in which they can run. A group waits until a value is needed."""
    waiting: dict[Shape, list[Node]] = {}
    shapes: dict[str, Shape] = {}  # of the values that wait

    def released(shape: Shape) -> list[Node]:
        for member in waiting[shape]:
            del shapes[member.outputs[0].name]
        return waiting.pop(shape)

    for node in nodes:
        own = node.outputs[0].shape if _is_fusible(node) else None
        for spec in node.inputs:
            if shapes.get(spec.name, own) != own:
                yield released(shapes[spec.name])
        if own is None:
            yield [node]
            continue
        waiting.setdefault(own, []).append(node)
        shapes[node.outputs[0].name] = own
        if len(waiting[own]) == _MAX_GROUP:
            yield released(own)
    yield from waiting.values()


def _bytes(node: Node) -> int:
    size: int = prod(node.outputs[0].shape)
    return size * max(spec.dtype.itemsize for spec in (*node.inputs, *node.outputs))


def _is_fusible(node: Node) -> bool:
    return (
        is_elementwise(node.op)
        and returns_new_array(node.op)
        and Dim not in map(type, node.outputs[0].shape)
        and _bytes(node) >= MIN_BYTES_FOR_BLOCKS
    )


def _joined(group: list[Node], shared: set[str]) -> Node:
    first = group[0]
    if len(group) == 1 and not (_is_fusible(first) and _bytes(first) >= MIN_BYTES_FOR_THREADS):
        return first
    made = {node.outputs[0].name: node.outputs[0] for node in group}
    taken = {x.name: x for node in group for x in node.inputs if x.name not in made}
    given = tuple([spec for spec in made.values() if spec.name in shared])
    return Node(first.name, FUSED, tuple(taken.values()), given, {"nodes": group}, first.source)
