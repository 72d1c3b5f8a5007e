"""The passes over a graph before XLA gets it, which folds constants and merges nodes itself."""

from functools import partial

import unified as un
from unified.extend import optimize, rewrite

from .._shared.indices import read_of_written
from .._shared.passes import UPDATES, reads_first, throughout, transposing_products
from .bounds import with_known_ranges
from .regrouping import (
    product_with_column,
    product_with_mask,
    sum_of_columns,
    sum_of_multiples,
    sum_of_rows,
)
from .windows import sum_with_padding, with_shared_frames

_RULES = (product_with_column, product_with_mask, sum_with_padding)
_RULES_FOR_A_CPU = (*_RULES, sum_of_multiples, sum_of_columns, sum_of_rows)


def optimised(graph: un.Graph, *, is_on_cpu: bool) -> un.Graph:
    """Return a lowered graph with the same values and errors, in the form that suits XLA."""
    return throughout(with_known_ranges(graph), partial(_improved, is_on_cpu=is_on_cpu))


def _improved(graph: un.Graph, *, is_on_cpu: bool) -> un.Graph:
    graph = optimize(graph, *(_RULES_FOR_A_CPU if is_on_cpu else _RULES), fold=False)
    graph = transposing_products(graph)  # XLA would not do that to a product that is watched
    if not any(node.op in UPDATES for node in graph.nodes):
        return graph
    graph = with_shared_frames(graph) if is_on_cpu else graph
    return reads_first(rewrite(graph, read_of_written))
