"""Emitting a graph into an XLA program that a user's own JAX code is building."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

import unified as un
from unified.extend import lower

from .compiling import is_for_cpu
from .emitter import Emitter, has_kernel
from .kernels.products import PLAIN
from .kernels.wrappers import opaque
from .optimising import optimised
from .repairs import hopeful, watched_outputs
from .rounding import NEGATIVE_ZERO
from .witnesses import UNGUARDED

Inlined = tuple[list[jax.Array], jax.Array | None]  # outputs, and if a check can fail, whether


def inline(
    graph: un.Graph,
    arrays: Sequence[jax.Array],
    *,
    is_on_cpu: bool,
    fallback: Callable[[], un.Graph],
) -> Inlined:
    """Return the outputs of a graph on JAX's tracers.

    As in `repairs.py`, it first runs without its guards. But Python cannot call it again, so the
    same program holds `fallback`, with the guards. That graph gives the same from the same inputs.
    """
    guarded = _prepared(graph, is_on_cpu)
    if not any(node.op in PLAIN or node.op in UNGUARDED for node in guarded.all_nodes()):
        return _emitted(guarded, arrays, is_on_cpu)
    quick = hopeful(guarded, is_on_cpu=is_on_cpu, donates=False)
    outputs, has_failed = _emitted(quick, arrays, is_on_cpu)
    if not any(map(watched_outputs, quick.all_nodes())):
        return outputs, has_failed
    careful = _prepared(fallback(), is_on_cpu)
    read = {x.name for node in careful.nodes for x in node.inputs}
    needed = {i: arrays[i] for i, spec in enumerate(careful.inputs) if spec.name in read}

    def again(loop: tuple[jax.Array, Inlined]) -> tuple[jax.Array, Inlined]:
        # Tied to the state, or XLA would move the work out of the loop, and always do it.
        is_due, tied = lax.optimization_barrier((loop[0], needed))
        results, failure = _emitted(careful, list(map(tied.get, count(), arrays)), is_on_cpu)
        return ~is_due, (results, ~is_due if failure is None else failure)

    # A loop of one step or none, since XLA would copy the outputs on their way through a branch.
    first: Any = has_failed, (outputs, jnp.asarray(False))
    outputs, has_failed = lax.while_loop(lambda loop: loop[0], again, first)[1]
    return outputs, has_failed if any(node.must_run for node in careful.nodes) else None


def _prepared(graph: un.Graph, is_on_cpu: bool) -> un.Graph:
    return optimised(lower(graph, has_kernel), is_on_cpu=is_on_cpu)


def _emitted(graph: un.Graph, arrays: Sequence[jax.Array], is_on_cpu: bool) -> Inlined:
    emitter = Emitter({id(NEGATIVE_ZERO): opaque(jnp.asarray(NEGATIVE_ZERO))}, joins_kernels=False)
    token = is_for_cpu.set(is_on_cpu)
    try:
        outputs, status = emitter.graph(graph, arrays)
    finally:
        is_for_cpu.reset(token)
    return list(outputs), None if status is None else status.number >= 0
