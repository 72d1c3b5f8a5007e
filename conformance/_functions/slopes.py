"""Finite differences that tell how far they can be trusted, at points that may be anywhere.

Each element is moved by steps from an eighth of its size down to a billionth. Three steps in a row
give an estimate of the sixth order. Its uncertainty is what the smaller steps show of rounding and
roughness, and by how much the slopes to the left and right differ. All lanes move in one call.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from unified._interface.dtypes import Array

from .. import _tolerances as tolerances
from .._dtypes import is_inexact, widest
from .._problem import signed_noise
from .domain import Domain
from .signature import flat
from .subject import MAX_BATCH_ELEMENTS

MARGIN = 8  # a difference counts only beyond this many times its uncertainty
MAX_ELEMENTS = 64  # of one lane of one input; more than these are sampled

_RATIO = 3.7  # no power of 2, which would keep in step with rounding and with periods
_STEPS = 0.125 / _RATIO ** np.arange(16)
_WITNESSES = 3  # the finest estimates serve only to show the noise
_QUIET = 6  # the estimate that is too fine to see curvature, and sees the rounding of float32
_JOINT = 4  # directions in which all elements move at once
_LINEAR = 1e-4  # the share by which a slope in those may differ from the sum of its parts


class Slopes(NamedTuple):
    """For each lane, and each real number in its inputs, the slope of the weighted outputs."""

    slopes: Array  # NaN for a number that was not sampled
    uncertainty: Array
    is_linear: Array  # for each lane: the slope in any direction is the sum of those of its parts
    size: Array  # for each lane: the weighted outputs, if none cancelled
    noise: Array  # for each lane: how much they are rounded


def as_real(x: Array) -> Array:
    """Return rows in float64, with one axis for the core and for the parts of complex numbers."""
    return np.ascontiguousarray(flat(widest(x))).view(np.float64)


def measure(
    evaluate: Callable[[Sequence[Array]], list[Array]],
    rows: Sequence[Array],
    domains: Sequence[Domain],
    weights: Sequence[Array],
    units: Sequence[float],
    noise_floor: Callable[[Array], Array],
) -> Slopes:
    """Measure the slopes of the float outputs times `weights`.

    `units` are the inputs' usual magnitudes. `noise_floor` gives the least rounding in outputs of
    some size: over steps that it swallows whole, a function looks flat and exact.
    """
    parts = list(map(as_real, rows))
    widths = [x.shape[1] for x in parts]
    x, w = np.concatenate(parts, 1), np.concatenate(list(map(as_real, weights)), 1)
    low, high = (np.repeat(ends, widths) for ends in zip(*domains, strict=True))
    scales = np.maximum(abs(x), np.repeat(units, widths))
    chosen, directions = _directions(widths)

    def outputs(points: Array) -> Array:
        pieces = np.split(points.reshape(-1, x.shape[1]), np.cumsum(widths)[:-1], 1)
        found = evaluate([_like(*pair) for pair in zip(pieces, rows, strict=True)])
        joined = np.concatenate([as_real(y) for y in found if is_inexact(y)], 1)
        return joined.reshape(*points.shape[:-1], w.shape[1])

    def rises(steps: Array) -> Array:
        """Return by how much the weighted outputs change, by side, step, direction and lane."""
        if len(steps) == 1 or 2 * len(steps) * len(directions) * x.size <= MAX_BATCH_ELEMENTS:
            moves = steps[:, None, None, None] * directions[:, None] * scales
            points = x + np.stack([moves, -moves])
            is_inside = ((low < points) & (points < high)).all(-1)
            try:
                found = outputs(np.where(is_inside[..., None], points, x))
                return np.where(is_inside, ((found - centre) * w).sum(-1), np.nan)
            except Exception:  # a step left the function's domain
                if len(steps) == 1:
                    return np.full(is_inside.shape, np.nan)
        return np.concatenate(list(map(rises, np.array_split(steps, 2))), 1)

    with tolerances.silence():
        centre = outputs(x)
        size = abs(w * centre).sum(-1)
        slopes, uncertainty, noise = _estimate(rises(_STEPS), noise_floor(size))
        (own, joint), (own_doubt, joint_doubt) = (
            np.split(y, [len(chosen)]) for y in (slopes, uncertainty)
        )
        gap = abs(joint - directions[len(chosen) :, chosen] @ own) + joint_doubt
        allowed = _LINEAR * abs(own).sum(0) + MARGIN * own_doubt.sum(0)
        is_linear = (gap <= allowed + noise_floor(size) / _LINEAR).all(0)
        found = Slopes(np.full(x.shape, np.nan), np.zeros(x.shape), is_linear, size, noise.max(0))
        found.slopes[:, chosen] = own.T / scales[:, chosen]
        found.uncertainty[:, chosen] = own_doubt.T / scales[:, chosen]
    return found


def _like(real: Array, rows: Array) -> Array:
    joined = np.ascontiguousarray(real).view(widest(rows).dtype)
    return joined.reshape(len(real), *rows.shape[1:]).astype(rows.dtype)


def _directions(widths: Sequence[int]) -> tuple[Array, Array]:
    """Return the positions of the numbers to move; and a direction for each, and some for all."""
    rng = np.random.default_rng(0)
    starts = np.cumsum([0, *widths])
    chosen = np.concatenate(
        [
            start + rng.permutation(n)[:MAX_ELEMENTS]
            for start, n in zip(starts, widths, strict=False)
        ]
    )
    # No one element may move a median of equal values, yet that is a kink.
    joint = signed_noise(rng, (_JOINT if len(chosen) > 1 else 0, len(chosen)))
    joint[:1] = abs(joint[:1])
    directions = np.zeros((len(chosen) + len(joint), starts[-1]))
    directions[:, chosen] = np.concatenate([np.eye(len(chosen)), joint])
    return chosen, directions


def _estimate(rises: Array, noise_floor: Array) -> tuple[Array, Array, Array]:
    """Return the best slope, its uncertainty and the noise, from the rises by side and step."""
    steps = _STEPS[:, None, None]
    slopes = _extrapolated((rises[0] - rises[1]) / (2 * steps), (2, 4))
    kinks = abs(_extrapolated((rises[0] + rises[1]) / steps, (1, 3)))
    finest = steps[2:]
    changes = abs(np.diff(slopes, axis=0))
    noise = np.maximum.accumulate((changes * finest[1:])[::-1])[::-1]
    uncertainty = np.maximum(changes, np.maximum(noise, noise_floor) / finest[:-1]) + kinks[:-1]
    slopes, uncertainty = slopes[:-_WITNESSES], uncertainty[: 1 - _WITNESSES]
    uncertainty = np.where(np.isfinite(slopes + uncertainty), uncertainty, np.inf)

    best = uncertainty.argmin(0)[None]
    slope, least = (np.take_along_axis(x, best, 0)[0] for x in (slopes, uncertainty))
    # A function can have one slope at a small scale and another at a large one.
    gaps = abs(slopes - slope)
    is_finer = np.arange(len(slopes))[:, None, None] > best
    conflict = np.where(is_finer & (gaps > MARGIN * (uncertainty + least)), gaps, 0).max(0)
    return slope, np.maximum(least, conflict), noise[_QUIET]


def _extrapolated(values: Array, powers: Sequence[int]) -> Array:
    """Remove the errors that go with these powers of the step, by Richardson's method."""
    for power in powers:
        values = values[1:] + (values[1:] - values[:-1]) / (_RATIO**power - 1)
    return values
