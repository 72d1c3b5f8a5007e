"""Elementwise functions of floats. An integer becomes the smallest float that holds it."""

from unified._primitives import elementwise as primitive
from unified._primitives.promotions import SMALLEST_FLOAT
from unified._tensor.composition import composition
from unified._tensor.dispatch import unary
from unified._tensor.tensor import Tensor, TensorLike


def exp(x: TensorLike, /) -> Tensor:
    """Return e to the power `x`."""
    return unary(primitive.EXP, x)


def log(x: TensorLike, /) -> Tensor:
    """Return the natural logarithm: -inf at 0, and NaN below."""
    return unary(primitive.LOG, x)


def log1p(x: TensorLike, /) -> Tensor:
    """Return `log(1 + x)`, accurate also for tiny `x`."""
    return unary(primitive.LOG1P, x)


def sqrt(x: TensorLike, /) -> Tensor:
    """Return the square root, and NaN below 0."""
    return unary(primitive.SQRT, x)


def sin(x: TensorLike, /) -> Tensor:
    """Return the sine of an angle in radians."""
    return unary(primitive.SIN, x)


def cos(x: TensorLike, /) -> Tensor:
    """Return the cosine of an angle in radians."""
    return unary(primitive.COS, x)


def tanh(x: TensorLike, /) -> Tensor:
    """Return the hyperbolic tangent; its gradient is accurate in the tails."""
    return unary(primitive.TANH, x)


def tanh_slope(x: TensorLike, /) -> Tensor:
    """Return the derivative of tanh. `1 - tanh(x)**2` would round its tails to 0."""
    return unary(_tanh_slope, x)


@composition(primitive.unary_rule, SMALLEST_FLOAT)
def _tanh_slope(x: Tensor) -> Tensor:
    small = exp(-2 * abs(x))
    return 4 * small / (1 + small) ** 2
