"""Exponential, trigonometric and elliptic integrals, and Lambert's function."""

from functools import partial
from math import pi

import numpy as np
import scipy.special

import unified as un
from unified._scipy.special.hypergeometric import hyp2f1
from unified._scipy.special.spherical import spherical_jn
from unified._scipy.special.ufuncs import define, run, run_in_double, ufunc, ufunc_outputs
from unified._tensor.tensor import Tensor, TensorLike


def expi(x: TensorLike, /) -> Tensor:
    """Return the exponential integral Ei, whose derivative is `exp(x) / x`."""
    return ufunc("expi", x)


def exp1(z: TensorLike, /) -> Tensor:
    """Return the integral of `exp(-t) / t` from `z` to infinity."""
    return ufunc("exp1", z)


def expn(n: TensorLike, x: TensorLike, /) -> Tensor:
    """Return the integral of `exp(-x * t) / t**n` from 1 to infinity, for a whole `n`."""
    return ufunc("expn", n, x)


def ellipk(m: TensorLike, /) -> Tensor:
    """Return the complete elliptic integral of the first kind: inf at 1, and NaN beyond."""
    return ufunc("ellipk", m)


def ellipe(m: TensorLike, /) -> Tensor:
    """Return the complete elliptic integral of the second kind, which is NaN beyond 1."""
    return ufunc("ellipe", m)


def sici(x: TensorLike, /) -> tuple[Tensor, ...]:
    """Return the sine integral and the cosine integral."""
    return ufunc_outputs("sici", x)


def fresnel(z: TensorLike, /) -> tuple[Tensor, ...]:
    """Return Fresnel's sine integral and cosine integral."""
    return ufunc_outputs("fresnel", z)


def lambertw(z: TensorLike, k: TensorLike = 0, tol: float = 1e-8) -> Tensor:
    """Return the complex `w` on branch `k` at which `w * exp(w)` is `z`."""
    on_host = partial(run, "lambertw", tol=float(tol))
    return run_in_double("lambertw", lambda z, k: on_host(z + 0j, k), z, k, takes_complex=True)


def _expn_slope(y: Tensor, n: Tensor, x: Tensor) -> Tensor:
    return -un.where(n < 1, y + y / x, expn(un.maximum(un.trunc(n) - 1, 0), x))


# Near 0 the usual quotients cancel, and hypergeometric series take their place.
def _ellipk_slope(k: Tensor, m: Tensor) -> Tensor:
    usual = (ellipe(m) / (1 - m) - k) / (2 * m)
    return un.where(un.abs(m) < 0.5, pi / 8 * hyp2f1(1.5, 1.5, 2, m), usual)


def _ellipe_slope(e: Tensor, m: Tensor) -> Tensor:
    return un.where(un.abs(m) < 0.5, -pi / 8 * hyp2f1(0.5, 1.5, 2, m), (e - ellipk(m)) / (2 * m))


define("expi", lambda y, x: un.exp(x) / x)
define("exp1", lambda y, z: -un.exp(-z) / z)
define("expn", "the order", _expn_slope)
define("ellipk", _ellipk_slope)
define("ellipe", _ellipe_slope)
define("sici", lambda y, x: (spherical_jn(0, x), un.cos(x) / x))
define("fresnel", lambda y, z: (un.sin(pi / 2 * z * z), un.cos(pi / 2 * z * z)))
define(
    "lambertw",
    lambda w, z, k, tol: un.exp(-w) / (1 + w),
    "the branch",
    kernel=lambda z, k, tol: scipy.special.lambertw(z, k.astype(np.int64), tol),
)
