"""Turning a lowered graph into JAX's ops. All this runs once, on JAX's tracers.

XLA cannot raise. So each node that can fail also gives a status: its number, or -1 if it did not
fail, and a value that tells why. A graph's status is the first failure among its nodes.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import unified as un
from unified.extend import CustomOp, Node, annotation, get_definition, kernel_failure

from .._shared.compiling import limits_in_dtype
from .._shared.indices import Maker, makers_in
from .._shared.passes import UPDATES
from .broadcasts import factors_to_store, parted, reductions_to_part
from .callbacks import call_on_host
from .compiling import is_for_cpu
from .halves import convolutions_of_halves, narrowed
from .in_place import STORED, in_order, nodes_to_order, updated_in_branches, values_to_store
from .kernels import KERNELS
from .kernels.flags import any_set, count_set, first_flagged
from .kernels.reductions import PLAIN_EXTREMA
from .parts import INDEXED, emit_indexed
from .regrouping import counted_mask
from .repairs import alarms, is_without_nan, watched_outputs
from .rounding import NEGATIVE_ZERO, constant, products_to_round, rounded, terms_to_round
from .sharding import shard
from .small_loops import as_one_kernel, is_small_loop
from .transposes import gains_by_a_copy, product_by_rows


class Status(NamedTuple):
    """Two scalars, which XLA can keep in registers."""

    number: Any
    why: Any


Arrays = Sequence[jax.Array]
Emitted = tuple[Arrays, Status | None]  # outputs, and a status unless nothing can fail

CONTROL_FLOW = ("cond", "scan", "while_loop")
_FINE = Status(np.int64(-1), np.int64(0))
_MAX_CHAINED = 32  # a longer chain of choices takes more time to compile than one search


def has_kernel(op: str) -> bool:
    """Tell whether a graph for XLA may keep an op."""
    return op in KERNELS or op in ("barrier", "shard")


class Emitter:
    """`operands` has the tracer for each array that is passed in, by the id of that array.

    With `joins_kernels`, each loop of small steps becomes one kernel.
    """

    def __init__(self, operands: Mapping[int, jax.Array], *, joins_kernels: bool) -> None:
        self.fallible: list[Node] = []
        self._operands = operands
        self._joins_kernels = joins_kernels
        self._depth = 0  # of the loops and branches that are being emitted

    def graph(self, graph: un.Graph, inputs: Arrays, status: Status | None = None) -> Emitted:
        """Emit all nodes, after some whose status is given."""
        values = dict(zip([spec.name for spec in graph.inputs], inputs, strict=True))
        statuses = [status]
        spoiled: list[tuple[Node, jax.Array]] = []
        updated = {node.inputs[0].name for node in graph.nodes if node.op in UPDATES}
        maker, to_round = makers_in(graph), products_to_round(graph)
        terms, halves = terms_to_round(graph, to_round), convolutions_of_halves(graph)
        to_order = nodes_to_order(graph) if self._depth else {}
        to_store = values_to_store(graph) if self._depth else set()
        to_store |= factors_to_store(graph) if is_for_cpu.get() else set()
        to_part = reductions_to_part(graph) if is_for_cpu.get() else ()
        for node in graph.nodes:
            operands = [values[spec.name] for spec in node.inputs]
            products = terms.get(node.name, ())
            for position in products:
                if position or node.op not in INDEXED:  # a target stays, to be updated in place
                    operands[position] = self._rounded(operands[position])
            try:
                with _precision_of(node):
                    if node.op in CONTROL_FLOW:  # after a failure, a loop may never end
                        before = _first_failure(self._any_spoiled(spoiled), *statuses)
                        results, status = self._control(node, operands, before)
                        statuses.clear()
                    elif node.op in INDEXED:
                        of_target = self._rounded if 0 in products else None
                        results = [emit_indexed(maker, node, operands, values, of_target)]
                        status = None
                    elif node.name in halves:
                        kernel = partial(KERNELS[node.op], **node.attrs)
                        results, status = [narrowed(kernel, operands, halves[node.name])], None
                    elif (quicker := _by_quicker_kernel(maker, node, operands, values)) is not None:
                        results, status = [quicker], None
                    else:
                        results, status = self._node(node, operands)
            except un.UnifiedError as error:
                node.blame(error)
                raise
            except Exception as error:
                raise node.blame(kernel_failure("jax", node.op, error)) from error
            results = list(results)
            for position in watched_outputs(node):
                flags = alarms(node, operands, results[position])
                if node.outputs[position].name in updated:  # or XLA would copy the value
                    results[position], *flags = in_order([results[position], any_set(flags)])
                spoiled += [(node, x) for x in flags]
            if node.name in to_part:
                results = list(map(parted, results))
            if node.name in to_round:
                results = list(map(self._rounded, results))
            read = to_order.get(node.name, [])
            is_stored = STORED in node.annotations or any(x.name in to_store for x in node.outputs)
            if is_stored or node.name in to_order:
                results = in_order([*results, *[values[spec.name] for spec in read]])
            values.update(zip([spec.name for spec in (*node.outputs, *read)], results, strict=True))
            statuses.append(status)
        status = _first_failure(self._any_spoiled(spoiled), *statuses)
        return [values[spec.name] for spec in graph.outputs], status

    def _rounded(self, product: jax.Array) -> jax.Array:
        return rounded(product, self._operands[id(NEGATIVE_ZERO)])

    def _any_spoiled(self, spoiled: list[tuple[Node, jax.Array]]) -> Status | None:
        """Take one status for some watched values. It goes first: they may cause the others."""
        if not spoiled:
            return None
        nodes, flags = zip(*spoiled, strict=True)
        spoiled.clear()
        return self._status(nodes[0], any_set(flags), jnp.asarray(0))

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
        low, high = (np.array(n, x.dtype) for n in limits_in_dtype(x, node.attrs))
        clamped = lax.clamp(low, x, high)
        return [clamped], self._status(node, *first_flagged(lax.ne(clamped, x), x))

    def _status(self, node: Node, has_failed: jax.Array, why: jax.Array) -> Status:
        self.fallible.append(node)
        number = jnp.where(has_failed, np.int64(len(self.fallible) - 1), np.int64(-1))
        return Status(number, why.astype(np.int64))

    def _control(self, node: Node, inputs: Arrays, before: Status | None) -> Emitted:
        """A status goes in only if something inside may change it, or must stop for it."""
        graphs = node.subgraphs().values()
        can_fail = any(map(_can_fail, graphs))
        may_not_end = any(x.op == "while_loop" for x in (node, *_nodes_in(graphs)))
        status = before if can_fail or may_not_end else None
        if can_fail and status is None:
            status = _FINE
        emit = partial(getattr(self, f"_{node.op}"), inputs, status, **node.attrs)
        is_joined = self._joins_kernels and is_small_loop(node)
        self._depth += 1
        outputs, after = as_one_kernel(emit) if is_joined else emit()
        self._depth -= 1
        return outputs, after if can_fail else before

    def _cond(self, inputs: Arrays, status: Any, *, if_true: un.Graph, if_false: un.Graph) -> Any:
        is_true, *operands = inputs
        sources = updated_in_branches([if_true, if_false]) if self._depth > 1 else {}
        if not sources:
            return lax.cond(
                is_true,
                lambda: self.graph(if_true, operands, status),
                lambda: self.graph(if_false, operands, status),
            )

        # XLA copies an array that a branch updates, but not one that a loop does. So inside a loop,
        # each branch becomes a loop of one step or none, whose state is the outputs.
        def step(branch: un.Graph, loop: Any) -> Any:
            _, (state, status) = loop
            current = {source: state[position] for position, source in sources.items()}
            given = [current.get(position, x) for position, x in enumerate(operands)]
            return np.False_, self.graph(branch, given, status)

        outputs = [
            operands[sources[position]] if position in sources else jnp.zeros(x.shape, x.dtype)
            for position, x in enumerate(if_true.outputs)
        ]
        result = outputs, status
        for runs, branch in ((is_true, if_true), (~is_true, if_false)):
            _, result = lax.while_loop(lambda loop: loop[0], partial(step, branch), (runs, result))
        return result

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

        def step(before: tuple[Arrays, Any], rows: Arrays) -> Any:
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
        others = inputs[carried:]

        def goes_on(state: Arrays, steps: Any, status: Any) -> tuple[Any, Any]:
            (is_true,), after = self.graph(condition, [*state, *others], status)
            if max_steps is not None:  # then the condition is not asked, so it cannot fail
                has_steps = steps < max_steps
                is_true &= has_steps
                if after is not None and after is not status:
                    after = _chosen(has_steps, after, status)
            return is_true if after is None else is_true & (after.number < 0), after

        def step(state: Arrays, steps: Any, status: Any) -> Any:
            state, status = self.graph(body, [*state, *others], status)
            return state, None if steps is None else steps + 1, status

        first = (inputs[:carried], None if max_steps is None else np.int64(0), status)
        if not _can_fail(condition):
            state, _, status = lax.while_loop(lambda x: goes_on(*x)[0], lambda x: step(*x), first)
            return state, status

        # XLA's condition can only give a bool, so one that gives a status runs after each step.
        def tested(state: Arrays, steps: Any, status: Any) -> Any:
            is_true, after = goes_on(state, steps, status)
            return is_true, (state, steps, after)

        last = lax.while_loop(lambda x: x[0], lambda x: tested(*step(*x[1])), tested(*first))
        state, _, status = last[1]
        return state, status


def _by_quicker_kernel(
    maker: Maker, node: Node, inputs: Arrays, values: Mapping[str, jax.Array]
) -> jax.Array | None:
    """Emit a node whose surroundings allow a quicker way than its op's kernel, if it is one."""
    if node.op in PLAIN_EXTREMA and is_without_nan(node):
        extreme: jax.Array = PLAIN_EXTREMA[node.op](*inputs, **node.attrs)
        return extreme
    if mask := counted_mask(maker, node):
        return count_set(values[mask.name], **node.attrs).astype(node.outputs[0].dtype)
    return product_by_rows(node, *inputs) if gains_by_a_copy(maker, node) else None


def _precision_of(node: Node) -> AbstractContextManager[Any]:
    precision = annotation("matmul_precision", node.annotations)
    return un.matmul_precision(precision) if precision else nullcontext()


def _nodes_in(graphs: Iterable[un.Graph]) -> Iterator[Node]:
    return (node for graph in graphs for node in graph.all_nodes())


def _can_fail(graph: un.Graph) -> bool:
    """Checks can, watched values, and ops that run on the host."""
    return any(
        watched_outputs(x) or not (x.is_constant or x.runs_subgraphs or has_kernel(x.op))
        for x in graph.all_nodes()
    )


def _first_failure(*statuses: Status | None) -> Status | None:
    possible = [status for status in statuses if status is not None]
    if len(possible) < 2:
        return possible[0] if possible else None
    if len(possible) <= _MAX_CHAINED:
        return reduce(lambda a, b: _chosen(a.number >= 0, a, b), possible)
    numbers, whys = (jnp.stack(column) for column in zip(*possible, strict=True))
    first = (numbers >= 0).argmax()
    return Status(numbers[first], whys[first])


def _chosen(is_first: Any, first: Status, second: Status) -> Status:
    return Status(*map(partial(lax.select, is_first), first, second))
