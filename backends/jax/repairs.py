"""Running without the guards of "zero beats infinity", until a NaN shows that one was needed.

They take XLA longer to compile than all the rest, and slow each call. So at first a few values are
watched in their place (`witnesses.py`). A call in which one is spoiled fails, as at a bad index,
and runs again in an executable that has all the guards. That one then serves all later calls.
"""

from collections.abc import Collection, Sequence

import jax.numpy as jnp
from jax import Array, lax

import unified as un
from unified.extend import Node, annotation

from .kernels import KERNELS
from .kernels.products import PLAIN, unbounded_edges
from .small_loops import is_small_loop
from .witnesses import EXTREMA, UNGUARDED, Plan, Witness

_WATCHED = "watched_outputs"
_WITHOUT_NAN = ("without_nan", "on")
_OWN_OPS = frozenset({"barrier", "check_range", "shard"})

_COST_OF_A_STATUS = 20_000  # which the caller waits for and reads, in guards of one element
_FEW_GUARDS = 4  # of scalars, which compile sooner than a watch that a loop must carry


class Spoiled(Exception):
    """A watched value shows that the guards are needed."""


def hopeful(graph: un.Graph, *, is_on_cpu: bool, donates: bool) -> un.Graph:
    """Return a lowered graph with watched values in place of the guards, where that is quicker."""
    ops = [x for x in graph.all_nodes() if not x.is_constant and not x.runs_subgraphs]
    guarded = [x for x in ops if x.op in PLAIN or x.op in UNGUARDED or x.op in EXTREMA]
    is_cheap = len(guarded) <= _FEW_GUARDS and not any(x.outputs[0].shape for x in guarded)
    if not guarded or (is_cheap and any(map(is_small_loop, graph.nodes))):
        return graph
    # A user's kernel may never end on a NaN that it was not meant to get.
    if not all(x.op in KERNELS or x.op in _OWN_OPS for x in ops):
        return graph
    plan = Plan(graph, 1, {})
    chosen = plan.witnesses()
    has_status = any(x.is_needed for x in chosen) or any(x.op == "check_range" for x in ops)
    # To undo a call takes a pass over what was donated. An accelerator hardly feels a guard.
    gains = not donates and sum(x.saving - x.cost for x in chosen) >= _COST_OF_A_STATUS
    if not is_on_cpu or not (has_status or gains):
        chosen = [x for x in chosen if x.is_needed]
    return _applied(plan, set(chosen))


def _applied(plan: Plan, chosen: Collection[Witness]) -> un.Graph:
    nodes = []
    for node in plan.graph.nodes:
        op, attrs, notes = node.op, node.attrs, node.annotations
        if node.runs_subgraphs:
            attrs = {**attrs, **{k: _applied(x, chosen) for k, x in plan.inner[node.name].items()}}
        elif plan.relying.get(node.name) in chosen:
            op = PLAIN.get(op) or UNGUARDED.get(op, op)
            notes = (*notes, _WITHOUT_NAN)
        if watched := [i for i, x in enumerate(node.outputs) if plan.offered.get(x.name) in chosen]:
            notes = (*notes, (_WATCHED, " ".join(map(str, watched))))
        nodes.append(node._replace(op=op, attrs=attrs, annotations=notes))
    return plan.graph.replace(nodes=nodes)


def watched_outputs(node: Node) -> list[int]:
    """Return the positions of the outputs of a node that are witnesses."""
    return list(map(int, (annotation(_WATCHED, node.annotations) or "").split()))


def is_without_nan(node: Node) -> bool:
    """Tell whether a node needs no guard, since a witness would show its NaN."""
    return _WITHOUT_NAN in node.annotations


def alarms(node: Node, operands: Sequence[Array], result: Array) -> list[Array]:
    """Return some arrays of flags. If none is set, no guard that relies on `result` was needed."""
    if node.op == "matmul":
        return unbounded_edges(result)
    if (
        node.op not in ("conv", "conv_transpose")
        or result.dtype.kind == "c"
        or not is_without_nan(node)
    ):
        return [lax.ne(result, result)]
    # An infinity or NaN that is not in the weight spoils all the channels of its group.
    channels = result[:, :: result.shape[1] // node.attrs["groups"]]
    return [~jnp.isfinite(operands[1]), ~jnp.isfinite(channels)]
