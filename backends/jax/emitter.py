"""Turning a lowered graph into JAX's ops. All this runs once, on JAX's tracers.

XLA cannot raise. So each node that can fail also gives a status: its number, or -1 if it did not
fail, and a value that tells why. A graph's status is the first failure among its nodes.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import unified as un
from unified.extend import CustomOp, Node, annotation, get_definition, kernel_failure

from .._shared.compiling import limits_in_dtype
from .callbacks import call_on_host
from .kernels import KERNELS
from .rounding import constant, products_to_round, rounded
from .sharding import shard

Arrays = Sequence[jax.Array]
Emitted = tuple[Arrays, jax.Array | None]  # outputs, and a status unless nothing can fail

CONTROL_FLOW = ("cond", "scan", "while_loop")
_FINE = np.array([-1, 0], np.int64)


def has_kernel(op: str) -> bool:
    """Tell whether a graph for XLA may keep an op."""
    return op in KERNELS or op in ("barrier", "shard")


class Emitter:
    """`operands` has the tracer for each constant that is passed in, by the id of its array."""

    def __init__(self, operands: Mapping[int, jax.Array]) -> None:
        self.fallible: list[Node] = []
        self._operands = operands

    def graph(self, graph: un.Graph, inputs: Arrays, status: jax.Array | None = None) -> Emitted:
        """Emit all nodes, after some whose status is given."""
        values = dict(zip([spec.name for spec in graph.inputs], inputs, strict=True))
        statuses = [status]
        to_round = products_to_round(graph)
        for node in graph.nodes:
            operands = [values[spec.name] for spec in node.inputs]
            try:
                with _precision_of(node):
                    if node.op in CONTROL_FLOW:  # after a failure, a loop may never end
                        results, status = self._control(node, operands, _first_failure(*statuses))
                        statuses.clear()
                    else:
                        results, status = self._node(node, operands)
            except un.UnifiedError as error:
                node.blame(error)
                raise
            except Exception as error:
                raise node.blame(kernel_failure("jax", node.op, error)) from error
            if node.name in to_round:
                results = [rounded(product) for product in results]
            values.update(zip([spec.name for spec in node.outputs], results, strict=True))
            statuses.append(status)
        return [values[spec.name] for spec in graph.outputs], _first_failure(*statuses)

    def _node(self, node: Node, inputs: list[jax.Array]) -> Emitted:
        if node.is_constant:
            passed = self._operands.get(id(node.attrs["value"]))
            return [constant(node.attrs["value"]) if passed is None else passed], None
        if node.op in KERNELS:
            result = KERNELS[node.op](*inputs, **node.attrs)
            return result if isinstance(result, tuple) else [result], None
        if node.op == "barrier":
            return lax.optimization_barrier(inputs), None
        if node.op == "shard":
            return [shard(*inputs, **node.attrs)], None
        if node.op == "check_range":
            return self._check_range(node, *inputs)
        op = get_definition(node.op)
        if isinstance(op, CustomOp) and "jax" in op.kernels:
            results = [
                jnp.asarray(x) for x in op.call("jax", op.kernels["jax"], inputs, node.attrs)
            ]
            op.check_outputs(node.inputs, node.attrs, results)
            return [lax.convert_element_type(x, x.dtype) for x in results], None  # no weak types
        kernel = op.host_kernel("jax")
        assert kernel is not None
        results, ticket = call_on_host(kernel, inputs, node.attrs, node.outputs)
        return results, self._status(node, ticket != 0, ticket)

    def _check_range(self, node: Node, x: jax.Array) -> Emitted:
        if not x.size:
            return [x], None
        if node.attrs["low"] >= node.attrs["high"]:
            return [x], self._status(node, jnp.asarray(True), x.ravel()[0])
        clamped = jnp.clip(x, *[np.array(n, x.dtype) for n in limits_in_dtype(x, node.attrs)])
        is_bad = (clamped != x).ravel()
        return [clamped], self._status(node, is_bad.any(), x.ravel()[is_bad.argmax()])

    def _status(self, node: Node, has_failed: jax.Array, why: jax.Array) -> jax.Array:
        self.fallible.append(node)
        number = jnp.where(has_failed, np.int64(len(self.fallible) - 1), np.int64(-1))
        return jnp.stack([number, why.astype(np.int64)])

    def _control(self, node: Node, inputs: Arrays, before: jax.Array | None) -> Emitted:
        emit = getattr(self, f"_{node.op}")
        outputs, after = emit(
            inputs, jnp.asarray(_FINE) if before is None else before, **node.attrs
        )
        return outputs, after if any(map(_can_fail, node.subgraphs().values())) else before

    def _cond(self, inputs: Arrays, status: Any, *, if_true: un.Graph, if_false: un.Graph) -> Any:
        return lax.cond(
            inputs[0],
            lambda: self.graph(if_true, inputs[1:], status),
            lambda: self.graph(if_false, inputs[1:], status),
        )

    def _scan(
        self,
        inputs: Arrays,
        status: Any,
        *,
        body: un.Graph,
        carried: int,
        sliced: int,
        length: int,
        reverse: bool,
    ) -> Any:
        end = carried + sliced

        def step(before: tuple[Arrays, jax.Array], rows: Arrays) -> Any:
            outputs, status = self.graph(body, [*before[0], *rows, *inputs[end:]], before[1])
            return (outputs[:carried], status), outputs[carried:]

        first = (inputs[:carried], status)
        (state, status), ys = lax.scan(step, first, inputs[carried:end], length, reverse)
        return [*state, *ys], status

    def _while_loop(
        self,
        inputs: Arrays,
        status: Any,
        *,
        condition: un.Graph,
        body: un.Graph,
        max_steps: int | None,
    ) -> Any:
        carried = len(body.outputs)

        def tested(state: Arrays, steps: Any, status: Any) -> Any:
            (goes_on,), after = self.graph(condition, [*state, *inputs[carried:]], status)
            assert after is not None
            if max_steps is not None:  # then the condition is not asked, so it cannot fail
                is_spent = steps >= max_steps
                goes_on, after = goes_on & ~is_spent, jnp.where(is_spent, status, after)
            return goes_on & (after[0] < 0), state, steps, after

        def step(loop: Any) -> Any:
            _, state, steps, status = loop
            state, status = self.graph(body, [*state, *inputs[carried:]], status)
            return tested(state, steps + 1, status)

        first = tested(inputs[:carried], jnp.asarray(np.int64(0)), status)
        _, state, _, status = lax.while_loop(lambda loop: loop[0], step, first)
        return state, status


def _precision_of(node: Node) -> AbstractContextManager[Any]:
    precision = annotation("matmul_precision", node.annotations)
    return un.matmul_precision(precision) if precision else nullcontext()


def _can_fail(graph: un.Graph) -> bool:
    return any(
        node.op == "check_range" or isinstance(get_definition(node.op), CustomOp)
        for node in graph.all_nodes()
        if not node.is_constant
    )


def _first_failure(*statuses: jax.Array | None) -> jax.Array | None:
    possible = [status for status in statuses if status is not None]
    if len(possible) < 2:
        return possible[0] if possible else None
    table = jnp.stack(possible)
    return table[(table[:, 0] >= 0).argmax()]
