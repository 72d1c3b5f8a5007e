"""Which values of a program may share memory, and which had better have their own."""

from collections.abc import Collection
from math import prod

import unified as un
from unified.extend import Node, get_definition

from ..kernels.layout import copies_slice
from .ops import has_kernel, is_update, returns_new_array

Positions = frozenset[int]

# Their results hold each element of the input at the same position once.
WHOLE_VIEWS = frozenset({"reshape", "permute_dims", "flip", "barrier"})


def is_fresh(node: Node) -> bool:
    """Tell whether the results of a node share memory with nothing, unless it is given `out`."""
    if node.op == "gather":
        return any(index.shape for index in node.inputs[1:])
    if node.op == "slice":
        whole, part = (prod(x.shape) * x.dtype.itemsize for x in (*node.inputs, *node.outputs))
        return type(whole) is type(part) is int and copies_slice(whole, part)
    return returns_new_array(node.op)


def carried_by(loop: Node) -> int:
    """Return how many values are in the state of a `scan` or a `while_loop`."""
    count: int = loop.attrs.get("carried", len(loop.outputs))
    return count


def viewed_inputs(node: Node) -> list[Positions]:
    """Return, for each output of a node, the inputs whose memory it may share."""
    if node.is_constant or is_fresh(node):
        return [Positions()] * len(node.outputs)
    if node.op in WHOLE_VIEWS:
        return [Positions([position]) for position in range(len(node.outputs))]
    if node.op == "cond":
        yes, no = map(_viewed_by_outputs, node.subgraphs().values())
        return [Positions([i + 1 for i in a | b]) for a, b in zip(yes, no, strict=True)]
    if node.op in ("scan", "while_loop"):
        carried = carried_by(node)
        step = _viewed_by_outputs(node.attrs["body"])[:carried]
        state = [_reached(step, position) for position in range(carried)]
        return state + [Positions()] * (len(node.outputs) - carried)
    is_view = has_kernel(node.op) and get_definition(node.op).may_be_view
    return [Positions([0] if is_view else range(len(node.inputs)))] * len(node.outputs)


def _viewed_by_outputs(graph: un.Graph) -> list[Positions]:
    def find() -> list[Positions]:
        viewed = {spec.name: Positions([i]) for i, spec in enumerate(graph.inputs)}
        for node in graph.nodes:
            for spec, inputs in zip(node.outputs, viewed_inputs(node), strict=True):
                viewed[spec.name] = Positions().union(
                    *[viewed[node.inputs[i].name] for i in inputs]
                )
        return [viewed[spec.name] for spec in graph.outputs]

    found: list[Positions] = graph.cached(_viewed_by_outputs, find)
    return found


def _reached(step: list[Positions], position: int) -> Positions:
    """Return the inputs that a part of a loop's state may view, after any number of steps."""
    found, newest = {position}, {position}
    while newest := {i for j in newest if j < len(step) for i in step[j]} - found:
        found |= newest
    return Positions(found)


def to_be_updated(graph: un.Graph, outputs: Positions) -> set[str]:
    """Return the values in which a part is changed, here or later on.

    `outputs` are those that the caller will go on to change.
    """

    def find() -> set[str]:
        names = {graph.outputs[position].name for position in outputs}
        for node in reversed(graph.nodes):
            names.update(node.inputs[i].name for i in updated_inputs(node, among(node, names)))
        return names

    found: set[str] = graph.cached((to_be_updated, outputs), find)
    return found


def among(node: Node, names: Collection[str]) -> Positions:
    """Return the outputs of a node that have one of some names."""
    return Positions([i for i, spec in enumerate(node.outputs) if spec.name in names])


def updated_inputs(node: Node, outputs: Positions) -> Positions:
    """Return the inputs that a node changes, or passes on to `outputs` that will be changed."""
    if node.op == "cond":
        inner = [_updated_by(branch, outputs) for branch in node.subgraphs().values()]
        return Positions([position + 1 for found in inner for position in found])
    if node.op in ("scan", "while_loop"):
        every = Positions(range(carried_by(node)))
        state = outputs & every
        while more := (_updated_by(node.attrs["body"], state) & every) - state:
            state |= more
        return state
    if node.op in WHOLE_VIEWS:
        return outputs
    return Positions([0] if not node.is_constant and is_update(node.op) else ())


def _updated_by(graph: un.Graph, outputs: Positions) -> Positions:
    names = to_be_updated(graph, outputs)
    return Positions([i for i, spec in enumerate(graph.inputs) if spec.name in names])
