"""The graph that is compiled: in the ops that the compiler or NumPy has, and simplified."""

from collections.abc import Hashable, Sequence
from functools import partial
from math import prod

from unified import Graph
from unified.extend import Node, Rewriter, ValueSpec, lower, optimize

from ..._shared.compiling import is_backward
from ..._shared.indices import read_of_written
from ..._shared.passes import reads_first, throughout, transposing_products
from .loops.expressions import estimate, is_small
from .lowering import RULES
from .lowering.values import inverse

# Any other composition without a rule is taken apart: its parts fuse with their neighbours.
_LEFT_TO_NUMPY = frozenset({"searchsorted", "top_indices"})


def optimised(graph: Graph) -> Graph:
    """Return a graph with the same values and checks, ready to be lowered to loops."""
    return throughout(lower(graph, _is_kept), _simplified)


def _is_kept(op: str) -> bool:
    return op in RULES or op in _LEFT_TO_NUMPY


def _simplified(graph: Graph) -> Graph:
    rules = _add_in_place, read_of_written, partial(_share_fills, {})
    return transposing_products(reads_first(optimize(graph, *rules)))


def _share_fills(
    first: dict[Hashable, Node], rewriter: Rewriter, node: Node
) -> Sequence[ValueSpec] | None:
    """Merge equal frames of padding, so that a gradient shares the windows of the forward pass."""
    source = rewriter.maker(node.inputs[0]) if node.op == "broadcast_to" else None
    if source is None or not source.is_constant or source.attrs["value"].size != 1:
        return None
    (result,) = node.outputs
    twin = first.setdefault((result.shape, result.dtype, source.attrs["value"].tobytes()), node)
    return None if twin is node else twin.outputs


def _add_in_place(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """Add the gradient of a few elements straight into a sum, so that a step costs only those."""
    shape = node.outputs[0].shape if node.op == "add" and is_backward(node) else ()
    if is_small(shape) or any(spec.shape != shape for spec in node.inputs):
        return None
    for total, other in (node.inputs, node.inputs[::-1]):
        # An index on a later axis is one on the first, between two transposes.
        turn = rewriter.maker(other)
        axes = turn.attrs["axes"] if turn and turn.op == "permute_dims" else None
        updates = _sparse_updates(rewriter, turn.inputs[0] if turn and axes else other)
        if not updates:
            continue
        if axes:
            total = rewriter.make(node, "permute_dims", total, axes=tuple(inverse(axes)))
        for update, values in reversed(updates):
            if update.op == "update_slice":
                old = rewriter.make(node, "slice", total, **update.attrs)
                values = rewriter.make(node, "add", old, values)
            indices = update.inputs[2:]
            total = rewriter.make(node, update.op, total, values, *indices, **update.attrs)
        return [rewriter.make(node, "permute_dims", total, axes=axes) if axes else total]
    return None


_MAX_UPDATES = 16


def _sparse_updates(rewriter: Rewriter, spec: ValueSpec) -> list[tuple[Node, ValueSpec]]:
    """Return the nodes that make a value by adding a little to zeros, each with what it adds."""
    updates: list[tuple[Node, ValueSpec]] = []
    budget = estimate(prod(spec.shape)) // 2
    while rewriter.uniform_value(spec) != 0:
        maker = rewriter.maker(spec)
        values = maker and _added_by(rewriter, maker)
        if maker is None or values is None or len(updates) == _MAX_UPDATES:
            return []
        updates.append((maker, values))
        spec, budget = maker.inputs[0], budget - estimate(prod(values.shape))
    return updates if budget > 0 else []


def _added_by(rewriter: Rewriter, node: Node) -> ValueSpec | None:
    if node.op not in ("scatter_add", "update_slice"):
        return None
    x, values = node.inputs[:2]
    if node.op == "scatter_add" or rewriter.uniform_value(x) == 0:
        return values
    total = rewriter.maker(values)
    if total is None or total.op != "add" or total.inputs[1].shape != values.shape:
        return None
    old = rewriter.maker(total.inputs[0])
    is_own_window = old and (old.op, old.inputs, old.attrs) == ("slice", (x,), node.attrs)
    return total.inputs[1] if is_own_window else None
