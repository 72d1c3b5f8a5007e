"""Tracing the body of a loop once, as `scan` or `while_loop`.

At first all variables are taken to keep their values. Each trace that shows otherwise widens the
layout of the loop's state, and the body is traced again, until nothing changes.
"""

from collections.abc import Callable, Sequence
from math import lcm
from typing import Any, NamedTuple

import unified as un
from unified._errors import TraceError
from unified._interface.stack import active_stack
from unified._support.source import at
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays import conversion
from unified._wrap_numpy.arrays.linear import Linear, floor_divided, symbol
from unified._wrap_numpy.arrays.values import Array, Scalar
from unified._wrap_numpy.control import branches
from unified._wrap_numpy.control.branches import Truth
from unified._wrap_numpy.control.merging import (
    Layout,
    Lost,
    Maybe,
    Outcome,
    guard_containers,
    mutable_containers,
)
from unified._wrap_numpy.control.places import UNBOUND, Place, restore, values_of
from unified._wrap_numpy.control.regions import attempted
from unified._wrap_numpy.session import Region, Retrace, session

MAX_PERIOD = 6
# A loop of up to this many steps is unrolled if it multiplies Python ints that it carries.
MAX_STEPS_FOR_EXACT_INTS = 1000
# A loop with a traced length is a `scan` that skips steps, if it surely has no more than these.
# Its gradient then costs the parts of arrays that it touches, which that of `while_loop` does not.
_MAX_SKIPPING_STEPS = 10_000
_MAX_TRACES = 64


class NothingTraced(Exception):
    """The loop uses no traced value, so Python can run it, and its results stay known."""


class Loop(NamedTuple):
    """A loop: `step` gets the number of the step. It has a `length`, or a test, or both."""

    step: Callable[[Linear], None]
    length: Linear | None
    goes_on: Callable[[], Truth] | None
    bound: list[Place]
    live: list[Place]


