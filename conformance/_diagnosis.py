"""Running one property of one op, and sorting the examples that fail by cause."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import unified as un

from ._blame import Blame, blame
from ._failure import Failure, failure_of
from ._known_differences import DTYPE_NAMES, KnownDifferences
from ._properties import Property
from ._records import Example
from ._report import Result
from ._trial import Trial
from ._twin import needs_missing_dtype


class _Finding(NamedTuple):
    """An example that fails, with the backend's reason if it has declared that."""

    example: Example
    failure: Failure
    op: str
    dtypes: frozenset[str]
    reason: str | None
    is_eager: bool = False


class Diagnosis:
    """One property of one op on one backend."""

    def __init__(
        self, trial: Trial, tested: Property, known: KnownDifferences, twin: un.Context | None
    ) -> None:
        self._trial, self._tested, self._known, self._twin = trial, tested, known, twin
        self._subject = trial.record.name

    def results(self, passed: Result, examples: Sequence[Example]) -> list[Result]:
        """Return `passed`, or else a result for each cause of failure, undeclared ones first."""
        skipped = replace(passed, status="skipped", message="the backend lacks the dtypes for it")
        if not examples:
            return [skipped]
        together = self._failure(examples)
        if together is None:
            return [passed]
        findings, impossible = self._one_by_one(examples)
        if len(impossible) == len(examples):
            return [skipped]
        if not findings:
            possible = [x for x in examples if x not in impossible]
            together = self._failure(possible) if impossible else together
            if together is None:
                return [passed]
            message = f"it fails only beside other examples: {together.message}"
            failure = together._replace(message=message)
            reason = self._known.reason(self._subject, self._tested.name)
            findings = [_Finding(possible[0], failure, self._subject, frozenset(), reason)]

        causes: dict[tuple[str, str, str | None], list[_Finding]] = {}
        for found in sorted(findings, key=lambda x: x.reason is not None):
            causes.setdefault((found.op, found.failure.cause, found.reason), []).append(found)
        return [self._result(passed, alike) for alike in causes.values()]

    def _failure(self, examples: Sequence[Example]) -> Failure | None:
        return failure_of(partial(self._tested.check, self._trial, examples))

    def _one_by_one(self, examples: Sequence[Example]) -> tuple[list[_Finding], list[Example]]:
        """Return the examples that fail, and those that need a dtype that the backend lacks."""
        findings: list[_Finding] = []
        impossible: list[Example] = []
        for example in sorted(examples, key=lambda x: sum(array.size for array in x.arrays)):
            dtypes = self._trial.dtypes_of(example)
            declared = self._known.reason(self._subject, self._tested.name, dtypes)
            if declared is not None and any(x.reason == declared for x in findings):
                continue  # whatever it does is excused, and one example of that is enough
            failure = self._failure([example])
            if failure is None:
                continue
            if needs_missing_dtype(partial(self._check_on, example), self._twin):
                impossible.append(example)
            elif declared is not None:
                findings.append(_Finding(example, failure, self._subject, dtypes, declared))
            else:
                findings.append(self._blamed(example, failure, dtypes))
        return findings, impossible

    def _check_on(self, example: Example, backend: un.Context) -> None:
        self._tested.check(self._trial.on(backend), [example])

    def _blamed(self, example: Example, failure: Failure, dtypes: frozenset[str]) -> _Finding:
        found = blame(self._trial, self._tested, example, self._twin)
        if failure.op not in (None, found.op):  # the property knows better
            found = Blame(failure.op)
        op, dtypes = found.op or self._subject, found.dtypes or dtypes
        reason = self._known.reason(op, self._tested.name, dtypes)
        return _Finding(example, failure, op, dtypes, reason, found.is_eager)

    def _result(self, passed: Result, alike: Sequence[_Finding]) -> Result:
        first = alike[0]
        example = f"{self._subject}{first.example!r}"
        dtypes = [name for found in alike for name in found.dtypes]
        return failed(passed, first.op, first.failure, example, first.reason, dtypes)


def failed(
    passed: Result,
    op: str,
    failure: Failure,
    example: str | None,
    reason: str | None,
    dtypes: Iterable[str] = (),
) -> Result:
    """Return the result of a check that failed, which is "known" if the backend gives a reason."""
    return replace(
        passed,
        status="failed" if reason is None else "known",
        op=op,
        message=failure.message if reason is None else f"{reason}\n{failure.message}",
        example=example,
        cause=failure.cause,
        dtypes=tuple(sorted(set(dtypes), key=DTYPE_NAMES.index)),
    )
