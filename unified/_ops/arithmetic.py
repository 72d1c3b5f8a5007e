"""Elementwise arithmetic. Arguments broadcast and are promoted as in NumPy."""

import numpy as np

from unified._interface.dtypes import DIFFERENTIABLE, float_info
from unified._interface.promotion import (
    ANY_DTYPE,
    BOOL_AS_INT,
    DEFAULT_FLOAT,
    NUMBERS,
    ORDERED,
    REAL_SMALLEST_FLOAT,
)
from unified._interface.shapes import broadcast
from unified._interface.traits import Linear, Traits
from unified._ops.checks import in_range
from unified._ops.comparison import isinf, where
from unified._ops.complex_numbers import from_parts, imag, real
from unified._primitives import elementwise as primitive
from unified._primitives.elementwise import binary_rule, unary_rule
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, copy, operand, promote, promoted_dtype
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


def add(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 + x2`; for bools, that is `or`."""
    return apply(primitive.ADD, x1, x2)


def subtract(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 - x2`; two bools are refused."""
    return apply(primitive.SUBTRACT, x1, x2)


def multiply(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 * x2`; zero times infinity is NaN."""
    return apply(primitive.MULTIPLY, x1, x2)


def divide(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 / x2`; two integers give float64."""
    return apply(primitive.DIVIDE, x1, x2)


def floor_divide(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 // x2`, rounded down; an integer over zero gives 0."""
    return apply(primitive.FLOOR_DIVIDE, x1, x2)


def remainder(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 % x2`, which has the sign of `x2`; an integer over zero gives 0."""
    return apply(primitive.REMAINDER, x1, x2)


@planned
def pow(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 ** x2`; a negative power of an integer is a `DomainError`."""
    x1, x2 = operand("pow", x1), operand("pow", x2)
    dtype = promoted_dtype(x1, x2)
    if dtype in DIFFERENTIABLE and isinstance(x1, Tensor) and x1.dtype == dtype:
        if not isinstance(x2, Tensor) and x2 == 2:
            return square(x1)  # the same values, and far quicker, also in the gradient
    elif dtype.kind == "i" and (isinstance(x2, Tensor) or x2 < 0):
        x1, x2 = promote(primitive.POW, x1, x2)
        x2 = in_range(x2, 0, np.iinfo(np.int64).max + 1, "pow", "exponent")
    return apply(primitive.POW, x1, x2)


def negative(x: TensorLike, /) -> Tensor:
    """Return `-x`; unsigned integers wrap, and bools are refused."""
    return apply(primitive.NEGATIVE, x)


def positive(x: TensorLike, /) -> Tensor:
    """Return `+x`, a copy; bools are refused."""
    return apply(_positive, x)


@planned
def abs(x: TensorLike, /) -> Tensor:
    """Return the magnitude of `x`, a real number; its gradient at 0 is 0."""
    x = as_tensor("abs", x)
    return hypot(real(x), imag(x)) if x.dtype.kind == "c" else apply(primitive.ABS, x)


def hypot(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `sqrt(x1**2 + x2**2)` without overflow or underflow; its gradient at 0 is 0."""
    return apply(primitive.HYPOT, x1, x2)


@planned
def sign(x: TensorLike, /) -> Tensor:
    """Return `x / abs(x)`, 0 for 0, and NaN for NaN."""
    x = as_tensor("sign", x)
    if x.dtype.kind != "c":
        return apply(primitive.SIGN, x)
    a, b = real(x), imag(x)
    return from_parts(direction_cosine(a, b), direction_cosine(b, a))


def reciprocal(x: TensorLike, /) -> Tensor:
    """Return `1 / x`; as in NumPy an integer stays one, so it gives 0 unless it is 1 or -1."""
    return apply(_reciprocal, x)


def square(x: TensorLike, /) -> Tensor:
    """Return `x * x`."""
    return apply(_square, x)


def maximum(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return the greater of each pair; NaN wins, and a tie shares the gradient evenly."""
    return apply(primitive.MAXIMUM, x1, x2)


def minimum(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return the lesser of each pair; NaN wins, and a tie shares the gradient evenly."""
    return apply(primitive.MINIMUM, x1, x2)


@planned
def clip(x: TensorLike, /, min: TensorLike = None, max: TensorLike = None) -> Tensor:
    """Return `x` limited to [`min`, `max`]; on a bound, it shares the gradient with the bound."""
    x = as_tensor("clip", x)
    if x.dtype.kind in "iu":  # as in NumPy, a bound that no value can pass need not fit the dtype
        info = np.iinfo(x.dtype)
        min = None if type(min) is int and min <= info.min else min
        max = None if type(max) is int and max >= info.max else max
    if min is None and max is None:
        return copy(x)
    x, *bounds = promote(_clip, x, *[bound for bound in (min, max) if bound is not None])
    if len(bounds) == 2:
        return apply(_clip, x, *bounds)
    broadcast("clip", x.shape, bounds[0].shape)
    return minimum(x, *bounds) if min is None else maximum(x, *bounds)


def multiply_no_nan(a: TensorLike, b: TensorLike) -> Tensor:
    """Return `a * b`, but 0 where either is 0, whatever the other. Its gradient is a product's."""
    return apply(_multiply_no_nan, a, b)


def div_no_nan(a: TensorLike, b: TensorLike) -> Tensor:
    """Return `a / b`, but 0, with gradients of 0, where `b` is 0."""
    return apply(_div_no_nan, a, b)


def divide_keeping_zeros(a: TensorLike, b: TensorLike, /) -> Tensor:
    """Return `a / b` as `multiply_no_nan(a, 1 / b)` would, without the overflow of `1 / b`."""
    return apply(_divide_keeping_zeros, a, b)


def direction_cosine(x: TensorLike, y: TensorLike, /) -> Tensor:
    """Return `x / hypot(x, y)`, or 0 at the origin, with a gradient that does not cancel."""
    return apply(_direction_cosine, x, y)


@composition(unary_rule, NUMBERS)
def _positive(x: Tensor) -> Tensor:
    return copy(x)


@composition(unary_rule, BOOL_AS_INT)
def _reciprocal(x: Tensor) -> Tensor:
    return 1 / x if x.dtype in DIFFERENTIABLE else where(abs(x) == 1, x, 0)


@composition(unary_rule, BOOL_AS_INT)
def _square(x: Tensor) -> Tensor:
    return x * x


@composition(primitive.ternary_rule, ORDERED)
def _clip(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return minimum(maximum(x, low), high)


@composition(binary_rule, ANY_DTYPE, Traits(linear=Linear.EACH))
def _multiply_no_nan(a: Tensor, b: Tensor) -> Tensor:
    return where((a == 0) | (b == 0), 0, a * b) if a.dtype in DIFFERENTIABLE else a * b


@composition(binary_rule, DEFAULT_FLOAT, Traits(linear=Linear.FIRST))
def _div_no_nan(a: Tensor, b: Tensor) -> Tensor:
    is_zero = b == 0
    return where(is_zero, 0, a / where(is_zero, 1, b))


@composition(binary_rule, DEFAULT_FLOAT, Traits(linear=Linear.FIRST))
def _divide_keeping_zeros(a: Tensor, b: Tensor) -> Tensor:
    return where((a == 0) | isinf(b), 0, a / b)


@composition(binary_rule, REAL_SMALLEST_FLOAT)
def _direction_cosine(x: Tensor, y: Tensor) -> Tensor:
    is_infinite = isinf(x) | isinf(y)  # then only the infinite sides count
    x, y = (where(is_infinite, where(isinf(side), sign(side), 0), side) for side in (x, y))
    # Scale by a power of two, so that the length is neither infinite nor subnormal.
    is_large, least = (abs(x) > 1) | (abs(y) > 1), float(float_info(x.dtype).eps)
    x, y = (where(is_large, side / 2, side / least) for side in (x, y))
    return div_no_nan(x, hypot(x, y))


MULTIPLY_NO_NAN = _multiply_no_nan
