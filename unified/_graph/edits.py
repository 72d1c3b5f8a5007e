"""Small changes to graphs that several passes need."""

from collections.abc import Mapping

from unified._graph.graph import Graph, Node
from unified._graph.scopes import Names
from unified._interface.definitions import DEFINITIONS
from unified._interface.spec import NamedSpec
from unified._primitives.markers import IDENTITY
from unified._support.source import user_source


def is_check(node: Node) -> bool:
    """Tell whether a node must run even if it is unused: it may raise, or has effects."""
    if node.is_constant:
        return False
    op = DEFINITIONS[node.op]
    if op._runs_subgraphs:
        return any(map(_has_check, node._subgraphs().values()))
    return op._is_check or op._has_effects


def _has_check(graph: Graph) -> bool:
    return bool(graph._cached("has check", lambda: any(map(is_check, graph.nodes))))


def has_effects(node: Node) -> bool:
    """Tell whether a node is a stateful op or a collective, or runs one."""
    if runs_subgraphs(node):
        return any(map(holds_effects, node._subgraphs().values()))
    return not node.is_constant and DEFINITIONS[node.op]._has_effects


def holds_effects(graph: Graph) -> bool:
    """Tell whether any node of a graph has effects."""
    return bool(graph._cached("has effects", lambda: any(map(has_effects, graph.nodes))))


def runs_subgraphs(node: Node) -> bool:
    """Tell whether a node is control flow or a checkpoint."""
    return not node.is_constant and DEFINITIONS[node.op]._runs_subgraphs


def without_dead_code(graph: Graph, *, keep_checks: bool = True) -> Graph:
    """Drop the nodes that neither an output, a check nor a custom gradient needs."""
    needed = {*[spec.name for spec in graph.outputs], *graph._closed_over}
    kept = []
    for node in reversed(graph.nodes):
        for spec in node.outputs:  # generators would double the time of each rewrite
            if spec.name in needed:
                break
        else:
            if not keep_checks or not is_check(node):
                continue
        kept.append(node)
        for spec in node.inputs:
            needed.add(spec.name)
    return graph._with(nodes=kept[::-1])


def with_distinct_outputs(graph: Graph) -> Graph:
    """Copy outputs as needed for each to be a new handle, however the graph is run."""
    taken = {spec.name for spec in graph.inputs}
    taken.update(node.outputs[0].name for node in graph.nodes if node.is_constant)
    names: Names | None = None
    copies, outputs = [], []
    for spec in graph.outputs:
        if spec.name in taken:
            names = names or Names(graph._names())
            copy = NamedSpec(spec.shape, spec.dtype, names.fresh(IDENTITY.name))
            copies.append(Node(copy.name, IDENTITY.name, (spec,), (copy,), {}, user_source()))
            spec = copy
        outputs.append(spec)
        taken.add(spec.name)
    return graph._with(nodes=(*graph.nodes, *copies), outputs=outputs) if copies else graph


def rewired(node: Node, replacements: Mapping[str, NamedSpec]) -> Node:
    """Return a node that takes the replacement of each input that has one."""
    for spec in node.inputs:
        if spec.name in replacements:
            return node._replace(inputs=tuple([replacements.get(x.name, x) for x in node.inputs]))
    return node
