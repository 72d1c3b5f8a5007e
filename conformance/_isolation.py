"""Running the suite in a child process, so that a kernel that kills it costs only its own check.

The child is forked, so it has the backends that were registered in this process. The parent never
runs one: their threads would be missing in the next child.

After a death, a new child repeats the property, and reports each attempt as it starts and ends. If
it dies too, the next is given the outcomes so far, that death among them, and goes on from there.
"""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from hypothesis import strategies as st

import unified as un
from unified._interface import plugins

from ._attempts import Attempts, Death, Outcome
from ._child import CAN_FORK, Child, Died, Send
from ._compare import reference_backend
from ._diagnosis import failed
from ._failure import CRASH, Failure
from ._report import Result
from ._suite import SuiteRun, properties_of
from ._trial import drawn

# A child that takes longer is waiting for a thread that it does not have.
SECONDS_TO_START = 30.0
_SECONDS_IF_LOADED = 5.0  # there is nothing to import, and a hang is far likelier


class IsolatedSuite:
    """The suite for backends by name. The child calls `prepare` to make the run for one."""

    def __init__(
        self, prepare: Callable[[str], SuiteRun], properties: Sequence[str] | None
    ) -> None:
        self._run_of, self._properties = cache(prepare), properties
        self._child = Child(self._serve)
        self._is_isolated = CAN_FORK

    def __enter__(self) -> "IsolatedSuite":
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._child.end(at_once=error is not None)

    def start(self, backend: str) -> None:
        """Load a backend, or raise what `prepare` does."""
        try:
            if self._is_isolated:
                self._load_in_child(backend)
        except TimeoutError:
            self._child.end(at_once=True)
            self._is_isolated = False
            warnings.warn(
                f"the backend {backend!r} does not start in a forked process, so it runs in this "
                "one, and a crash would end the run. Do not use it before the suite does.",
                stacklevel=2,
            )
        if not self._is_isolated:
            self._run_of(backend)

    def results(self, backend: str, op: str) -> list[Result]:
        """Check each selected property of an op."""
        if not self._is_isolated:
            return list(self._run_of(backend).results(op, self._properties))
        results: list[Result] = []
        names = properties_of(op, self._properties)
        try:
            for found in self._child.ask("check", backend, op, names):
                results += found
                names = names[1:]
        except Died as died:
            _warm_up()
            again: list[Result] = []
            for name in names:
                crashes = [x for x in again if (x.cause, x.status) == (CRASH, "failed")]
                deadly = frozenset(dtype for x in crashes for dtype in x.dtypes)
                again += self._outlasting(backend, op, name, deadly)
            if not any(x.cause == CRASH for x in again):
                again.append(
                    _died(backend, op, names[0], died.how, ", and not when it was repeated")
                )
            results += again
        return results

    def _load_in_child(self, backend: str) -> None:
        timeout = _SECONDS_IF_LOADED if backend in plugins._instances else SECONDS_TO_START
        try:
            list(self._child.ask("load", backend, timeout=timeout))
        except Died as died:
            raise un.BackendError(
                f"the backend {backend!r} ended the process as it was created: {died.how}."
            ) from None
        with suppress(Died):  # the checks will say which kernel that was
            list(self._child.ask("probe", backend, timeout=timeout))

    def _outlasting(self, backend: str, op: str, name: str, deadly: frozenset[str]) -> list[Result]:
        """Check one property, in as many children as it takes."""
        outcomes: list[Any] = []
        while True:
            running: tuple[Any, ...] | None = None  # the op and dtypes, within an attempt
            results: list[Result] = []
            try:
                for kind, content in self._child.ask("repeat", backend, op, name, outcomes, deadly):
                    if kind == "results":
                        results = content
                    elif kind == "running":
                        running = content
                    else:
                        outcomes.append(content)
                        running = None
                return results
            except Died as died:
                if running is None:
                    return [_died(backend, op, name, died.how, ", between two examples")]
                outcomes.append(Death(died.how, *running))

    def _serve(self, send: Send, task: str, backend: str, *details: Any) -> None:
        run = self._run_of(backend)
        if task == "probe":
            with suppress(Exception), un.backend(run.backend):
                un.function(un.matmul)(*[un.ones((64, 64), un.float32)] * 2).numpy()
        elif task == "check":
            op, names = details
            run.look_ahead(op, names)
            for name in names:
                send(run.outcomes(op, name))
        elif task == "repeat":
            op, name, outcomes, deadly = details
            send(("results", run.outcomes(op, name, _Resumed(outcomes, deadly, send))))


class _Resumed(Attempts):
    """Gives the outcomes that earlier children had, and then reports new ones to the parent."""

    def __init__(self, outcomes: Sequence[Any], deadly: frozenset[str], send: Send) -> None:
        self._earlier, self.deadly, self._send = list(outcomes), deadly, send

    def run(self, work: Callable[[], Outcome]) -> Outcome | Death:
        if self._earlier:
            earlier: Outcome | Death = self._earlier.pop(0)
            return earlier
        self.announce(None)
        outcome = work()
        self._send(("outcome", outcome))
        return outcome

    def announce(self, op: str | None, dtypes: frozenset[str] = frozenset()) -> None:
        self._send(("running", (op, dtypes)))


def _warm_up() -> None:
    """Load here what each of many children would otherwise load. None of it starts a thread."""
    reference_backend()
    drawn(st.floats(), 8, 0)  # Hypothesis reads every module that is new to it


def _died(backend: str, op: str, name: str, how: str, when: str) -> Result:
    failure = Failure.of_death(how)
    failure = failure._replace(message=failure.message + when)
    return failed(Result(backend, op, name, "passed"), op, failure, None, None)
