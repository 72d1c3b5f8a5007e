"""One step of a Runge-Kutta method, with an estimate of its error, and a polynomial through it."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import integrate

import unified as un
from unified._interface.dtypes import Array
from unified._scipy.integrate.probing import Probe, root_mean_square
from unified._scipy.optimize.implicit import implicitly
from unified._tensor.tensor import Tensor


class Problem(NamedTuple):
    """`y' = slope(t, y)`, and its tolerances. If `is_dense`, values between steps are wanted."""

    slope: Callable[[Tensor, Tensor], Tensor]
    rtol: Tensor
    atol: Tensor
    is_dense: bool

    def ratios(self, change: Tensor, *states: Tensor) -> Tensor:
        """Return each part of a change, in tolerances of the greatest of some states."""
        largest = un.max(un.abs(un.stack(states)), 0) if states[1:] else un.abs(states[0])
        return un.abs(change) / (self.atol + largest * self.rtol)

    def size(self, change: Tensor, *states: Tensor) -> Tensor:
        """Return the root mean square of those."""
        return root_mean_square(self.ratios(change, *states))


class Step(NamedTuple):
    """The end of a step. Its `error` is in tolerances.

    At the fraction x of it, the state has changed by `curve[0] * x + curve[1] * x**2 + ...`.
    """

    y: Tensor
    slope: Tensor
    error: Tensor
    curve: Tensor
    direction: Tensor  # of the probe
    stiffness: Tensor  # the step times the rate of the quickest change; 0 if that is not known


class Explicit:
    """One of SciPy's explicit methods, with the coefficients that it publishes."""

    least_probe_tolerance = 1e-8  # the probe's slopes are differences

    def __init__(self, name: str) -> None:
        self._table: Any = getattr(integrate, name)
        self.order: int = self._table.error_estimator_order
        self._is_dop853 = not isinstance(self._table.P, np.ndarray)
        self._curve = _dop853_curve() if self._is_dop853 else self._table.P.T
        self._estimates = (self._table.E5, self._table.E3) if self._is_dop853 else (self._table.E,)
        self.degree, self.calls = len(self._curve), len(self._table.B)

    def step(
        self, problem: Problem, t: Tensor, y: Tensor, slope: Tensor, h: Tensor, probe: Probe
    ) -> Step:
        """Take a step of length `h` from a state, whose slope is known."""
        table, slopes, states = self._table, [slope], [y]
        rows, times = [*table.A[1:], table.B], [t + float(x) * h for x in (*table.C[1:], 1)]

        def add_stages(rows: Sequence[Any], times: Sequence[Tensor]) -> None:
            for row, time in zip(rows, times, strict=True):
                states.append(y + h * _combined(row, slopes))
                slopes.append(problem.slope(time, states[-1]))

        add_stages(rows, times)
        end, end_slope = states[-1], slopes[-1]
        direction, rates = probe.direction, list[Tensor]()
        for row, time, state, own in zip([None, *rows], [t, *times], states, slopes, strict=True):
            direction = direction if row is None else probe.direction + h * _combined(row, rates)
            rates.append(probe.slope(partial(problem.slope, time), state, own, direction))
        seen = [problem.ratios(h * _combined(x, slopes), y, end) for x in self._estimates]
        unseen = probe.sizes([h * _combined(x, rates) for x in self._estimates], direction, seen[0])
        error = un.maximum(_blended(*map(root_mean_square, seen)), _blended(*unseen))
        rate = un.linalg.norm(end_slope - slopes[-2]) / un.linalg.norm(end - states[-2])
        if self._is_dop853 and problem.is_dense:
            add_stages(table.A_EXTRA, [t + float(x) * h for x in table.C_EXTRA])
        curve = _curve(problem, self._curve, slopes) * h
        return Step(
            end, end_slope, error, curve, *map(un.stop_gradient, (direction, rate * abs(h)))
        )


def _blended(fine: Tensor, rough: Tensor | None = None) -> Tensor:
    """DOP853 has two estimates of its error, and makes one of a higher order from them."""
    return fine if rough is None else un.where(fine == 0, 0, fine**2 / un.hypot(fine, 0.1 * rough))


def _combined(weights: Sequence[float], slopes: Sequence[Tensor]) -> Tensor:
    first, *others = [float(w) * x for w, x in zip(weights, slopes, strict=False) if w]
    return sum(others, first)


def _curve(problem: Problem, weights: Array, rows: Sequence[Tensor]) -> Tensor:
    if not problem.is_dense:
        return un.zeros((0, *rows[0].shape), rows[0].dtype)
    return un.asarray(weights, rows[0].dtype) @ un.stack(rows)


