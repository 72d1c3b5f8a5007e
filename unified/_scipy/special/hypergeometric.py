"""Hypergeometric functions and orthogonal polynomials, which differentiate in the last argument."""

import unified as un
from unified._scipy.special.ufuncs import define, run, ufunc
from unified._tensor.tensor import Tensor, TensorLike


def hyp1f1(a: TensorLike, b: TensorLike, x: TensorLike, /) -> Tensor:
    """Return Kummer's confluent hypergeometric function."""
    return ufunc("hyp1f1", a, b, x)


def hyp2f1(a: TensorLike, b: TensorLike, c: TensorLike, z: TensorLike, /) -> Tensor:
    """Return Gauss's hypergeometric function."""
    return ufunc("hyp2f1", a, b, c, z)


def eval_legendre(n: TensorLike, x: TensorLike, /) -> Tensor:
    """Return Legendre's polynomial of degree `n` at `x`."""
    return ufunc("eval_legendre", n, x)


def eval_chebyt(n: TensorLike, x: TensorLike, /) -> Tensor:
    """Return Chebyshev's polynomial of the first kind and degree `n` at `x`."""
    return ufunc("eval_chebyt", n, x)


def eval_hermite(n: TensorLike, x: TensorLike, /) -> Tensor:
    """Return the physicists' Hermite polynomial of degree `n` at `x`."""
    return ufunc("eval_hermite", n, x)


def eval_laguerre(n: TensorLike, x: TensorLike, /) -> Tensor:
    """Return Laguerre's polynomial of degree `n` at `x`."""
    return ufunc("eval_laguerre", n, x)


def _lowered(name: str, n: Tensor, alpha: TensorLike, x: Tensor) -> Tensor:
    """Return a polynomial of one degree less, from a family with a parameter; for degree 0, 0."""
    return un.where(n == 0, 0, run(name, n - 1, un.asarray(alpha, un.real(x).dtype), x))


def _hyp1f1_slope(y: Tensor, a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    # A polynomial may end just short of a pole in b.
    return un.where(a == 0, 0, a / b * un.where(a == -1, 1, hyp1f1(a + 1, b + 1, x)))


def _hyp2f1_slope(y: Tensor, a: Tensor, b: Tensor, c: Tensor, z: Tensor) -> Tensor:
    return un.where(a * b == 0, 0, a * b / c * hyp2f1(a + 1, b + 1, c + 1, z))


define("hyp1f1", "a", "b", _hyp1f1_slope)
define("hyp2f1", "a", "b", "c", _hyp2f1_slope)
define(
    "eval_legendre",
    "the degree",
    lambda y, n, x: _lowered("eval_gegenbauer", un.maximum(n, -n - 1), 1.5, x),
)
define(
    "eval_chebyt", "the degree", lambda y, n, x: abs(n) * _lowered("eval_gegenbauer", abs(n), 1, x)
)
define(
    "eval_hermite", "the degree", lambda y, n, x: un.multiply_no_nan(2 * n, eval_hermite(n - 1, x))
)
define("eval_laguerre", "the degree", lambda y, n, x: -_lowered("eval_genlaguerre", n, 1, x))
define(
    "eval_gegenbauer",
    "the degree",
    "alpha",
    lambda y, n, alpha, x: 2 * alpha * _lowered("eval_gegenbauer", n, alpha + 1, x),
)
define(
    "eval_genlaguerre",
    "the degree",
    "alpha",
    lambda y, n, alpha, x: -_lowered("eval_genlaguerre", n, alpha + 1, x),
)
