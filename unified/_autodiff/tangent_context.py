"""The wrapper of forward mode, which carries a tangent along with each value.

Tangents are kept in a table beside the values. So values stay plain handles, and Python can branch
on them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, cast

from unified._autodiff.registry import gradient_registry, not_differentiable
from unified._autodiff.tangent_rules import TangentOperation
from unified._autodiff.tangent_table import Tangent, TangentTable, undefined_among
from unified._autodiff.transposing import by_transposing
from unified._interface.context import Handles, Operation, OperationFrom, TensorHandle
from unified._interface.definitions import DEFINITIONS, Definition
from unified._interface.graph import Graph
from unified._interface.stack import Stack, active_stack
from unified._interface.wrapper import WrapperContext, without_consuming
from unified._primitives import markers
from unified._support.source import is_ours
from unified._tensor.access import read
from unified._tensor.composition import Composition
from unified._tensor.dispatch import copy
from unified._tensor.tensor import Tensor


def push_forward(
    fn: Callable[[list[Tensor]], Sequence[Tensor]],
    primals: Sequence[Tensor],
    tangents: Sequence[Tangent],
) -> tuple[list[Tensor], list[Tangent]]:
    """Return the outputs of `fn`, and their tangents."""
    context, given = TangentContext(), list(primals)
    for index, tangent in enumerate(tangents):
        if tangent is not None:
            given[index] = copy(primals[index])  # the same value may be elsewhere with no tangent
            context.table.attach(given[index]._handle, tangent)

    def run() -> tuple[list[Tensor], list[Tangent]]:
        outputs, stack = list(fn(given)), active_stack()
        return outputs, [context.table.tangent_of(read(y, stack)) for y in outputs]

    try:
        return active_stack().transformed(context, run)
    finally:
        context.close()


class TangentContext(WrapperContext):
    """Runs each op, and then the ops that give its tangent."""

    name = "jvp"
    is_trusted: ClassVar[bool] = True
    _is_tape: ClassVar[bool] = True

    def __init__(self) -> None:
        super().__init__()
        self.table = TangentTable()

    def close(self) -> None:
        """Let go of all tangents. An asyncio task that outlives the call just runs its ops."""
        self.table.entries.clear()
        if (trace := active_stack().trace) is not None:  # so that changing a rule retraces
            trace.consulted[gradient_registry] = gradient_registry._version

    def _allows_plans(self) -> bool:
        return True

    def _note_variable(self, variable: Any, handle: TensorHandle) -> None:
        """A variable has no tangent unless it is an argument."""

    def _follows(self, tensor: Tensor | None, handle: TensorHandle) -> bool | None:
        return handle.serial_number in self.table.entries or None

    def _operation_over(self, below: Stack, name: str) -> Operation:
        op, parent = DEFINITIONS.get(name), below.operation(name)
        if op is None or op is markers.STOP_GRADIENT:
            return parent
        if op.runs_subgraphs or op.is_marker:
            return OperationFrom(name, partial(self._run_special, op, parent, below))
        rule = gradient_registry._rule_of(name)
        if rule is not_differentiable:
            return parent
        if rule is None and isinstance(op, Composition):
            return OperationFrom(name, partial(self._take_apart, op, parent))
        operation = cast(Operation, TangentOperation(self.table, op, rule, parent, below))
        return operation if is_ours(rule) else without_consuming(operation)

    def _run_graph(self, layer: Stack, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        from unified._autodiff.tangent_control import push_call  # here, to avoid a cycle

        below, tangents = layer.below, list(map(self.table.tangent_of, inputs))
        if not any(tangents):
            return below.run_graph(graph, inputs)
        return self.table.attached(*below.call(push_call, graph, inputs, tangents))

    def _take_apart(
        self, op: Composition, parent: Operation, inputs: Handles, attrs: dict[str, Any]
    ) -> Handles:
        if any(map(self.table.tangent_of, inputs)):
            return op._expand(self._layer(), inputs, attrs)
        return parent.execute(*inputs, **attrs)

    def _run_special(
        self,
        op: Definition,
        parent: Operation,
        below: Stack,
        inputs: Handles,
        attrs: dict[str, Any],
    ) -> Handles:
        tangents = list(map(self.table.tangent_of, inputs))
        if op is markers.CUSTOM_GRADIENT:  # only its arguments, and what else it used, count
            used = range(attrs["count"], len(inputs) - markers.saved_count(attrs))
            tangents = [t if index in used else None for index, t in enumerate(tangents)]
        if not any(tangents):
            return parent.execute(*inputs, **attrs)
        if op.runs_subgraphs:
            from unified._autodiff.tangent_control import push_control

            return self.table.attached(*below.call(push_control, op, inputs, attrs, tangents))
        if op is markers.CUSTOM_GRADIENT and not undefined_among(tangents):
            pushed = below.call(by_transposing, op.name, inputs, attrs, tangents)
            return self.table.attached(*pushed)
        outputs = parent.execute(*inputs, **attrs)
        if op is markers.CUSTOM_GRADIENT:
            tangents = [undefined_among(tangents)] * len(outputs)
        elif op is markers.ASSIGN:
            tangents = tangents[1:]
        # `to_device` or `shard`.
        elif op.arity == 1 and attrs and isinstance(tangents[0], TensorHandle):
            tangents = list(parent.execute(tangents[0], **attrs))
        return self.table.attached(outputs, tangents)
