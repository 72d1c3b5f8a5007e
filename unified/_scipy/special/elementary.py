"""Functions that are a few exponentials and logarithms."""

from unified._scipy.special.ufuncs import composed
from unified._tensor.tensor import Tensor, TensorLike


def expit(x: TensorLike, /) -> Tensor:
    """Return `1 / (1 + exp(-x))`, accurate in both tails."""
    return composed("expit", x)


def logit(x: TensorLike, /) -> Tensor:
    """Return `log(x / (1 - x))`: infinite at 0 and 1, and NaN beyond."""
    return composed("logit", x)


def log_expit(x: TensorLike, /) -> Tensor:
    """Return `log(expit(x))`, accurate in both tails."""
    return composed("log_expit", x)


def xlogy(x: TensorLike, y: TensorLike, /) -> Tensor:
    """Return `x * log(y)`, but 0 where `x` is 0 and `y` is not NaN."""
    return composed("xlogy", x, y)


def xlog1py(x: TensorLike, y: TensorLike, /) -> Tensor:
    """Return `x * log1p(y)`, but 0 where `x` is 0 and `y` is not NaN."""
    return composed("xlog1py", x, y)


def entr(x: TensorLike, /) -> Tensor:
    """Return `-x * log(x)`: 0 at 0, and -inf below."""
    return composed("entr", x)


def rel_entr(x: TensorLike, y: TensorLike, /) -> Tensor:
    """Return `x * log(x / y)`: 0 where `x` is 0, and inf outside the domain."""
    return composed("rel_entr", x, y)


def kl_div(x: TensorLike, y: TensorLike, /) -> Tensor:
    """Return `rel_entr(x, y) - x + y`."""
    return composed("kl_div", x, y)


def huber(delta: TensorLike, r: TensorLike, /) -> Tensor:
    """Return the loss that is `r**2 / 2` up to `delta`, and linear beyond."""
    return composed("huber", delta, r)


def boxcox(x: TensorLike, lmbda: TensorLike, /) -> Tensor:
    """Return `(x**lmbda - 1) / lmbda`, which is `log(x)` where `lmbda` is 0."""
    return composed("boxcox", x, lmbda)


def boxcox1p(x: TensorLike, lmbda: TensorLike, /) -> Tensor:
    """Return `boxcox(1 + x, lmbda)`, accurate also for a tiny `x`."""
    return composed("boxcox1p", x, lmbda)


def expm1(x: TensorLike, /) -> Tensor:
    """Return `exp(x) - 1`, accurate also for a tiny `x`."""
    return composed("expm1", x)


def log1p(x: TensorLike, /) -> Tensor:
    """Return `log(1 + x)`, accurate also for a tiny `x`."""
    return composed("log1p", x)


def exprel(x: TensorLike, /) -> Tensor:
    """Return `(exp(x) - 1) / x`, which is 1 at 0."""
    return composed("exprel", x)


def cosm1(x: TensorLike, /) -> Tensor:
    """Return `cos(x) - 1`, accurate also for a tiny `x`."""
    return composed("cosm1", x)


def exp2(x: TensorLike, /) -> Tensor:
    """Return `2**x`."""
    return composed("exp2", x)


def exp10(x: TensorLike, /) -> Tensor:
    """Return `10**x`."""
    return composed("exp10", x)


def cbrt(x: TensorLike, /) -> Tensor:
    """Return the real cube root."""
    return composed("cbrt", x)
