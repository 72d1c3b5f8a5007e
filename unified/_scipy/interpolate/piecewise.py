"""Piecewise polynomials."""

import math
from typing import Any, Self

import numpy as np

import unified as un
from unified._errors import DTypeError, ShapeError
from unified._interface.shapes import as_int
from unified._numpy.arguments import ranked
from unified._ops.checks import ensure
from unified._scipy.options import Partial
from unified._tensor.tensor import Tensor, TensorLike


class PPoly(Partial):
    """The polynomial `sum(c[m, i] * (t - x[i]) ** (k - m))` of degree `k` on each interval `i`."""

    c: Tensor
    x: Tensor
    extrapolate: bool | str
    axis: int

    def __init__(
        self, c: TensorLike, x: TensorLike, extrapolate: bool | str | None = None, axis: int = 0
    ) -> None:
        op = "PPoly"
        table, knots = in_double(ranked(op, c, 2)), real_points(op, ranked(op, x, 1, 1))
        if not 0 <= as_int(op, "axis", axis) < table.ndim - 1:
            raise ShapeError(f"{op}: expected an axis from 0 to {table.ndim - 2}; got {axis}.")
        table = un.moveaxis(table, (axis, axis + 1), (0, 1))
        if 0 in table.shape[:2] or table.shape[1] != knots.size - 1:
            raise ShapeError(
                f"{op}: expected 2 or more breakpoints, and coefficients for each interval; got "
                f"{knots.size} breakpoints and the shape {table.shape}."
            )
        steps = un.diff(knots)
        ensure(un.all(steps >= 0) | un.all(steps <= 0), f"{op}: `x` must increase or decrease.")
        self._hold(table, knots.copy(), extrapolate, axis)

    @classmethod
    def construct_fast(
        cls, c: TensorLike, x: TensorLike, extrapolate: bool | str | None = None, axis: int = 0
    ) -> Self:
        """Make one without any check, from `c` as the attribute holds it."""
        made = object.__new__(cls)
        made._hold(in_double(c).copy(), in_double(x).copy(), extrapolate, axis)
        return made

    def __call__(self, x: TensorLike, nu: int = 0, extrapolate: bool | str | None = None) -> Tensor:
        """Return the derivative of order `nu` at `x`; a breakpoint belongs to the next piece."""
        points = real_points("PPoly", x)
        if as_int("PPoly", "nu", nu) < 0:
            raise ShapeError(f"PPoly: expected 0 or more as nu; got {nu}. Use `antiderivative`.")
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        if extrapolate == "periodic":
            points = self.x[0] + (points - self.x[0]) % (self.x[-1] - self.x[0])
        piece = self._piece(points)
        table = un.take(_differentiated(self.c, nu), piece, 1)
        values = _horner(table, points - un.take(self.x, piece))
        is_defined = ~un.isnan(points) if extrapolate else self._covers(points)
        values = un.where(leading(is_defined, values.ndim), values, math.nan)
        return at_axis(values, points.ndim, self.axis)

    def derivative(self, nu: int = 1) -> Self:
        """Return the derivative of order `nu`, or the antiderivative if that is negative."""
        if as_int("derivative", "nu", nu) < 0:
            return self.antiderivative(-nu)
        return self.construct_fast(_differentiated(self.c, nu), self.x, self.extrapolate, self.axis)

    def antiderivative(self, nu: int = 1) -> Self:
        """Return the antiderivative of order `nu` that is 0 at the first breakpoint."""
        if as_int("antiderivative", "nu", nu) <= 0:
            return self.derivative(-nu)
        table = self.c
        for _ in range(nu):
            table, areas = self._integrated(table)
            table[-1] = un.cumulative_sum(areas[:-1], axis=0, include_initial=True)
        extrapolate = self.extrapolate != "periodic" and self.extrapolate
        return self.construct_fast(table, self.x, extrapolate, self.axis)

    def integrate(
        self, a: TensorLike, b: TensorLike, extrapolate: bool | str | None = None
    ) -> Tensor:
        """Return the integral from `a` to `b`, or NaN if it needs a forbidden extrapolation."""
        ends = un.stack([real_points("integrate", ranked("integrate", t, 0, 0)) for t in (a, b)])
        extrapolate = self.extrapolate if extrapolate is None else extrapolate
        table, areas = self._integrated(self.c)
        total = un.zeros((), table.dtype)
        if extrapolate == "periodic":
            shifted, period = ends - self.x[0], self.x[-1] - self.x[0]
            turns = un.stop_gradient(shifted) // un.stop_gradient(period)
            ends = self.x[0] + shifted % period
            total = (turns[1] - turns[0]) * un.sum(areas, 0)
        piece = self._piece(ends)
        partial = _horner(un.take(table, piece, 1), ends - un.take(self.x, piece))
        # Only the pieces between the ends are summed, so that large ones elsewhere cancel nothing.
        places = np.arange(len(areas))
        signs = un.astype(places < piece[1], un.float64) - un.astype(places < piece[0], un.float64)
        total = total + un.sum(un.multiply_no_nan(leading(signs, areas.ndim), areas), 0)
        total = total + (partial[1] - partial[0])
        return total if extrapolate else un.where(un.all(self._covers(ends)), total, math.nan)

    def _hold(self, c: Tensor, x: Tensor, extrapolate: Any, axis: int) -> None:
        self.c, self.x, self.axis = c, x, axis
        is_periodic = extrapolate == "periodic"
        self.extrapolate = "periodic" if is_periodic else extrapolate is None or bool(extrapolate)

    def _piece(self, points: Tensor) -> Tensor:
        knots = un.stop_gradient(self.x)
        sign = un.where(knots[-1] < knots[0], -1.0, 1.0)
        found = un.searchsorted(sign * knots, sign * un.stop_gradient(points), "right")
        return un.clip(found - 1, 0, knots.size - 2)

    def _covers(self, points: Tensor) -> Tensor:
        first, last = self.x[0], self.x[-1]
        return (un.minimum(first, last) <= points) & (points <= un.maximum(first, last))

    def _integrated(self, c: Tensor) -> tuple[Tensor, Tensor]:
        """Return each piece's integral from its own start, and the value of that at its end."""
        table = un.pad(c / leading(np.arange(len(c), 0.0, -1), c.ndim), {0: (0, 1)})
        return table, _horner(table, un.diff(self.x))


