"""The properties of an op in its surroundings: on views, at any size, beside other ops."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import cast

import numpy as np

from unified._interface.dtypes import Array

from . import _tolerances as tolerances
from ._cases import CONSUMED, Case
from ._compare import reference_backend
from ._dtypes import inner
from ._exact import exact_result
from ._gradient_properties import cotangent
from ._records import RECORDS, Example
from ._stencil import derivative
from ._trial import Trial, Violation, require_close

_COMPILED_GRADIENTS = 1  # the others run on `numpy` alone, since all backends share the rules


def layouts(trial: Trial, examples: Sequence[Example]) -> None:
    """Transposed, stepped, reversed, broadcast and aliased operands give the reference's result."""
    _check(trial, examples, is_eager=True)


def sizes(trial: Trial, examples: Sequence[Example]) -> None:
    """The result is the reference's with many axes, at odd lengths, and past 65,536 elements."""
    _check(trial, examples, is_eager=True)


def constants(trial: Trial, examples: Sequence[Example]) -> None:
    """An operand that the compiler knows gives the reference's result."""
    _check(trial, examples, is_eager=True)


def pairs(trial: Trial, examples: Sequence[Example]) -> None:
    """Compiled between elementwise ops, views and reductions, the op gives the same."""
    _check(trial, examples, is_eager=False)


def _check(trial: Trial, examples: Sequence[Example], *, is_eager: bool) -> None:
    runs = {}
    if is_eager:
        runs["eager"] = [trial.problem(x).run(trial.backend) for x in examples]
    if trial.record.can_trace:
        runs["compiled"] = trial.compiled_values(examples)
    for index, case in enumerate(cast(Sequence[Case], examples)):
        result = trial.expected(case)
        expected = {"result": (result, trial.tolerance(case, result))}
        expected |= {f"operand {n}": (x, np.zeros(())) for n, x in enumerate(case.arrays)}
        if case.consumer is not None:
            expected[CONSUMED] = case.consumer.expected(*expected["result"])
        signs = trial.record.settles_zero_signs(case)
        for mode, found in runs.items():
            for name, actual in found[index].items():
                what = f"{mode}, the {name}"
                if name == "result":
                    trial.require_result(what, case, actual, *expected[name], signed_zeros=signs)
                elif name == CONSUMED:
                    _require_consumed(trial, case, what, actual, *expected[name])
                else:
                    require_close(what, actual, *expected[name])


def _require_consumed(
    trial: Trial, case: Case, what: str, actual: Array, expected: Array, tolerance: Array
) -> None:
    """The consumer may also have got the exact result, where NumPy's is not."""
    assert case.consumer is not None
    if tolerances.difference(actual, expected, tolerance):
        result, reference = trial.expected(case), partial(trial.expected, case)
        exact = exact_result(trial.record.rounding, case.arrays, reference, result.dtype)
        if exact is not None:
            with tolerances.silence():
                result = exact.astype(result.dtype)
        if tolerances.difference(
            actual, *case.consumer.expected(result, trial.tolerance(case, result))
        ):
            require_close(what, actual, expected, tolerance)


def gradient_layouts(trial: Trial, examples: Sequence[Example]) -> None:
    """On views, with many axes and at any size, a gradient gives the derivative in a direction."""
    cases = cast(Sequence[Case], examples)
    weights = [cotangent(trial, case) for case in cases]
    problems = [
        trial.problem(case).gradient({"result": w}) for case, w in zip(cases, weights, strict=True)
    ]
    count = _COMPILED_GRADIENTS * trial.record.can_trace
    compiled = trial.run_compiled(cases[:count], problems[:count])
    for index, (case, w, problem) in enumerate(zip(cases, weights, problems, strict=True)):
        runs = {"eager": problem.run(reference_backend())}
        if index < count:
            runs["compiled"] = compiled[index]
        wide = problem.in_float64().arrays
        along = {i: _direction(wide[i]) for i in problem.floats}

        def reference(inputs: Sequence[Array], case: Case = case) -> Array:
            return trial.expected(case, case.operands(np, inputs))

        change = derivative(reference, wide, along)
        for mode, found in runs.items():
            dtype = max((g.dtype for g in found.values()), key=tolerances.epsilon)
            tolerance = tolerances.for_differences(np.abs(w * change).sum(), 1, dtype)
            actual = np.asarray(sum(map(inner, found.values(), along.values())))
            what = f"{mode}, the gradient along one direction"
            require_close(what, actual, np.asarray(inner(w, change)), tolerance)


def _direction(x: Array) -> Array:
    """Return steps that depend on the values alone, so that ties stay ties and no kink is met."""
    if x.dtype.kind == "c":
        return np.asarray(_direction(x.real) + 1j * _direction(x.imag))
    noise = x * 61.8 % 1 - 0.5
    return np.asarray(noise + np.copysign(0.25, noise))


def faulty_neighbour(trial: Trial, case: Case) -> str | None:
    """Return the op before or after the tested one, if it also fails beside an unrelated op."""
    for op, control in _controls(trial, case):
        for stand_in in {"flip", "negative", "bitwise_invert"} - {trial.record.name, op}:
            other = Trial(RECORDS[stand_in], trial.backend, 0, 0)
            if control.arrays[0].dtype in other.dtypes:
                try:
                    pairs(other, [control])
                except Violation:
                    return op
    return None


def _controls(trial: Trial, case: Case) -> Iterator[tuple[str, Case]]:
    """Yield the op of each neighbour, and a case of one operand that has only that neighbour."""
    for feed, x in zip(case.feeds, case.arrays, strict=True):
        if feed.op is not None and not case.is_passed_in:
            yield feed.op, Case(Example(x), [feed], keeps_all=case.keeps_all)
    if case.consumer is not None:
        result = Example(trial.expected(case))
        yield case.consumer.op, Case(result, None, case.consumer, keeps_all=case.keeps_all)
