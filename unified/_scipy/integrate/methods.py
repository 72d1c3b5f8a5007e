"""One step of a Runge-Kutta method, with an estimate of its error, and a polynomial through it."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import integrate

import unified as un
from unified._interface.dtypes import Array
from unified._scipy.optimize.implicit import implicitly
from unified._tensor.tensor import Tensor


class Problem(NamedTuple):
    """`y' = slope(t, y)`, and its tolerances. If `is_dense`, values between steps are wanted."""

    slope: Callable[[Tensor, Tensor], Tensor]
    rtol: Tensor
    atol: Tensor
    is_dense: bool

    def size(self, change: Tensor, *states: Tensor) -> Tensor:
        """Return the root mean square of a change, in tolerances of the greatest of some states."""
        largest = un.max(un.abs(un.stack(states)), 0) if states[1:] else un.abs(states[0])
        ratios = un.abs(change) / (self.atol + largest * self.rtol)
        return un.sqrt(un.stop_gradient(un.mean(ratios * ratios)))


class Step(NamedTuple):
    """The end of a step. Its `error` is in tolerances.

    At the fraction x of it, the state has changed by `curve[0] * x + curve[1] * x**2 + ...`.
    """

    y: Tensor
    slope: Tensor
    error: Tensor
    curve: Tensor
    stiffness: Tensor  # the step times the rate of the quickest change; 0 if that is not known


class Explicit:
    """One of SciPy's explicit methods, with the coefficients that it publishes."""

    def __init__(self, name: str) -> None:
        self._table: Any = getattr(integrate, name)
        self.order: int = self._table.error_estimator_order
        self._is_dop853 = not isinstance(self._table.P, np.ndarray)
        self._curve = _dop853_curve() if self._is_dop853 else self._table.P.T
        self.degree, self.calls = len(self._curve), len(self._table.B)

    def step(self, problem: Problem, t: Tensor, y: Tensor, slope: Tensor, h: Tensor) -> Step:
        """Take a step of length `h` from a state, whose slope is known."""
        table, slopes, states = self._table, [slope], [y]

        def add_stages(rows: Sequence[Any], times: Sequence[float]) -> None:
            for row, time in zip(rows, times, strict=True):
                states.append(y + h * _combined(row, slopes))
                slopes.append(problem.slope(t + float(time) * h, states[-1]))

        add_stages([*table.A[1:], table.B], [*table.C[1:], 1])
        end, end_slope = states[-1], slopes[-1]
        rate = un.linalg.norm(end_slope - slopes[-2]) / un.linalg.norm(end - states[-2])
        if self._is_dop853:
            fifth, third = (
                problem.size(_combined(x, slopes), y, end) for x in (table.E5, table.E3)
            )
            error = un.where(fifth == 0, 0, un.abs(h) * fifth**2 / un.hypot(fifth, 0.1 * third))
            if problem.is_dense:
                add_stages(table.A_EXTRA, table.C_EXTRA)
        else:
            error = problem.size(h * _combined(table.E, slopes), y, end)
        curve = _curve(problem, self._curve, slopes) * h
        return Step(
            end, end_slope, un.stop_gradient(error), curve, un.stop_gradient(rate * un.abs(h))
        )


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

    def step(self, problem: Problem, t: Tensor, y: Tensor, slope: Tensor, h: Tensor) -> Step:
        """Take a step of length `h` from a state, whose slope is known."""
        weights, identity = un.asarray(_COLLOCATION, y.dtype), un.eye(y.size, dtype=y.dtype)

        def residual(changes: Tensor) -> Tensor:
            slopes = [problem.slope(t + float(c) * h, y + changes[i]) for i, c in enumerate(_NODES)]
            return changes - h * (weights @ un.stack(slopes))

        jacobian = un.stop_gradient(h * un.jacobian(lambda y: problem.slope(t, y))(y))
        coupled = un.reshape(weights[:, None, :, None] * jacobian[:, None, :], (3 * y.size, -1))
        inverse = un.linalg.inv(un.eye(3 * y.size, dtype=y.dtype) - coupled)
        found, is_solved = _newton(problem, residual, inverse, un.stop_gradient(y))
        changes = implicitly(residual, found)
        end = y + changes[-1]
        rough = un.stop_gradient(h * slope + un.asarray(_ERROR_WEIGHTS, y.dtype) @ found)
        error = problem.size(un.linalg.solve(_REAL_EIGENVALUE * identity - jacobian, rough), y, end)
        powers = np.vstack([np.linalg.inv(_POWERS), np.zeros(3)])
        curve = _curve(problem, powers, list(changes))
        error = un.where(is_solved, error, un.inf)
        return Step(end, problem.slope(t + h, end), error, curve, un.zeros_like(error))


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
