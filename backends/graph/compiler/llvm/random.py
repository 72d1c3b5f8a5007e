"""The random generator in lanes of 32 bits, and its normal variables."""

from ...._shared.random import ANGLE_PER_UNIT, box_muller, split_float, threefry
from .assembly import Register
from .functions import FUNCTIONS

# `log` and `sin` stay within a few epsilons of a float64, and so does `normal`. This is 256.
_DOUBT = 2.0**-44


def random_word(place: Register, first: Register, second: Register) -> Register:
    """Return the word at a place in the stream of a key."""
    halves = [x.cast("trunc", "i32") for x in (place >> 32, place, first, second)]
    a, b = threefry(halves[:2], halves[2:], lambda x, count: x.intrinsic("fshl", x, count))
    return a.cast("zext", "i64") << 32 | b.cast("zext", "i64")


def normal(radial: Register, angular: Register) -> Register:
    """Return the float64 for two words."""
    bits, exponent = split_float(_whole(radial).cast("bitcast", "i64"))
    value: Register = box_muller(
        bits.cast("bitcast", "double"),
        exponent.cast("sitofp", "double"),
        _half_angle(angular),
        lambda x, y: x / y,
        lambda x: x.intrinsic("sqrt"),
    )
    return value


def single_normal(radial: Register, angular: Register) -> Register:
    """Return `normal` rounded to float32, without its 21 divisions.

    An estimate rounds to the same number, unless it is all but halfway between two. For about one
    in a million, that leaves a doubt, which `normal` settles.
    """
    radius = (FUNCTIONS["log"](_whole(radial) * 2.0**-53) * -2).intrinsic("sqrt")
    estimate = radius * FUNCTIONS["sin"](_half_angle(angular) * 2)
    low, high = ((estimate * (1 + x)).cast("fptrunc", "float") for x in (-_DOUBT, _DOUBT))
    result = radial.function.variable(low)
    with radial.function.when(low.differs(high).any(), rarely=True):
        result.set(normal(radial, angular).cast("fptrunc", "float"))
    return result.get()


def _whole(radial: Register) -> Register:
    return (radial.apply("lshr", 11) | 1).cast("sitofp", "double")


def _half_angle(angular: Register) -> Register:
    return ((angular >> 11) | 1).cast("sitofp", "double") * ANGLE_PER_UNIT
