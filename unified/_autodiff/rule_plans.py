"""Plans of gradient rules: deciding once per signature what a rule keeps, and which ops it runs.

Built-in rules look only at shapes, dtypes and attributes. So for a signature that repeats, a tape
does not call the rule: it keeps the residuals that the plan names, and later follows that plan.
"""

from types import FunctionType
from typing import Any

from unified._autodiff.recording import ConsumingBackward, SparseBackward
from unified._interface.context import Handles
from unified._interface.direct import Memo
from unified._interface.eager import context_of, dtype_of, shape_of
from unified._interface.stack import Stack, active_stack, others_are_transforming
from unified._tensor.boxes import box
from unified._tensor.gate import own_handle
from unified._tensor.plans.following import CALLS_BEFORE_PLANNING, Plan, child_of

_END = object()  # a key in the trie
_Function = FunctionType
# Only the rules of these modules are known to do nothing but run ops.
_BUILT_IN = ("unified.gradients.", "unified._extend.rules.", "unified._autodiff.markers.")


class RulePlan:
    """The plan of a backward function, which starts from the residuals and then the cotangent.

    `kept` has the positions of the residuals among the op's inputs and then its output. A sparse
    backward function has a second plan, `adding`.
    """

    __slots__ = ("kept", "plan", "adding", "consumes")

    def __init__(self, kept: list[int], plan: Plan, adding: Plan | None, consumes: bool) -> None:
        self.kept = kept
        self.plan = plan
        self.adding = adding
        self.consumes = consumes

    def backward(self, inputs: Handles, outputs: Handles) -> Any:
        """Return what the rule would."""
        residuals = self._residuals(inputs, outputs)
        context = context_of(outputs[0])
        main = _planned_backward(self.plan, residuals, context)
        if self.adding is not None:
            adding = _planned_backward(self.adding, residuals, context)
            return SparseBackward(main, adding, len(inputs))
        return ConsumingBackward(main) if self.consumes else main

    def applied(self, stack: Stack, inputs: Handles, outputs: Handles, cotangent: Any) -> Any:
        """Return the gradients at once, for handles of the backend of a stack that allows plans."""
        values = self._residuals(inputs, outputs)
        values.append(cotangent)
        return self.plan.follow(stack, values)

    def _residuals(self, inputs: Handles, outputs: Handles) -> list[Any]:
        return [inputs[index] if index < len(inputs) else outputs[0] for index in self.kept]


class PlannedBackward:
    """A backward function that follows a plan."""

    __slots__ = ("plan", "residuals", "context", "tensors")

    def __call__(self, *cotangents: Any) -> Any:
        return self.run(cotangents)

    def run(self: Any, cotangents: tuple[Any, ...]) -> Any:
        stack = active_stack()
        is_as_recorded = stack.plans is not None and stack.handle_context is self.context
        if is_as_recorded and not others_are_transforming():
            values = list(self.residuals)
            for cotangent in cotangents:
                handle = own_handle(cotangent, stack)
                if handle is None:
                    break
                values.append(handle)
            else:
                return self.plan.follow(stack, values)
        if self.tensors is None:  # a compiled function knows what it closes over by identity
            self.tensors = [box(x) for x in self.residuals]
        return self.plan.replay(stack, [*self.tensors, *cotangents])


def _planned_backward(plan: Plan, residuals: list[Any], context: Any) -> Any:
    backward: Any = PlannedBackward.__new__(PlannedBackward)
    backward.plan = plan
    backward.residuals = residuals
    backward.context = context
    backward.tensors = None
    return backward


def plan_of_rule(
    stack: Stack,
    rule: Any,
    name: str,
    inputs: Handles,
    attrs: dict[str, Any],
    outputs: Handles,
    followed: list[int],
    memo: Memo | None,
) -> RulePlan | None:
    """Return the plan of a rule for an op that has just run on `stack`, if it has one."""
    if stack.plans is None or len(outputs) != 1 or (memo is None and len(attrs) > 0):
        return None
    if type(rule) is not _Function or (rule not in stack.plans and not _is_built_in(rule)):
        return None
    node: Any = child_of(child_of(stack.plans, rule, stack), name if memo is None else memo, stack)
    for index in range(len(inputs)):
        handle = inputs[index]
        if context_of(handle) is not stack.handle_context:
            return None
        if memo is None:
            node = child_of(child_of(node, shape_of(handle), stack), dtype_of(handle), stack)
        if not followed[index]:
            node = child_of(node, index, stack)
    found = None if node is None else node.get(_END, 0)  # as in `call_planned`
    if type(found) is not int:
        return found
    if found < CALLS_BEFORE_PLANNING:
        node[_END] = found + 1
    else:
        from unified._autodiff.rule_planning import make_rule_plan  # here, for a quick start

        node[_END] = make_rule_plan(stack, rule, name, inputs, attrs, outputs[0], followed)
    return None


def _is_built_in(rule: Any) -> bool:
    return f"{rule.__globals__.get('__name__')}.".startswith(_BUILT_IN)
