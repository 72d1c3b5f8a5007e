"""The records of `scipy.interpolate`."""

from typing import Any

import numpy as np

from .record import SciPyRecord

_X, _Y, _POINTS = [0.0, 0.7, 1.5, 2.6], [0.3, 1.1, 1.4, -0.6], [0.3, 1.1, 2.2]
_SAMPLES = (_X, _Y, _POINTS)
_EDGES = (_X, [1.0, 1.0, 1.0, 2.0], [-1.0, 0.0, 0.7, 2.6, 3.0, np.nan])


def _through_points(name: str, **options: Any) -> None:
    SciPyRecord(
        f"scipy.interpolate.{name}",
        lambda sp, x, y, t: getattr(sp.interpolate, name)(x, y, **options)(t),
        [_SAMPLES],
        [_EDGES],
    )


def _piecewise(sp: Any, c: Any, x: Any, t: Any) -> Any:
    p = sp.interpolate.PPoly(c, x)
    return np.stack([p(t, 1), p.antiderivative()(t), p.integrate(0.1, t)])


_through_points("Akima1DInterpolator")
_through_points("CubicSpline", bc_type=("not-a-knot", (2, 0.5)))
_through_points("PchipInterpolator")
_through_points("interp1d", fill_value="extrapolate")
SciPyRecord(
    "scipy.interpolate.pchip_interpolate",
    lambda sp, y: sp.interpolate.pchip_interpolate(_X, y, _POINTS, 1),
    [(_Y,)],
)
SciPyRecord(
    "scipy.interpolate.CubicHermiteSpline",
    lambda sp, x, y, dydx, t: sp.interpolate.CubicHermiteSpline(x, y, dydx)(t),
    [([0.0, 0.7], [0.3 + 1j, 1.1], [0.5, -1j], 0.3)],
)
SciPyRecord("scipy.interpolate.PPoly", _piecewise, [([_Y[:2], _Y[2:], _X[2:]], _X[:3], 1.1)])
SciPyRecord(
    "scipy.interpolate.RegularGridInterpolator",
    lambda sp, x, v, t: sp.interpolate.RegularGridInterpolator((x, [1.0, 0.0]), v)(t),
    [([0.0, 0.7], [_Y[:2], _Y[2:]], [0.3, 0.6])],
)
