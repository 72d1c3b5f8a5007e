"""Expressions that several distributions share, in forms that keep their digits."""

import math

import unified as un
from unified._numpy.polynomials import horner
from unified._tensor.tensor import Tensor

LOG_TWO = math.log(2)
LOG_TWO_PI = math.log(2 * math.pi)


def normal_logpdf(z: Tensor) -> Tensor:
    """Return the logarithm of the standard normal density."""
    return -(un.square(z) + LOG_TWO_PI) / 2


def log_complement(log: Tensor) -> Tensor:
    """Return log(1 - p), given log(p)."""
    return un.where(log > -LOG_TWO, un.log(-un.expm1(log)), un.log1p(-un.exp(log)))


def log1p_square(x: Tensor) -> Tensor:
    """Return log(1 + x**2), also where the square overflows."""
    return un.where(un.abs(x) > 1e10, 2 * un.log(un.abs(x)), un.log1p(un.square(x)))


def log1p_ratio(x: Tensor) -> Tensor:
    """Return log(1 + x) / x, which is smooth at 0."""
    series = horner([1 / k for k in range(12, 0, -1)], -x)
    return un.where(un.abs(x) < 0.03, series, un.log1p(x) / x)


def is_count(x: Tensor) -> Tensor:
    """Tell which elements are among 0, 1, 2..."""
    return (x >= 0) & (x == un.floor(x))


def nan_unless(is_valid: Tensor, value: Tensor) -> Tensor:
    """Return `value`, or NaN. A product makes the gradient NaN too, where a choice makes it 0."""
    return value * un.where(is_valid, un.asarray(1, value.dtype), math.nan)
