"""Elementwise arithmetic."""

from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array
from unified._ops.arithmetic import direction_cosine, divide_keeping_zeros

from .._dtypes import NUMBERS, ORDERED
from .._tolerances import Rounding
from .elementwise import VECTOR, elementwise, unsettled
from .record import Example, Source

CORRECT, FUNCTION = Rounding.CORRECT, Rounding.FUNCTION


_NEGATIVE_ZERO = Example(np.array([-0.0, -0.0, 1, -1]), np.array([1, -1, -0.0, -0.0]))


def _quotient_slopes(x: Array, y: Array) -> list[Any]:
    return [1 / y, *unsettled(np.isinf(x) | np.isinf(y) | (x == 0) & ~(y**2 > 0), -(x / y) / y)]


def _share(x: Array, y: Array, wins: Array) -> list[Any]:
    share = np.where(x == y, 0.5, wins)
    return unsettled(np.isnan(x) | np.isnan(y), share, 1 - share)


def _clip_slopes(x: Array, low: Array, high: Array) -> list[Any]:
    inner = np.maximum(x, low)
    (to_x, to_low), (to_inner, to_high) = _share(x, low, x > low), _share(inner, high, inner < high)
    return [to_x * to_inner, to_low * to_inner, to_high]


def _pow_slopes(x: Array, y: Array) -> list[Any]:
    odd = np.isinf(x) | np.isinf(y) | (np.isnan(x) & (y == 0)) | (np.isnan(y) & (x == 1))
    in_base = np.where(y == 0, 0, y * x ** (y - 1))
    return [
        *unsettled(odd, in_base),
        *unsettled(odd | (x < 0) | (x == 0) & ~(y > 0), np.where(x == 0, 0, x**y * np.log(x))),
    ]


def _pow_sample(source: Source) -> Example:
    base, exponent = map(source.array, source.broadcastable(source.shape(), 2))
    if exponent.dtype.kind == "i":
        exponent = np.where(exponent < 0, ~exponent, exponent)
    return Example(base, exponent)


def _pow(x: Any, y: Any) -> Any:
    # Given a single exponent of 0.5, NumPy takes a root, which differs at -0.0 and at -inf.
    dtype = np.result_type(x, y)
    twice = [np.stack([z, z]) for z in np.broadcast_arrays(np.array(x, dtype), np.array(y, dtype))]
    return np.power(*twice)[0]


def _off_the_steps(x: Array, y: Array) -> list[Array]:
    """Keep x / y away from whole numbers, however the two broadcast."""
    return [np.sign(x) * (2.3 + abs(x) / 10), np.sign(y) * (1 + abs(y) / 50)]


def _flat_where(condition: Array, slopes: list[Any]) -> list[Any]:
    return [
        np.ma.array(np.where(condition, 0, slope), mask=np.ma.getmaskarray(slope) & ~condition)
        for slope in slopes
    ]


def _reciprocal(x: Array) -> Any:
    # For the integer 0, NumPy's result is whatever converting an infinity gives.
    return np.reciprocal(x) if x.dtype.kind in "fc" else _zero_where(x == 0, np.reciprocal(x))


def _hypot_slopes(x: Array, y: Array) -> list[Any]:
    return [_cosine(x, y), _cosine(y, x)]


def _cosine(x: Any, y: Any) -> Any:
    dtype = np.hypot(x, y).dtype
    x, y = np.asarray(x, dtype), np.asarray(y, dtype)
    is_infinite = np.isinf(x) | np.isinf(y)
    a, b = (np.where(is_infinite, np.where(np.isinf(z), np.sign(z), 0), z) for z in (x, y))
    length = np.hypot(a.astype(np.longdouble), b)
    return _zero_where(length == 0, a / length).astype(dtype)


def _sign(x: Array) -> Any:
    # NumPy's overflows for the largest complex numbers.
    return np.sign(x.astype(np.clongdouble)).astype(x.dtype) if x.dtype.kind == "c" else np.sign(x)


def _cosine_slopes(x: Array, y: Array) -> list[Any]:
    x, y = x.astype(np.longdouble), y.astype(np.longdouble)
    cubed = np.hypot(x, y) ** 3
    return _flat_where(cubed == 0, unsettled(~np.isfinite(cubed), y * y / cubed, -x * y / cubed))


def _pow_condition(x: Array, y: Array | None = None) -> Any:
    """A complex power is an exponential, whose relative error is that of its exponent."""
    if y is None or "c" not in (x.dtype.kind, y.dtype.kind):
        return 1
    condition = abs(y) * (1 + abs(np.log(np.where(x == 0, 1, x) + 0j)))
    return np.where(condition < 2.0**53, condition, np.inf)  # beyond, no digit is determined