class Rolling:
    """Rolls the steps of a loop from `first` on, given whether that one runs."""

    def __init__(self, loop: Loop, first: int, runs: Truth) -> None:
        self._loop, self._first, self._runs = loop, first, runs
        self._left = None if loop.length is None else loop.length - first
        self._is_counted = self._left is not None and not self._left.terms and not loop.goes_on
        self._layout = Layout(is_exact=True)
        self._period = 1  # the steps after which arrays that trade places are back in their own
        self._traces = 0

    def run(self) -> int | None:
        """Add the loop to the graph. Return how many steps it covers, or None for all."""
        tensors, region, before = attempted(
            self._loop.bound, self._loop.live, self._attempt, can_unroll=self._is_counted
        )
        surely_runs = self._runs is True and (self._left is None or self._left.least > 0)
        merged = self._layout.values(tensors, self._last.aliases if surely_runs else None)
        for place, value in merged.items():
            sources = [self._last.values[place], *[before[place]] * (not surely_runs)]
            guard_containers(value, sources, region.born)
        restore(merged)
        if self._left is None or not self._is_counted:
            return None
        return self._left.constant - self._left.constant % self._period

    def _attempt(self, region: Region, before: dict[Place, Any]) -> Any:
        self._traces += 1
        if self._traces > _MAX_TRACES:
            raise TraceError(f"wrap_numpy: the state of this loop does not settle.{at()}")
        self._region, self._before = region, before
        start = self._outcome(before)
        self._layout.add_aliases(start)
        state, left = self._layout.tensors(start), self._left
        is_bounded = left is not None and left.greatest <= _MAX_SKIPPING_STEPS
        if left is not None and (self._is_counted or (is_bounded and not self._loop.goes_on)):
            counts = un.arange(max(int(left.greatest), 0) // self._period)
            return un.scan(self._scan_step, state, counts)[0], region, before
        runs = self._runs if left is None else self._is_within(Linear(0), self._runs)
        state = [un.asarray(0), conversion.tensor_of(runs), *state]
        return un.while_loop(lambda state: state[1], self._while_step, state)[2:], region, before

    def _scan_step(self, state: list[Tensor], count: Tensor) -> tuple[list[Tensor], None]:
        assert self._left is not None
        self._enter(state)
        rounds = floor_divided(self._left, self._period)
        number = symbol(count, [0], [rounds - 1]) * self._period + self._first
        if self._is_counted:
            for offset in range(self._period):
                self._loop.step(number + offset)
        else:
            is_within = Scalar(count < self._left.tensor(), True)
            bound, live = self._loop.bound, self._loop.live
            branches.run_either(is_within, lambda: self._loop.step(number), tuple, bound, live)
        return self._leave(), None

    def _while_step(self, state: list[Tensor]) -> list[Tensor]:
        count, _, *variables = state
        self._enter(variables)
        number = symbol(count, [0], [] if self._left is None else [self._left - 1])
        self._loop.step(number + self._first)
        runs = self._loop.goes_on() if self._loop.goes_on else True
        runs = runs if self._left is None else self._is_within(number + 1, runs)
        flag = conversion.tensor_of(runs)
        return [count + 1, flag, *self._leave()]

    def _is_within(self, count: Linear, runs: Truth) -> Any:
        assert self._left is not None
        # Not by the bounds of `count`, which assume it.
        return conversion.tensor_of(runs) & (count.tensor() < self._left.tensor())

    def _enter(self, state: Sequence[Tensor]) -> None:
        self._at_head = self._before | self._layout.values(state)
        for place in self._layout.forms:
            if type(x := self._at_head[place]) is Scalar:
                x._is_carried = True
            for container in mutable_containers(self._at_head[place]):
                session().freeze(container)
        restore(self._at_head)

    def _leave(self) -> list[Tensor]:
        """Return the state after a step, or start again if its layout must change."""
        values, layout = values_of(self._region.places), self._layout
        moved = [x for x in values if x not in layout.forms and values[x] is not self._before[x]]
        if (
            self._is_counted
            and self._period == 1
            and (period := self._period_of(moved, values)) > 1
        ):
            self._period = period
            raise Retrace(self._region)
        for place in moved:
            if self._before[place] is None and type(values[place]) is not Maybe:
                raise TraceError(
                    f"wrap_numpy: {place.label} is None at first, and not later.{at()}"
                )
            layout.widen(place, self._before[place])
        changes = [
            layout.widen(place, values[place]) for place in dict.fromkeys([*layout.forms, *moved])
        ]
        for place in moved:
            if self._before[place] is UNBOUND or self._before[place] is None:
                layout.open_values(place)
        for form in layout.forms.values():
            if type(form) is Lost:
                raise form.error()
        self._last = self._outcome(values, is_step=True)
        if layout.add_aliases(self._last) or any(changes):
            raise Retrace(self._region)
        self._check_is_worthwhile(values)
        return layout.tensors(self._last)

    def _outcome(self, values: dict[Place, Any], *, is_step: bool = False) -> Outcome:
        outcome = Outcome(values, self._region.born)
        for place in self._layout.forms:
            outcome.note(place, is_from_outside=not is_step)
        return outcome

    def _period_of(self, moved: list[Place], values: dict[Place, Any]) -> int:
        """Return after how many steps the arrays that only trade variables are where they began."""
        holders = {id(self._before[x]): x for x in moved if type(self._before[x]) is Array}
        successors = {x: holders.get(id(values[x])) for x in holders.values()}
        period = 1
        for start, place in successors.items():
            for length in range(1, MAX_PERIOD + 1):
                if place is start:
                    period = lcm(period, length)
                    break
                place = place and successors[place]
        assert self._left is not None
        return period if period <= min(MAX_PERIOD, self._left.constant) else 1

    def _check_is_worthwhile(self, values: dict[Place, Any]) -> None:
        carried = [self._before[place] for place in self._layout.forms]
        has_fixed_length = self._left is None or not self._left.terms
        own = {id(storage.tensor) for storage in self._region.promoted}
        trace = active_stack().trace
        assert trace is not None
        starts_known = has_fixed_length and self._runs is True and conversion.is_concrete(carried)
        if starts_known and own.issuperset(map(id, trace.captured)):
            raise NothingTraced
        is_short = self._left is not None and self._left.greatest <= MAX_STEPS_FOR_EXACT_INTS
        if is_short and has_fixed_length:
            for place in self._layout.forms:
                if type(x := values[place]) is Scalar and x._may_overflow:
                    raise TraceError(
                        f"wrap_numpy: {place.label} is a Python int that may outgrow 64 bits. Use "
                        f"a float.{at()}"
                    )
