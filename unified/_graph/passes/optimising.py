"""Which rules apply to which graphs."""

from collections.abc import Sequence

from unified._graph.edits import with_distinct_outputs
from unified._graph.passes.folding import fold
from unified._graph.passes.merging import merging
from unified._graph.passes.rewriting import Rewriter, Rule, rewrite
from unified._graph.passes.simplifying import simplify
from unified._interface.graph import Graph, Node
from unified._interface.spec import NamedSpec
from unified._primitives.markers import IDENTITY


def optimise(graph: Graph) -> Graph:
    """Return a graph with the same outputs and checks, less work, and no new node but constants."""
    return rewrite(graph, fold, merging())


def optimise_lowered(graph: Graph, *more_rules: Rule) -> Graph:
    """Like `optimise`, with the rules that hold once no gradient will be taken.

    `more_rules` get the nodes that are neither simplified nor folded. Subgraphs stay as they are.
    """
    return optimise(rewrite(graph, simplify, _fold_but_broadcasts, *more_rules))


def optimise_keeping_gradients(graph: Graph) -> Graph:
    """Optimise a graph that is not lowered, and its subgraphs. Its gradients stay the same."""
    outer = graph.replace(nodes=map(_with_optimised_subgraphs, graph.nodes))
    return with_distinct_outputs(rewrite(outer, _drop_identity, fold, merging()))


def _fold_but_broadcasts(rewriter: Rewriter, node: Node) -> Sequence[NamedSpec] | None:
    """Other rules move work ahead of a broadcast, which they could not see in a constant."""
    return None if node.op == "broadcast_to" else fold(rewriter, node)


def _drop_identity(rewriter: Rewriter, node: Node) -> Sequence[NamedSpec] | None:
    return node.inputs[:1] if node.op == IDENTITY.name else None


def _with_optimised_subgraphs(node: Node) -> Node:
    inner = {key: optimise_keeping_gradients(x) for key, x in node.subgraphs().items()}
    return node._replace(attrs={**node.attrs, **inner}) if inner else node
