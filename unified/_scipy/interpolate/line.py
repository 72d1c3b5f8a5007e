"""`interp1d`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import unified as un
from unified._errors import DTypeError, ShapeError
from unified._interface.shapes import as_axis
from unified._numpy.arguments import inexact, ranked
from unified._numpy.calculus import interp
from unified._ops.checks import ensure
from unified._scipy.interpolate import slopes
from unified._scipy.interpolate.cubic import Samples
from unified._scipy.interpolate.piecewise import PPoly, at_axis, in_double, leading
from unified._scipy.options import lacks
from unified._tensor.tensor import Tensor, TensorLike

_STEPS = ("nearest", "nearest-up", "previous", "next")
_DEGREES = {"zero": 0, "slinear": 1, "cubic": 3}


class interp1d:
    """The function through the points, of any `kind` but the splines of degree 2, or above 3."""

    def __init__(
        self,
        x: TensorLike,
        y: TensorLike,
        kind: str | int = "linear",
        axis: int = -1,
        copy: bool = True,
        bounds_error: bool | None = None,
        fill_value: Any = math.nan,
        assume_sorted: bool = False,
    ) -> None:
        op = "interp1d"
        x, y = ranked(op, x, 1, 1), inexact(ranked(op, y, 1))
        self.axis = as_axis(op, axis, y.ndim)
        degree = _DEGREES.get(kind) if isinstance(kind, str) else kind
        if kind not in ("linear", *_STEPS) and degree not in _DEGREES.values():
            lacks(op, f"kind={kind!r}")
        if not (degree or 0) < x.size == y.shape[self.axis]:
            raise ShapeError(
                f"{op}: expected {(degree or 0) + 1} or more points, and as many values along axis "
                f"{axis}; got {x.shape} and {y.shape}."
            )
        if x.dtype.kind == "c":
            raise DTypeError(f"{op}: expected real positions; got complex ones.")
        if assume_sorted:
            ensure(x[:-1] <= x[1:], f"{op}: `x` must be sorted if assume_sorted is true.")
            self.x, self.y = x.copy(), y.copy()
        else:
            order = un.argsort(x)
            self.x, self.y = un.take(x, order), un.take(y, order, self.axis)
        self._extrapolates = isinstance(fill_value, str) and fill_value == "extrapolate"
        if self._extrapolates and bounds_error:
            raise ShapeError(f"{op}: expected bounds_error or fill_value='extrapolate'; got both.")
        self.bounds_error = not self._extrapolates if bounds_error is None else bounds_error
        self.fill_value = fill_value
        self._curve = self._curve_of(kind, degree)

    def __call__(self, x: TensorLike) -> Tensor:
        """Return the values at `x`, whose axes take the place of `axis`."""
        points = inexact(x)
        values = self._curve(points)
        if not self._extrapolates:
            is_below, is_above = points < self.x[0], points > self.x[-1]
            if self.bounds_error:
                ensure(~(is_below | is_above), "interp1d: a point is outside the range of `x`.")
            else:
                fill = self.fill_value
                fills = fill if isinstance(fill, tuple) and len(fill) == 2 else (fill, fill)
                for is_out, value in zip((is_below, is_above), fills, strict=True):
                    values = filled(values, is_out, value)
        return at_axis(values, points.ndim, self.axis)

    def _curve_of(self, kind: str | int, degree: int | None) -> Callable[[Tensor], Tensor]:
        x, y = inexact(self.x), un.moveaxis(self.y, self.axis, 0)
        if kind in _STEPS:
            return partial(_stepped, kind, x, y)
        if degree == 0:
            return lambda t: filled(
                un.take(in_double(y), _last_up_to(x, t), 0), un.isnan(t), math.nan
            )
        if degree is not None:
            samples = Samples("interp1d", x, y, 0)
            if degree == 1:
                return PPoly.construct_fast(un.stack([samples.chords, samples.y[:-1]]), x)
            dydx = slopes.smoothest(samples.widths, samples.chords, None, None)
            return PPoly.construct_fast(samples.cubics(dydx), x)
        # SciPy makes this choice too, which shows at repeated knots and beside NaN.
        if y.ndim == 1 and x.dtype == y.dtype == un.float64 and not self._extrapolates:
            return lambda points: interp(points, x, y)
        return partial(_linear, x, y)


def filled(values: Tensor, is_outside: Tensor, fill: TensorLike) -> Tensor:
    """Return `values` with `fill` at some points, which lie along the first axes."""
    fill = un.asarray(fill, values.dtype)
    shape = values.shape[is_outside.ndim :]
    fill = un.broadcast_to(un.reshape(fill, ()) if fill.size == 1 else fill, shape)
    return un.where(leading(is_outside, values.ndim), fill, values)


def _last_up_to(x: Tensor, points: Tensor) -> Tensor:
    return un.maximum(un.searchsorted(x, points, "right") - 1, 0)


def _stepped(kind: str, x: Tensor, y: Tensor, points: Tensor) -> Tensor:
    if kind == "previous":
        return filled(un.take(y, _last_up_to(x, points), 0), points < x[0], math.nan)
    if kind == "next":
        index = un.minimum(un.searchsorted(x, points), x.size - 1)
        return filled(un.take(y, index, 0), points > x[-1], math.nan)
    side = "left" if kind == "nearest" else "right"
    return un.take(y, un.searchsorted(x[:-1] / 2 + x[1:] / 2, points, side), 0)


def _linear(x: Tensor, y: Tensor, points: Tensor) -> Tensor:
    high = un.minimum(un.maximum(un.searchsorted(x, points), 1), x.size - 1)
    start, first = un.take(x, high - 1), un.take(y, high - 1, 0)
    share = leading((points - start) / (un.take(x, high) - start), first.ndim)
    return (1 - share) * first + share * un.take(y, high, 0)
