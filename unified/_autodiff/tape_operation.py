"""What a tape does with each op: run it, give it to its gradient rule, and record it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from unified._autodiff.recording import Recording, SelectiveBackward, SparseBackward
from unified._autodiff.registry import Backward, ForwardOperation, Rule, not_differentiable
from unified._autodiff.rule_plans import plan_of_rule
from unified._errors import GradientError
from unified._interface.annotations import GRADIENT_OF, annotated, annotation
from unified._interface.context import Handles, Operation
from unified._interface.definitions import DEFINITIONS
from unified._interface.direct import DirectOperation, Memo, run_operation
from unified._interface.stack import Stack
from unified._primitives.markers import label_of
from unified._support.source import as_rule_of, is_ours, user_source
from unified._tensor.composition import Composition
from unified._tensor.tensor import Tensor

if TYPE_CHECKING:
    from unified._autodiff.tape_context import TapeContext

_ForwardOperation, _not_differentiable = ForwardOperation, not_differentiable


class TapeOperation(DirectOperation):
    """Runs the parent's operation, and records it if an input is followed."""

    __slots__ = ("_context", "_recording", "_rules", "_parent", "_locates", "_root")

    def __init__(
        self,
        context: TapeContext,
        parent: Operation,
        rules: Mapping[str, Rule],
        below: Stack | None,
    ) -> None:
        self.name = parent.name
        self._context = context
        self._recording: Recording = context._recording
        self._rules = rules
        self._parent = parent
        self._locates = below is not None and below.wants_sources
        self._root = None if below is None or below.plans is None else below.root  # has the plans

    def for_tape(self, context: Any) -> Any:
        """Return this operation for another tape with the same rules and stack, or for None."""
        twin = TapeOperation.__new__(TapeOperation)
        twin.name, twin._rules, twin._parent = self.name, self._rules, self._parent
        twin._locates, twin._root, twin._context = self._locates, self._root, context
        twin._recording = context and context._recording
        return twin

    def run(self, inputs: Handles, attrs: dict[str, Any], memo: Memo | None) -> Handles:
        recording, name = self._recording, self.name
        serials = recording.followed_among(inputs)
        if not any(serials) or recording.is_paused() or not self._context._is_open:
            return run_operation(self._parent, inputs, attrs, memo)

        rule = self._rules.get(name)
        if rule is None and isinstance(definition := DEFINITIONS.get(name), Composition):
            return definition._expand(self._context._layer(), inputs, attrs)
        outputs = run_operation(self._parent, inputs, attrs, memo)
        if rule is _not_differentiable:
            return outputs
        backward = plan = None
        if rule is not None and self._root is not None:
            plan = plan_of_rule(self._root, rule, name, inputs, attrs, outputs, serials, memo)
        if plan is not None:
            backward = plan.backward(inputs, outputs)
        elif rule is not None:
            op = _ForwardOperation.__new__(_ForwardOperation)
            op.name = name
            op.attrs = attrs.copy()
            op._inputs = inputs
            op._outputs = outputs
            op._followed = serials
            backward = _located(rule, op) if self._locates else rule(op)
            if not callable(backward):
                raise GradientError(
                    f"{name}: its gradient rule must return a backward function; got {backward!r}."
                )
        recording.add(name, backward, serials, outputs)
        return outputs


def _located(rule: Rule, op: ForwardOperation) -> Backward:
    """Apply a rule so that the ops of its backward pass have the user's line of the forward op."""
    source, label = user_source(), label_of(op.name, op.attrs)
    origin = annotation(GRADIENT_OF) or label  # at higher orders, the op that the user called
    is_users = not is_ours(rule)
    backward: Backward = as_rule_of(label, source, is_users, rule, op)

    def located(fn: Callable[..., Any], *gradients: Tensor) -> Any:
        with annotated((GRADIENT_OF, origin)):
            return as_rule_of(label, source, is_users, fn, *gradients)

    if type(backward) is SparseBackward:
        return SparseBackward(
            partial(located, backward.whole), partial(located, backward.add), len(op._inputs)
        )
    if type(backward) is SelectiveBackward:
        return SelectiveBackward(partial(located, backward))
    return partial(located, backward) if callable(backward) else backward
