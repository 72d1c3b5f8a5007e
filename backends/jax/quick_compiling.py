"""Choosing the graphs for XLA's older CPU code generator, which compiles in half the time.

Its code is as good, but for two things. A loop that writes over its own input is not vectorised,
and a scatter takes three times as long.
"""

from math import prod

import unified as un
from unified.extend import Node, get_definition

from .small_loops import is_small

# In float64, loops of these mostly wait for memory, or call a function for each element anyway.
_ARITHMETIC = frozenset(
    """abs add astype bitwise_and bitwise_invert bitwise_or cos divide divide_keeping_zeros equal
    floor less less_equal log maximum minimum multiply multiply_no_nan negative not_equal pow round
    sign sin sqrt subtract where""".split()  # noqa: SIM905
)
_MAX_SHARE_AT_RISK = 1 / 100  # of all the elements that a graph computes


def suits_old_emitters(graph: un.Graph, *, donates: bool) -> bool:
    """Tell whether a graph would run about as quickly from the older generator."""
    if is_small(graph):
        return True
    inner = [x for node in graph.nodes for x in node.subgraphs().values()]
    if donates or not all(map(is_small, inner)):  # state is mostly written over
        return False
    nodes = [x for x in graph.nodes if not x.is_constant and not x.runs_subgraphs]
    computing = [x for x in nodes if x.op.startswith("scatter") or not _only_copies(x)]
    at_risk = sum(map(_elements, filter(_may_be_slower, computing)))
    return at_risk <= _MAX_SHARE_AT_RISK * sum(map(_elements, computing))


def _only_copies(node: Node) -> bool:
    return get_definition(node.op).only_copies


def _may_be_slower(node: Node) -> bool:
    if node.op in ("sum", "max", "min", "matmul", "matmul_no_nan", "check_range"):
        return False
    is_wide = all(x.dtype.itemsize == 8 or x.dtype.kind == "b" for x in node.outputs)
    return node.op not in _ARITHMETIC or not is_wide or node.outputs[0].dtype.kind == "c"


def _elements(node: Node) -> int:
    values = node.inputs[1:2] if node.op.startswith("scatter") else (*node.inputs, *node.outputs)
    return max((prod(x.shape) for x in values), default=0)
