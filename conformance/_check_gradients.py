"""Checking a user's gradients: against finite differences, and across backends."""

from collections.abc import Callable
from typing import Any

import numpy as np

import unified as un
from unified._interface.context import Handles
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.spec import describe
from unified._primitives.elementwise import ASTYPE

from ._compare import Backends, Comparison
from ._dtypes import widest_dtype
from ._judge import Judge
from ._observer import Hook, Observer, Step
from ._problem import Problem, random_weights
from ._report import Report, Result

MAX_ORDER = 4


def check_gradients(
    fn: Callable[..., Any],
    *args: Any,
    backends: Backends = None,
    order: int = 1,
    rtol: float | None = None,
    atol: float | None = None,
) -> Report:
    """Check the derivatives of `fn` up to `order`, for every float in the trees `args`.

    They are compared with float64 finite differences along a few random directions, and then
    across the backends, eager and compiled. It raises `Mismatch`, naming the first op at fault.
    Trainable variables that `fn` closes over are checked too. At a kink, finite differences are
    taken at a point close by; on the edge of a domain, at 0 or 1, also from inside.
    """
    op = "check_gradients"
    if type(order) is not int or not 1 <= order <= MAX_ORDER:
        raise un.GradientError(f"{op}: expected an order from 1 to {MAX_ORDER}; got {order!r}.")
    problem = Problem.of(op, fn, args, floats=True)
    if not any(problem.arrays[index].size for index in problem.floats):
        raise un.GradientError(
            f"{op}: there is no float input to differentiate with respect to; the arguments hold "
            f"{', '.join(map(describe, problem.arrays)) or 'no arrays'}. Pass floats, or use "
            "compare_backends to check values alone."
        )
    comparison = Comparison(op, fn, problem, backends, rtol, atol)
    if not any(
        x.dtype in DIFFERENTIABLE and np.isfinite(x).any() for x in comparison.values.values()
    ):
        got = ", ".join(
            f"{describe(x)} {x if x.size == 1 else ''}".strip() for x in comparison.values.values()
        )
        raise un.GradientError(
            f"{op}: {comparison.subject} returns no finite float to differentiate; got {got}."
        )

    rng = np.random.default_rng(0)
    wide, hook = _widest(problem, comparison.reference)
    judge = Judge(comparison.reference, hook, rtol, atol)
    report = Report()
    for degree in range(1, order + 1):
        what = "gradient" if degree == 1 else f"derivative of order {degree}"
        report.results.append(_against_differences(comparison, judge, wide, what))
        weights = random_weights(problem.run(comparison.reference), rng)
        report.results += comparison.results(problem.gradient(weights, with_values=True), what)
        problem, wide = problem.gradient(weights), wide.gradient(weights)
    return report


def _against_differences(
    comparison: Comparison, judge: Judge, problem: Problem, what: str
) -> Result:
    # The rules are shared, so a wrong one is wrong on every backend. Name the first.
    backend = comparison.backends[0].name
    finding = judge.examine(problem)
    if finding.detail is not None:
        headline = f"the {what} of {comparison.subject} is wrong on {backend!r}: {finding.detail}"
        raise comparison.mismatch(backend, headline, finding.fault)
    check = f"{what}, finite differences"
    if finding.is_conclusive:
        return Result(backend, comparison.subject, check, "passed")
    reason = "in some directions it is too flat or too rough here for finite differences to tell"
    return Result(backend, comparison.subject, check, "skipped", message=reason)


def _without_narrowing(step: Step) -> Handles:
    """Run an op, but never narrow a float64: the rounding would swamp finite differences."""
    is_narrowing = step.op == ASTYPE.name and step.attrs["dtype"] in DIFFERENTIABLE
    if is_narrowing and step.inputs[0].dtype in (un.float64, un.complex128):
        step = step._replace(attrs={"dtype": widest_dtype(step.attrs["dtype"])})
    return step.run()


def _widest(problem: Problem, backend: un.Context) -> tuple[Problem, Hook]:
    """Return the most precise form in which the function and its gradient can run."""
    wide = problem.in_float64()
    for hook in (_without_narrowing, Step.run):
        try:
            wide.gradient({}).run(backend, under=Observer(hook))
        except (un.DTypeError, un.BackendError):  # something in it insists on its dtype
            continue
        return wide, hook
    return problem, Step.run
