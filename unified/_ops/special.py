"""Special functions, with SciPy's names. A float keeps its dtype, and an integer gives float64."""

from math import sqrt

from unified._interface.definitions import Definition
from unified._interface.dtypes import is_half
from unified._interface.promotion import DEFAULT_FLOAT, REAL_DEFAULT_FLOAT, REAL_FULL_FLOAT
from unified._ops.comparison import isnan, where
from unified._ops.neural import sigmoid
from unified._ops.transcendental import log, log1p
from unified._primitives import special as primitive
from unified._primitives.elementwise import binary_rule, unary_rule
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, promote, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def erf(x: TensorLike, /) -> Tensor:
    """Return the error function, which rises from -1 at -inf to 1 at inf."""
    return _in_full_precision(primitive.ERF, x)


@planned
def erfc(x: TensorLike, /) -> Tensor:
    """Return `1 - erf(x)`, accurate also where that is tiny."""
    return _in_full_precision(primitive.ERFC, x)


@planned
def erfinv(y: TensorLike, /) -> Tensor:
    """Return the inverse of `erf`: infinite at -1 and 1, and NaN beyond."""
    return _in_full_precision(primitive.ERFINV, y)


@planned
def ndtr(x: TensorLike, /) -> Tensor:
    """Return the standard normal distribution function, accurate also in the lower tail."""
    return _in_full_precision(_ndtr, x)


@planned
def log_ndtr(x: TensorLike, /) -> Tensor:
    """Return `log(ndtr(x))`; it and its derivatives are accurate in both tails."""
    return _in_full_precision(primitive.LOG_NDTR, x)


@planned
def gammaln(x: TensorLike, /) -> Tensor:
    """Return `log(abs(gamma(x)))`, which is inf at 0 and at the negative integers."""
    return _in_full_precision(primitive.GAMMALN, x)


@planned
def digamma(x: TensorLike, /) -> Tensor:
    """Return the derivative of `gammaln`: -inf at 0, inf at -0.0, and NaN at a negative integer."""
    return _in_full_precision(primitive.DIGAMMA, x)


def expit(x: TensorLike, /) -> Tensor:
    """Return `1 / (1 + exp(-x))`; it and its derivatives are accurate in both tails."""
    return apply(_expit, x)


@planned
def logit(p: TensorLike, /) -> Tensor:
    """Return `log(p / (1 - p))`, the inverse of `expit`: infinite at 0 and 1, and NaN beyond."""
    return _in_full_precision(_logit, p)


def xlogy(x: TensorLike, y: TensorLike, /) -> Tensor:
    """Return `x * log(y)`, but 0, with a gradient of 0 for `y`, where `x` is 0 and `y` not NaN."""
    return apply(_xlogy, x, y)


def log_ndtr_slope(x: TensorLike, /) -> Tensor:
    """Return the derivative of `log_ndtr`. The density over `ndtr` would be 0 / 0 in the tail."""
    return _in_full_precision(primitive.LOG_NDTR_SLOPE, x)


def polygamma(x: TensorLike, /, order: int) -> Tensor:
    """Return a derivative of `digamma`; at negative integers odd ones are inf, even ones NaN."""
    return apply(primitive.POLYGAMMA, *promote(primitive.POLYGAMMA, x), order=order)


def _in_full_precision(op: Definition, x: TensorLike) -> Tensor:
    """Run an op that takes half precision as float32, as its gradient then does, and round once."""
    x = as_tensor(op.name, x)
    result = apply(op, x)
    return cast(result, x.dtype) if is_half(x.dtype) else result


@composition(unary_rule, REAL_FULL_FLOAT)
def _ndtr(x: Tensor) -> Tensor:
    return erfc(x * -sqrt(0.5)) * 0.5


@composition(unary_rule, REAL_DEFAULT_FLOAT)
def _expit(x: Tensor) -> Tensor:
    return sigmoid(x)


@composition(unary_rule, REAL_FULL_FLOAT)
def _logit(p: Tensor) -> Tensor:
    # Near one half the odds round to 1, and 2 * p - 1 is exact.
    return where(p < 0.3, log(p / (1 - p)), log1p((2 * p - 1) / (1 - p)))


@composition(binary_rule, DEFAULT_FLOAT)
def _xlogy(x: Tensor, y: Tensor) -> Tensor:
    return cast(where((x == 0) & ~isnan(y), 0, x * log(widened(y))), x.dtype)
