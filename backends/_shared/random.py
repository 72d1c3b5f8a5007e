"""The random generator and its normal variables, on arrays or registers of any backend.

Each step is as in the compositions `random_bits` and `normal_from_bits`: no bit may differ.
"""

from collections.abc import Callable, Iterable
from math import pi
from typing import Any, TypeVar

T = TypeVar("T")

# Threefry-2x32. Four rounds, each with its rotation, come between two additions of the key.
ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24)) * 2 + ((13, 15, 26, 6),)
PARITY = 0x1BD11BDA

ANGLE_PER_UNIT = pi / 4 / 2**52
_LOG2_E = 1.4426950408889634
_THREE_QUARTERS = 0x3FE8 << 48  # as the bits of a float64


def threefry(word: Iterable[T], key: Iterable[Any], rotated: Callable[[T, int], T]) -> tuple[T, T]:
    """Return the two halves of a word, encrypted with those of a key. All have 32 bits.

    The operators may work in place on the halves of the word, and so may `rotated`.
    """
    a: Any
    b: Any
    (a, b), (first, second) = word, key
    keys = first, second, first ^ second ^ PARITY
    a += first
    b += second
    for count, rotations in enumerate(ROTATIONS, 1):
        for rotation in rotations:
            a += b
            b = rotated(b, rotation)
            b ^= a
        a += keys[count % 3]
        b += keys[(count + 1) % 3] + count
    return a, b


def split_float(bits: Any) -> tuple[Any, Any]:
    """Return the bits of a mantissa in [0.75, 1.5) and the exponent, from those of a float64."""
    exponent = (bits - _THREE_QUARTERS) >> 52
    return bits - (exponent << 52), exponent


def box_muller(
    mantissa: Any,
    exponent: Any,
    half_angle: Any,
    divide: Callable[[Any, Any], Any],
    sqrt: Callable[[Any], Any],
) -> Any:
    """Return a normal variable, whose radius is that for `mantissa * 2**(exponent - 53)`."""
    ratio = divide(mantissa - 1, mantissa + 1)
    square, angle_squared = ratio * ratio, half_angle * half_angle
    for_log = for_tan = 17.0
    for term in range(8, 0, -1):
        for_log = (2 * term - 1) - divide(term**2 * square, for_log)
        for_tan = (2 * term - 1) - divide(angle_squared, for_tan)
    exponential = divide(53 - exponent, _LOG2_E) - divide(2 * ratio, for_log)
    tangent = divide(half_angle, for_tan)
    return divide(sqrt(8 * exponential), tangent + divide(1.0, tangent))
