"""Compiling a graph to one XLA executable."""

from collections.abc import Sequence

import jax
import numpy as np

import unified as un
from unified._graph.graph import Node
from unified._graph.lowering import lower
from unified._graph.simplifier import simplify
from unified._primitives.checks import CHECK_RANGE, range_error
from unified._primitives.markers import BARRIER, SHARD

from .callbacks import take_error
from .compiling import THOROUGH, Options, compile_function, keeping_barriers
from .devices import on_device, sharding_for
from .emitter import Emitter, has_kernel
from .sharding import on_all_devices, replicated

# Larger constants are passed at each call: XLA takes long to compile them in, and copies them.
_MAX_EMBEDDED_CONSTANT = 1 << 10


class GraphExecutable:
    """A graph as a function from JAX arrays to JAX arrays. It raises for the first failed node.

    It is compiled for one device, and for the `matmul_precision` that is active.
    """

    def __init__(
        self, graph: un.Graph, place: un.Device | None, options: Options = THOROUGH
    ) -> None:
        lowered = lower(graph, has_kernel)
        lowered = simplify(lowered) if len(graph.nodes) > 1 else lowered
        constants = [node.attrs["value"] for node in lowered._all_nodes() if node.is_constant]
        large = {id(x): x for x in constants if x.size > _MAX_EMBEDDED_CONSTANT}
        self._large = [on_device(x, place) for x in large.values()]
        self._fallible: list[Node] = []
        ops = {node.op for node in lowered._all_nodes()}
        if BARRIER.name in ops:
            options = keeping_barriers(options)

        def emit(*arrays: jax.Array) -> tuple[jax.Array, ...]:
            count = len(graph.inputs)
            emitter = Emitter(dict(zip(large, arrays[count:], strict=True)))
            outputs, status = emitter.graph(lowered, arrays[:count])
            if status is None:
                return tuple(outputs)
            self._fallible = emitter.fallible
            return (*outputs, status)

        is_spread = SHARD.name in ops
        sharding = replicated() if is_spread else sharding_for(place)
        compiled = compile_function(emit, [*graph.inputs, *self._large], options, sharding)
        self._compiled = on_all_devices(compiled, place) if is_spread else compiled

    def __call__(self, *arrays: jax.Array) -> Sequence[jax.Array]:
        outputs: Sequence[jax.Array] = self._compiled(*arrays, *self._large)
        if not self._fallible:
            return outputs
        *outputs, status = outputs
        number, value = np.asarray(status).tolist()
        if number >= 0:
            raise self._error(self._fallible[number], value)
        return outputs

    def _error(self, node: Node, value: int) -> BaseException:
        if node.op == CHECK_RANGE.name:
            value = int(np.int64(value).astype(node.inputs[0].dtype))
            return node._blame(range_error(value, **node.attrs))
        error = take_error(value)
        return node._blame(error) if isinstance(error, un.UnifiedError) else error
