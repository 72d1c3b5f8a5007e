"""Running the properties of every op on a backend."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from zlib import crc32

import unified as un
from unified._interface.switching import as_context
from unified._interface.wrapper import stack_of
from unified._support.suggest import did_you_mean

from ._attempts import Attempts, Death
from ._blame import Blame, blame_for_crash, blame_in_program
from ._diagnosis import Diagnosis, attempted, failed
from ._dtypes import is_inexact
from ._failure import CRASH, Failure
from ._known_differences import KnownDifferences
from ._problem import Problem
from ._program_plan import planned_programs
from ._programs import Program, programs
from ._properties import COMPILING, PROPERTIES, Property
from ._records import RECORDS, Example
from ._report import Report, Result
from ._scipy import is_scipy, names_near, names_under
from ._scipy_properties import SCIPY_PROPERTIES
from ._scipy_trial import SciPyTrial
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
    properties: Iterable[str] | None = None,
) -> Report:
    """Check every property of every op on a backend, or only those in `ops` and `properties`.

    Each op is tried on a fixed plan of dtypes, shapes and special values, and on `examples` random
    calls, which `seed` decides. A failure does not stop the run. The name "programs" stands for
    graphs of several ops. Functions of `unified.scipy` are checked only if `ops` names them, as in
    "scipy.special.j0", "scipy.stats" or "scipy".
    """
    run, names = SuiteRun(backend, examples, seed), selected_properties(properties)
    return Report([result for op in selected_ops(ops, names) for result in run.results(op, names)])


def selected_ops(
    ops: Iterable[str] | None = None, properties: Sequence[str] | None = None
) -> list[str]:
    """Return the names of the ops to check: those of `ops` that have any of `properties`."""
    known = [*sorted(RECORDS), PROGRAMS]
    ops = known if ops is None else ops
    asked = [ops] if isinstance(ops, str) else ops
    names = list(dict.fromkeys(op for name in asked for op in _ops_called(name, known)))
    if not names:
        raise un.NotFoundError("the suite was given no op to check. Pass None for all of them.")
    if properties is None:
        return names
    if having := [name for name in names if properties_of(name, properties)]:
        return having
    raise un.NotFoundError(
        f"no op that was chosen has the property {' or '.join(map(repr, properties))}. "
        f"Those of {names[0]} are {', '.join(properties_of(names[0]))}."
    )


def _ops_called(name: str, known: list[str]) -> list[str]:
    if name in known:
        return [name]
    if not is_scipy(name):
        raise un.NotFoundError(
            f"the suite has no op called {name!r}.{did_you_mean(name, known)} `unified ops` "
            "lists them; check an op of your own with check_gradients."
        )
    if found := names_under(name):
        return found
    raise un.NotFoundError(
        f"the suite has no function called {name!r}.{did_you_mean(name, names_near(name))} "
        "Name one of `unified.scipy`, or a module of it, such as 'scipy.stats'."
    )


def selected_properties(properties: Iterable[str] | None) -> list[str] | None:
    """Return the names of the properties to check, having made sure of each; None for all."""
    if properties is None:
        return None
    names = list(dict.fromkeys([properties] if isinstance(properties, str) else properties))
    for name in names:
        if name not in PROPERTY_NAMES:
            hint = did_you_mean(str(name), PROPERTY_NAMES)
            raise un.NotFoundError(
                f"the suite has no property called {name!r}.{hint} "
                f"The properties are {', '.join(sorted(PROPERTY_NAMES))}."
            )
    if not names:
        raise un.NotFoundError(
            "the suite was given no property to check. Pass None for all of them."
        )
    return names


def properties_of(op: str, among: Sequence[str] | None = None) -> list[str]:
    """Return the names of the properties that apply to an op, or of those `among` some."""
    if op == PROGRAMS:
        return ["agreement"] if among is None or "agreement" in among else []
    chosen = [found for found in _table_for(op) if among is None or found.name in among]
    return [found.name for found in chosen if is_scipy(op) or found.applies(RECORDS[op])]


def _table_for(op: str) -> list[Property]:
    return SCIPY_PROPERTIES if is_scipy(op) else PROPERTIES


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

    def results(self, op: str, properties: Sequence[str] | None = None) -> Iterator[Result]:
        """Check each property of an op, or those of them that are in `properties`."""
        names = properties_of(op, properties)
        self.look_ahead(op, names)
        return (result for name in names for result in self.outcomes(op, name))

    def look_ahead(self, op: str, names: Sequence[str]) -> None:
        """Start compiling for some properties of an op, if the backend can do that meanwhile."""
        if op in RECORDS and RECORDS[op].can_trace and self.backend.compiles_in_parallel:
            trial = self._trial_of(op)
            ahead = [x for x in COMPILING if x.name in names]
            trial.compile_ahead(
                [[*self._planned_for(trial, x), *self._random_for(trial, x)] for x in ahead]
            )

    def result(self, op: str, name: str) -> Result:
        """Check one property of an op, and return the worst of its outcomes."""
        return self.outcomes(op, name)[0]

    def outcomes(self, op: str, name: str, attempts: Attempts | None = None) -> list[Result]:
        """Check one property of an op. Each cause of failure gets a result, the worst first."""
        start = time.perf_counter()
        passed = Result(self._name, op, name, "passed")
        attempts = attempts or Attempts()
        if op == PROGRAMS:
            results = self._check_programs(passed, attempts)
        else:
            tested = next(found for found in _table_for(op) if found.name == name)
            results = self._check(passed, tested, attempts)
        seconds = (time.perf_counter() - start) / len(results)
        return [replace(result, seconds=seconds) for result in results]

    def _trial_of(self, op: str) -> Trial:
        if self._trial is None or self._trial.record.name != op:
            self._trial = (
                SciPyTrial(op, self.backend)
                if is_scipy(op)
                else Trial(RECORDS[op], self.backend, self._examples, self._seed)
            )
            self._planned, self._drawn = {}, {}
        return self._trial

    def _planned_for(self, trial: Trial, tested: Property) -> Sequence[Example]:
        if tested.name not in self._planned:
            self._planned[tested.name] = tested.planned(trial)
        planned = self._planned[tested.name]
        return self._share_of(planned, trial.record.name) if planned else []

    def _random_for(self, trial: Trial, tested: Property) -> Sequence[Example]:
        if not tested.random or not self._planned_for(trial, tested):
            return []
        is_smooth = tested.random == "smooth"
        if is_smooth not in self._drawn:
            self._drawn[is_smooth] = trial.supported(
                drawn(*trial.random(is_smooth=is_smooth), self._seed)
            )
        return self._drawn[is_smooth][:: -tested.share]

    def _share_of(self, planned: Sequence[Item], op: str) -> Sequence[Item]:
        if not self._quick:
            return planned
        first = crc32(f"{op} {self._seed}".encode())
        return planned[first % min(len(planned), QUICK_SHARE) :: QUICK_SHARE]

    def _check(self, passed: Result, tested: Property, attempts: Attempts) -> list[Result]:
        trial = self._trial_of(passed.subject)
        planned = self._planned_for(trial, tested)
        # As an attempt, so that a process that resumes the check is handed the same examples.
        random = attempts.run(partial(self._random_for, trial, tested))
        random = [] if isinstance(random, Death) else random
        diagnosis = Diagnosis(trial, tested, self._known, self._twin, attempts)
        return diagnosis.results(passed, [*planned, *random])

    def _check_programs(self, passed: Result, attempts: Attempts) -> list[Result]:
        dtypes = [dtype for dtype in (un.float64, un.float32) if dtype in self.backend.dtypes]
        if not dtypes or not self._examples:
            return [
                replace(passed, status="skipped", message="it needs examples, and a float dtype")
            ]
        causes: dict[tuple[str | None, str, str], Result] = {}

        def check(program: Program, *, is_shrinking: bool = True) -> None:
            result = self._check_program(passed, program, attempts)
            if result is passed:
                return
            key = result.op, result.cause, result.status
            # A known difference must not end the search, and a crash is too dear to shrink.
            if is_shrinking and result.status == "failed" and result.cause != CRASH:
                causes[key] = result
                raise AssertionError
            causes.setdefault(key, result)

        _Shrinking(check).run(programs(dtypes=dtypes), self._examples, self._seed)
        for program in self._share_of(planned_programs(dtypes[0]), PROGRAMS):
            check(program, is_shrinking=False)
        found = list(causes.values())
        if any(x.status == "failed" and x.op != PROGRAMS for x in found):
            found = [
                x for x in found if x.op != PROGRAMS
            ]  # one wrong op upsets programs in many ways
        return sorted(found, key=lambda x: x.status == "known") or [passed]

    def _check_program(self, passed: Result, program: Program, attempts: Attempts) -> Result:
        def failure_on(backend: un.Context) -> Failure | None:
            return attempted(partial(program.check, backend), attempts)

        failure = failure_on(self.backend)
        if failure is None or needs_missing_dtype(failure_on, self._twin):
            return passed
        problem = partial(Problem.of, PROGRAMS, program, program.inputs, floats=False)
        if failure.cause == CRASH:
            found = blame_for_crash(problem, self.backend, attempts)
        else:
            outcome = attempts.run(partial(blame_in_program, problem, self.backend))
            found = Blame() if isinstance(outcome, Death) else outcome
        if failure.op not in (None, found.op):  # the check knows better
            found = Blame(failure.op)
        op, name = found.op or PROGRAMS, passed.property
        dtypes = found.dtypes or {x.dtype.name for x in program.inputs if is_inexact(x)}
        reason = self._known.reason(PROGRAMS, name, dtypes) or self._known.reason(op, name, dtypes)
        return failed(passed, op, failure, program.script(self._name), reason, dtypes)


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
