"""Judging a gradient by finite differences, along a few random directions.

No one step size suits all functions and inputs. So a direction passes as soon as any step agrees
closely, and fails only if the steps agree with each other, on another value.
"""

from collections.abc import Callable, Iterator
from math import isfinite
from typing import NamedTuple

import numpy as np

from unified._interface.dtypes import Array, float_info

from . import _tolerances as tolerances
from ._problem import Problem, signed_noise

Direction = dict[int, Array]  # by the position of the input

MAX_GROUPS = 8  # inputs are varied in at most this many groups, so the cost is bounded
_STEPS = [10 ** (exponent / 2) for exponent in range(-22, 7)]
_LIKELY_STEPS = [_STEPS[index] for index in (12, 8, 16, 10, 14)]  # 1e-5, 1e-7, 1e-3, 1e-6, 1e-4
_MARGIN = 4  # a difference counts only beyond this many times its uncertainty
_PLATEAU = 0.05  # three neighbouring steps that agree this well have found a derivative
_GROSS = 1e-3  # the share of a slope that no gradient may miss
_SEARCHED_ELEMENTS = 32


class Slope(NamedTuple):
    """A directional derivative: `claimed` by the gradient, and `measured` with one step size."""

    claimed: float
    measured: float
    scale: float  # what the claim would be if its terms did not cancel
    noise: float  # what rounding the outputs does to the measurement
    bend: float  # the one-sided slopes differ by this

    @property
    def gap(self) -> float:
        return self.measured - self.claimed


class Disagreement(NamedTuple):
    direction: Direction
    step: float


class Verdict(NamedTuple):
    disagreement: Disagreement | None
    is_conclusive: bool  # False at a kink or a jump, or where no step gave a reliable slope


