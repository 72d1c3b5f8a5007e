"""Our versions of interpolants that SciPy has built from constants."""

import math
from typing import Any

import numpy as np

import unified as un
from unified._errors import ShapeError
from unified._ops.checks import ensure
from unified._scipy.interpolate.grid import RegularGridInterpolator
from unified._scipy.interpolate.line import interp1d
from unified._scipy.interpolate.piecewise import PPoly, real_points
from unified._tensor.tensor import Tensor, TensorLike

_EXTENSIONS = ("extrapolate", "zeros", "raise", "const")


def counterpart(thing: Any) -> Any:
    """Return an object of ours with the methods of one of SciPy's, or None."""
    from scipy import interpolate as theirs

    def acts_as(kind: type) -> bool:  # a user's subclass may have changed what a call does
        return isinstance(thing, kind) and type(thing).__call__ is kind.__call__

    if acts_as(theirs.BPoly):
        thing = theirs.PPoly.from_bernstein_basis(thing)
    if acts_as(theirs.PPoly):
        return PPoly.construct_fast(thing.c, thing.x, thing.extrapolate, thing.axis)
    if acts_as(theirs.BSpline):
        return _in_pieces(thing)
    if acts_as(theirs.UnivariateSpline):
        knots, c = thing.get_knots(), thing.get_coeffs()
        degree = len(c) - len(knots) + 1
        spline = theirs.BSpline(np.pad(knots, degree, "edge"), c, degree)
        return _Fitted(_in_pieces(spline), thing.ext)
    if acts_as(theirs.interp1d):
        return _line(thing)
    if acts_as(theirs.RegularGridInterpolator):
        settings = thing.method, thing.bounds_error, thing.fill_value
        return RegularGridInterpolator(thing.grid, thing.values, *settings)
    return None


class _BasisSpline(PPoly):
    """A `BSpline`, which integrates as 0 where it does not extrapolate."""

    def integrate(
        self, a: TensorLike, b: TensorLike, extrapolate: bool | str | None = None
    ) -> Tensor:
        if not (self.extrapolate if extrapolate is None else extrapolate):
            a, b = self._clipped(a), self._clipped(b)
        return super().integrate(a, b, extrapolate)

    def _clipped(self, t: TensorLike) -> Tensor:
        t = un.asarray(t)
        return un.where(t < self.x[0], self.x[0], un.where(t > self.x[-1], self.x[-1], t))


class _Fitted:
    """A `UnivariateSpline`."""

    def __init__(self, pieces: _BasisSpline, ext: int) -> None:
        self._pieces, self._ext = pieces, ext

    def __call__(self, x: TensorLike, nu: int = 0, ext: int | str | None = None) -> Tensor:
        ext = self._ext if ext is None else ext
        if ext not in (*_EXTENSIONS, *range(len(_EXTENSIONS))):
            raise ShapeError(
                f"UnivariateSpline: expected one of {_EXTENSIONS} as ext; got {ext!r}."
            )
        how = ext if isinstance(ext, str) else _EXTENSIONS[ext]
        points, knots = real_points("UnivariateSpline", x), self._pieces.x
        is_outside = (points < knots[0]) | (points > knots[-1])
        if how == "raise":
            ensure(~is_outside, "UnivariateSpline: a point is outside the knots.")
        # FITPACK extrapolates derivatives even so.
        values = self._pieces(self._pieces._clipped(points) if how == "const" and not nu else x, nu)
        return un.where(is_outside, 0, values) if how == "zeros" else values

    def integral(self, a: TensorLike, b: TensorLike) -> Tensor:
        return self._pieces.integrate(a, b, extrapolate=False)

    def derivatives(self, x: TensorLike) -> Tensor:
        return un.stack([self(x, nu, "raise") for nu in range(len(self._pieces.c))])


def _in_pieces(spline: Any) -> _BasisSpline:
    """`PPoly.from_spline` would not do: it takes no vector values, and keeps the outer knots."""
    degree = spline.k
    knots = spline.t[degree : len(spline.t) - degree]
    taylor = [
        np.moveaxis(spline(knots[:-1], nu, extrapolate=True), spline.axis, 0) / math.factorial(nu)
        for nu in range(degree, -1, -1)
    ]
    return _BasisSpline.construct_fast(np.stack(taylor), knots, spline.extrapolate, spline.axis)


def _line(line: Any) -> interp1d:
    fill: Any = "extrapolate"
    if not line._extrapolate:
        sides = line._fill_value_below, line._fill_value_above  # which SciPy has flattened
        shape = tuple(np.delete(line.y.shape, line.axis))
        fill = tuple([side.reshape(shape) if side.size > 1 else side for side in sides])
    degree = line._spline.k if line._kind == "spline" else None
    kind = line._kind if degree is None else degree
    return interp1d(line.x, line.y, kind, line.axis, True, line.bounds_error, fill, True)
