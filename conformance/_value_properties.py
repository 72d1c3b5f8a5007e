"""The properties of an op's values. Each takes some examples, and raises a `Violation`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import cast

import numpy as np

import unified as un
from unified._interface.context import Handles, next_serial_number
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import Array
from unified._interface.spec import describe

from . import _tolerances as tolerances
from ._compare import reference_backend
from ._exact import or_more_exact
from ._kernel_faults import find_fault_in_parts, reference_for
from ._observer import Hook, Observer, Step
from ._records import RECORDS, Example, rounding_of
from ._samples import Invalid
from ._trial import WRONG_ERROR, WRONG_TYPE, Trial, Violation, require_close


def value(trial: Trial, examples: Sequence[Example]) -> None:
    """The value, shape and dtype are the reference's."""
    for example in examples:
        expected = trial.expected(example)
        actual = trial.problem(example).run(trial.backend)["result"]
        tolerance = trial.tolerance(example, expected)
        signs = trial.record.settles_zero_signs(example)
        trial.require_result("the result", example, actual, expected, tolerance, signed_zeros=signs)


def subnormals(trial: Trial, examples: Sequence[Example]) -> None:
    """Numbers below the least normal one are not taken for zero."""
    for example in examples:
        expected = trial.expected(example)
        actual = trial.problem(example).run(trial.backend)["result"]
        tolerance = tolerances.down_to_subnormals(trial.tolerance(example, expected), expected)
        trial.require_result("the result", example, actual, expected, tolerance)


def compiled(trial: Trial, examples: Sequence[Example]) -> None:
    """A compiled function gives what eager code gives."""
    for example, found in zip(examples, trial.compiled_values(examples), strict=True):
        eager = trial.problem(example).run(trial.backend)["result"]
        tolerance = 2 * trial.tolerance(example, eager)  # each may be that far from the truth
        signs = trial.record.settles_zero_signs(example)
        try:
            what, actual = "compiled against eager", found["result"]
            require_close(what, actual, eager, tolerance, signed_zeros=signs)
        except Violation:
            if not _are_both_right(trial, example, actual, eager):
                raise


def _are_both_right(trial: Trial, example: Example, *results: Array) -> bool:
    """Two results may be far apart if one is as inexact as NumPy's, and the other is not."""
    expected, signs = trial.expected(example), trial.record.settles_zero_signs(example)
    tolerance = trial.tolerance(example, expected)
    with suppress(Violation):
        for result in results:
            trial.require_result("", example, result, expected, tolerance, signed_zeros=signs)
        return any(tolerances.difference(result, expected, tolerance) for result in results)
    return False


def trace_refused(trial: Trial, examples: Sequence[Example]) -> None:
    """An op whose result has a shape that depends on values raises in a compiled function."""
    for example in examples:
        with suppress(un.TraceError):
            trial.problem(example).run(trial.backend, compiled=True)
            raise Violation("compiled, it should raise TraceError", cause=WRONG_ERROR)


def shape_rule(trial: Trial, examples: Sequence[Example]) -> None:
    """The shape rule predicts each result, so that tracing agrees with running."""

    def check(step: Step) -> Handles:
        outputs = step.run()
        predicted = DEFINITIONS[step.op].infer(*step.inputs, **step.attrs)
        for what, found in (
            ("its handle says", outputs),
            ("it holds", [x.numpy() for x in outputs]),
        ):
            if list(map(describe, found)) != list(map(describe, predicted)):
                raise Violation(
                    f"the shape rule of {step.op} gives {', '.join(map(describe, predicted))}, "
                    f"and {what} {', '.join(map(describe, found))}",
                    step.op,
                    WRONG_TYPE,
                )
        return outputs

    _observe(trial, examples, check)


def purity(trial: Trial, examples: Sequence[Example]) -> None:
    """An operation leaves its inputs as they are, and returns new handles."""

    def check(step: Step) -> Handles:
        before = [array.copy() for array in step.arrays()]
        outputs = step.run()
        for now, then in zip(step.arrays(), before, strict=True):
            if detail := tolerances.difference(now, then, 0, signed_zeros=True):
                raise Violation(f"{step.op} changed an input: {detail}", step.op, "a changed input")
        if isinstance(DEFINITIONS[step.op], un.Primitive) and DEFINITIONS[step.op].required:  # type: ignore[attr-defined]
            # Past the library's own guard, which would cover an old handle up.
            mark = next_serial_number()
            raw = trial.backend.operation(step.op).execute(*step.inputs, **step.attrs)
            if any(handle.serial_number < mark for handle in raw):
                raise Violation(
                    f"{step.op} returned a handle that existed before", step.op, "an old handle"
                )
        return outputs

    _observe(trial, examples, check)


def composition(trial: Trial, examples: Sequence[Example]) -> None:
    """A kernel for a composition gives what the ops that it is made of give."""

    def check(step: Step) -> Handles:
        outputs = step.run()
        if step.composition is not None:
            whole, parts = outputs[0].numpy(), step.run_parts()[0].numpy()
            tolerance = tolerances.for_op(
                rounding_of(step.op),
                parts,
                step.arrays(),
                lambda xs: step.run_on(trial.backend, xs)[0],
            )
            if step.op in RECORDS:
                tolerance = RECORDS[step.op].magnified(tolerance, step.arrays())
            if tolerances.difference(whole, parts, 2 * tolerance):
                reference = reference_for(step, reference_backend())
                parts = or_more_exact(parts, whole, rounding_of(step.op), step.arrays(), reference)
            if detail := tolerances.difference(whole, parts, 2 * tolerance):
                fault = find_fault_in_parts(step, reference_backend())
                raise Violation(
                    f"{step.op} against its parts: {detail}", fault.op if fault else None
                )
        return outputs

    _observe(trial, examples, check)


def errors(trial: Trial, examples: Sequence[Example]) -> None:
    """A bad call raises its error, with the same message everywhere, eager and compiled."""
    for example in cast(Sequence[Invalid], examples):
        expected = example.error
        messages = set()
        runs = [(reference_backend(), False), (trial.backend, False), (trial.backend, True)]
        for backend, is_compiled in runs[: 2 + trial.record.can_trace]:
            try:
                result = trial.problem(example).run(backend, compiled=is_compiled)["result"]
            except expected as error:
                messages.add(str(error).partition("\n")[0])
            else:
                shown = np.array2string(result, threshold=8)
                mode = "compiled" if is_compiled else "eager"
                raise Violation(
                    f"{mode}, it should raise {expected.__name__}, and gives {shown}",
                    cause=WRONG_ERROR,
                )
        if len(messages) > 1:
            raise Violation(
                f"the messages differ: {' / '.join(sorted(messages))}", cause=WRONG_ERROR
            )


def _observe(trial: Trial, examples: Sequence[Example], check: Hook) -> None:
    for example in examples:
        trial.problem(example).run(trial.backend, under=Observer(check))
