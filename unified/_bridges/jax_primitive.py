"""The primitive by which JAX runs and transforms a `Program` of ours."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import PartitionSpec

from unified._bridges.jax_programs import Program
from unified._interface.plugins import get_backend
from unified._interface.stack import root_stack
from unified._runtime.precision import matmul_precision

_CALL = Primitive("unified")
_CALL.multiple_results = True


def call(program: Program, arrays: Sequence[Any], precision: str) -> list[Any]:
    """Run a program on JAX's arrays or tracers, with a `matmul_precision` as its default."""
    # Under `shard_map`, JAX adds up the gradient of a shared input where that is marked as varying.
    own = [jax.typeof(x).manual_axis_type.varying for x in arrays]
    missing = [tuple(frozenset().union(*own) - axes) for axes in own]
    pairs = zip(arrays, missing, strict=True)
    arrays = [lax.pcast(x, axes, to="varying") if axes else x for x, axes in pairs]
    return list(_CALL.bind(*arrays, program=program, precision=precision))


def _output_types(*inputs: Any, program: Program, precision: str) -> list[Any]:
    mesh: Any = {}
    if inputs:
        unsplit = inputs[0].sharding.update(spec=PartitionSpec())
        mesh = {"sharding": unsplit, "manual_axis_type": inputs[0].manual_axis_type}
    return [jax.core.ShapedArray(y.shape, y.dtype, **mesh) for y in program.outputs]


def _eagerly(*arrays: Any, program: Program, precision: str) -> list[Any]:
    """Outside `jit` our own backend runs it, and so a failed check raises."""
    stack = root_stack(get_backend("jax"))
    inputs = [stack.backend.from_native(x) for x in arrays]
    with matmul_precision(precision):
        return [y.native for y in stack.call(stack.run_graph, program.graph, inputs)]


def _lowering(context: Any, *values: Any, program: Program, precision: str) -> Any:
    backend: Any = get_backend("jax")
    lean = program.lean or program
    is_on_cpu = tuple(context.platforms or context.module_context.platforms) == ("cpu",)

    def emit(*arrays: Any) -> list[Any]:
        outputs, has_failed = backend._inline(
            program.graph, arrays, is_on_cpu=is_on_cpu, fallback=lambda: lean.graph
        )
        for i in [] if has_failed is None else program.floats:
            if i < program.shown:
                outputs[i] = jnp.where(has_failed, jnp.nan, outputs[i])
        return list(outputs)

    # Some of our kernels need 64 bits inside, whatever the caller has set.
    with jax.enable_x64(True), matmul_precision(precision):
        lower = mlir.lower_fun(emit, multiple_results=True)
        plain = context.replace(
            avals_in=_plain(context.avals_in), avals_out=_plain(context.avals_out)
        )
        return root_stack(backend).call(lower, plain, *values)


def _plain(types: Sequence[Any]) -> list[Any]:
    """Our kernels know nothing of meshes, and leave it to XLA how arrays are split."""
    return [jax.core.ShapedArray(x.shape, x.dtype) for x in types]


def _jvp(primals: Any, tangents: Any, *, program: Program, precision: str) -> tuple[Any, Any]:
    moving = tuple([type(v) is not ad.Zero and v.dtype != jax.dtypes.float0 for v in tangents])
    forward, linear = program.linearized(moving, jax.config.jax_enable_x64)  # type: ignore[attr-defined]
    results, count = call(forward, primals, precision), len(program.outputs)
    given = [*primals, *results[count:], *compress(tangents, moving)]
    found = dict(zip(program.floats, call(linear, given, precision), strict=True))
    zeros = [ad.Zero(jax.typeof(y).to_tangent_aval()) for y in results[:count]]
    return results[:count], [found.get(i, zero) for i, zero in enumerate(zeros)]


def _transpose(cotangents: Any, *inputs: Any, program: Program, precision: str) -> list[Any]:
    linear = tuple(map(ad.is_undefined_primal, inputs))
    given = tuple([type(g) is not ad.Zero for g in cotangents])
    known = [x for x, flag in zip(inputs, linear, strict=True) if not flag]
    if not any(given):
        return [None] * len(inputs)
    transposed = program.transposed(linear, given)
    found = iter(call(transposed, [*known, *compress(cotangents, given)], precision))
    pairs = zip(inputs, linear, strict=True)
    return [_split_like(x.aval, next(found)) if flag else None for x, flag in pairs]


def _split_like(aval: Any, gradient: Any) -> Any:
    is_split = any(axis is not None for axis in aval.sharding.spec)
    return jax.sharding.reshard(gradient, aval.sharding) if is_split else gradient


def _vmap(batch: Any, arrays: Any, axes: Any, *, program: Program, precision: str) -> Any:
    flags = tuple([axis is not None for axis in axes])
    if not any(flags):
        return call(program, arrays, precision), [None] * len(program.outputs)
    pairs = zip(arrays, axes, strict=True)
    moved = [x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in pairs]
    return call(program.batched(batch.size, flags), moved, precision), [0] * len(program.outputs)


_CALL.def_abstract_eval(_output_types)
_CALL.def_impl(_eagerly)
mlir.register_lowering(_CALL, _lowering)
ad.primitive_jvps[_CALL] = _jvp
ad.primitive_transposes[_CALL] = _transpose
batching.fancy_primitive_batchers[_CALL] = _vmap
