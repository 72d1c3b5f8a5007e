"""`for` and `while`: rolled if they are traced and can be, and otherwise run step by step."""

from collections.abc import Callable, Sized
from functools import partial
from math import inf
from typing import Any

from unified._errors import TraceError
from unified._interface.stack import active_stack
from unified._support.source import at
from unified._wrap_numpy.arrays import conversion
from unified._wrap_numpy.arrays.linear import Linear
from unified._wrap_numpy.arrays.values import Scalar
from unified._wrap_numpy.control import branches
from unified._wrap_numpy.control.branches import Part, Truth, negated, truth
from unified._wrap_numpy.control.places import variable, variables
from unified._wrap_numpy.control.rolling import Loop, NothingTraced, Rolling
from unified._wrap_numpy.control.steps import ENDLESS, steps_of
from unified._wrap_numpy.control.unrolling import MAX_SHORT_STEPS, Unrolling, unrolled
from unified._wrap_numpy.session import session

_ATTEMPTS = 3  # the first steps often differ: a sum starts as 0, or a variable as None


def for_each(
    iterable: Any, step: Callable[[Any], None], stops: Part | None, bound: Part, live: Part
) -> None:
    """Run a `for` statement. `stops` tells whether a step has left the loop."""
    iterable = conversion.lifted(iterable)
    goes_on = None if stops is None else lambda: negated(stops())
    steps = steps_of(iterable)
    if steps is None or not (active_stack().is_building or stops or steps.length.terms):
        _over_anything(iterable, step, goes_on, bound, live)
        return
    places = variables(bound), variables(live)
    loop = Loop(lambda number: step(steps.item(number)), steps.length, goes_on, *places)
    _Driver(loop, step, True).run()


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

    loop = Loop(lambda _: step(), None, goes_on, variables(bound), variables(live))
    _Driver(loop, step, truth(test())).run()


class _Driver:
    """Runs a loop. Ahead of a step it may roll all that are left; if not, Python takes the step."""

    def __init__(self, loop: Loop, body: Callable[..., None], runs: Truth) -> None:
        self._loop, self._runs, self._done = loop, runs, 0
        # An inner loop is met again and again, and mostly fares as it did before.
        self._habits, self._site = session().loop_habits, (body.__code__, len(session().regions))
        self._problem = self._habits.get(self._site)
        self._attempts = 0 if self._problem else _ATTEMPTS
        self._waits_for_ops = self._site in self._habits or not active_stack().is_building
        self._watch = Unrolling()

    def run(self) -> None:
        state, length = session(), self._loop.length
        outer_steps = state.unrolled_steps
        if length and not length.terms and length.constant * outer_steps <= MAX_SHORT_STEPS:
            self._attempts, state.unrolled_steps = 0, outer_steps * max(length.constant, 1)
        try:
            while self._runs is not False and self._most_left() > 0:
                if not (self._should_roll() and self._roll()):
                    self._step()
        finally:
            state.unrolled_steps = outer_steps
        if self._problem is not None and not self._attempts:
            self._habits[self._site] = self._problem

    def _most_left(self) -> float:
        return inf if self._loop.length is None else self._loop.length.greatest - self._done

    def _must_roll(self) -> bool:
        """Tell whether Python cannot know when the loop ends."""
        length = self._loop.length
        return self._runs is not True if length is None or length == ENDLESS else bool(length.terms)

    def _should_roll(self) -> bool:
        is_useful = self._runs is not True or not self._waits_for_ops
        return self._must_roll() or (self._attempts > 0 and is_useful and self._most_left() > 1)

    def _roll(self) -> bool:
        try:
            covered = Rolling(self._loop, self._done, self._runs).run()
        except NothingTraced:
            self._habits[self._site], self._waits_for_ops = None, True
            return False
        except Exception as error:
            self._attempts, self._problem = max(self._attempts - 1, 0), error
            if isinstance(error, Warning) or (self._must_roll() and not self._can_take_a_step()):
                raise
            return False
        self._attempts, self._problem = 0, None
        self._done, self._runs = self._done + (covered or 0), covered is not None
        return True

    def _can_take_a_step(self) -> bool:
        length = self._loop.length
        is_certain = self._runs is True and (length is None or length.least > self._done)
        return is_certain and self._attempts > 0

    def _step(self) -> None:
        loop, number = self._loop, Linear(self._done)
        if type(self._runs) is Scalar:
            branches.run_either(
                self._runs, partial(loop.step, number), tuple, loop.bound, loop.live
            )
        else:
            loop.step(number)
        self._done, self._runs = self._done + 1, loop.goes_on() if loop.goes_on else True
        self._watch.problem = self._problem
        if self._watch.after_step():
            self._waits_for_ops = False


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
