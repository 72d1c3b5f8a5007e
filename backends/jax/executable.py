"""Compiling a graph to one XLA executable."""

from collections.abc import Callable, Sequence
from functools import partial
from inspect import unwrap
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import unified as un
from unified.extend import Node, host_backend, lower

from .._shared.types import Shaped
from .callbacks import take_error
from .compiling import (
    THOROUGH,
    Options,
    compile_function,
    may_join_kernels,
    tuned,
    with_old_emitters,
)
from .devices import Place, is_cpu, on_device, sharding_for
from .emitter import Emitter, has_kernel
from .memory import refuse_impossible, reraise
from .optimising import optimised
from .quick_compiling import suits_old_emitters
from .repairs import Spoiled, hopeful, watched_outputs
from .rounding import NEGATIVE_ZERO, has_roundings
from .sharding import on_all_devices, replicated

# Larger constants are passed at each call: XLA takes long to compile them in, and copies them.
_MAX_EMBEDDED_CONSTANT = 1 << 10

Compiled = Callable[..., Sequence[jax.Array]]


class Failure(Exception):
    """A node of an executable failed. The last `outputs` hold what was donated to it."""

    def __init__(self, error: BaseException, outputs: Sequence[jax.Array]) -> None:
        self.error = error
        self.outputs = outputs


def compile_graph(
    graph: un.Graph,
    place: Place,
    options: Options = THOROUGH,
    donated: tuple[int, ...] = (),
    *,
    repairs: bool = False,
) -> Compiled:
    """Return a graph as a function of JAX arrays, for the `matmul_precision` that is active.

    The graph's last outputs are the new values of the inputs that are `donated`. Only with
    `repairs` does the first executable hold all the guards of "zero beats infinity".
    """
    repairing = partial(compile_graph, graph, place, options, donated, repairs=True)
    lowered = lower(graph, has_kernel)
    is_spread = any(node.op == "shard" for node in lowered.all_nodes())
    is_on_cpu, donated = is_cpu(place) and not is_spread, () if is_spread else donated
    if len(list(graph.all_nodes())) > 1:
        lowered = optimised(lowered, is_on_cpu=is_on_cpu)
    if not repairs:
        lowered = hopeful(lowered, is_on_cpu=is_on_cpu, donates=bool(donated))
    nodes = list(lowered.all_nodes())
    refuse_impossible(x for node in nodes for x in node.outputs)
    constants = [node.attrs["value"] for node in nodes if node.is_constant]
    large = {id(x): x for x in constants if x.size > _MAX_EMBEDDED_CONSTANT}
    if has_roundings(lowered):
        large[id(NEGATIVE_ZERO)] = NEGATIVE_ZERO
    passed = [on_device(x, place) for x in large.values()]
    fallible: list[Node] = []

    def emit(joins_kernels: bool, *given: jax.Array) -> tuple[jax.Array, ...]:
        emitter = Emitter(dict(zip(large, given, strict=False)), joins_kernels=joins_kernels)
        arrays = given[len(passed) :]
        results, status = emitter.graph(lowered, arrays)
        if status is None:
            return tuple(results)
        fallible[:], outputs = emitter.fallible, list(results)
        for index, position in enumerate(donated, -len(donated)):  # all are updated, or none
            outputs[index] = jnp.where(status.number < 0, outputs[index], arrays[position])
        return (*outputs, jnp.stack(status))

    if is_on_cpu and suits_old_emitters(lowered, donates=bool(donated)):
        options = with_old_emitters(options, place)
    if is_cpu(None if is_spread else place):
        options = tuned(options, nodes)
    sharding = replicated() if is_spread else sharding_for(place)
    inputs: list[Shaped] = [*passed, *graph.inputs]
    settings = inputs, options, sharding, tuple([len(passed) + x for x in donated])
    joins_kernels = is_on_cpu and may_join_kernels(nodes)
    try:
        compiled = compile_function(partial(emit, joins_kernels), *settings)
    except jax.errors.JaxRuntimeError:
        if not joins_kernels:
            raise
        # What XLA can put into one kernel changes between releases.
        compiled = compile_function(partial(emit, False), *settings)
    if is_spread:
        compiled = on_all_devices(compiled, place, lowered)
    compiled = _with_leading(compiled, passed) if passed else compiled
    compiled = _checked(compiled, fallible) if fallible else compiled
    may_spoil = any(map(watched_outputs, nodes))
    return _until_spoiled(compiled, repairing, donated) if may_spoil else compiled


def _until_spoiled(
    first: Compiled,
    compile_second: Callable[[], Compiled],
    donated: tuple[int, ...],
) -> Compiled:
    current = first

    def run(*arrays: jax.Array) -> Sequence[jax.Array]:
        nonlocal current
        try:
            return current(*arrays)
        except Failure as failure:
            if not isinstance(failure.error, Spoiled):
                raise
            kept = dict(zip(donated[::-1], failure.outputs[::-1], strict=False))
        try:
            current = compile_second()
            return current(*[kept.get(position, x) for position, x in enumerate(arrays)])
        except Failure:
            raise
        except BaseException as error:  # the caller must get back what it has donated
            raise Failure(error, [kept[position] for position in donated]) from None

    return run


def _with_leading(compiled: Compiled, arrays: Sequence[jax.Array]) -> Compiled:
    """Bind the first arguments, also of the bare call that `compiled` may wrap."""
    bound: Any = partial(compiled, *arrays)
    if unwrap(compiled) is not compiled:
        bound.__wrapped__ = partial(unwrap(compiled), *arrays)
    return bound  # type: ignore[no-any-return]


def _checked(compiled: Compiled, fallible: list[Node]) -> Compiled:
    def run(*arrays: jax.Array) -> Sequence[jax.Array]:
        outputs = compiled(*arrays)
        try:
            number, value = np.asarray(outputs[-1]).tolist()
        except jax.errors.JaxRuntimeError as error:
            reraise(error)
        if number >= 0:
            raise Failure(_error(fallible[number], value), outputs[:-1])
        return outputs[:-1]

    return run


def _error(node: Node, value: int) -> BaseException:
    if watched_outputs(node):
        return Spoiled()
    if node.op == "check_range":
        check = host_backend().kernel_for(node.op, "jax")
        try:  # NumPy's kernel words the error
            check(np.array(value).astype(node.inputs[0].dtype), **node.attrs)
        except un.UnifiedError as refusal:
            return node.blame(refusal)
    error = take_error(value)
    return node.blame(error) if isinstance(error, un.UnifiedError) else error
