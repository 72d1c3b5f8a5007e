"""Emitting a graph into an XLA program that a user's own JAX code is building."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

import unified as un
from unified.extend import lower

from .compiling import is_for_cpu
from .emitter import Emitter, has_kernel
from .kernels.wrappers import opaque
from .optimising import optimised
from .rounding import NEGATIVE_ZERO


def inline(
    graph: un.Graph, arrays: Sequence[jax.Array], *, is_on_cpu: bool
) -> tuple[list[jax.Array], jax.Array | None]:
    """Return the outputs of a graph on JAX's tracers, and whether a check failed, if one can."""
    lowered = optimised(lower(graph, has_kernel), is_on_cpu=is_on_cpu)
    emitter = Emitter({id(NEGATIVE_ZERO): opaque(jnp.asarray(NEGATIVE_ZERO))}, joins_kernels=False)
    token = is_for_cpu.set(is_on_cpu)
    try:
        outputs, status = emitter.graph(lowered, arrays)
    finally:
        is_for_cpu.reset(token)
    return list(outputs), None if status is None else status.number >= 0
