"""Passes that make a graph cheaper without changing a result."""

from collections.abc import Hashable
from math import prod

import numpy as np

import unified as un
from unified._graph.edits import has_effects, rewired, with_distinct_outputs, without_dead_code
from unified._graph.graph import CONSTANT, Node
from unified._graph.simplifier import simplify
from unified._interface.annotations import MATMUL_PRECISION, annotation
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import Array
from unified._interface.spec import NamedSpec
from unified._primitives.markers import IDENTITY
from unified._primitives.sizes import has_named_size
from unified._support.caching import exact_key
from unified._support.quiet import quiet
from unified._tensor.composition import Composition

from .kernels import has_kernel, kernel_for, returns_new_array

# A folded result lives as long as the program. Beyond this many elements it must not be larger
# than what it was made from.
_MAX_GROWN_CONSTANT = 1 << 16
# Larger constants are merged only if they are one array: comparing them would copy them.
_MAX_COMPARED_CONSTANT = 1 << 10


def optimise(graph: un.Graph) -> un.Graph:
    """Return a graph with the same outputs and checks, and less work."""
    live = without_dead_code(graph)
    return without_dead_code(merge_common_subexpressions(fold_constants(live)))


def optimise_lowered(graph: un.Graph) -> un.Graph:
    """Like `optimise`, with the rewrites that hold once no gradient will be taken."""
    simplified = simplify(graph, _folded)
    return without_dead_code(merge_common_subexpressions(fold_constants(simplified)))


def optimise_keeping_gradients(graph: un.Graph) -> un.Graph:
    """Optimise a graph that is not lowered, and its subgraphs. Its gradients stay the same."""
    copies: dict[str, NamedSpec] = {}
    nodes = []
    for node in graph.nodes:
        node = rewired(node, copies)
        if node.op == IDENTITY.name and node.outputs[0].name not in graph._closed_over:
            copies[node.outputs[0].name] = node.inputs[0]
            continue
        inner = {key: optimise_keeping_gradients(x) for key, x in node._subgraphs().items()}
        nodes.append(node._replace(attrs={**node.attrs, **inner}) if inner else node)
    outputs = [copies.get(spec.name, spec) for spec in graph.outputs]
    return with_distinct_outputs(optimise(graph._with(nodes=nodes, outputs=outputs)))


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
    return graph._with(nodes=nodes)


def _folded(node: Node, arrays: list[Array]) -> Node:
    is_built_in = isinstance(DEFINITIONS[node.op], un.Primitive | Composition)
    if len(node.outputs) != 1 or not is_built_in or has_named_size(node.attrs):
        return node
    stored = sum(array.size for array in arrays if 0 not in array.strides)
    is_view = has_kernel(node.op) and not returns_new_array(node.op)
    if not is_view and prod(node.outputs[0].shape) > max(stored, _MAX_GROWN_CONSTANT):
        return node
    try:
        value = quiet().run(kernel_for(node.op, "graph"), *arrays, **node.attrs)
    except (un.UnifiedError, IndexError, ValueError):  # it fails at run time, with the user's line
        return node
    value = value[0] if type(value) is tuple else value
    return node._replace(op=CONSTANT, inputs=(), attrs={"value": np.asarray(value)})


def merge_common_subexpressions(graph: un.Graph) -> un.Graph:
    """Keep one of each set of nodes that have the same op, inputs and attributes."""
    first: dict[Hashable, Node] = {}
    merged: dict[str, NamedSpec] = {}
    nodes = []
    for node in graph.nodes:
        node = rewired(node, merged)
        twin = first.setdefault(_identity(node), node)
        if twin is node or any(spec.name in graph._closed_over for spec in node.outputs):
            nodes.append(node)
        else:
            merged.update(zip([spec.name for spec in node.outputs], twin.outputs, strict=True))
    outputs = [merged.get(spec.name, spec) for spec in graph.outputs]
    return graph._with(nodes=nodes, outputs=outputs)


def _identity(node: Node) -> Hashable:
    if node.is_constant and node.attrs["value"].size > _MAX_COMPARED_CONSTANT:
        return id(node.attrs["value"])
    if has_effects(node):
        return node.name
    attrs = exact_key(dict(node.attrs)) if node.attrs else None
    precision = node.annotations and annotation(MATMUL_PRECISION, node.annotations)
    return node.op, attrs, precision or None, *[spec.name for spec in node.inputs]