def _zero_where(condition: Any, values: Any) -> Any:
    return np.where(condition, np.zeros((), values.dtype), values)


elementwise(un.add, np.add, CORRECT, arity=2, slopes=lambda x, y: [1, 1])
elementwise(un.subtract, np.subtract, CORRECT, arity=2, dtypes=NUMBERS, slopes=lambda x, y: [1, -1])
elementwise(un.multiply, np.multiply, CORRECT, arity=2, slopes=lambda x, y: [y, x])
elementwise(
    un.divide,
    np.divide,
    CORRECT,
    arity=2,
    slopes=_quotient_slopes,
    always=[Example(np.arange(1.0, 200.0), np.array(49.0))],  # not a product with 1 / 49
)
elementwise(
    un.floor_divide,
    np.floor_divide,
    CORRECT,
    dtypes=ORDERED,
    arity=2,
    smooth=_off_the_steps,
    slopes=lambda x, y: [0, 0],
)
elementwise(
    un.remainder,
    np.remainder,
    CORRECT,
    dtypes=ORDERED,
    arity=2,
    smooth=_off_the_steps,
    slopes=lambda x, y: [1, -np.floor_divide(x, y)],
)
elementwise(
    un.pow,
    _pow,
    FUNCTION,
    arity=2,
    sample=_pow_sample,
    smooth=lambda x, y: [abs(x), y],
    slopes=_pow_slopes,
    condition=_pow_condition,
    always=[
        Example(np.array([3, -1, 2]), np.array([64, 65, 70])),
        Example(np.array([-np.inf, -0.0, 2.0]), np.array(0.5)),
    ],
    invalid=[(Example(np.array([2, 3]), np.array([1, -1])), un.DomainError)],
)
elementwise(un.negative, np.negative, dtypes=NUMBERS, slopes=lambda x: [-1])
elementwise(un.positive, np.positive, dtypes=NUMBERS, slopes=lambda x: [1])
elementwise(un.abs, np.absolute, CORRECT, slopes=lambda x: [np.sign(x)])
elementwise(un.sign, _sign, CORRECT, dtypes=NUMBERS, slopes=lambda x: [0])
elementwise(un.reciprocal, _reciprocal, CORRECT, slopes=lambda x: [-(1 / x) / x])
elementwise(
    un.hypot,
    np.hypot,
    FUNCTION,
    arity=2,
    dtypes=ORDERED,
    slopes=_hypot_slopes,
    always=[Example(np.array([3e200, 5e-200, 1e308]), np.array([4e200, 12e-200, 1e308]))],
)
elementwise(
    direction_cosine,
    _cosine,
    Rounding.FORMULA,
    arity=2,
    dtypes=ORDERED,
    slopes=_cosine_slopes,
    keeps_zero_signs=False,
)
elementwise(un.square, np.square, CORRECT, slopes=lambda x: [2 * x])
elementwise(
    un.maximum,
    np.maximum,
    dtypes=ORDERED,
    arity=2,
    slopes=lambda x, y: _share(x, y, x > y),
    always=[_NEGATIVE_ZERO],
    keeps_zero_signs="untied",
)
elementwise(
    un.minimum,
    np.minimum,
    dtypes=ORDERED,
    arity=2,
    slopes=lambda x, y: _share(x, y, x < y),
    always=[_NEGATIVE_ZERO],
    keeps_zero_signs="untied",
)
elementwise(
    un.clip,
    np.clip,
    dtypes=ORDERED,
    arity=3,
    slopes=_clip_slopes,
    keeps_zero_signs=False,
    always=[
        Example(VECTOR, None, 1),
        Example(VECTOR, 0, None),
        Example(np.array([0, 255], np.uint8), -1, 300),
    ],
)
elementwise(
    un.multiply_no_nan,
    lambda a, b: _zero_where((a == 0) | (b == 0), np.multiply(a, b)),
    CORRECT,
    arity=2,
    slopes=lambda a, b: [b, a],
    keeps_zero_signs=False,
)
elementwise(
    un.div_no_nan,
    lambda a, b: _zero_where(b == 0, np.divide(a, b)),
    CORRECT,
    arity=2,
    slopes=lambda a, b: _flat_where(b == 0, _quotient_slopes(a, b)),
)
elementwise(
    divide_keeping_zeros,
    lambda a, b: _zero_where((a == 0) | np.isinf(b), np.divide(a, b)),
    CORRECT,
    arity=2,
    slopes=lambda a, b: [np.ma.masked_where(a == 0, slope) for slope in _quotient_slopes(a, b)],
    keeps_zero_signs=False,
)
