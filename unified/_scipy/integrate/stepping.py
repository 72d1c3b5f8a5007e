"""Choosing a solver's steps, as SciPy does. Derivatives are those at fixed lengths of steps."""

from functools import partial
from typing import NamedTuple

import unified as un
from unified._scipy.integrate.methods import Explicit, Problem, Radau, Step
from unified._scipy.integrate.probing import Probe, first_direction
from unified._tensor.tensor import Tensor

_SAFETY, _LEAST_FACTOR, _GREATEST_FACTOR = 0.9, 0.2, 10.0
# A solver that can switch does so after this many more stiff steps than others.
_STIFF_STEPS = 25
_MAX_EXPLICIT_STEPS = 10_000  # or at once, if it would need about so many for stability alone


class State(NamedTuple):
    """Where a solver stands. `curve` is that of its last step, from `start` at `start_time`."""

    t: Tensor
    y: Tensor
    slope: Tensor
    length: Tensor  # of the next step
    direction: Tensor  # of the probe
    start_time: Tensor
    start: Tensor
    curve: Tensor
    steps: Tensor
    calls: Tensor
    stiff_steps: Tensor
    was_rejected: Tensor
    has_moved: Tensor
    has_failed: Tensor

    def at(self, t: Tensor) -> Tensor:
        """Return the solution at a time within the last step."""
        length = self.t - self.start_time
        x, change = (t - self.start_time) / un.where(length == 0, 1, length), self.curve[-1]
        for index in reversed(range(len(self.curve) - 1)):
            change = change * x + self.curve[index]
        return self.start + change * x


class Stepper:
    """Steps towards `end`. With two methods, the second takes over if the equation is stiff."""

    def __init__(
        self,
        problem: Problem,
        methods: list[Explicit | Radau],
        span: tuple[Tensor, Tensor],
        y: Tensor,
        first_step: Tensor | None,
        max_step: Tensor,
    ) -> None:
        self._problem, self._methods, self._max_step = problem, methods, max_step
        (t, self.end), slope = span, problem.slope(span[0], y)
        self._span = un.stop_gradient(un.abs(self.end - t))
        self.direction = un.astype(un.where(self.end < t, -1, 1), t.dtype)
        nudge = first_direction(1e-6 * (1 + un.abs(y)))
        change = problem.slope(t, y + un.astype(nudge, y.dtype)) - slope
        rate = un.stop_gradient(un.linalg.norm(change) / un.linalg.norm(nudge))
        is_stiff = un.where(un.isfinite(rate), rate, 0) * self._span > _MAX_EXPLICIT_STEPS
        zero, no = un.asarray(0), un.asarray(False)
        self.first = State(
            t=t,
            y=y,
            slope=slope,
            length=self._first_length(t, y, slope) if first_step is None else first_step,
            direction=un.zeros_like(y),  # for which a probe takes its first
            start_time=t,
            start=y,
            curve=un.zeros((methods[0].degree * problem.is_dense, y.size), y.dtype),
            steps=zero,
            calls=zero + 2,
            stiff_steps=un.where(is_stiff, _STIFF_STEPS, zero),
            was_rejected=no,
            has_moved=no,
            has_failed=no,
        )

    def is_short_of(self, state: State, t: Tensor) -> Tensor:
        """Tell whether another step is needed to reach a time."""
        return (state.steps == 0) | (self.direction * (t - state.t) > 0)

    def advance(self, state: State, stop: Tensor | None = None) -> State:
        """Try one step, no further than `stop`. A bad one only changes the length of the next."""
        steps = [
            partial(self._advance, x, self.end if stop is None else stop) for x in self._methods
        ]
        if len(steps) == 1:
            return steps[0](state)
        found: State = un.cond(state.stiff_steps >= _STIFF_STEPS, steps[1], steps[0], state)
        return found

    def _advance(self, method: Explicit | Radau, stop: Tensor, state: State) -> State:
        here = un.stop_gradient(state.t)
        least = 10 * un.abs(un.nextafter(here, self.direction * un.inf) - here)
        length = un.where(state.was_rejected, state.length, un.maximum(state.length, least))
        length = un.minimum(length, self._longest(method, state))
        t = state.t + self.direction * length
        is_cut_short = self.direction * (t - stop) >= 0
        t = un.where(is_cut_short, stop, t)
        probe = Probe(
            state.direction,
            state.y,
            self._problem.rtol,
            self._problem.atol,
            method.least_probe_tolerance,
        )
        step = method.step(self._problem, state.t, state.y, state.slope, t - state.t, probe)
        is_good = step.error < 1
        factor = _SAFETY * step.error ** (-1 / (method.order + 1))
        growth = un.minimum(factor, un.where(state.was_rejected, 1.0, _GREATEST_FACTOR))
        factor = un.where(is_good, growth, un.where(factor > _LEAST_FACTOR, factor, _LEAST_FACTOR))
        proposed = un.stop_gradient(un.abs(t - state.t) * factor)
        length = un.where(is_cut_short & is_good, un.maximum(proposed, length), proposed)
        taken = self._taken(method, state, t, step)
        return un.tree_map(partial(_chosen, is_good), taken, state)._replace(  # type: ignore[no-any-return]
            length=length,
            calls=state.calls + method.calls,
            was_rejected=~is_good,
            has_failed=~is_good & ~(length >= least),
        )

    def _taken(self, method: Explicit | Radau, state: State, t: Tensor, step: Step) -> State:
        has_moved = state.has_moved | (self._problem.size(step.y - state.y, state.y) > 1)
        taken = state._replace(t=t, y=step.y, slope=step.slope, steps=state.steps + 1)
        if self._problem.is_dense:
            taken = taken._replace(start_time=state.t, start=state.y, curve=step.curve)
        if len(self._methods) > 1 and type(method) is Explicit:
            vote = un.where(step.stiffness > 1, 1, -1)
            taken = taken._replace(stiff_steps=un.maximum(state.stiff_steps + vote, 0))
        return taken._replace(has_moved=has_moved, direction=step.direction)

    def _longest(self, method: Explicit | Radau, state: State) -> Tensor:
        """A solution at rest shows no force of size 0, whose derivative may vary in time."""
        at_rest = un.min(self._problem.rtol) ** (1 / (method.order + 1)) * self._span / 2
        return un.where(state.has_moved, self._max_step, un.minimum(self._max_step, at_rest))

    def _first_length(self, t: Tensor, y: Tensor, slope: Tensor) -> Tensor:
        """After Hairer, Nørsett and Wanner, Solving Ordinary Differential Equations I, II.4."""
        size = self._problem.size
        height, speed = size(y, y), size(slope, y)
        guess = un.where((height < 1e-5) | (speed < 1e-5), 1e-6, 0.01 * height / speed)
        guess = un.minimum(guess, self._span)
        ahead = self._problem.slope(t + self.direction * guess, y + self.direction * guess * slope)
        change = un.maximum(speed, size(ahead - slope, y) / guess)
        length = (0.01 / change) ** (1 / (self._methods[0].order + 1))
        length = un.where(change <= 1e-15, un.maximum(1e-3 * guess, 1e-6), length)
        return un.where(self._span == 0, 0, un.minimum(100 * guess, length))


def _chosen(is_good: Tensor, new: Tensor, old: Tensor) -> Tensor:
    return old if new is old else un.where(is_good, new, old)