class Differences:
    """Compares `gradients` with the slopes of the sum of the outputs times `weights`."""

    def __init__(
        self,
        problem: Problem,
        evaluate: Callable[[Problem], dict[str, Array]],
        weights: dict[str, Array],
        gradients: dict[int, Array],
        rtol: float,
    ) -> None:
        self._problem, self._evaluate, self._weights = problem, evaluate, weights
        self._gradients, self._rtol = gradients, rtol
        self._centre = evaluate(problem)

    def verdict(self, rng: np.random.Generator, atol: dict[int, float]) -> Verdict:
        """Return the first disagreement that is clear, and beyond `atol` for each input."""
        is_conclusive = True
        for direction in self._directions(rng):
            # Errors of `atol` add up at random along a random direction.
            slack = 2 * norm(np.array([atol[i] * norm(v) for i, v in direction.items()]))
            verdict = self._along(direction, slack + self._underflow(direction))
            if verdict.disagreement is not None and self._overflows(verdict.disagreement):
                verdict = Verdict(None, is_conclusive=False)
            if verdict.disagreement is not None:
                return verdict
            is_conclusive &= verdict.is_conclusive
        return Verdict(None, is_conclusive)

    def is_gross(self, found: Disagreement) -> bool:
        """Tell whether the gradient misses a part of a slope that stands clear of rounding.

        That counts even if rounding can change the gradient as much, as it can at a tie.
        """
        slope = self._slope(found.direction, found.step)
        return bool(abs(slope.gap) > _GROSS * abs(slope.measured) > slope.noise / _GROSS)

    def worst_element(self, found: Disagreement) -> tuple[int, tuple[int, ...], float, float]:
        """Return an input's position, an index into it, and the claimed and measured derivative."""

        def error(direction: Direction) -> float:
            gap = abs(self._slope(direction, found.step).gap)
            return gap if isfinite(gap) else np.inf

        position, whole = max(found.direction.items(), key=lambda item: error(dict([item])))

        def part(span: range) -> Direction:
            values = np.zeros(whole.size)
            values[span.start : span.stop] = whole.flat[span.start : span.stop]
            return {position: values.reshape(whole.shape)}

        span = range(whole.size)
        while len(span) > _SEARCHED_ELEMENTS:
            span = max(span[: len(span) // 2], span[len(span) // 2 :], key=lambda s: error(part(s)))
        moving = [index for index in span if whole.flat[index]] or [span.start]
        index = max(moving, key=lambda i: error(part(range(i, i + 1))) / abs(whole.item(i) or 1))
        slope = self._slope(part(range(index, index + 1)), found.step)
        claimed = float(self._gradients[position].flat[index])
        where = tuple(map(int, np.unravel_index(index, whole.shape)))
        return position, where, claimed, slope.measured / float(whole.flat[index] or 1)

    def _underflow(self, direction: Direction) -> float:
        """Return the slope that a gradient below the least normal number would give."""
        tiny = {i: float(float_info(self._gradients[i].dtype).tiny) for i in direction}
        return sum(tiny[i] * norm(v) for i, v in direction.items())

    def _overflows(self, found: Disagreement) -> bool:
        """Tell whether the gradient is not finite because no float can hold the derivative."""
        if all(np.isfinite(self._gradients[i][v != 0]).all() for i, v in found.direction.items()):
            return False
        position, _, _, measured = self.worst_element(found)
        return abs(measured) > float(float_info(self._gradients[position].dtype).max) / _MARGIN

    def _directions(self, rng: np.random.Generator) -> Iterator[Direction]:
        return _directions(self._problem, rng)

    def _along(self, direction: Direction, slack: float) -> Verdict:
        slopes: dict[float, Slope] = {}
        for step in dict.fromkeys([*_LIKELY_STEPS, *_STEPS]):
            slope = slopes[step] = self._slope(direction, step)
            # A step too small to change anything agrees with a gradient of zero, and means nothing.
            means_something = slope.scale > 0 or step == _LIKELY_STEPS[0]
            is_close = (
                abs(slope.gap) <= self._rtol * max(slope.scale, abs(slope.claimed)) + slack < np.inf
            )
            if means_something and is_close:
                return Verdict(None, is_conclusive=True)

        plateaus = dict(_plateaus(slopes))
        if not plateaus:
            return Verdict(None, is_conclusive=False)
        best = min(plateaus, key=plateaus.__getitem__)

        def near(step: float, value: float) -> bool:
            allowed = _MARGIN * plateaus[step] + self._rtol * abs(slopes[step].measured) + slack
            return abs(slopes[step].measured - value) <= allowed

        # A function can have one slope at a small scale and another at a large one.
        agreeing = [step for step in plateaus if near(step, slopes[best].measured)]
        if any(near(step, slopes[step].claimed) for step in {best, *plateaus.keys() - agreeing}):
            return Verdict(None, is_conclusive=True)
        precise = [step for step in agreeing if not near(step, slopes[step].claimed)]
        if not precise:  # the slopes overflow
            return Verdict(None, is_conclusive=False)
        step = min(precise, key=lambda step: abs(np.log10(step) + 6))
        wider = slopes[_STEPS[_STEPS.index(step) + 1]]
        if _is_kink(slopes[step], wider) or _jumps_below(step, slopes):
            return Verdict(None, is_conclusive=False)
        return Verdict(Disagreement(direction, step), is_conclusive=True)

    def _slope(self, direction: Direction, step: float) -> Slope:
        above, below = (moved(self._problem, direction, side * step) for side in (1, -1))
        with np.errstate(all="ignore"):
            terms = []
            for position in direction:
                # The step that the floats really took: for a large input, not the one asked for.
                moves = direction[position] != 0
                taken = above.arrays[position][moves] - below.arrays[position][moves]
                terms.append(self._gradients[position][moves] * taken.astype(np.float64))
            claim = np.concatenate(terms)
            try:
                rise, noise, bend = self._weighted(self._evaluate(above), self._evaluate(below))
            except Exception:
                rise = noise = bend = np.nan  # the step left the function's domain
            return Slope(*[x / (2 * step) for x in (claim.sum(), rise, norm(claim), noise, bend)])

    def _weighted(self, above: dict[str, Array], below: dict[str, Array]) -> list[float]:
        totals = np.zeros(3)
        for name, weights in self._weights.items():
            counts = weights != 0
            high, low, centre = (
                x[name][counts].astype(np.float64) for x in (above, below, self._centre)
            )
            w, eps = weights[counts], tolerances.epsilon(self._centre[name].dtype)
            # Near a zero of the function, the values to the sides are the larger and the coarser.
            noise = eps * norm(w * np.fmax(abs(centre), np.fmin(abs(high), abs(low))))
            totals += w @ (high - low), noise, norm(w * (high + low - 2 * centre))
        return list(totals)


def moved(problem: Problem, direction: Direction, step: float) -> Problem:
    """Return the problem with its inputs a step along `direction`."""
    arrays = problem.arrays
    with np.errstate(all="ignore"):
        return problem.at(
            {i: np.asarray(arrays[i] + step * v, arrays[i].dtype) for i, v in direction.items()}
        )


def nearby(problem: Problem, rng: np.random.Generator) -> Problem:
    """Return the problem at a random point close by, which lies on no kink."""
    direction = {}
    for position in problem.floats:
        x = problem.arrays[position]
        sizes = _sizes(x)
        # A zero moves up, since many functions have no values below it.
        direction[position] = sizes * np.where(x == 0, rng.uniform(0.25, 0.75, x.shape), 0)
        direction[position] += sizes * np.where(x == 0, 0, signed_noise(rng, x.shape))
    return moved(problem, direction, 2e-3)


def norm(x: Array) -> float:
    """Return the Euclidean norm, with no overflow or underflow in the squares."""
    peak = float(np.abs(x).max(initial=0))
    return peak * float(np.linalg.norm(np.ravel(x) / peak)) if 0 < peak < np.inf else peak


def _sizes(x: Array) -> Array:
    """Return the magnitude of each element; a zero counts as the largest, or as 1."""
    sizes = np.where(x == 0, min(tolerances.largest(x), 1.0) or 1.0, np.abs(x.astype(np.float64)))
    return np.where(np.isfinite(x), sizes, 0)


def _directions(problem: Problem, rng: np.random.Generator) -> Iterator[Direction]:
    """For each group of inputs: one direction in proportion to the elements, and one not."""
    floats = [position for position in problem.floats if problem.arrays[position].size]
    for first in range(min(len(floats), MAX_GROUPS)):
        group = {position: problem.arrays[position] for position in floats[first::MAX_GROUPS]}
        yield {i: _sizes(x) * signed_noise(rng, x.shape) for i, x in group.items()}
        yield {i: np.isfinite(x) * signed_noise(rng, x.shape) for i, x in group.items()}


def _plateaus(slopes: dict[float, Slope]) -> Iterator[tuple[float, float]]:
    """Yield each step whose slope its two neighbours confirm, with its uncertainty."""
    for smaller, step, larger in zip(_STEPS, _STEPS[1:], _STEPS[2:], strict=False):
        slope = slopes[step]
        measured = [slopes[other].measured for other in (smaller, step, larger)]
        # Over a long step, no change may mean that the function is bounded, or absorbs its input.
        if not all(map(isfinite, measured)) or (step > 1e-2 and not any(measured)):
            continue
        uncertainty = max(max(measured) - min(measured), slope.noise)
        # With no change at all, it is the claim that must stand out from the noise.
        size = (
            abs(slope.measured) if any(measured) else np.nan_to_num(abs(slope.claimed), nan=np.inf)
        )
        if uncertainty < _PLATEAU * size:
            yield step, uncertainty


def _is_kink(slope: Slope, wider: Slope) -> bool:
    """Tell whether the one-sided slopes stay apart as the step shrinks, as they do at a kink."""
    return slope.bend > 16 * slope.noise and slope.bend > 0.6 * wider.bend


def _jumps_below(step: float, slopes: dict[float, Slope]) -> bool:
    """Tell whether the function's change stays the same as the step shrinks, as at a jump."""
    smaller = _STEPS[: _STEPS.index(step)]
    rises = [
        slopes[h].measured * h if abs(slopes[h].measured) > 1e3 * slopes[h].noise else 0
        for h in smaller
    ]
    return any(a and abs(c - a) < 0.1 * abs(a) for a, c in zip(rises, rises[2:], strict=False))
