"""Interpolation on a rectangular grid."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import product
from operator import mul
from typing import Any

import numpy as np

import unified as un
from unified._errors import ShapeError
from unified._numpy.arguments import inexact, ranked
from unified._ops.checks import ensure
from unified._scipy.interpolate.line import filled
from unified._scipy.interpolate.piecewise import leading, real_points
from unified._scipy.options import lacks, refuse_options
from unified._tensor.tensor import Tensor, TensorLike

_OP = "RegularGridInterpolator"


class RegularGridInterpolator:
    """The "linear" or "nearest" interpolant of values on a grid, whose axes rise or fall."""

    def __init__(
        self,
        points: Sequence[TensorLike],
        values: TensorLike,
        method: str = "linear",
        bounds_error: bool = True,
        fill_value: TensorLike = math.nan,
        *,
        solver: Any = None,
        solver_args: Any = None,
    ) -> None:
        refuse_options(_OP, solver=solver, solver_args=solver_args or None)
        self.method, self.bounds_error, self.fill_value = _known(method), bounds_error, fill_value
        self.values = inexact(values)
        grid = [real_points(_OP, ranked(_OP, knots, 1, 1)) for knots in points]
        sizes = tuple([knots.size for knots in grid])
        if not sizes or 0 in sizes or sizes != self.values.shape[: len(grid)]:
            raise ShapeError(
                f"{_OP}: expected a grid that is not empty, and values whose shape starts with its "
                f"sizes {sizes}; got {self.values.shape}."
            )
        for axis, knots in enumerate(grid):
            falls = knots[-1] < knots[0]
            grid[axis] = un.where(falls, un.flip(knots), knots)
            self.values = un.where(falls, un.flip(self.values, axis), self.values)
            ensure(un.diff(grid[axis]) > 0, f"{_OP}: axis {axis} must strictly rise or fall.")
        self.grid = tuple(grid)

    def __call__(self, xi: Any, method: str | None = None, *, nu: Any = None) -> Tensor:
        """Return the values at points, whose coordinates are a tuple or lie along the last axis."""
        refuse_options(_OP, nu=nu)
        is_nearest = _known(self.method if method is None else method) == "nearest"
        axes = list(zip(self.grid, self._coordinates(xi), strict=True))
        is_outside = reduce(un.logical_or, [(t < x[0]) | (t > x[-1]) for x, t in axes])
        is_nan = reduce(un.logical_or, [un.isnan(t) for _, t in axes])
        if self.bounds_error:
            ensure(~(is_outside | is_nan), f"{_OP}: a point is outside the grid.")
        cells = [_cell(x, t) for x, t in axes]
        if is_nearest:
            found = self.values[tuple([un.where(t <= 0.5, low, high) for low, high, t in cells])]
        else:
            corners = product(*[[(low, 1 - t), (high, t)] for low, high, t in cells])
            found = reduce(un.add, map(self._weighted, corners))
        if not self.bounds_error and self.fill_value is not None:
            found = filled(found, is_outside, self.fill_value)
        return filled(found, is_nan, math.nan)

    def _weighted(self, corner: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        index, weights = zip(*corner, strict=True)
        values = self.values[index]
        return values * leading(reduce(mul, weights), values.ndim)

    def _coordinates(self, xi: Any) -> Sequence[Tensor]:
        count = len(self.grid)
        if isinstance(xi, tuple) and len(xi) > 1:
            found = list(un.broadcast_arrays(*[real_points(_OP, t) for t in xi]))
        else:
            points = real_points(_OP, xi[0] if isinstance(xi, tuple) else xi)
            if points.ndim <= 1 and not points.size % count:
                points = un.reshape(points, (points.size // count, count))
            found = list(un.unstack(points, axis=-1)) if points.ndim else [points]
        if len(found) != count:
            raise ShapeError(f"{_OP}: expected points with {count} coordinates; got {len(found)}.")
        return found


def _known(method: str) -> str:
    if method not in ("linear", "nearest"):
        lacks(_OP, f"method={method!r}")
    return method


def _cell(knots: Tensor, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the knots on both sides of each point, and how far it is from one to the other."""
    if knots.size == 1:
        only = un.zeros(points.shape, np.int64)
        return only, only, un.zeros_like(points)
    low = un.clip(un.searchsorted(knots, points, "right") - 1, 0, knots.size - 2)
    start = un.take(knots, low)
    return low, low + 1, (points - start) / (un.take(knots, low + 1) - start)
