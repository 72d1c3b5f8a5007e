"""Compiling a graph to one XLA executable."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import unified as un
from unified._graph.graph import Node
from unified._graph.lowering import lower
from unified._interface.definitions import DEFINITIONS
from unified._interface.guard import kernel_failure
from unified._primitives.checks import CHECK_RANGE, limits_in_dtype, range_error
from unified._primitives.custom import CustomOp

from .callbacks import call_on_host, take_error
from .compiling import THOROUGH, Options, compile_function, on_device
from .kernels import KERNELS
from .rounding import constant, products_to_round, rounded

# Larger constants are passed at each call: XLA takes long to compile them in, and copies them.
_MAX_EMBEDDED_CONSTANT = 1 << 10


class GraphExecutable:
    """A graph as a function from JAX arrays to a tuple of JAX arrays.

    XLA cannot raise. So each node that can fail also gives a flag and a value, and the executable
    returns the first such failure, for the call to raise.
    """

    def __init__(self, graph: un.Graph, options: Options = THOROUGH) -> None:
        self._graph = lower(graph, KERNELS.__contains__)
        large = {
            node.outputs[0].name: on_device(node.attrs["value"])
            for node in self._graph.nodes
            if node.is_constant and node.attrs["value"].size > _MAX_EMBEDDED_CONSTANT
        }
        self._large_names, self._large = list(large), list(large.values())
        self._fallible: list[Node] = []
        self._compiled = compile_function(self._emit, [*graph.inputs, *self._large], options)
        del self._graph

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

    def _emit(self, *arrays: jax.Array) -> tuple[jax.Array, ...]:
        """Build the XLA program. This runs once, on JAX's tracers."""
        graph = self._graph
        names = [*[spec.name for spec in graph.inputs], *self._large_names]
        values: dict[str, Any] = dict(zip(names, arrays, strict=True))
        failures: list[tuple[jax.Array, jax.Array]] = []
        to_round = products_to_round(graph)
        for node in graph.nodes:
            if node.outputs and node.outputs[0].name in values:
                continue
            try:
                results, failure = _emit_node(node, [values[spec.name] for spec in node.inputs])
            except un.UnifiedError as error:
                node._blame(error)
                raise
            except Exception as error:
                raise node._blame(kernel_failure("jax", node.op, error)) from error
            if node.name in to_round:
                results = [rounded(product) for product in results]
            values.update(zip([spec.name for spec in node.outputs], results, strict=True))
            if failure is not None:
                self._fallible.append(node)
                failures.append(failure)
        outputs = tuple(values[spec.name] for spec in graph.outputs)
        return (*outputs, _first_failure(failures)) if failures else outputs


def _emit_node(
    node: Node, inputs: list[jax.Array]
) -> tuple[Sequence[jax.Array], tuple[jax.Array, jax.Array] | None]:
    """Return the outputs of a node and, if it can fail, a flag and the value that tells why."""
    if node.is_constant:
        return [constant(node.attrs["value"])], None
    if node.op in KERNELS:
        result = KERNELS[node.op](*inputs, **node.attrs)
        return result if isinstance(result, tuple) else [result], None
    if node.op == CHECK_RANGE.name:
        (x,) = inputs
        if not x.size:
            return inputs, None
        clamped = jnp.clip(x, *[np.array(n, x.dtype) for n in limits_in_dtype(x, node.attrs)])
        is_bad = (clamped != x).ravel()
        return [clamped], (is_bad.any(), x.ravel()[is_bad.argmax()].astype(np.int64))
    op = DEFINITIONS[node.op]
    if isinstance(op, CustomOp) and "jax" in op.kernels:
        results = [jnp.asarray(x) for x in op.call("jax", op.kernels["jax"], inputs, node.attrs)]
        op.check_outputs(node.inputs, node.attrs, results)
        return [jax.lax.convert_element_type(x, x.dtype) for x in results], None  # no weak types
    kernel = op._host_kernel("jax")
    assert kernel is not None
    results, ticket = call_on_host(kernel, inputs, node.attrs, node.outputs)
    return results, (ticket != 0, ticket.astype(np.int64))


def _first_failure(failures: list[tuple[jax.Array, jax.Array]]) -> jax.Array:
    """Return the number of the first node that failed, or -1, and its value."""
    flags, values = (jnp.stack(column) for column in zip(*failures, strict=True))
    first = flags.argmax()
    return jnp.stack([jnp.where(flags.any(), first, -1), values[first]])
