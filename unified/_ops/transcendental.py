"""Elementwise functions of floats. An integer becomes the smallest float that holds it."""

from unified._interface.promotion import REAL_SMALLEST_FLOAT, SMALLEST_FLOAT
from unified._ops.arithmetic import maximum
from unified._ops.comparison import where
from unified._primitives import elementwise as primitive
from unified._primitives.elementwise import binary_rule, unary_rule
from unified._tensor.composition import composition
from unified._tensor.dispatch import apply, cast, widened
from unified._tensor.tensor import Tensor, TensorLike


def exp(x: TensorLike, /) -> Tensor:
    """Return e to the power `x`."""
    return apply(primitive.EXP, x)


def expm1(x: TensorLike, /) -> Tensor:
    """Return `exp(x) - 1`, accurate also for tiny `x`."""
    return apply(primitive.EXPM1, x)


def log(x: TensorLike, /) -> Tensor:
    """Return the natural logarithm: -inf at 0, and NaN for a real number below."""
    return apply(primitive.LOG, x)


def log1p(x: TensorLike, /) -> Tensor:
    """Return `log(1 + x)`, accurate also for tiny `x`."""
    return apply(primitive.LOG1P, x)


def log2(x: TensorLike, /) -> Tensor:
    """Return the logarithm to base 2, exact at the powers of 2."""
    return apply(primitive.LOG2, x)


def log10(x: TensorLike, /) -> Tensor:
    """Return the logarithm to base 10."""
    return apply(primitive.LOG10, x)


def sqrt(x: TensorLike, /) -> Tensor:
    """Return the square root, and NaN for a real number below 0."""
    return apply(primitive.SQRT, x)


def sin(x: TensorLike, /) -> Tensor:
    """Return the sine of an angle in radians."""
    return apply(primitive.SIN, x)


def cos(x: TensorLike, /) -> Tensor:
    """Return the cosine of an angle in radians."""
    return apply(primitive.COS, x)


def tan(x: TensorLike, /) -> Tensor:
    """Return the tangent of an angle in radians."""
    return apply(primitive.TAN, x)


def asin(x: TensorLike, /) -> Tensor:
    """Return the inverse sine, and NaN for a real number outside [-1, 1]."""
    return apply(primitive.ASIN, x)


def acos(x: TensorLike, /) -> Tensor:
    """Return the inverse cosine, and NaN for a real number outside [-1, 1]."""
    return apply(primitive.ACOS, x)


def atan(x: TensorLike, /) -> Tensor:
    """Return the inverse tangent."""
    return apply(primitive.ATAN, x)


def sinh(x: TensorLike, /) -> Tensor:
    """Return the hyperbolic sine."""
    return apply(primitive.SINH, x)


def cosh(x: TensorLike, /) -> Tensor:
    """Return the hyperbolic cosine."""
    return apply(primitive.COSH, x)


def tanh(x: TensorLike, /) -> Tensor:
    """Return the hyperbolic tangent; its gradient is accurate in the tails."""
    return apply(primitive.TANH, x)


def asinh(x: TensorLike, /) -> Tensor:
    """Return the inverse hyperbolic sine."""
    return apply(primitive.ASINH, x)


def acosh(x: TensorLike, /) -> Tensor:
    """Return the inverse hyperbolic cosine, and NaN for a real number below 1."""
    return apply(primitive.ACOSH, x)


def atanh(x: TensorLike, /) -> Tensor:
    """Return the inverse hyperbolic tangent, and NaN for a real number outside [-1, 1]."""
    return apply(primitive.ATANH, x)


def atan2(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return the angle of the point (`x2`, `x1`), from -pi to pi; its gradient at (0, 0) is 0."""
    return apply(primitive.ATAN2, x1, x2)


def logaddexp(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `log(exp(x1) + exp(x2))` without overflow; where both are -inf its gradient is 0."""
    return apply(_logaddexp, x1, x2)


def tanh_slope(x: TensorLike, /) -> Tensor:
    """Return the derivative of tanh. `1 - tanh(x)**2` would round its tails to 0."""
    return apply(_tanh_slope, x)


def one_minus_square(x: TensorLike, /) -> Tensor:
    """Return `1 - x**2`, accurate near 1, and with a gradient that is accurate near 0."""
    return apply(_one_minus_square, x)


@composition(binary_rule, REAL_SMALLEST_FLOAT)
def _logaddexp(x: Tensor, y: Tensor) -> Tensor:
    gap = where(x == y, 0, abs(widened(x) - y))  # also for two infinities
    return cast(maximum(x, y) + log1p(exp(-gap)), x.dtype)


@composition(unary_rule, REAL_SMALLEST_FLOAT)
def _tanh_slope(x: Tensor) -> Tensor:
    small = exp(-2 * abs(widened(x)))
    return cast(4 * small / (1 + small) ** 2, x.dtype)


@composition(unary_rule, SMALLEST_FLOAT)
def _one_minus_square(x: Tensor) -> Tensor:
    return (1 - x) * (1 + x)
