"""Running a graph node by node, on any stack of contexts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from unified._errors import UnifiedError
from unified._interface.annotations import annotated
from unified._interface.context import Handles, TensorHandle
from unified._interface.ownership import is_offering, withholding
from unified._interface.scopes import scope
from unified._interface.stack import Stack
from unified._support.source import on_behalf_of

if TYPE_CHECKING:
    from unified._interface.graph import Graph, Node

NodeRunner: TypeAlias = "Callable[[Node, Stack, list[TensorHandle]], Handles]"


def run_node(node: Node, stack: Stack, inputs: list[TensorHandle]) -> Handles:
    """Run one node. An error gets the user's line that made it."""
    if node.is_constant:
        return (stack.constant(node.attrs["value"]),)
    try:
        return stack.operation(node.op).execute(*inputs, **node.attrs)
    except UnifiedError as error:
        node.blame(error)
        raise


def replay(
    graph: Graph, stack: Stack, inputs: Sequence[TensorHandle], run: NodeRunner = run_node
) -> Handles:
    """Run the nodes of `graph` on `stack`, letting go of each value after its last use."""
    if is_offering():  # one node could write over an input that a later one reads
        return withholding(replay, graph, stack, inputs, run)
    last_uses, is_building = graph.cached("last uses", graph.last_uses), stack.is_building
    values = {spec.name: handle for spec, handle in zip(graph.inputs, inputs, strict=True)}
    binds = graph._has_closures and (is_building or bool(stack.tapes))
    for node, finished in zip(graph.nodes, last_uses, strict=True):
        if binds and node._has_closure:
            backward = node.attrs["backward"].bound(values, stack.builder)
            node = node._replace(attrs={**node.attrs, "backward": backward})
        arguments = [values[spec.name] for spec in node.inputs]
        if node.annotations or (is_building and "/" in node.name):
            outputs = _run_in_blocks(run, node, stack, arguments)
        else:
            outputs = on_behalf_of(node.source, run, node, stack, arguments)
        for spec, handle in zip(node.outputs, outputs, strict=True):
            values[spec.name] = handle
        for name in () if binds else finished:
            del values[name]
    return tuple([values[spec.name] for spec in graph.outputs])


def _run_in_blocks(
    run: NodeRunner, node: Node, stack: Stack, inputs: list[TensorHandle]
) -> Handles:
    """Run a node under the annotations and the name scope that it was traced in."""
    token = scope.set(scope.get() + node.name[: node.name.rfind("/") + 1])
    try:
        with annotated(*node.annotations):
            return on_behalf_of(node.source, run, node, stack, inputs)
    finally:
        scope.reset(token)
