"""Making the plan of a gradient rule, by a dry run of the rule and of its backward function."""

from collections.abc import Callable, Sequence
from typing import Any

from unified._autodiff.recording import ConsumingBackward, SparseBackward
from unified._autodiff.registry import ForwardOperation, Rule
from unified._autodiff.rule_plans import RulePlan
from unified._interface.context import Handles, TensorHandle
from unified._interface.stack import Stack
from unified._tensor.plans.making import DryRun, dry_run, refuse
from unified._tensor.tensor import box


def make_rule_plan(
    stack: Stack,
    rule: Rule,
    name: str,
    inputs: Handles,
    attrs: dict[str, Any],
    output: TensorHandle,
    followed: Sequence[int],
) -> RulePlan | None:
    """Return the plan of a built-in rule for ops like this one, or None if tapes must call it."""
    # Half-precision cotangents come in float32 too, and a custom gradient calls a user's function.
    if output.dtype.itemsize == 2 or any(map(callable, attrs.values())):
        return None

    def work(backend: DryRun) -> RulePlan:
        values = [backend.value(x.shape, x.dtype) for x in (*inputs, output)]
        *arguments, result = map(box, values)
        skipped = [index for index, serial in enumerate(followed) if not serial]
        backward: Any = rule(ForwardOperation(name, arguments, [result], dict(attrs), skipped))
        if backend.calls:
            refuse()
        g = backend.value(output.shape, output.dtype)
        passes: list[tuple[Callable[..., Any], Handles]] = [(backward, (g,))]
        if type(backward) is SparseBackward:
            total = backend.value(inputs[0].shape, inputs[0].dtype)
            passes = [(backward.whole, (g,)), (backward.add, (total, g))]

        runs = []
        for fn, cotangents in passes:
            runs.append((cotangents, fn(*map(box, cotangents)), backend.calls))
            backend.calls = []
        read = {x for *_, calls in runs for call in calls for x in call.inputs}
        kept = [index for index, x in enumerate(values) if x in read]
        plans = []
        for cotangents, gradients, backend.calls in runs:
            given, is_list = [*[values[i] for i in kept], *cotangents], type(gradients) is list
            results = gradients if is_list else [gradients]
            plans.append(backend.take_plan(given, results, list if is_list else None))
        adding = plans[1] if len(plans) > 1 else None
        return RulePlan(kept, plans[0], adding, type(backward) is ConsumingBackward)

    return dry_run(work, stack, may_be_followed=True)
