"""Running one property of one op, and sorting the examples that fail by cause."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import unified as un

from ._attempts import Attempts, Death
from ._blame import Blame, blame, blame_for_crash, derivative_problem
from ._call_source import call_source
from ._compare import reference_backend
from ._failure import CRASH, Failure, failure_of
from ._known_differences import DTYPE_NAMES, KnownDifferences
from ._properties import COMPILING, Property
from ._records import Example
from ._report import Result
from ._samples import Invalid
from ._shrinking import shrunk
from ._tolerances import Rounding
from ._trial import Trial
from ._twin import needs_missing_dtype

_MAX_CRASHES = 2  # in each dtype, since each costs new processes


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
        self,
        trial: Trial,
        tested: Property,
        known: KnownDifferences,
        twin: un.Context | None,
        attempts: Attempts,
    ) -> None:
        self._trial, self._tested, self._known, self._twin = trial, tested, known, twin
        self._attempts, self._subject = attempts, trial.record.name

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

    def _failure(self, examples: Sequence[Example], on: un.Context | None = None) -> Failure | None:
        check = partial(self._tested.check, self._trial.on(on) if on else self._trial, examples)
        return attempted(check, self._attempts)

    def _one_by_one(self, examples: Sequence[Example]) -> tuple[list[_Finding], list[Example]]:
        """Return the examples that fail, and those that need a dtype that the backend lacks."""
        findings: list[_Finding] = []
        impossible: list[Example] = []
        crashes: Counter[frozenset[str]] = Counter()
        for example in sorted(examples, key=_plainest_first):
            dtypes = self._trial.dtypes_of(example)
            declared = self._known.reason(self._subject, self._tested.name, dtypes)
            if declared is not None and any(x.reason == declared for x in findings):
                continue  # whatever it does is excused, and one example of that is enough
            is_reported = crashes.total() > 0 and dtypes <= self._attempts.deadly
            if is_reported or crashes[dtypes] >= _MAX_CRASHES:
                continue
            failure = self._failure([example])
            if failure is None:
                continue
            crashes[dtypes] += failure.cause == CRASH
            if needs_missing_dtype(partial(self._failure, [example]), self._twin):
                impossible.append(example)
            elif declared is not None:
                findings.append(_Finding(example, failure, self._subject, dtypes, declared))
            else:
                findings.append(self._blamed(example, failure))
        return findings, impossible

    def _blamed(self, example: Example, failure: Failure) -> _Finding:
        trial, tested = self._trial, self._tested
        if failure.cause == CRASH:
            problem = partial(derivative_problem, trial, example, tested.order)
            found = blame_for_crash(problem, trial.backend, self._attempts)
        else:
            outcome = self._attempts.run(partial(blame, trial, tested, example, self._twin))
            found = Blame() if isinstance(outcome, Death) else outcome
        if failure.op not in (None, found.op):  # the property knows better
            found = Blame(failure.op, is_eager=True)
        op, dtypes = found.op or self._subject, found.dtypes or trial.dtypes_of(example)
        reason = self._known.reason(op, tested.name, dtypes)
        return _Finding(example, failure, op, dtypes, reason, found.is_eager)

    def _result(self, passed: Result, alike: Sequence[_Finding]) -> Result:
        """One example leads. Each other dtype, and each other way of being wrong, gets a line."""
        kinds: dict[tuple[frozenset[str], str], _Finding] = {}
        for found in alike:
            kinds.setdefault((found.dtypes, found.failure.manner), found)
        first, *others = kinds.values()
        is_declared = first.reason is not None
        first = first if is_declared else self._shrunk(first)
        lines = [first.failure.message]
        # The other properties would repeat these lines, at a far higher price.
        if self._tested.name == "value" and not is_declared and first.failure.manner:
            for found in map(self._shrunk, others):
                lines.append(f"Also {self._source(found)}  # {found.failure.message}")
        failure = first.failure._replace(message="\n".join(lines))
        dtypes = [name for found in alike for name in found.dtypes]
        return failed(passed, first.op, failure, self._source(first), first.reason, dtypes)

    def _shrunk(self, found: _Finding) -> _Finding:
        if isinstance(found.example, Invalid) or not self._trial.can_shrink:
            return found
        # The reference vouches for each smaller call, unless it has the fault too.
        reference, latest = reference_backend(), found.failure
        is_shared = self._failure([found.example], reference) is not None
        is_delicate = is_shared and self._tested.order > 0
        if is_delicate and self._trial.record.rounding is Rounding.NORMWISE:
            return found  # a part of a matrix need not be one at which the op is smooth

        def still_fails(example: Example) -> bool:
            nonlocal latest
            failure = self._failure([example])
            if failure is None or failure[1:] != found.failure[1:]:
                return False
            if not is_shared and self._failure([example], self._twin or reference) is not None:
                return False
            latest = failure
            return True

        is_dear = found.failure.cause == CRASH and found.dtypes <= self._attempts.deadly
        example = shrunk(
            self._trial, found.example, still_fails, keeps_values=is_delicate, is_dear=is_dear
        )
        if example is found.example:
            return found
        small = self._blamed(example, latest)
        return small if (small.op, small.reason) == (found.op, found.reason) else found

    def _source(self, found: _Finding) -> str:
        message, tested = found.failure.message, self._tested
        says_compiled = message.startswith(("compiled", "through a compiled"))
        # An error does not say in which mode it came, but then no op was at fault eagerly.
        may_be_compiled = message.startswith(("it raised", "it killed")) and not found.is_eager
        is_compiled = says_compiled or (may_be_compiled and _compiles(self._trial, tested))
        is_declared = found.reason is not None  # so it was not shrunk, and may be huge
        return call_source(
            self._trial, tested, found.example, is_compiled=is_compiled, short=is_declared
        )


def _compiles(trial: Trial, tested: Property) -> bool:
    compiling = [x.name for x in COMPILING]
    return trial.record.can_trace and (tested.name in compiling or tested.order > 0)


def _plainest_first(example: Example) -> tuple[bool, int]:
    """An empty array shows less than a small one."""
    sizes = [array.size for array in example.arrays]
    return not all(sizes), sum(sizes)


def attempted(check: Callable[[], object], attempts: Attempts) -> Failure | None:
    """Run a check, and return how it failed or ended its process, or None if it passed."""
    outcome = attempts.run(partial(failure_of, check))
    return Failure.of_death(outcome.how) if isinstance(outcome, Death) else outcome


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