def in_double(x: TensorLike) -> Tensor:
    """Return `x` in float64 or complex128, as SciPy's splines hold everything."""
    x = un.asarray(x)
    return un.asarray(x, un.complex128 if x.dtype.kind == "c" else un.float64)


def real_points(op: str, x: TensorLike) -> Tensor:
    """Return positions in float64."""
    points = in_double(x)
    if points.dtype.kind == "c":
        raise DTypeError(f"{op}: expected real positions; got complex ones.")
    return points


def leading(x: TensorLike, ndim: int) -> Tensor:
    """Return `x` so that it broadcasts along the first axes of a tensor with `ndim`."""
    x = un.asarray(x)
    return un.reshape(x, x.shape + (1,) * (ndim - x.ndim))


def at_axis(values: Tensor, count: int, axis: int) -> Tensor:
    """Return `values` with its first `count` axes, those of the points, moved to `axis`."""
    return un.moveaxis(values, tuple(range(count)), tuple(range(axis, axis + count)))


def _horner(table: Tensor, offsets: Tensor) -> Tensor:
    value, *rest = un.unstack(table)
    offsets = leading(offsets, value.ndim)
    for coefficient in rest:
        value = value * offsets + coefficient
    return value


def _differentiated(c: Tensor, nu: int) -> Tensor:
    if nu >= len(c):
        return un.zeros_like(c[:1])
    factors = [float(math.perm(power, nu)) for power in reversed(range(nu, len(c)))]
    return c[: len(factors)] * leading(np.array(factors), c.ndim) if nu else c
