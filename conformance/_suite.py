"""Running the properties of every op on a backend."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar
from zlib import crc32

import unified as un
from unified._interface.switching import as_context
from unified._interface.wrapper import stack_of
from unified._support.suggest import did_you_mean

from ._diagnosis import Diagnosis, failed
from ._failure import Failure
from ._known_differences import KnownDifferences
from ._program_plan import planned_programs
from ._programs import Program, programs
from ._properties import COMPILING, PROPERTIES, Property
from ._records import RECORDS, Example
from ._report import Report, Result
from ._trial import Trial, drawn, search
from ._twin import needs_missing_dtype, twin_of

DEFAULT_EXAMPLES = 8
QUICK_SHARE = 8  # a quick run takes one in so many of the planned examples
PROGRAMS = "programs"  # stands beside the ops, for graphs of them
PROPERTY_NAMES = [*[tested.name for tested in PROPERTIES], "agreement"]

Item = TypeVar("Item")


def run_suite(
    backend: str | un.Context,
    ops: Iterable[str] | None = None,
    examples: int = DEFAULT_EXAMPLES,
    seed: int = 0,
) -> Report:
    """Check every property of every op, or of `ops`, on a backend. A failure does not stop the run.

    Each op is tried on a fixed plan of dtypes, shapes and special values, and on `examples` random
    calls, which `seed` decides. The name "programs" stands for graphs of several ops.
    """
    run = SuiteRun(backend, examples, seed)
    return Report([result for op in selected_ops(ops) for result in run.results(op)])


def selected_ops(ops: Iterable[str] | None = None) -> list[str]:
    """Return the names of the ops to check, having made sure that each has a record."""
    known = [*sorted(RECORDS), PROGRAMS]
    if ops is None:
        return known
    names = list(dict.fromkeys([ops] if isinstance(ops, str) else ops))
    for name in names:
        if name not in known:
            raise un.NotFoundError(
                f"the suite has no op called {name!r}.{did_you_mean(name, known)} `unified ops` "
                "lists them; check an op of your own with check_gradients."
            )
    if not names:
        raise un.NotFoundError("the suite was given no op to check. Pass None for all of them.")
    return names


def properties_of(op: str) -> list[str]:
    """Return the names of the properties that apply to an op."""
    if op == PROGRAMS:
        return ["agreement"]
    return [found.name for found in PROPERTIES if found.applies(RECORDS[op])]


class SuiteRun:
    """The suite's settings for one backend."""

    def __init__(
        self,
        backend: str | un.Context,
        examples: int = DEFAULT_EXAMPLES,
        seed: int = 0,
        known_differences: Mapping[str, str] | None = None,
        quick: bool = False,
    ) -> None:
        for name, number in (("examples", examples), ("seed", seed)):
            if type(number) is not int or number < 0:
                raise un.ArgumentError(
                    f"expected a whole number, 0 or more, as {name}; got {number!r}."
                )
        self.backend = as_context(backend)
        self._name = backend if isinstance(backend, str) else backend.name
        stack_of(self.backend)  # an invalid plugin is refused once, not at every op
        self._examples, self._seed, self._quick = examples, seed, quick
        reasons = {**self.backend.known_differences, **(known_differences or {})}
        self._known = KnownDifferences(reasons, PROPERTY_NAMES)
        self._twin = twin_of(self.backend)
        self._trial: Trial | None = None
        self._planned: dict[str, Sequence[Example]] = {}
        self._drawn: dict[bool, list[Example]] = {}

    def results(self, op: str) -> Iterator[Result]:
        """Check each property of an op."""
        names = properties_of(op)
        if op != PROGRAMS and RECORDS[op].can_trace and self.backend.compiles_in_parallel:
            trial = self._trial_of(op)
            ahead = [self._examples_for(trial, x) for x in COMPILING if x.name in names]
            trial.compile_ahead([[*planned, *random] for planned, random in ahead])
        return (result for name in names for result in self.outcomes(op, name))

    def result(self, op: str, name: str) -> Result:
        """Check one property of an op, and return the worst of its outcomes."""
        return self.outcomes(op, name)[0]

    def outcomes(self, op: str, name: str) -> list[Result]:
        """Check one property of an op. Each cause of failure gets a result, the worst first."""
        start = time.perf_counter()
        passed = Result(self._name, op, name, "passed")
        if op == PROGRAMS:
            results = [self._check_programs(passed)]
        else:
            results = self._check(passed, next(p for p in PROPERTIES if p.name == name))
        seconds = (time.perf_counter() - start) / len(results)
        return [replace(result, seconds=seconds) for result in results]

    def _trial_of(self, op: str) -> Trial:
        if self._trial is None or self._trial.record.name != op:
            self._trial = Trial(RECORDS[op], self.backend, self._examples, self._seed)
            self._planned, self._drawn = {}, {}
        return self._trial

    def _examples_for(
        self, trial: Trial, tested: Property
    ) -> tuple[Sequence[Example], Sequence[Example]]:
        """Return the planned examples of a property, and the random ones."""
        if tested.name not in self._planned:
            self._planned[tested.name] = tested.planned(trial)
        planned = self._planned[tested.name]
        if not planned:
            return [], []
        planned = self._share_of(planned, trial.record.name)
        is_smooth = tested.random == "smooth"
        if tested.random and is_smooth not in self._drawn:
            self._drawn[is_smooth] = trial.supported(
                drawn(*trial.random(is_smooth=is_smooth), self._seed)
            )
        return planned, self._drawn[is_smooth][:: -tested.share] if tested.random else []

    def _share_of(self, planned: Sequence[Item], op: str) -> Sequence[Item]:
        if not self._quick:
            return planned
        first = crc32(f"{op} {self._seed}".encode())
        return planned[first % min(len(planned), QUICK_SHARE) :: QUICK_SHARE]

    def _check(self, passed: Result, tested: Property) -> list[Result]:
        trial = self._trial_of(passed.subject)
        planned, random = self._examples_for(trial, tested)
        return Diagnosis(trial, tested, self._known, self._twin).results(
            passed, [*planned, *random]
        )

    def _check_programs(self, passed: Result) -> Result:
        def check(program: Program) -> None:
            try:
                program.check(self.backend)
            except Exception:
                if not needs_missing_dtype(program.check, self._twin):
                    raise

        dtypes = [dtype for dtype in (un.float64, un.float32) if dtype in self.backend.dtypes]
        if not dtypes or not self._examples:
            return replace(passed, status="skipped", message="it needs examples, and a float dtype")
        failure = _Shrinking(check).run(programs(dtypes=dtypes), self._examples, self._seed)
        if failure is None:  # the plan comes second, since its programs do not shrink
            for program in self._share_of(planned_programs(dtypes[0]), PROGRAMS):
                try:
                    check(program)
                except Exception as error:
                    failure = program, error
                    break
            else:
                return passed
        program, error = failure
        found, script = Failure.of(error), program.script(self._name)
        op = found.op or PROGRAMS
        reason = self._known.reason(PROGRAMS, passed.property) or self._known.reason(
            op, passed.property
        )
        return failed(passed, op, found, script, reason)


class _Enough(BaseException):  # Hypothesis would take an `Exception` for one more failure
    pass


class _Shrinking:
    """Lets Hypothesis look for a failure and shrink it, within a bounded number of attempts."""

    MAX_ATTEMPTS = 100  # each may compile

    def __init__(self, check: Callable[[Any], None]) -> None:
        self._check = check
        self._failures: dict[str, tuple[Any, Exception]] = {}
        self._last: tuple[Any, Exception] | None = None
        self._attempts = 0

    def run(self, strategy: Any, count: int, seed: int) -> tuple[Any, Exception] | None:
        """Return the smallest value found that fails, with its error."""
        with suppress(Exception, _Enough):  # it is the last failure, which `_visit` has kept
            search(strategy, self._visit, count, seed)
        return self._last

    def _visit(self, value: Any) -> None:
        key = repr(value)
        if key not in self._failures:
            self._attempts += self._last is not None
            if self._attempts > self.MAX_ATTEMPTS:
                raise _Enough
            try:
                return self._check(value)
            except Exception as error:
                self._failures[key] = (value, error)
        self._last = self._failures[key]
        raise AssertionError
