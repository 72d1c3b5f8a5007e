"""Asking JAX for executables, without depending on its global settings."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import prod
from typing import Any

import jax
from jax.sharding import Sharding

from unified.extend import Node

from .._shared.types import Shaped
from .devices import sharding_for

Options = Mapping[str, Any]

# By default XLA drops a conversion to a narrower float and back. Do not add
# xla_cpu_prefer_vector_width=512: it is a little quicker, and compiles atan wrongly.
THOROUGH: Options = {"xla_allow_excess_precision": False}

# An eager op is compiled for each new shape, and these cut that to a third. One small op gains
# nothing from optimised code: calling it takes longer than running it.
_SINGLE_OP: Options = {**THOROUGH, "xla_cpu_use_fusion_emitters": False}
_SMALL_OP: Options = {**_SINGLE_OP, "xla_backend_optimization_level": 0}
MAX_SMALL = 512
_MIN_BYTES_FOR_THREADS = 1 << 17


def tuned(options: Options, nodes: Sequence[Node]) -> Options:
    """Return the options, without the passes that would do some nodes harm on a CPU."""
    passes = []
    if _keeps_barriers(nodes):
        passes += ["cse_barrier_expander", "small-while-loop-hoisting"]
    values = (x for node in nodes for x in (*node.inputs, *node.outputs))
    if all(prod(x.shape) * x.dtype.itemsize < _MIN_BYTES_FOR_THREADS for x in values):
        passes.append("cpu-parallel-task-assigner")  # waking a thread takes longer than such a loop
    if not passes or jax.default_backend() != "cpu":
        return options
    return {**options, "xla_disable_hlo_passes": ",".join(passes)}


def may_join_kernels(nodes: Sequence[Node]) -> bool:
    """Tell whether a loop among some nodes may become a single kernel."""
    has_loops = any(node.op in ("scan", "while_loop") for node in nodes)
    return has_loops and jax.default_backend() == "cpu" and not _keeps_barriers(nodes)


def _keeps_barriers(nodes: Sequence[Node]) -> bool:
    """Without its barrier, what a checkpoint computes again would be merged with the first run.

    XLA then keeps all barriers, also those in our kernels, and fails on one in a single kernel.
    """
    return any(node.op == "barrier" for node in nodes)


def eager_options(values: Sequence[Shaped]) -> Options:
    """Return the options for one op that reads and writes `values`."""
    if not _knows_eager_options():
        return THOROUGH
    return _SMALL_OP if all(prod(x.shape) <= MAX_SMALL for x in values) else _SINGLE_OP


@cache
def _knows_eager_options() -> bool:
    try:
        compile_function(lambda: (), [], _SMALL_OP, sharding_for(None))
    except jax.errors.JaxRuntimeError:  # XLA's options come and go between releases
        return False
    return jax.default_backend() == "cpu"


def compile_function(
    fn: Callable[..., Any],
    inputs: Sequence[Shaped],
    options: Options,
    sharding: Sharding,
    donated: tuple[int, ...] = (),
) -> Callable[..., Any]:
    """Compile `fn` ahead of time. The result keeps 64 bits without `enable_x64`."""
    specs = [jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding) for x in inputs]
    with jax.enable_x64(True), jax.disable_jit(False):
        compiled = (
            jax.jit(fn, out_shardings=sharding, donate_argnums=donated)
            .lower(*specs)
            .compile(dict(options))
        )

    def run(*arrays: Any) -> Any:
        try:
            return compiled(*arrays)
        except ValueError:  # the user may have disabled jit, which is slow to ask beforehand
            with jax.disable_jit(False):
                return compiled(*arrays)

    return run
