"""Finite differences at the edge of a domain, as for a probability of 0 or 1."""

from collections.abc import Iterator

import numpy as np

from ._differences import Differences, Direction, Slope, moved, norm

_EDGES = (0, 1), (1, -1)  # each value, and the way into the domain from there


class OneSided(Differences):
    """Moves only the elements that are on an edge, beyond which the function has no value."""

    def _directions(self, rng: np.random.Generator) -> Iterator[Direction]:
        for position in self._problem.floats:
            x = self._problem.arrays[position]
            for edge, inwards in _EDGES:
                direction = {position: (x == edge) * inwards * rng.uniform(0.5, 1, x.shape)}
                if direction[position].any() and not np.isfinite(self._rise(direction, -1e-6)[0]):
                    yield direction

    def _slope(self, direction: Direction, step: float) -> Slope:
        (near, noise), (far, _) = self._rise(direction, step), self._rise(direction, 2 * step)
        with np.errstate(all="ignore"):
            claim = np.concatenate(
                [self._gradients[i][v != 0] * v[v != 0] for i, v in direction.items()]
            )
            measured = (4 * near - far) / (2 * step)  # right to second order
            return Slope(claim.sum(), measured, norm(claim), 4 * noise / step, bend=0)

    def _rise(self, direction: Direction, step: float) -> tuple[float, float]:
        """Return by how much a step changes the weighted outputs, and the rounding in that."""
        with np.errstate(all="ignore"):
            try:
                there = self._evaluate(moved(self._problem, direction, step))
            except Exception:  # the step left the function's domain
                return np.nan, np.nan
            rise, noise, _ = self._weighted(there, self._centre)
        return rise, noise
