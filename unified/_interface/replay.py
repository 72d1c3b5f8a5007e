"""Running a graph node by node, on any stack of contexts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from unified._errors import UnifiedError
from unified._interface.annotations import annotated
from unified._interface.context import Handles, TensorHandle
from unified._interface.scopes import scope
from unified._interface.spec import NamedSpec
from unified._interface.stack import Stack
from unified._primitives.markers import CUSTOM_GRADIENT
from unified._support.source import on_behalf_of
from unified._tensor.dispatch import copy
from unified._tensor.rebinding import call_with_bindings

if TYPE_CHECKING:
    from unified._interface.graph import Graph, Node


def replay(
    graph: Graph,
    stack: Stack,
    inputs: Sequence[TensorHandle],
    visit: Callable[[NamedSpec, TensorHandle], None] | None = None,
) -> Handles:
    """Run the nodes of `graph` on `stack`, letting go of each value after its last use."""
    last_uses = graph.cached("last uses", graph.last_uses)
    run = _run_in_scope if stack.is_building else _run
    values = {spec.name: handle for spec, handle in zip(graph.inputs, inputs, strict=True)}
    closed_over = graph._closed_over
    bindings = {closed_over[name]: values[name] for name in closed_over.keys() & values.keys()}
    for node, finished in zip(graph.nodes, last_uses, strict=True):
        arguments = [values[spec.name] for spec in node.inputs]
        if node.annotations:
            with annotated(*node.annotations):
                outputs = on_behalf_of(node.source, None, run, node, stack, arguments, bindings)
        else:
            outputs = on_behalf_of(node.source, None, run, node, stack, arguments, bindings)
        for spec, handle in zip(node.outputs, outputs, strict=True):
            values[spec.name] = handle
            if visit is not None:
                visit(spec, handle)
            if spec.name in closed_over:
                bindings[closed_over[spec.name]] = handle
        for name in finished:
            del values[name]
    return tuple([values[spec.name] for spec in graph.outputs])


def _run_in_scope(node: Node, *arguments: Any) -> Handles:
    path = node.name[: node.name.rfind("/") + 1]
    if not path:
        return _run(node, *arguments)
    token = scope.set(scope.get() + path)
    try:
        return _run(node, *arguments)
    finally:
        scope.reset(token)


def _run(
    node: Node, stack: Stack, inputs: list[TensorHandle], bindings: dict[int, TensorHandle]
) -> Handles:
    attrs = node.attrs
    if node.is_constant:
        return (stack.constant(attrs["value"]),)
    if node.op == CUSTOM_GRADIENT.name and not node.subgraphs() and attrs["backward"]:
        backward = partial(call_with_bindings, bindings, _gradients_of, attrs["backward"])
        attrs = {**attrs, "backward": backward}
    try:
        return stack.operation(node.op).execute(*inputs, **attrs)
    except UnifiedError as error:
        node.blame(error)
        raise


def _gradients_of(backward: Callable[..., Any], *cotangents: Any) -> list[Any]:
    """A gradient may be a closed-over value itself, which has a meaning only while it is bound."""
    return [g if g is None else copy(g) for g in backward(*cotangents)]
