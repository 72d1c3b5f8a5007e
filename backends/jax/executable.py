"""Compiling a graph to one XLA executable."""

from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import unified as un
from unified.extend import Node, host_backend, lower, optimize, rewrite

from .._shared.indices import read_of_written
from .._shared.passes import UPDATES, reads_first, throughout
from .._shared.types import Shaped
from .callbacks import take_error
from .compiling import THOROUGH, Options, compile_function, may_join_kernels, tuned
from .devices import Place, is_cpu, on_device, sharding_for
from .emitter import Emitter, has_kernel
from .memory import refuse_impossible, reraise
from .repairs import Spoiled, hopeful, is_watched
from .sharding import on_all_devices, replicated

# Larger constants are passed at each call: XLA takes long to compile them in, and copies them.
_MAX_EMBEDDED_CONSTANT = 1 << 10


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
) -> Callable[..., Sequence[jax.Array]]:
    """Return a graph as a function of JAX arrays, for the `matmul_precision` that is active.

    The graph's last outputs are the new values of the inputs that are `donated`. Only with
    `repairs` does the first executable hold the code that masks NaN in products.
    """
    repairing = partial(compile_graph, graph, place, options, donated, repairs=True)
    lowered = lower(graph, has_kernel)
    if len(list(graph.all_nodes())) > 1:
        # In the bodies of loops, simpler arithmetic gains nothing: XLA then repeats more of it.
        lowered = throughout(optimize(lowered, fold=False), _ready_for_updates)
    lowered = lowered if repairs else hopeful(lowered)
    nodes = list(lowered.all_nodes())
    refuse_impossible(x for node in nodes for x in node.outputs)
    constants = [node.attrs["value"] for node in nodes if node.is_constant]
    large = {id(x): x for x in constants if x.size > _MAX_EMBEDDED_CONSTANT}
    passed = [on_device(x, place) for x in large.values()]
    is_spread = any(node.op == "shard" for node in nodes)
    donated = () if is_spread else donated
    fallible: list[Node] = []

    def emit(joins_kernels: bool, *arrays: jax.Array) -> tuple[jax.Array, ...]:
        count = len(graph.inputs)
        emitter = Emitter(
            dict(zip(large, arrays[count:], strict=True)), joins_kernels=joins_kernels
        )
        results, status = emitter.graph(lowered, arrays[:count])
        if status is None:
            return tuple(results)
        fallible[:], outputs = emitter.fallible, list(results)
        for index, position in enumerate(donated, -len(donated)):  # all are updated, or none
            outputs[index] = jnp.where(status.number < 0, outputs[index], arrays[position])
        return (*outputs, jnp.stack(status))

    if is_cpu(None if is_spread else place):
        options = tuned(options, nodes)
    sharding = replicated() if is_spread else sharding_for(place)
    inputs: list[Shaped] = [*graph.inputs, *passed]
    joins_kernels = not is_spread and is_cpu(place) and may_join_kernels(nodes)
    try:
        compiled = compile_function(
            partial(emit, joins_kernels), inputs, options, sharding, donated
        )
    except jax.errors.JaxRuntimeError:
        if not joins_kernels:
            raise
        # What XLA can put into one kernel changes between releases.
        compiled = compile_function(partial(emit, False), inputs, options, sharding, donated)
    if is_spread:
        compiled = on_all_devices(compiled, place, lowered)
    compiled = _checked(compiled, passed, fallible) if passed or fallible else compiled
    return _until_spoiled(compiled, repairing, donated) if any(map(is_watched, nodes)) else compiled


def _until_spoiled(
    first: Callable[..., Sequence[jax.Array]],
    compile_second: Callable[[], Callable[..., Sequence[jax.Array]]],
    donated: tuple[int, ...],
) -> Callable[..., Sequence[jax.Array]]:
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


def _ready_for_updates(graph: un.Graph) -> un.Graph:
    if not any(node.op in UPDATES for node in graph.nodes):
        return graph
    return reads_first(rewrite(graph, read_of_written))


def _checked(
    compiled: Callable[..., Sequence[jax.Array]], passed: list[jax.Array], fallible: list[Node]
) -> Callable[..., Sequence[jax.Array]]:
    def run(*arrays: jax.Array) -> Sequence[jax.Array]:
        outputs = compiled(*arrays, *passed)
        if not fallible:
            return outputs
        try:
            number, value = np.asarray(outputs[-1]).tolist()
        except jax.errors.JaxRuntimeError as error:
            reraise(error)
        if number >= 0:
            raise Failure(_error(fallible[number], value), outputs[:-1])
        return outputs[:-1]

    return run


def _error(node: Node, value: int) -> BaseException:
    if is_watched(node):
        return Spoiled()
    if node.op == "check_range":
        check = host_backend().kernel_for(node.op, "jax")
        try:  # NumPy's kernel words the error
            check(np.array(value).astype(node.inputs[0].dtype), **node.attrs)
        except un.UnifiedError as refusal:
            return node.blame(refusal)
    error = take_error(value)
    return node.blame(error) if isinstance(error, un.UnifiedError) else error
