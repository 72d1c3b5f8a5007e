"""The optimisers, which choose the passes for lowered graphs and for users' graphs."""

from collections.abc import Sequence

from unified._graph.edits import with_distinct_outputs
from unified._graph.passes import folding, simplifying
from unified._graph.passes.merging import merging
from unified._graph.passes.pruning import pruned
from unified._graph.passes.rewriting import Rewriter, Rule, rewrite
from unified._interface.graph import Graph, Node
from unified._interface.spec import ValueSpec
from unified._primitives.markers import IDENTITY


def optimize(graph: Graph, *rules: Rule, simplify: bool = True, fold: bool = True) -> Graph:
    """Return a lowered graph with the same values and checks, and less work.

    Loops and branches lose the state and the outputs that nothing reads. In subgraphs,
    only small reads of views change.
    `simplify` applies identities that add no rounding, such as `x * 1 = x`. `fold` computes what
    is constant, and merges equal nodes. `rules` get the nodes that these leave, as in `rewrite`.
    """
    own: list[Rule] = [simplifying.simplify] if simplify else []
    own += [_fold_but_broadcasts] if fold else []
    if simplify or rules:
        graph = rewrite(graph, *own, *rules)
    if fold:
        graph = rewrite(graph, folding.fold, merging())
    has_subgraphs = any(node.runs_subgraphs for node in graph.nodes)
    return pruned(graph) if has_subgraphs else graph


def optimise_keeping_gradients(graph: Graph) -> Graph:
    """Optimise a graph that is not lowered, and its subgraphs. Its gradients stay the same."""
    outer = graph.replace(nodes=map(_with_optimised_subgraphs, graph.nodes))
    return with_distinct_outputs(rewrite(outer, _drop_identity, folding.fold, merging()))


def _fold_but_broadcasts(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """Fold all but broadcasts. Other rules move work ahead of those, so they must stay visible."""
    return None if node.op == "broadcast_to" else folding.fold(rewriter, node)


def _drop_identity(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    return node.inputs[:1] if node.op == IDENTITY.name else None


def _with_optimised_subgraphs(node: Node) -> Node:
    inner = {key: optimise_keeping_gradients(x) for key, x in node.subgraphs().items()}
    return node._replace(attrs={**node.attrs, **inner}) if inner else node
