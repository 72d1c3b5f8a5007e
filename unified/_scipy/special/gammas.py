"""The gamma function and its relatives."""

import math
from functools import partial

import scipy.special

import unified as un
from unified._errors import DomainError
from unified._ops.checks import ensure
from unified._scipy.special.expansions import complex_polygamma
from unified._scipy.special.ufuncs import composed, define, run, run_in_double, ufunc
from unified._tensor.tensor import Tensor, TensorLike


def gamma(z: TensorLike, /) -> Tensor:
    """Return the gamma function."""
    return composed("gamma", z)


def rgamma(z: TensorLike, /) -> Tensor:
    """Return `1 / gamma(z)`, which is 0 at the poles."""
    return composed("rgamma", z)


def gammaln(x: TensorLike, /) -> Tensor:
    """Return `log(abs(gamma(x)))`, which is inf at the poles."""
    return composed("gammaln", x)


def gammasgn(x: TensorLike, /) -> Tensor:
    """Return the sign of `gamma(x)`, which is NaN at the negative integers."""
    return composed("gammasgn", x)


def psi(z: TensorLike, /) -> Tensor:
    """Return the derivative of the logarithm of `gamma`."""
    return composed("psi", z)


def beta(a: TensorLike, b: TensorLike, /) -> Tensor:
    """Return `gamma(a) * gamma(b) / gamma(a + b)`."""
    return composed("beta", a, b)


def betaln(a: TensorLike, b: TensorLike, /) -> Tensor:
    """Return `log(abs(beta(a, b)))`."""
    return composed("betaln", a, b)


def multigammaln(a: TensorLike, d: int) -> Tensor:
    """Return `gammaln` in `d` dimensions, where `a` must exceed `(d - 1) / 2`."""
    if d != int(d) or d < 0:
        raise DomainError(f"multigammaln: expected a whole number of dimensions; got {d}.")
    a, d = un.asarray(a) * 1.0, int(d)
    ensure(~(a <= (d - 1) / 2), f"multigammaln: expected `a` above (d - 1) / 2 = {(d - 1) / 2}.")
    terms = gammaln(a[..., None] - un.arange(d, dtype=a.dtype) / 2)
    return d * (d - 1) / 4 * math.log(math.pi) + un.sum(terms, axis=-1)


def loggamma(z: TensorLike, /) -> Tensor:
    """Return the principal logarithm of `gamma`, which is NaN for a real `z` below 0."""
    return ufunc("loggamma", z)


def polygamma(n: TensorLike, x: TensorLike) -> Tensor:
    """Return the `n`th derivative of `psi`; `n` may be an array."""
    return run_in_double("polygamma", partial(run, "polygamma"), n, x)


def zeta(x: TensorLike, q: TensorLike | None = None) -> Tensor:
    """Return Hurwitz's zeta function, which differentiates in `q`, or without `q` Riemann's."""
    if q is None:
        return ufunc("zeta", x, using=partial(run, "riemann_zeta"), like="psi")
    return ufunc("zeta", x, q, like="poch")


def rgamma_slope(z: Tensor) -> Tensor:
    """Return the derivative of `rgamma`, also at the poles of `gamma`."""
    mirror = 1 - z
    reflected = gamma(mirror) * (un.cos(math.pi * z) - un.sin(math.pi * z) / math.pi * psi(mirror))
    is_near_pole = (un.real(z) < 0.5) & (un.abs(z - un.round(un.real(z))) < 0.1)
    return un.where(is_near_pole, reflected, -rgamma(z) * psi(z))


define("gamma", lambda y, z: y * psi(z))
define("rgamma", lambda y, z: rgamma_slope(z))
define("loggamma", lambda y, z: psi(z))
define("psi", lambda y, z: run("complex_polygamma", z, order=1))
define(
    "complex_polygamma",
    lambda y, z, order: run("complex_polygamma", z, order=order + 1),
    kernel=complex_polygamma,
)
define("polygamma", "n", lambda y, n, x: polygamma(n + 1, x), kernel=scipy.special.polygamma)
define("zeta", "x", lambda y, x, q: -x * zeta(x + 1, q), kernel=scipy.special.zeta)
define("riemann_zeta", "x", kernel=scipy.special.zeta)
