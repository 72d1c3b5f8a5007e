"""`for` and `while`: rolled if they are traced and can be, and otherwise run step by step."""

from collections.abc import Callable, Iterable, Iterator, Sized
from functools import partial
from typing import Any

from unified._errors import TraceError
from unified._interface.stack import active_stack
from unified._support.source import at, user_source, warn_user
from unified._wrap_numpy.arrays import conversion
from unified._wrap_numpy.arrays.linear import Linear
from unified._wrap_numpy.arrays.values import Scalar
from unified._wrap_numpy.control import branches
from unified._wrap_numpy.control.branches import Part, Truth, negated, truth
from unified._wrap_numpy.control.places import variable, variables
from unified._wrap_numpy.control.rolling import Loop, NothingTraced, Rolling
from unified._wrap_numpy.control.steps import ENDLESS, steps_of
from unified._wrap_numpy.session import session

# A loop that stays unrolled warns once it has added ops for this many steps, or this many ops.
MAX_QUIET_STEPS, MAX_QUIET_OPS = 100, 10_000

_MAX_SHORT_STEPS = 4  # short loops, taken together, are quicker unrolled
_ATTEMPTS = 3  # the first steps often differ: a sum starts as 0, or a variable as None


def for_each(
    iterable: Any, step: Callable[[Any], None], stops: Part | None, bound: Part, live: Part
) -> None:
    """Run a `for` statement. `stops` tells whether a step has left the loop."""
    iterable = conversion.lifted(iterable)
    goes_on = None if stops is None else lambda: negated(stops())
    steps = (
        steps_of(iterable) if active_stack().is_building or stops or _is_traced(iterable) else None
    )
    if steps is None:
        _over_anything(iterable, step, goes_on, bound, live)
        return
    loop = Loop(
        lambda n: step(steps.item(n)), steps.length, goes_on, variables(bound), variables(live)
    )
    _run(loop, step.__code__, True)


def _is_traced(iterable: Any) -> bool:
    steps = steps_of(iterable)
    return steps is not None and bool(steps.length.terms)


def repeat(test: Part, step: Part, stops: Part | None, bound: Part, live: Part) -> None:
    """Run a `while` statement."""

    def goes_on() -> Truth:
        if stops is None:
            return truth(test())
        has_stopped = stops()
        if type(has_stopped) is not Scalar:
            return not has_stopped and truth(test())
        flag = variable("the condition")
        places = [flag, *variables(bound)], [flag, *variables(live)]
        branches.run_either(
            has_stopped, partial(flag.set, False), lambda: flag.set(test()), *places
        )
        return truth(flag.get())

    _run(
        Loop(lambda _: step(), None, goes_on, variables(bound), variables(live)),
        step.__code__,
        truth(test()),
    )


def _run(loop: Loop, site: Any, runs: Truth) -> None:
    state, done, watch = session(), 0, Unrolling()
    key, length = (site, len(state.regions)), loop.length
    is_tracing, is_known = active_stack().is_building, length is None or not length.terms
    attempts = 0 if state.loop_habits.get(key) else _ATTEMPTS
    waits = key in state.loop_habits  # for a step that adds ops
    watch.problem = state.loop_habits.get(key)
    outer_steps = state.unrolled_steps
    if length is not None and is_known and length.constant * outer_steps <= _MAX_SHORT_STEPS:
        attempts, state.unrolled_steps = 0, outer_steps * max(length.constant, 1)
    try:
        while runs is not False and (length is None or (length - done).greatest > 0):
            is_forced = not is_known or (runs is not True and length in (None, ENDLESS))
            is_useful = (is_tracing and not waits) or runs is not True
            is_last = length is not None and (length - done).greatest == 1
            if (attempts and is_useful and not is_last) or (is_forced and not done):
                try:
                    covered = Rolling(loop, done, runs).run()
                except NothingTraced:
                    state.loop_habits[key], waits = None, True
                except Warning:
                    raise
                except Exception as error:
                    attempts, watch.problem = max(attempts - 1, 0), error
                else:
                    if covered is None:
                        return
                    done, attempts, watch.problem = done + covered, 0, None
                    continue
            if is_forced and not (attempts and _can_peel(loop, done, runs)):
                raise watch.problem or _endless()
            _one_step(loop, done, runs)
            done, runs = done + 1, loop.goes_on() if loop.goes_on else True
            waits = not watch.after_step() and waits
    finally:
        state.unrolled_steps = outer_steps
    if watch.problem is not None and not attempts:
        state.loop_habits[key] = watch.problem


def _can_peel(loop: Loop, done: int, runs: Truth) -> bool:
    return runs is True and (loop.length is None or (loop.length - done).least > 0)


def _endless() -> TraceError:
    return TraceError(f"wrap_numpy: this loop on a traced condition cannot be compiled.{at()}")


def _one_step(loop: Loop, number: int, runs: Truth) -> None:
    if type(runs) is Scalar:
        branches.run_either(runs, partial(loop.step, Linear(number)), tuple, loop.bound, loop.live)
    else:
        loop.step(Linear(number))


def _over_anything(
    iterable: Any, step: Callable[[Any], None], goes_on: Part | None, bound: Part, live: Part
) -> None:
    runs: Truth = True
    for item in unrolled(
        iterable, f"it runs over a {type(iterable).__name__}, not a range or an array"
    ):
        branches.branch(runs, partial(step, item), tuple, bound, live)
        runs = goes_on() if goes_on else True
        if runs is False:
            break
        if runs is not True and not isinstance(iterable, Sized | zip | enumerate | reversed):
            raise TraceError(
                "wrap_numpy: a loop over an iterator cannot end on a traced condition. Loop "
                f"over a range, an array or a list.{at()}"
            )


def unrolled(iterable: Any, reason: str = "it is in a comprehension or a generator") -> Any:
    """Return the items for a loop that Python runs, with a warning if it grows a graph a lot."""
    if not active_stack().is_building:
        return iterable
    if isinstance(iterable, Iterator):
        session().before_change(iterable, "advancing an iterator")
    return _watched(iter(iterable), Unrolling(reason))


def _watched(items: Iterable[Any], watch: "Unrolling") -> Iterator[Any]:
    for item in items:
        yield item
        watch.after_step()


class Unrolling:
    """Counts the ops that the steps of a loop add to a graph. `problem` is why it is not rolled."""

    def __init__(self, problem: Exception | str | None = None) -> None:
        self.problem = problem
        self._nodes = getattr(active_stack().builder, "nodes", ())
        self._first = self._last = len(self._nodes)
        self._steps = 0

    def after_step(self) -> bool:
        """Tell whether the step added ops, and warn if the loop has grown large."""
        if len(self._nodes) == self._last:
            return False
        self._last, self._steps = len(self._nodes), self._steps + 1
        is_large = self._steps > MAX_QUIET_STEPS or self._last - self._first > MAX_QUIET_OPS
        if is_large and self.problem is not None and self._steps > _MAX_SHORT_STEPS:
            source = user_source()
            if session().is_first("unrolled", source):
                reason = str(self.problem).removeprefix("wrap_numpy: ")
                warn_user(
                    f"wrap_numpy: the loop at {source._quoted()} is unrolled, so it is slow to "
                    f"compile: {reason}"
                )
            self.problem = self.problem if isinstance(self.problem, Exception) else None
        return True
