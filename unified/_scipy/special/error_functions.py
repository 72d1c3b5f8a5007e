"""The error function and its relatives."""

from math import pi, sqrt

import unified as un
from unified._ops.special import log_ndtr_slope
from unified._scipy.special.expansions import voigt
from unified._scipy.special.ufuncs import composed, define, run, ufunc
from unified._tensor.tensor import Tensor, TensorLike


def erf(z: TensorLike, /) -> Tensor:
    """Return the error function."""
    return composed("erf", z)


def erfc(z: TensorLike, /) -> Tensor:
    """Return `1 - erf(z)`, accurate also where that is tiny."""
    return composed("erfc", z)


def erfinv(y: TensorLike, /) -> Tensor:
    """Return the inverse of `erf`: infinite at -1 and 1, and NaN beyond."""
    return composed("erfinv", y)


def erfcinv(y: TensorLike, /) -> Tensor:
    """Return the inverse of `erfc`: infinite at 0 and 2, and NaN beyond."""
    return composed("erfcinv", y)


def ndtr(x: TensorLike, /) -> Tensor:
    """Return the standard normal distribution function."""
    return composed("ndtr", x)


def log_ndtr(x: TensorLike, /) -> Tensor:
    """Return `log(ndtr(x))`, accurate in both tails."""
    return composed("log_ndtr", x)


def ndtri(p: TensorLike, /) -> Tensor:
    """Return the inverse of `ndtr`: infinite at 0 and 1, and NaN beyond."""
    return composed("ndtri", p)


def ndtri_exp(y: TensorLike, /) -> Tensor:
    """Return the inverse of `log_ndtr`, accurate also where `exp(y)` underflows."""
    return ufunc("ndtri_exp", y)


def erfcx(x: TensorLike, /) -> Tensor:
    """Return `exp(x**2) * erfc(x)`, without overflow for a large `x`."""
    return ufunc("erfcx", x)


def erfi(z: TensorLike, /) -> Tensor:
    """Return `-1j * erf(1j * z)`, which is real for a real `z`."""
    return ufunc("erfi", z)


def dawsn(x: TensorLike, /) -> Tensor:
    """Return Dawson's integral, `sqrt(pi) / 2 * exp(-x**2) * erfi(x)`."""
    return ufunc("dawsn", x)


def wofz(z: TensorLike, /) -> Tensor:
    """Return Faddeeva's function, `exp(-z**2) * erfc(-1j * z)`."""
    return ufunc("wofz", z)


def voigt_profile(x: TensorLike, sigma: TensorLike, gamma: TensorLike, /) -> Tensor:
    """Return the density of the sum of a normal and a Cauchy variable; either scale may be 0."""
    return ufunc("voigt_profile", x, sigma, gamma)


def _voigt(z: Tensor, sigma: TensorLike, order: int) -> Tensor:
    result: Tensor = run("voigt", z, un.asarray(sigma, un.real(z).dtype), order=order)
    return result


def _wofz_slope(z: Tensor) -> Tensor:
    return sqrt(pi) * _voigt(z, sqrt(0.5), 1)


def _erfcx_slope(y: Tensor, x: Tensor) -> Tensor:
    slope = 1j * _wofz_slope(1j * x)
    if x.dtype.kind == "c":
        return slope
    return un.where(x < 1, 2 * x * y - 2 / sqrt(pi), un.where(x == un.inf, 0, un.real(slope)))


def _dawsn_slope(y: Tensor, x: Tensor) -> Tensor:
    slope = sqrt(pi) / 2j * (_wofz_slope(x + 0j) + 2 * x * un.exp(-x * x))
    slope = slope if x.dtype.kind == "c" else un.where(un.isinf(x), 0, un.real(slope))
    return un.where(un.abs(x) < 1, 1 - 2 * x * y, slope)


# The first four serve complex numbers only.
define("erf", lambda y, z: 2 / sqrt(pi) * un.exp(-z * z))
define("erfc", lambda y, z: -2 / sqrt(pi) * un.exp(-z * z))
define("ndtr", lambda y, z: un.exp(-z * z / 2) / sqrt(2 * pi))
define("log_ndtr", lambda y, z: un.exp(-z * z / 2 - y) / sqrt(2 * pi))
define("ndtri_exp", lambda x, y: 1 / log_ndtr_slope(x))
define("erfi", lambda y, z: 2 / sqrt(pi) * un.exp(z * z))
define("erfcx", _erfcx_slope)
define("dawsn", _dawsn_slope)
define("wofz", lambda y, z: _wofz_slope(z))
# The profile obeys the heat equation, which gives its slope in sigma.
define(
    "voigt_profile",
    lambda y, x, sigma, gamma: un.real(_voigt(x + 1j * gamma, sigma, 1)),
    lambda y, x, sigma, gamma: sigma * un.real(_voigt(x + 1j * gamma, sigma, 2)),
    lambda y, x, sigma, gamma: -un.imag(_voigt(x + 1j * gamma, sigma, 1)),
)
define(
    "voigt",
    lambda y, z, sigma, order: _voigt(z, sigma, order + 1),
    lambda y, z, sigma, order: sigma * _voigt(z, sigma, order + 2),
    kernel=voigt,
)
