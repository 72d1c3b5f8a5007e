"""Checking a user's gradients: against finite differences, and across backends."""

from collections.abc import Callable
from typing import Any

import numpy as np
from hypothesis import currently_in_test_context

import unified as un
from unified._interface.context import Handles
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.spec import describe
from unified._primitives.elementwise import ASTYPE

from ._compare import Backends, Comparison
from ._dtypes import widest_dtype
from ._foreign import refuse_foreign_arguments, refusing_foreign_rules
from ._judge import Judge
from ._observer import Hook, Observer, Step
from ._problem import Problem, random_weights
from ._report import Report, Result
from ._wrapped import check_wrapped

MAX_ORDER = 4


def check_gradients(
    fn: Callable[..., Any],
    *args: Any,
    backends: Backends = None,
    order: int = 1,
    rtol: float | None = None,
    atol: float | None = None,
    has_aux: bool = False,
) -> Report:
    """Check the derivatives of `fn` up to `order`, for every float in the trees `args`.

    They are compared with float64 finite differences along a few random directions, and then
    across the backends, eager and compiled. It raises `Mismatch`, naming the first op at fault.
    Trainable variables that `fn` closes over are checked too. At a kink, finite differences are
    taken at a point close by; on the edge of a domain, at 0 or 1, also from inside. With `has_aux`,
    `fn` returns `(output, aux)`, and only the output is checked. A function of PyTorch or JAX must
    come through `wrap_torch` or `wrap_jax`. One from `wrap_numpy` must also give the values that
    its original gives on plain arrays.
    """
    op = "check_gradients"
    require_order(op, order)
    refuse_foreign_arguments(op, fn, args)
    output = _without_aux(op, fn) if has_aux and callable(fn) else fn
    with refusing_foreign_rules(op):
        problem = Problem.of(op, output, args, floats=True)
    if not problem.floats:
        raise un.GradientError(
            f"{op}: there is no float input to differentiate with respect to; the arguments hold "
            f"{', '.join(map(describe, problem.arrays)) or 'no arrays'}. Pass floats, or use "
            "compare_backends to check values alone."
        )
    comparison = Comparison(op, fn, problem, backends, rtol, atol)
    report = Report(comparison.against_original(fn, args, problem, has_aux))
    if reason := _why_no_slope(op, comparison, problem):
        name = comparison.backends[0].name
        check = "gradient, finite differences"
        skipped = Result(name, comparison.subject, check, "skipped", message=reason)
        return Report([*report.results, skipped, *comparison.results(problem, "values")])

    rng = np.random.default_rng(0)
    wide, hook = _widest(problem, comparison.reference)
    judge = Judge(comparison.reference, hook, rtol, atol)
    plain, home = problem, comparison.reference
    for degree in range(1, order + 1):
        what = "gradient" if degree == 1 else f"derivative of order {degree}"
        report.results.append(_against_differences(comparison, judge, wide, what))
        weights = random_weights(problem.run(comparison.reference), rng)
        report.results += comparison.results(problem.gradient(weights, with_values=True), what)
        problem, wide = problem.gradient(weights), wide.gradient(weights)
    check_wrapped(op, home, lambda observer: plain.run(home, under=observer))
    return report


def require_order(op: str, order: Any) -> None:
    if type(order) is not int or not 1 <= order <= MAX_ORDER:
        raise un.GradientError(f"{op}: expected an order from 1 to {MAX_ORDER}; got {order!r}.")


def _without_aux(op: str, fn: Callable[..., Any]) -> Callable[..., Any]:
    def output(*args: Any) -> Any:
        result = fn(*args)
        if not (isinstance(result, tuple | list) and len(result) == 2):
            got = describe(result) if isinstance(result, un.Tensor) else f"{result!r:.60}"
            raise un.GradientError(
                f"{op}: with has_aux=True, the function must return (output, aux); got {got}."
            )
        return result[0]

    output.__name__ = getattr(fn, "__name__", type(fn).__name__)
    return output


def _why_no_slope(op: str, comparison: Comparison, problem: Problem) -> str | None:
    """Say why these values have no derivative to check. Raise if that is the caller's mistake."""
    inputs = [problem.arrays[index] for index in problem.floats]
    outputs = [x for x in comparison.values.values() if x.dtype in DIFFERENTIABLE]
    if not any(x.size for x in inputs):
        return "the float inputs are empty"
    if any(np.isfinite(x).any() for x in outputs):
        return None
    # Hypothesis draws values outside any domain, and that is no mistake.
    if outputs and (currently_in_test_context() or not any(x.size for x in outputs)):
        return "the result holds no finite float"
    got = ", ".join(
        f"{describe(x)} {x if x.size == 1 else ''}".strip() for x in comparison.values.values()
    )
    raise un.GradientError(
        f"{op}: {comparison.subject} returns no finite float to differentiate; got {got}."
    )


def _against_differences(
    comparison: Comparison, judge: Judge, problem: Problem, what: str
) -> Result:
    # The rules are shared, so a wrong one is wrong on every backend. Name the first.
    backend = comparison.backends[0].name
    with np.errstate(all="ignore"):  # slopes may overflow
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
