"""Asking JAX for executables, without depending on its global settings."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cache, partial, wraps
from math import prod
from typing import Any

import jax
from jax.sharding import Sharding

from unified.extend import Node

from .._shared.types import Shaped
from .devices import Place, is_cpu, sharding_for
from .memory import MIN_CHECKED_BYTES, bytes_needed, reraise, within_memory
from .settings import undisturbed

Options = Mapping[str, Any]

# Whether the function that is being traced will run on a CPU. A kernel should rather use
# `lax.platform_dependent`, unless it must stay fit for a loop that becomes one kernel.
is_for_cpu: ContextVar[bool] = ContextVar("unified.jax.is_for_cpu", default=False)

# By default XLA drops a conversion to a narrower float and back. Do not add
# xla_cpu_prefer_vector_width=512: it is a little quicker, and compiles atan wrongly.
THOROUGH: Options = {"xla_allow_excess_precision": False}

# These compile in half the time. `quick_compiling.py` says where their code is slower.
_OLD_EMITTERS: Options = {"xla_cpu_use_fusion_emitters": False}
# One small op gains nothing from optimised code: calling it takes longer than running it.
_SMALL_OP: Options = {**_OLD_EMITTERS, "xla_backend_optimization_level": 0}
MAX_SMALL = 512
_MIN_BYTES_FOR_THREADS = 1 << 17


def tuned(options: Options, nodes: Sequence[Node]) -> Options:
    """Return the options, without the passes that would do some nodes harm on a CPU."""
    passes = []
    if _OLD_EMITTERS.items() <= options.items():
        # They leave lone ops unfused, and by then `opaque` is gone: log(exp(x)) would become x.
        passes.append("simplification after layout assignment")
    if _keeps_barriers(nodes):
        passes += ["cse_barrier_expander", "small-while-loop-hoisting"]
    values = (x for node in nodes for x in (*node.inputs, *node.outputs))
    if all(prod(x.shape) * x.dtype.itemsize < _MIN_BYTES_FOR_THREADS for x in values):
        passes.append("cpu-parallel-task-assigner")  # waking a thread takes longer than such a loop
    if not passes:
        return options
    return {**options, "xla_disable_hlo_passes": ",".join(passes)}


def may_join_kernels(nodes: Sequence[Node]) -> bool:
    """Tell whether a loop among some nodes may become a single kernel on a CPU."""
    has_loops = any(node.op in ("scan", "while_loop") for node in nodes)
    return has_loops and not _keeps_barriers(nodes)


def _keeps_barriers(nodes: Sequence[Node]) -> bool:
    """Without its barrier, what a checkpoint computes again would be merged with the first run.

    XLA then keeps all barriers, also those in our kernels, and fails on one in a single kernel.
    """
    return any(node.op == "barrier" for node in nodes)


def eager_options(values: Sequence[Shaped], place: Place) -> Options:
    """Return the options for one op that reads and writes `values`."""
    if not is_cpu(place):
        return THOROUGH
    wanted = _SMALL_OP if all(prod(x.shape) <= MAX_SMALL for x in values) else _OLD_EMITTERS
    return {**THOROUGH, **_known(wanted, place)}


def with_old_emitters(options: Options, place: Place) -> Options:
    """Return the options with XLA's older code generator for a CPU, if it still has that."""
    return {**options, **_known(_OLD_EMITTERS, place)}


def _known(options: Options, place: Place) -> Options:
    return {name: x for name, x in options.items() if _is_known(name, x, place)}


@cache
def _is_known(option: str, value: Any, place: Place) -> bool:
    try:
        compile_function(lambda: (), [], {option: value}, sharding_for(place))
    except jax.errors.JaxRuntimeError:  # XLA's options come and go between releases
        return False
    return True


def compile_function(
    fn: Callable[..., Any],
    inputs: Sequence[Shaped],
    options: Options,
    sharding: Sharding,
    donated: tuple[int, ...] = (),
) -> Callable[..., Any]:
    """Compile `fn` ahead of time. The result keeps 64 bits without `enable_x64`."""
    device: Any = next(iter(sharding.addressable_devices))

    def build() -> jax.stages.Compiled:
        specs = [jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding) for x in inputs]
        lowered = jax.jit(fn, out_shardings=sharding, donate_argnums=donated).lower(*specs)
        return lowered.compile(dict(options))

    token = is_for_cpu.set(device.platform == "cpu")
    try:
        compiled = undisturbed(build)
    except jax.errors.JaxRuntimeError as error:
        reraise(error)
    finally:
        is_for_cpu.reset(token)

    call: Any = compiled.__call__  # a method is quicker to call than an object

    @wraps(call)  # the usual call saves a frame by unwrapping it
    def run(*arrays: Any) -> Any:
        try:
            return call(*arrays)
        except ValueError:  # the user may have disabled jit, which is slow to ask beforehand
            return undisturbed(compiled, *arrays)
        except jax.errors.JaxRuntimeError as error:
            reraise(error)

    size = bytes_needed(compiled)
    is_checked = size >= MIN_CHECKED_BYTES or donated
    return partial(within_memory, device, size, run) if is_checked else run
