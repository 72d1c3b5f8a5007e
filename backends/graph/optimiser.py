"""Passes that make a lowered graph cheaper without changing a result. None of them recurses."""

from collections.abc import Hashable
from math import prod

import numpy as np

import unified as un
from unified._graph.graph import CONSTANT, Node
from unified._interface.dtypes import Array
from unified._interface.spec import NamedSpec
from unified._primitives.checks import CHECK_RANGE
from unified._support.caching import exact_key
from unified._support.quiet import quiet

from .kernels import has_kernel, kernel_for, returns_new_array

# A folded result lives as long as the program. Beyond this many elements it must not be larger
# than what it was made from.
_MAX_GROWN_CONSTANT = 1 << 16
# Larger constants are merged only if they are one array: comparing them would copy them.
_MAX_COMPARED_CONSTANT = 1 << 10


def optimise(graph: un.Graph) -> un.Graph:
    """Return a graph with the same outputs and checks, and less work."""
    live = remove_dead_code(graph)
    return remove_dead_code(merge_common_subexpressions(fold_constants(live)))


def remove_dead_code(graph: un.Graph) -> un.Graph:
    """Drop the nodes that neither an output nor a check needs."""
    needed = {spec.name for spec in graph.outputs}
    kept = []
    for node in reversed(graph.nodes):
        if node.op == CHECK_RANGE.name or any(spec.name in needed for spec in node.outputs):
            kept.append(node)
            needed.update(spec.name for spec in node.inputs)
    return un.Graph(graph.name, graph.inputs, kept[::-1], graph.outputs)


def fold_constants(graph: un.Graph) -> un.Graph:
    """Replace each built-in op on constants by its result."""
    constants: dict[str, Array] = {}
    nodes = []
    for node in graph.nodes:
        if node.inputs and all(spec.name in constants for spec in node.inputs):
            node = _folded(node, [constants[spec.name] for spec in node.inputs])
        if node.is_constant:
            constants[node.outputs[0].name] = node.attrs["value"]
        nodes.append(node)
    return un.Graph(graph.name, graph.inputs, nodes, graph.outputs)


def _folded(node: Node, arrays: list[Array]) -> Node:
    if len(node.outputs) > 1 or (not has_kernel(node.op) and node.op != CHECK_RANGE.name):
        return node
    stored = sum(array.size for array in arrays if 0 not in array.strides)
    if returns_new_array(node.op) and prod(node.outputs[0].shape) > max(
        stored, _MAX_GROWN_CONSTANT
    ):
        return node
    try:
        value = quiet().run(kernel_for(node.op, "graph"), *arrays, **node.attrs)
    except (un.UnifiedError, IndexError, ValueError):  # it fails at run time, with the user's line
        return node
    return node._replace(op=CONSTANT, inputs=(), attrs={"value": np.asarray(value)})


def merge_common_subexpressions(graph: un.Graph) -> un.Graph:
    """Keep one of each set of nodes that have the same op, inputs and attributes."""
    first: dict[Hashable, Node] = {}
    merged: dict[str, NamedSpec] = {}
    nodes = []
    for node in graph.nodes:
        if any(spec.name in merged for spec in node.inputs):
            node = node._replace(inputs=tuple([merged.get(x.name, x) for x in node.inputs]))
        twin = first.setdefault(_identity(node), node)
        if twin is node:
            nodes.append(node)
        else:
            merged.update(zip([spec.name for spec in node.outputs], twin.outputs, strict=True))
    outputs = [merged.get(spec.name, spec) for spec in graph.outputs]
    return un.Graph(graph.name, graph.inputs, nodes, outputs)


def _identity(node: Node) -> Hashable:
    if node.is_constant and node.attrs["value"].size > _MAX_COMPARED_CONSTANT:
        return id(node.attrs["value"])
    attrs = exact_key(dict(node.attrs)) if node.attrs else None
    return node.op, attrs, *[spec.name for spec in node.inputs]
