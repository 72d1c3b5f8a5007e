"""From random words to normal and Gumbel variables, with the same bits on every backend.

Libraries differ in the last place of `log` and `sin`, and compilers fuse a product into the sum
that follows it. So these are continued fractions: IEEE 754 fixes each step, and none can be fused.
"""

from math import pi

from unified._errors import DTypeError, ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import float32, float64, int64
from unified._interface.promotion import INTEGERS, ORDERED
from unified._interface.shapes import broadcast
from unified._interface.spec import Shaped
from unified._interface.traits import Traits, along_axes, elementwise
from unified._ops.comparison import where
from unified._ops.floats import round
from unified._ops.random_bits import top_bits
from unified._ops.reductions import argmax, max
from unified._ops.transcendental import log2, sqrt
from unified._primitives.reductions import position_rule
from unified._tensor.composition import composition
from unified._tensor.dispatch import apply, cast
from unified._tensor.tensor import Tensor

_LOG2_E = 1.4426950408889634


def normal_from_bits(radial: Tensor, angular: Tensor) -> Tensor:
    """Return a standard normal variable for each pair of words, by Box and Muller's method."""
    return apply(_normal_from_bits, radial, angular)


def gumbel_from_bits(words: Tensor) -> Tensor:
    """Return a standard Gumbel variable for each word; it is always finite."""
    return apply(_gumbel_from_bits, words)


def rounded_normal_from_bits(radial: Tensor, angular: Tensor) -> Tensor:
    """Return the variables of `normal_from_bits`, rounded to float32."""
    return apply(_rounded_normal_from_bits, radial, angular)


def categorical_from_bits(logits: Tensor, words: Tensor, axis: int) -> Tensor:
    """Return one index along `axis` for each row of logits, from a word for each logit."""
    return apply(_categorical_from_bits, logits, words, axis=axis)


@elementwise(None)
def _from_bits_rule(op: Definition, *words: Shaped) -> Result:
    if any(x.dtype != int64 for x in words):
        raise DTypeError(f"{op.name}: expected int64; got {[str(x.dtype) for x in words]}.")
    return broadcast(op.name, *[x.shape for x in words]), float64


@composition(_from_bits_rule, INTEGERS, Traits(arity=2))
def _normal_from_bits(radial: Tensor, angular: Tensor) -> Tensor:
    half_angle = cast((angular >> 11) | 1, float64) * (pi / 4 / 2**52)  # within pi / 4, and not 0
    tangent = _tan(half_angle)
    return sqrt(8 * _exponential(radial)) / (tangent + 1 / tangent)


@composition(_from_bits_rule, INTEGERS, Traits(arity=1))
def _gumbel_from_bits(words: Tensor) -> Tensor:
    return _minus_log(_exponential(words) * 2.0**53)


@elementwise(2)
def _rounded_rule(op: Definition, radial: Shaped, angular: Shaped) -> Result:
    return _from_bits_rule(op, radial, angular)[0], float32


@composition(_rounded_rule, INTEGERS, Traits(needs_float64=True))
def _rounded_normal_from_bits(radial: Tensor, angular: Tensor) -> Tensor:
    return cast(normal_from_bits(radial, angular), float32)


@along_axes(2)
def _categorical_rule(op: Definition, logits: Shaped, words: Shaped, *, axis: int) -> Result:
    if _from_bits_rule(op, words)[0] != logits.shape:
        raise ShapeError(
            f"{op.name}: expected a word for each logit; got {words.shape} and {logits.shape}."
        )
    return position_rule(op, logits, axis=axis)


@composition(_categorical_rule, ORDERED, Traits(needs_float64=True), axis=int)
def _categorical_from_bits(logits: Tensor, words: Tensor, *, axis: int) -> Tensor:
    logits = cast(logits, float64)
    # Beside huge logits the noise would round away.
    peak = max(where(logits == logits, logits, 0), axis, keepdims=True)
    gaps = where(logits == peak, 0, logits - peak)
    return argmax(gaps + gumbel_from_bits(words), axis)


def _exponential(words: Tensor) -> Tensor:
    """Return a standard exponential variable, from 2**-53 to 37."""
    return _minus_log(cast(top_bits(words, 53) | 1, float64))


def _minus_log(x: Tensor) -> Tensor:
    """Return `-log(x / 2**53)`, for an `x` from 1 to 2**62."""
    # Whichever way a backend's log2 tips the exponent, the mantissa ends in [0.75, 1.5).
    exponent = round(log2(x))
    mantissa = x / cast(1 << cast(exponent, int64), float64)
    is_low = mantissa < 0.75
    mantissa, exponent = where(is_low, mantissa + mantissa, mantissa), exponent - is_low

    # The logarithm is 2 * atanh(ratio).
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    fraction: Tensor | int = 17
    for term in range(8, 0, -1):
        fraction = (2 * term - 1) - term**2 * square / fraction
    return (53 - exponent) / _LOG2_E - 2 * ratio / fraction


def _tan(x: Tensor) -> Tensor:
    """Return the tangent of an angle within pi / 4."""
    square = x * x
    fraction: Tensor | int = 17
    for odd in range(15, 0, -2):
        fraction = odd - square / fraction
    return x / fraction
