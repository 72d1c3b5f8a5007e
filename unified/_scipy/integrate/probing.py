"""A small disturbance that is carried along with a solution, so that steps suit its derivatives.

The error of the solution alone is not enough. A part of it that is at rest has none, however long
the steps, and its derivatives would then blow up.
"""

from collections.abc import Callable, Sequence

import unified as un
from unified._tensor.tensor import Tensor

_NUDGE = 1e-6
_SLACK, _FLOOR = 30, 1e-3  # of the probe's tolerance
_BLINDNESS, _NEGLIGIBLE = 100, 1e-3


class Probe:
    """A `direction` of disturbance at the state `y`. It is scaled to the size of that state."""

    def __init__(
        self, direction: Tensor, y: Tensor, rtol: Tensor, atol: Tensor, least: float
    ) -> None:
        self._units = un.stop_gradient(un.abs(y)) + un.maximum(atol / rtol, 1e-30)
        self._tolerance = un.maximum(_SLACK * rtol, least)
        scaled = direction / un.max(un.abs(direction) / self._units)
        self.direction = un.where(un.all(un.isfinite(scaled)), scaled, first_direction(self._units))

    def slope(self, fn: Callable[[Tensor], Tensor], y: Tensor, slope: Tensor, v: Tensor) -> Tensor:
        """Return the rate of change of a disturbance `v` of `y`, where `fn` gives `slope`."""
        change: Tensor = un.stop_gradient((fn(y + _NUDGE * v) - slope) / _NUDGE)
        return un.where(un.isfinite(change), change, 0)  # it may have left the domain

    def sizes(self, errors: Sequence[Tensor], end: Tensor, seen: Tensor) -> list[Tensor]:
        """Return estimates of the error of a step that takes the direction to `end`, in tolerances.

        They count only where the solution's, `seen`, is far smaller. So most steps are SciPy's.
        """
        sizes = un.maximum(un.abs(self.direction), un.abs(end)) + _FLOOR * self._units
        ratios = [un.abs(error) / (self._tolerance * sizes) for error in errors]
        is_unseen = ratios[0] > un.maximum(_BLINDNESS * seen, _NEGLIGIBLE)
        return [root_mean_square(un.where(is_unseen, x, 0)) for x in ratios]


def root_mean_square(x: Tensor) -> Tensor:
    """Return the size of a vector, without a gradient."""
    return un.sqrt(un.stop_gradient(un.mean(x * x)))


def first_direction(units: Tensor) -> Tensor:
    """Return a disturbance that has a share of any mode."""
    return un.cos(un.arange(units.size) + 1.0) * units
