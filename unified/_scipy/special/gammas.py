"""The gamma function and its relatives."""

import math

import unified as un
from unified._errors import DomainError
from unified._scipy.special.ufuncs import composed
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
    """Return the logarithm of the gamma function of dimension `d`; NaN unless `a > (d - 1) / 2`."""
    if d != int(d) or d < 0:
        raise DomainError(f"multigammaln: expected a whole number of dimensions; got {d}.")
    a, d = un.asarray(a), int(d)
    a = a * 1.0
    terms = gammaln(a[..., None] - un.arange(d, dtype=a.dtype) / 2)
    total = d * (d - 1) / 4 * math.log(math.pi) + un.sum(terms, axis=-1)
    return total * un.where(a > (d - 1) / 2, un.ones_like(total), math.nan)
