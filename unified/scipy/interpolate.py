"""Functions of `scipy.interpolate`."""

from unified._scipy.interpolate.cubic import (
    Akima1DInterpolator,
    CubicHermiteSpline,
    CubicSpline,
    PchipInterpolator,
    pchip_interpolate,
)
from unified._scipy.interpolate.grid import RegularGridInterpolator
from unified._scipy.interpolate.line import interp1d
from unified._scipy.interpolate.piecewise import PPoly

__all__ = [
    "Akima1DInterpolator",
    "CubicHermiteSpline",
    "CubicSpline",
    "PPoly",
    "PchipInterpolator",
    "RegularGridInterpolator",
    "interp1d",
    "pchip_interpolate",
]
