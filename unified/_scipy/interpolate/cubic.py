"""Cubic splines through given points."""

from collections.abc import Iterable
from typing import Any

import unified as un
from unified._errors import DTypeError, ShapeError
from unified._interface.shapes import as_axis, as_option
from unified._numpy.arguments import ranked
from unified._ops.checks import ensure
from unified._scipy.interpolate import slopes
from unified._scipy.interpolate.piecewise import PPoly, in_double, leading, real_points
from unified._tensor.tensor import Tensor, TensorLike

_ORDERS = {"clamped": 1, "natural": 2}  # of the derivative that is 0
_PERIODIC_TOLERANCE = 1e-15  # as in SciPy


class Samples:
    """Values at increasing knots, along the first axis, and the chords between them."""

    def __init__(self, op: str, x: TensorLike, y: TensorLike, axis: int) -> None:
        self.x, values = real_points(op, ranked(op, x, 1, 1)).copy(), in_double(ranked(op, y, 1))
        self.axis = as_axis(op, axis, values.ndim)
        self.y = un.moveaxis(values, self.axis, 0)
        if not 2 <= self.x.size == len(self.y):
            raise ShapeError(
                f"{op}: expected 2 or more knots, and as many values along axis {axis}; got "
                f"{self.x.shape} and {values.shape}."
            )
        self.widths = leading(un.diff(self.x), values.ndim)
        are_sorted = (self.widths > 0) & un.isfinite(self.widths)
        ensure(are_sorted, f"{op}: `x` must be finite and strictly increasing.")
        self.chords = un.diff(self.y, axis=0) / self.widths

    def cubics(self, dydx: Tensor) -> Tensor:
        """Return the coefficients of the pieces that have these slopes at the knots."""
        start, end = dydx[:-1] - self.chords, dydx[1:] - self.chords
        highest = (start + end) / self.widths / self.widths
        return un.stack([highest, -(2 * start + end) / self.widths, dydx[:-1], self.y[:-1]])


class CubicHermiteSpline(PPoly):
    """The piecewise cubic with the values `y` and the slopes `dydx` at the increasing knots `x`."""

    def __init__(
        self,
        x: TensorLike,
        y: TensorLike,
        dydx: TensorLike,
        axis: int = 0,
        extrapolate: bool | str | None = None,
    ) -> None:
        op, y, dydx = "CubicHermiteSpline", un.asarray(y), in_double(dydx)
        if y.shape != dydx.shape:
            raise ShapeError(f"{op}: expected the shape {y.shape} as dydx; got {dydx.shape}.")
        samples = _finite_samples(op, x, y, axis)
        ensure(un.isfinite(dydx), f"{op}: `dydx` must be finite.")
        self._join(samples, un.moveaxis(dydx, samples.axis, 0), extrapolate)

    def _join(self, samples: Samples, dydx: Tensor, extrapolate: bool | str | None) -> None:
        self._hold(samples.cubics(dydx), samples.x, extrapolate, samples.axis)


class CubicSpline(CubicHermiteSpline):
    """The piecewise cubic through the points that has a continuous second derivative."""

    def __init__(
        self,
        x: TensorLike,
        y: TensorLike,
        axis: int = 0,
        bc_type: Any = "not-a-knot",
        extrapolate: bool | str | None = None,
    ) -> None:
        samples = _finite_samples("CubicSpline", x, y, axis)
        ends = [bc_type] * 2 if isinstance(bc_type, str) else list(bc_type)
        if len(ends) != 2:
            raise ShapeError(f"CubicSpline: expected a bc_type for 2 ends; got {len(ends)}.")
        if all(isinstance(end, str) and end == "periodic" for end in ends):
            gap, size = un.abs(samples.y[0] - samples.y[-1]), un.abs(samples.y[-1])
            ensure(
                gap <= _PERIODIC_TOLERANCE * (1 + size),
                "CubicSpline: the first and last `y` must be equal if bc_type is 'periodic'.",
            )
            dydx = slopes.periodic(samples.widths, samples.chords)
            extrapolate = "periodic" if extrapolate is None else extrapolate
        else:
            first, last = (_end(end, samples.y.shape[1:]) for end in ends)
            dydx = slopes.smoothest(samples.widths, samples.chords, first, last)
        self._join(samples, dydx, extrapolate)


class PchipInterpolator(CubicHermiteSpline):
    """The piecewise cubic through real points that is monotone between each two of them."""

    def __init__(
        self, x: TensorLike, y: TensorLike, axis: int = 0, extrapolate: bool | str | None = None
    ) -> None:
        samples = _real_samples("PchipInterpolator", x, y, axis)
        self._join(samples, slopes.monotone(samples.widths, samples.chords), extrapolate)


class Akima1DInterpolator(CubicHermiteSpline):
    """Akima's piecewise cubic through real points, which by default is NaN outside them."""

    def __init__(
        self,
        x: TensorLike,
        y: TensorLike,
        axis: int = 0,
        *,
        method: str = "akima",
        extrapolate: bool | None = None,
    ) -> None:
        op = "Akima1DInterpolator"
        is_modified = as_option(op, "method", method, ("akima", "makima")) == "makima"
        samples = _real_samples(op, x, y, axis)
        dydx = slopes.akima(samples.chords, is_modified=is_modified)
        self._join(samples, dydx, extrapolate or False)


def pchip_interpolate(
    xi: TensorLike, yi: TensorLike, x: TensorLike, der: int | Iterable[int] = 0, axis: int = 0
) -> Tensor | list[Tensor]:
    """Return a derivative of the `PchipInterpolator` at `x`, or a list for several orders."""
    spline = PchipInterpolator(xi, yi, axis)
    if isinstance(der, Iterable):
        return [spline.derivative(nu)(x) for nu in der]
    return spline.derivative(der)(x)


def _finite_samples(op: str, x: TensorLike, y: TensorLike, axis: int) -> Samples:
    samples = Samples(op, x, y, axis)
    ensure(un.isfinite(samples.y), f"{op}: `y` must be finite.")
    return samples


def _real_samples(op: str, x: TensorLike, y: TensorLike, axis: int) -> Samples:
    samples = _finite_samples(op, x, y, axis)
    if samples.y.dtype.kind == "c":
        raise DTypeError(f"{op}: expected a real `y`. Interpolate its two parts separately.")
    return samples


def _end(condition: Any, shape: tuple[int, ...]) -> slopes.End:
    if isinstance(condition, str):
        as_option("CubicSpline", "the bc_type of one end", condition, ("not-a-knot", *_ORDERS))
        return (_ORDERS[condition], un.zeros(shape)) if condition in _ORDERS else None
    if not isinstance(condition, tuple | list) or len(condition) != 2 or condition[0] not in (1, 2):
        raise ShapeError(
            "CubicSpline: expected a name, or an order of 1 or 2 and a value, as the bc_type of "
            f"one end; got {condition!r}."
        )
    value = in_double(condition[1])
    if value.shape != shape:
        raise ShapeError(
            f"CubicSpline: expected a value of the shape {shape} in bc_type; got {value.shape}."
        )
    return condition[0], value
