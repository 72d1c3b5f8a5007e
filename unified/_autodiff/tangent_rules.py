"""The tangent of one op. It follows from the op's traits, or from its gradient rule.

If a user has replaced the gradient rule, the traits are ignored and that rule is transposed.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from unified._autodiff.registry import ForwardOperation, Rule, missing_rule
from unified._autodiff.rule_plans import plan_of_rule
from unified._autodiff.tangent_table import TangentTable, Undefined, undefined_among
from unified._autodiff.transposing import by_cached_transposing, by_transposing
from unified._interface.annotations import GRADIENT_OF, annotated, annotation
from unified._interface.context import Handles, Operation, TensorHandle
from unified._interface.definitions import Definition
from unified._interface.direct import DirectOperation, Memo, run_operation
from unified._interface.dtypes import DIFFERENTIABLE, complex64, complex128
from unified._interface.eager import context_of, dtype_of, shape_of
from unified._interface.ownership import may_consume
from unified._interface.stack import Stack, others_are_transforming
from unified._interface.traits import Linear
from unified._ops.creation import zeros
from unified._ops.manipulation import broadcast_to
from unified._primitives.elementwise import ADD
from unified._support.source import as_rule_of, is_ours, user_source
from unified._tensor.tensor import box
from unified._tensor.updates import consuming

_new, _Undefined, _FLOATS = object.__new__, Undefined, DIFFERENTIABLE
_COMPLEX = frozenset({complex64, complex128})
_NO_ATTRS: dict[str, Any] = {}


class TangentOperation(DirectOperation):
    """Runs an op that computes, and then the ops that give its tangent, on the contexts below."""

    __slots__ = ("_table", "_op", "_rule", "_parent", "_below", "_locates", "_ways")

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

    def run(self, inputs: Handles, attrs: dict[str, Any], memo: Memo | None) -> Handles:
        table, op, parent = self._table, self._op, self._parent
        tangents: list[Any] = []
        has_tangent, is_complex, is_defined = False, False, self._rule is not None
        for index in range(len(inputs)):  # a variable for one would keep it from being consumed
            is_complex = is_complex or dtype_of(inputs[index]) in _COMPLEX
            tangents.append(table.tangent_of(inputs[index]))
            if tangents[index] is not None:
                has_tangent = True
                is_defined = is_defined and type(tangents[index]) is not _Undefined
        if not has_tangent:
            return run_operation(parent, inputs, attrs, memo)
        if not is_defined:
            outputs = run_operation(parent, inputs, attrs, memo)
            undefined = undefined_among(tangents) or Undefined(missing_rule(self.name))
            return table.attached(outputs, [undefined] * len(outputs))
        if self._ways is None:
            pushed = self._below.call(by_transposing, self.name, inputs, attrs, tangents)
            return table.attached(pushed[0], pushed[1])
        derive = self._ways[is_complex]
        if derive is None:
            pushed = self._below.call(by_cached_transposing, op, inputs, attrs, tangents)
            return table.attached(pushed[0], pushed[1])
        outputs = run_operation(parent, inputs, attrs, memo)
        if dtype_of(outputs[0]) not in _FLOATS:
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
        self, inputs: Handles, attrs: dict[str, Any], outputs: Handles, tangents: list[Any]
    ) -> TensorHandle | None:
        """For an op that is linear in all its float inputs at once: run it on the tangents."""
        op, below = self._op, self._below
        for index, x in enumerate(inputs):
            if tangents[index] is None and x.dtype in DIFFERENTIABLE:
                tangents[index] = below.call(zeros, x.shape, x.dtype)._handle
            elif tangents[index] is None:
                tangents[index] = x
        if not (op.updates_first and may_consume(inputs[0])):
            return run_operation(self._parent, tuple(tangents), attrs, None)[0]
        # The old value may be consumed, so its tangent may be too.
        self._table.entries.pop(inputs[0].serial_number, None)
        return _consuming_first(below, partial(self._parent.execute, **attrs), tangents)

    def _sum(
        self, inputs: Handles, attrs: dict[str, Any], outputs: Handles, tangents: list[Any]
    ) -> TensorHandle | None:
        """For `add`: add the tangents, or pass on the only one."""
        if tangents[0] is not None and tangents[1] is not None:
            return run_operation(self._parent, (tangents[0], tangents[1]), attrs, None)[0]
        tangent: TensorHandle = tangents[1] if tangents[0] is None else tangents[0]
        if shape_of(tangent) == shape_of(outputs[0]):
            return tangent
        return self._below.call(broadcast_to, box(tangent), outputs[0].shape)._handle

    def _product(
        self, inputs: Handles, attrs: dict[str, Any], outputs: Handles, tangents: list[Any]
    ) -> TensorHandle | None:
        """The product rule. Zero beats infinity and NaN in it, as it does in reverse mode."""
        below, total = self._below, None
        name = "multiply_no_nan" if self._op.is_elementwise else "matmul_no_nan"
        if tangents[0] is not None:
            (total,) = below.run_op(name, (tangents[0], inputs[1]), _NO_ATTRS, None)
        if tangents[1] is not None:
            (term,) = below.run_op(name, (inputs[0], tangents[1]), _NO_ATTRS, None)
            if total is None:
                return term
            (total,) = below.run_op("add", (total, term), _NO_ATTRS, None)
        return total

    def _elementwise(
        self, inputs: Handles, attrs: dict[str, Any], outputs: Handles, tangents: list[Any]
    ) -> TensorHandle | None:
        """For a real elementwise op: its Jacobian is diagonal, so run its backward function."""
        below, rule = self._below, self._rule
        if len(inputs) == 1 and below.plans is not None and not others_are_transforming():
            plan = plan_of_rule(below.root, rule, self.name, inputs, attrs, outputs, [1], None)
            if plan is not None and context_of(tangents[0]) is below.handle_context:
                (term,) = plan.applied(below, inputs, outputs, tangents[0])
                return None if term is None else term._handle
        return below.call(self._by_backward, inputs, attrs, outputs, tangents)

    def _by_backward(
        self, inputs: Handles, attrs: dict[str, Any], outputs: Handles, tangents: list[Any]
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
                wide = broadcast_to(box(inputs[index]), shape)._handle
                tangent = broadcast_to(box(tangent), shape)._handle
                op._inputs = (*inputs[:index], wide, *inputs[index + 1 :])
            term = self._rule(op)(box(tangent))[index]
            if term is not None:
                total = term if total is None else total + term
        return None if total is None else total._handle


def _consuming_first(below: Stack, run: Callable[..., Handles], handles: list[Any]) -> TensorHandle:
    dying = box(handles.pop(0))
    found: Handles = below.call(consuming, [dying], lambda: run(dying._handle, *handles))
    return found[0]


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
