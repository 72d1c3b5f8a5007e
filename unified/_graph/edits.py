"""Small changes to graphs that several passes need."""

from collections.abc import Collection, Mapping, Sequence

from unified._interface.graph import Graph, Node
from unified._interface.scopes import Names
from unified._interface.spec import ValueSpec
from unified._primitives.markers import IDENTITY
from unified._support.source import user_source


def without_dead_code(graph: Graph, *, keep_checks: bool = True) -> Graph:
    """Drop the nodes that neither an output nor a check needs."""
    if graph._has_closures:
        return graph
    needed = {spec.name for spec in graph.outputs}
    kept = []
    for node in reversed(graph.nodes):
        for spec in node.outputs:  # generators would double the time of each rewrite
            if spec.name in needed:
                break
        else:
            if not keep_checks or not node.must_run:
                continue
        kept.append(node)
        for spec in node.inputs:
            needed.add(spec.name)
    return graph.replace(nodes=kept[::-1])


def with_distinct_outputs(graph: Graph) -> Graph:
    """Copy outputs as needed for each to be a new handle, however the graph is run."""
    taken = {spec.name for spec in graph.inputs}
    taken.update(node.outputs[0].name for node in graph.nodes if node.is_constant)
    names: Names | None = None
    copies, outputs = [], []
    for spec in graph.outputs:
        if spec.name in taken:
            names = names or Names(graph._names())
            copy = ValueSpec(spec.shape, spec.dtype, names.fresh(IDENTITY.name))
            copies.append(Node(copy.name, IDENTITY.name, (spec,), (copy,), {}, user_source()))
            spec = copy
        outputs.append(spec)
        taken.add(spec.name)
    return graph.replace(nodes=(*graph.nodes, *copies), outputs=outputs) if copies else graph


def rewired(node: Node, replacements: Mapping[str, ValueSpec]) -> Node:
    """Return a node that takes the replacement of each input that has one."""
    for spec in node.inputs:
        if spec.name in replacements:
            return node._replace(inputs=tuple([replacements.get(x.name, x) for x in node.inputs]))
    return node


def computing(values: Sequence[ValueSpec], nodes: Sequence[Node], kept: Collection[str]) -> Graph:
    """Return the graph of those nodes that compute some values from the ones that are kept."""
    needed, chosen = {spec.name: spec for spec in values}, []
    for node in reversed(nodes):
        if any(spec.name in needed and spec.name not in kept for spec in node.outputs):
            chosen.append(node)
            needed.update((spec.name, spec) for spec in node.inputs)
            for spec in node.outputs:
                needed.pop(spec.name, None)
    return Graph("residuals", list(needed.values()), chosen[::-1], values)
