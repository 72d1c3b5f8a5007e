"""The wrapper of forward mode, which carries a tangent along with each value.

Values stay the handles of the contexts below, so Python can branch on them. Their tangents are in a
table, and each leaves it when its value dies.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

from unified._autodiff import tangent_rules
from unified._autodiff.registry import gradient_registry, missing_rule, not_differentiable
from unified._autodiff.tangent_rules import Tangent, Undefined
from unified._graph.closures import saved_count
from unified._interface.annotations import GRADIENT_OF, annotated, annotation
from unified._interface.context import Handles, Operation, TensorHandle
from unified._interface.definitions import DEFINITIONS, Definition
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.graph import Graph
from unified._interface.ownership import may_consume
from unified._interface.stack import Stack, active_stack
from unified._interface.traits import Linear
from unified._interface.wrapper import OperationFrom, WrapperContext, without_consuming
from unified._primitives import markers
from unified._support.source import as_rule_of, is_ours, user_source
from unified._tensor.access import read
from unified._tensor.composition import Composition
from unified._tensor.dispatch import copy
from unified._tensor.tensor import Tensor, box
from unified._tensor.updates import consuming

Pushed = tuple[Handles, Sequence[Tangent]]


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
            context.attach(given[index]._handle, tangent)
    try:
        with context:
            stack = active_stack()
            outputs = list(fn(given))
            return outputs, [context.tangent_of(read(y, stack)) for y in outputs]
    finally:
        context.close()


class _Entry(weakref.ref[TensorHandle]):
    __slots__ = ("serial_number", "tangent", "original")

    serial_number: int
    tangent: TensorHandle | Undefined
    original: TensorHandle | None


class TangentContext(WrapperContext):
    """Runs each op, and then the ops that give its tangent."""

    name = "jvp"
    is_trusted: ClassVar[bool] = True
    _is_tape: ClassVar[bool] = True
    _lets_consume: ClassVar[bool] = True

    def __init__(self) -> None:
        super().__init__()
        self.table: dict[int, _Entry] = {}  # by serial number
        table = self.table
        self._drop = lambda entry: table.pop(entry.serial_number, None)

    def attach(self, value: TensorHandle, tangent: Tangent) -> None:
        """Give a value a tangent, if it can have one."""
        if tangent is not None and value.dtype in DIFFERENTIABLE:
            entry = self.table[value.serial_number] = _Entry(value, self._drop)
            entry.serial_number, entry.tangent = value.serial_number, tangent

    def tangent_of(self, value: TensorHandle) -> Tangent:
        """Return the tangent of a value."""
        entry = self.table.get(value.serial_number)
        if entry is None:
            return None
        if entry() is not value:  # a copy on another backend, which may outlive the original
            entry.original = entry()
        return entry.tangent

    def close(self) -> None:
        """Let go of all tangents. A task that still has this wrapper then just runs its ops."""
        self.table.clear()
        if (trace := active_stack().trace) is not None:  # the trace now holds these rules
            trace.consulted[gradient_registry] = gradient_registry._version

    def _note_variable(self, variable: Any, handle: TensorHandle) -> None:
        """A variable has no tangent unless it is an argument."""

    def _follows(self, tensor: Tensor, handle: TensorHandle) -> bool | None:
        return handle.serial_number in self.table or None

    def _operation_over(self, below: Stack, name: str) -> Operation:
        op, parent = DEFINITIONS.get(name), below.operation(name)
        if op is None or op is markers.STOP_GRADIENT:
            return parent
        if op.runs_subgraphs or op.is_marker:
            return OperationFrom(name, partial(self._run_special, op, parent, below))
        rule = gradient_registry._table_for(name).get(name)
        if rule is not_differentiable:
            return parent
        operation = _TangentOperation(self, op, rule, parent, below)
        return operation if is_ours(rule) else without_consuming(operation)

    def _run_graph(self, layer: Stack, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        from unified._autodiff.tangent_control import push_call  # which needs this module

        below, tangents = layer.below, list(map(self.tangent_of, inputs))
        assert below is not None
        if not any(tangents):
            return below.run_graph(graph, inputs)
        return self.attached(*below.call(push_call, graph, inputs, tangents))

    def _run_special(
        self,
        op: Definition,
        parent: Operation,
        below: Stack,
        inputs: Handles,
        attrs: dict[str, Any],
    ) -> Handles:
        tangents = list(map(self.tangent_of, inputs))
        if (
            op is markers.CUSTOM_GRADIENT
        ):  # those of its results are replaced, and saved ones unused
            used = range(attrs["count"], len(inputs) - saved_count(attrs))
            tangents = [t if index in used else None for index, t in enumerate(tangents)]
        if not any(tangents):
            return parent.execute(*inputs, **attrs)
        if op.runs_subgraphs:
            from unified._autodiff.tangent_control import push_control

            return self.attached(*below.call(push_control, op, inputs, attrs, tangents))
        if op is markers.CUSTOM_GRADIENT and not _undefined_among(tangents):
            pushed = below.call(tangent_rules.by_transposing, op.name, inputs, attrs, tangents)
            return self.attached(*pushed)
        outputs = parent.execute(*inputs, **attrs)
        if op is markers.CUSTOM_GRADIENT:
            tangents = [_undefined_among(tangents)] * len(outputs)
        elif op is markers.ASSIGN:
            tangents = tangents[1:]
        elif op.arity == 1 and attrs and isinstance(tangents[0], TensorHandle):  # it moves values
            tangents = list(parent.execute(tangents[0], **attrs))
        return self.attached(outputs, tangents)

    def attached(self, outputs: Handles, tangents: Sequence[Tangent]) -> Handles:
        """Give each output its tangent, and return the outputs."""
        for output, tangent in zip(outputs, tangents, strict=True):
            self.attach(output, tangent)
        return outputs


def _undefined_among(tangents: Sequence[Tangent]) -> Undefined | None:
    return next((t for t in tangents if type(t) is Undefined), None)


class _TangentOperation(Operation):
    """An op that computes. What its traits say holds only while its rule is the library's."""

    __slots__ = ("name", "_context", "_op", "_rule", "_parent", "_below", "_locates", "_is_ours")

    def __init__(
        self, context: TangentContext, op: Definition, rule: Any, parent: Operation, below: Stack
    ) -> None:
        self.name, self._context, self._op, self._rule = op.name, context, op, rule
        self._parent, self._below, self._locates = parent, below, below.wants_sources
        self._is_ours = is_ours(rule) and not op.has_effects

    def execute(self, /, *inputs: TensorHandle, **attrs: Any) -> Handles:
        context, op, below = self._context, self._op, self._below
        tangents: list[Any] = list(map(context.tangent_of, inputs))
        if not any(tangents):
            return self._parent.execute(*inputs, **attrs)
        if self._rule is None and isinstance(op, Composition):
            return op._expand(context._layer(), inputs, attrs)
        if self._rule is None or Undefined in map(type, tangents):
            outputs = self._parent.execute(*inputs, **attrs)
            undefined = _undefined_among(tangents) or Undefined(missing_rule(self.name))
            return context.attached(outputs, [undefined] * len(outputs))
        derive = self._derivation(inputs, tangents) if self._is_ours else None
        if derive is None:
            if self._is_ours:
                pushed = below.call(
                    tangent_rules.by_cached_transposing, op, inputs, attrs, tangents
                )
            else:
                pushed = below.call(
                    tangent_rules.by_transposing, self.name, inputs, attrs, tangents
                )
            return context.attached(*pushed)
        outputs = self._parent.execute(*inputs, **attrs) if attrs else self._parent.execute(*inputs)
        if outputs[0].dtype in DIFFERENTIABLE:
            derive = partial(self._located, derive) if self._locates else derive
            context.attach(outputs[0], below.call(derive, inputs, attrs, outputs, tangents))
        return outputs

    def _derivation(self, inputs: Handles, tangents: list[Any]) -> Callable[..., Any] | None:
        """Return the quick way to the tangent, if there is one."""
        op = self._op
        if op.output_count != 1:
            return None
        if op.linear is Linear.TOGETHER and (not op.is_elementwise or all(tangents)):
            return self._linear
        if op.is_elementwise:
            for x in inputs:
                if x.dtype.kind == "c":
                    break
            else:
                return self._elementwise
        if op.linear is Linear.TOGETHER:
            return self._linear
        return self._product if op.linear is Linear.EACH and not op.is_elementwise else None

    def _elementwise(self, inputs: Handles, attrs: Any, outputs: Handles, tangents: Any) -> Tangent:
        if outputs[0].dtype.kind == "c":  # made of two real parts
            return self._linear(inputs, attrs, outputs, tangents)
        return tangent_rules.of_elementwise(self.name, self._rule, inputs, attrs, outputs, tangents)

    def _product(self, inputs: Handles, attrs: Any, outputs: Handles, tangents: Any) -> Tangent:
        return tangent_rules.of_product(self.name, inputs, attrs, tangents)

    def _linear(
        self, inputs: Handles, attrs: Any, outputs: Handles, tangents: list[Any]
    ) -> Tangent:
        given: list[Any] = (
            tangents if all(tangents) else tangent_rules.linear_inputs(inputs, tangents)
        )
        if not (self._op.updates_first and may_consume(inputs[0])):
            return self._parent.execute(*given, **attrs)[0]
        # The old value has died, so its tangent may be written over too.
        self._context.table.pop(inputs[0].serial_number, None)
        dying, given[0], tangents[0] = box(given[0]), None, None
        run = partial(self._parent.execute, **attrs)
        return consuming([dying], lambda: run(dying._handle, *given[1:]))[0]

    def _located(self, derive: Callable[..., Tangent], *args: Any) -> Tangent:
        with annotated((GRADIENT_OF, annotation(GRADIENT_OF) or self.name)):
            return as_rule_of(self.name, user_source(), False, derive, *args)
