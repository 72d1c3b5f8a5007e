"""The error function and its relatives."""

from unified._ops.special import log_ndtr_slope
from unified._scipy.special.ufuncs import composed, define, ufunc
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


define("ndtri_exp", lambda x, y: 1 / log_ndtr_slope(x))