@cache
def _dop853_curve() -> Array:
    """Its interpolant is a sum over x, x(1 - x), x²(1 - x), x²(1 - x)² and so on. Expand those."""
    table: Any = integrate.DOP853
    stages = np.eye(table.D.shape[1])
    whole, first, last = table.B @ stages[: len(table.B)], stages[0], stages[len(table.B)]
    weights = np.vstack([whole, first - whole, 2 * whole - first - last, table.D])
    x, powers = np.polynomial.Polynomial([0, 1]), np.zeros((len(weights), len(weights)))
    for index in range(len(weights)):
        powers[: index + 1, index] = (x ** (index // 2 + 1) * (1 - x) ** ((index + 1) // 2)).coef[
            1:
        ]
    return np.asarray(powers @ weights)


_ROOT_SIX = 6**0.5
_NODES = np.array([4 - _ROOT_SIX, 4 + _ROOT_SIX, 10]) / 10
_POWERS = _NODES[:, None] ** np.arange(1, 4)
_COLLOCATION = (_POWERS / np.arange(1, 4)) @ np.linalg.inv(_POWERS / _NODES[:, None])
# The embedded estimate of Hairer and Wanner, Solving Ordinary Differential Equations II, IV.8.
_ERROR_WEIGHTS = np.array([-13 - 7 * _ROOT_SIX, -13 + 7 * _ROOT_SIX, -1]) / 3
_REAL_EIGENVALUE = 3 + 3 ** (2 / 3) - 3 ** (1 / 3)
_MAX_ITERATIONS = 12


class Radau:
    """The implicit method Radau IIA of order 5, for stiff equations."""

    order, degree, calls = 3, 4, 4  # the degree is that of RK45, which it may take over from
    least_probe_tolerance = 1e-4  # the probe sees the Jacobian at the start of a step alone

    def step(
        self, problem: Problem, t: Tensor, y: Tensor, slope: Tensor, h: Tensor, probe: Probe
    ) -> Step:
        """Take a step of length `h` from a state, whose slope is known."""
        weights, identity = un.asarray(_COLLOCATION, y.dtype), un.eye(y.size, dtype=y.dtype)

        def residual(changes: Tensor) -> Tensor:
            slopes = [problem.slope(t + float(c) * h, y + changes[i]) for i, c in enumerate(_NODES)]
            return changes - h * (weights @ un.stack(slopes))

        jacobian = un.stop_gradient(h * un.jacobian(lambda y: problem.slope(t, y))(y))
        jacobian = un.where(un.isfinite(jacobian), jacobian, 0)  # as for a root of 0
        coupled = un.reshape(weights[:, None, :, None] * jacobian[:, None, :], (3 * y.size, -1))
        inverse = un.linalg.inv(un.eye(3 * y.size, dtype=y.dtype) - coupled)
        found, is_solved = _newton(problem, residual, inverse, un.stop_gradient(y))
        changes = implicitly(residual, found)
        end = y + changes[-1]

        def error_of(first_change: Tensor, changes: Tensor) -> Tensor:
            rough = first_change + un.asarray(_ERROR_WEIGHTS, y.dtype) @ changes
            return un.linalg.solve(_REAL_EIGENVALUE * identity - jacobian, un.stop_gradient(rough))

        drift = jacobian @ probe.direction
        drifts = inverse @ un.concat([float(node) * drift for node in _NODES])
        direction = probe.direction + drifts[-y.size :]
        seen = problem.ratios(error_of(h * slope, found), y, end)
        # Damped once more, and only for parts at rest, or stiff modes would keep all steps short.
        damped = _REAL_EIGENVALUE * error_of(drift, un.reshape(drifts, found.shape))
        damped = error_of(damped, un.zeros_like(found))
        (unseen,) = probe.sizes([damped], direction, problem.ratios(end - y, y))
        error = un.maximum(root_mean_square(seen), unseen)
        powers = np.vstack([np.linalg.inv(_POWERS), np.zeros(3)])
        curve = _curve(problem, powers, list(changes))
        error = un.where(is_solved, error, un.inf)
        return Step(end, problem.slope(t + h, end), error, curve, direction, un.zeros_like(error))


def _newton(
    problem: Problem, residual: Callable[[Tensor], Tensor], inverse: Tensor, y: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the changes at the nodes, and whether the iteration has settled."""
    rtol = un.min(problem.rtol)
    tolerance = un.maximum(10 * un.finfo(y.dtype).eps / rtol, un.minimum(un.sqrt(rtol), 0.03))

    def iterate(state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        step = un.reshape(inverse @ un.reshape(residual(state[0]), (-1,)), state[0].shape)
        changes = un.stop_gradient(state[0] - step)
        return changes, problem.size(step, y, y + changes[-1])

    first = un.zeros((3, y.size), y.dtype), un.asarray(un.inf, y.dtype)
    changes, size = un.while_loop(lambda x: x[1] > tolerance, iterate, first, _MAX_ITERATIONS)
    return changes, size <= tolerance
