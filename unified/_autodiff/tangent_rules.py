"""The tangent of one op. It follows from the op's traits, or from its gradient rule.

If a user has replaced the gradient rule, the traits are ignored and that rule is transposed.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from unified._autodiff.registry import ForwardOperation, Rule, missing_rule
from unified._autodiff.tangent_table import TangentTable, Undefined, undefined_among
from unified._autodiff.transposing import by_cached_transposing, by_transposing
from unified._interface.annotations import GRADIENT_OF, annotated, annotation
from unified._interface.context import Handles, Operation, TensorHandle
from unified._interface.definitions import Definition
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.ownership import may_consume
from unified._interface.stack import Stack
from unified._interface.traits import Linear
from unified._ops.arithmetic import MULTIPLY_NO_NAN
from unified._ops.creation import zeros
from unified._ops.manipulation import broadcast_to
from unified._ops.masked_products import MATMUL_NO_NAN
from unified._primitives.elementwise import ADD
from unified._support.source import as_rule_of, is_ours, user_source
from unified._tensor.tensor import box
from unified._tensor.updates import consuming

_new = object.__new__


class TangentOperation(Operation):
    """Runs an op that computes, and then the ops that give its tangent, on the contexts below."""

    __slots__ = ("name", "_table", "_op", "_rule", "_parent", "_below", "_locates", "_ways")

    def __init__(
        self,
        table: TangentTable,
        op: Definition,
        rule: Rule | None,
        parent: Operation,
        below: Stack,
    ) -> None:
        self.name, self._table, self._op, self._rule = op.name, table, op, rule
        self._parent, self._below, self._locates = parent, below, below.wants_sources
        self._ways = _ways_for(op) if is_ours(rule) and not op.has_effects else None

    def execute(self, /, *inputs: TensorHandle, **attrs: Any) -> Handles:
        table, op, parent = self._table, self._op, self._parent
        tangents: list[Any] = []
        has_tangent, is_complex, is_defined = False, False, self._rule is not None
        for x in inputs:
            if x.dtype.kind == "c":
                is_complex = True
            if x.serial_number in table.entries:
                tangents.append(table.tangent_of(x))
                has_tangent, is_defined = True, is_defined and type(tangents[-1]) is not Undefined
            else:
                tangents.append(None)
        if not has_tangent:
            return parent.execute(*inputs, **attrs)
        del x  # so that an update may write over it
        if not is_defined:
            outputs = parent.execute(*inputs, **attrs)
            undefined = undefined_among(tangents) or Undefined(missing_rule(self.name))
            return table.attached(outputs, [undefined] * len(outputs))
        if self._ways is None:
            return table.attached(
                *self._below.call(by_transposing, self.name, inputs, attrs, tangents)
            )
        derive = self._ways[is_complex]
        if derive is None:
            return table.attached(
                *self._below.call(by_cached_transposing, op, inputs, attrs, tangents)
            )
        outputs = parent.execute(*inputs, **attrs) if attrs else parent.execute(*inputs)
        if outputs[0].dtype not in DIFFERENTIABLE:
            return outputs
        if self._locates:
            with annotated((GRADIENT_OF, annotation(GRADIENT_OF) or self.name)):
                found = as_rule_of(
                    self.name, user_source(), False, derive, self, inputs, attrs, outputs, tangents
                )
        else:
            found = derive(self, inputs, attrs, outputs, tangents)
        table.attach(outputs[0], found)
        return outputs

    def _linear(
        self, inputs: Handles, attrs: Mapping[str, Any], outputs: Handles, tangents: list[Any]
    ) -> TensorHandle | None:
        """For an op that is linear in all its float inputs at once: run it on the tangents."""
        op, below = self._op, self._below
        for index, x in enumerate(inputs):
            if tangents[index] is None and x.dtype in DIFFERENTIABLE:
                tangents[index] = below.call(zeros, x.shape, x.dtype)._handle
            elif tangents[index] is None:
                tangents[index] = x
        if not (op.updates_first and may_consume(inputs[0])):
            return self._parent.execute(*tangents, **attrs)[0]
        # The old value may be consumed, so its tangent may be too.
        self._table.entries.pop(inputs[0].serial_number, None)
        dying = box(tangents.pop(0))
        run = partial(self._parent.execute, **attrs)
        found: Handles = below.call(consuming, [dying], lambda: run(dying._handle, *tangents))
        return found[0]

    def _sum(
        self, inputs: Handles, attrs: Mapping[str, Any], outputs: Handles, tangents: list[Any]
    ) -> TensorHandle | None:
        """For `add`: add the tangents, or pass on the only one."""
        if tangents[0] and tangents[1]:
            return self._parent.execute(*tangents)[0]
        tangent: TensorHandle = tangents[0] or tangents[1]
        if tangent.shape == outputs[0].shape:
            return tangent
        return self._below.call(broadcast_to, box(tangent), outputs[0].shape)._handle

    def _product(
        self, inputs: Handles, attrs: Mapping[str, Any], outputs: Handles, tangents: list[Any]
    ) -> TensorHandle | None:
        """The product rule. Zero beats infinity and NaN in it, as it does in reverse mode."""
        below, total = self._below, None
        name = MULTIPLY_NO_NAN.name if self._op.is_elementwise else MATMUL_NO_NAN.name
        product = below.operations.get(name) or below.operation(name)
        if tangents[0] is not None:
            (total,) = product.execute(tangents[0], inputs[1])
        if tangents[1] is not None:
            (term,) = product.execute(inputs[0], tangents[1])
            total = term if total is None else below.operation(ADD.name).execute(total, term)[0]
        return total

    def _elementwise(
        self, inputs: Handles, attrs: Mapping[str, Any], outputs: Handles, tangents: list[Any]
    ) -> TensorHandle | None:
        """For a real elementwise op: its Jacobian is diagonal, so run its backward function."""
        return self._below.call(self._by_backward, inputs, attrs, outputs, tangents)

    def _by_backward(
        self, inputs: Handles, attrs: Mapping[str, Any], outputs: Handles, tangents: list[Any]
    ) -> TensorHandle | None:
        assert self._rule is not None
        shape, total = outputs[0].shape, None
        for index, tangent in enumerate(tangents):
            if tangent is None:
                continue
            op = _new(ForwardOperation)
            op.name, op.attrs, op._inputs, op._outputs = self.name, attrs, inputs, outputs
            op._followed = followed = [False] * len(inputs)
            followed[index] = True
            if tangent.shape != shape:  # or the rule would sum over the repeats
                wide, tangent = (
                    broadcast_to(box(x), shape)._handle for x in (inputs[index], tangent)
                )
                op._inputs = (*inputs[:index], wide, *inputs[index + 1 :])
            term = self._rule(op)(box(tangent))[index]
            if term is not None:
                total = term if total is None else total + term
        return None if total is None else total._handle


_Way = Callable[..., TensorHandle | None] | None


def _ways_for(op: Definition) -> tuple[_Way, _Way]:
    """Return the methods for the tangent of real and of complex inputs; None means transpose."""
    if op is ADD:
        return TangentOperation._sum, TangentOperation._sum
    if op.linear is Linear.TOGETHER and op.output_count == 1:
        return TangentOperation._linear, TangentOperation._linear
    if op.linear is Linear.EACH:
        return TangentOperation._product, None if op.is_elementwise else TangentOperation._product
    return TangentOperation._elementwise if op.is_elementwise else None, None
