"""Dropping the unused outputs and state of loops and branches.

Gradients need this: their forward loop returns the state of every step, whether or not the backward
loop reads it.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from unified._interface.graph import Graph, Node

Item = TypeVar("Item")


def pruned(graph: Graph, wanted: Collection[int] | None = None) -> Graph:
    """Return a graph with only the outputs at some positions, and only what those need."""
    positions = tuple(sorted(range(len(graph.outputs)) if wanted is None else wanted))
    found: Graph = graph.cached(("pruned", positions), lambda: _pruned(graph, positions))
    return found


def _pruned(graph: Graph, positions: Sequence[int]) -> Graph:
    outputs = [graph.outputs[position] for position in positions]
    needed, kept = {spec.name for spec in outputs}, []
    for node in reversed(graph.nodes):
        used = {position for position, spec in enumerate(node.outputs) if spec.name in needed}
        if used or node.must_run:
            kept.append(_PRUNERS[node.op](node, used) if node.op in _PRUNERS else node)
            needed.update(spec.name for spec in kept[-1].inputs)
    return graph.replace(nodes=kept[::-1], outputs=outputs)


def _inputs_read(*graphs: Graph) -> set[int]:
    found: set[int] = set()
    for graph in graphs:
        specs = [*graph.outputs, *[spec for node in graph.nodes for spec in node.inputs]]
        names = {spec.name for spec in specs}
        found.update(i for i, spec in enumerate(graph.inputs) if spec.name in names)
    return found


def _only(items: Sequence[Item], positions: Collection[int]) -> tuple[Item, ...]:
    return tuple([items[position] for position in sorted(positions)])


def _with_inputs(graph: Graph, positions: Collection[int]) -> Graph:
    return graph.replace(inputs=_only(graph.inputs, positions))


def _cond(node: Node, used: set[int]) -> Node:
    branches = {key: pruned(graph, used) for key, graph in node.subgraphs().items()}
    read = _inputs_read(*branches.values())
    return node._replace(
        inputs=(node.inputs[0], *_only(node.inputs[1:], read)),
        outputs=_only(node.outputs, used),
        attrs={key: _with_inputs(graph, read) for key, graph in branches.items()},
    )


def _loop(node: Node, used: set[int]) -> Node:
    """A part of the state stays if it is used afterwards, or if a step reads it."""
    attrs: dict[str, Any] = dict(node.attrs)
    carried = attrs.get("carried", len(node.outputs))
    tests = [pruned(attrs["condition"])] if "condition" in attrs else []
    while True:
        body = pruned(attrs["body"], used)
        read = _inputs_read(body, *tests)
        state = {position for position in used | read if position < carried}
        if state <= used:
            break
        used = used | state
    read |= state
    attrs["body"] = _with_inputs(body, read)
    if tests:
        attrs["condition"] = _with_inputs(tests[0], read)
    else:
        rows = range(carried, carried + attrs["sliced"])
        attrs.update(carried=len(state), sliced=len(read.intersection(rows)))
    return node._replace(
        inputs=_only(node.inputs, read), outputs=_only(node.outputs, used), attrs=attrs
    )


_PRUNERS: dict[str, Callable[[Node, set[int]], Node]] = {
    "cond": _cond,
    "scan": _loop,
    "while_loop": _loop,
}
