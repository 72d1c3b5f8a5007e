"""What all the functions are made of: bits, polynomials, and sums that keep their error."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import machine
from ..assembly import Operand, Register

Table = Mapping[int, Sequence[float]]  # numbers by the width of the float


def info(x: Register) -> "np.finfo[Any]":
    """Return the limits of a register's float."""
    return np.finfo(f"float{x.type.bits}")


def by_width(x: Register, single: float, double: float) -> float:
    """Return the number that is meant for a register's float."""
    return single if x.type.bits == 32 else double


def to_bits(x: Register) -> Register:
    return x.cast("bitcast", f"i{x.type.bits}")


def from_bits(bits: Register) -> Register:
    return bits.cast("bitcast", "float" if bits.type.bits == 32 else "double")


def magnitude(x: Register) -> Register:
    return x.intrinsic("fabs")


def flip_sign(x: Register, bits: Register) -> Register:
    """Negate the lanes in which an integer has its top bit set."""
    return from_bits(to_bits(x) ^ (bits & (1 << (x.type.bits - 1))))


def times_sign(x: Register, source: Register) -> Register:
    """Negate the lanes in which `source` is negative, or -0.0."""
    return flip_sign(x, to_bits(source))


def at_most(x: Register, limit: Operand) -> Register:
    """Return the lesser of the two. A NaN in `x` stays."""
    return (x > limit).select(limit, x)


def at_least(x: Register, limit: Operand) -> Register:
    """Return the greater of the two. A NaN in `x` stays."""
    return (x < limit).select(limit, x)


def fma(a: Register, b: Operand, c: Operand) -> Register:
    """Return a * b + c, rounded once if the processor can do that."""
    return a.intrinsic("fma", b, c) if machine.processor().has_fma else a * b + c


def nearest_whole(x: Register, factor: float, offset: int = 0) -> tuple[Register, Register]:
    """Round x * factor. Return it as a float, and plus `offset` in the low bits of an integer."""
    # The last place of this number is worth 1. Unlike a conversion, adding it is never poison.
    shifter = 1.5 * 2.0 ** info(x).nmant + offset
    shifted = fma(x, factor, shifter)
    return shifted - shifter, to_bits(shifted)


def bias(x: Register) -> int:
    """Return what the exponent field of 1.0 holds."""
    return info(x).maxexp - 1


def with_exponent(field: Register) -> Register:
    """Return the power of two whose exponent field is the low bits of an integer."""
    return from_bits(field << by_width(field, 23, 52))


def polynomial(x: Register, table: Table, width: int | None = None) -> Register:
    """Evaluate a polynomial, in the version for results of some width: by default, that of `x`."""
    terms = table[width or x.type.bits]
    if len(terms) < 8:
        return _horner(x, terms)
    # Two chains side by side halve the wait. More, as in Estrin's scheme, run out of registers.
    # The constant, which is the greatest term, comes last, so that just one rounding counts fully.
    square = x * x
    return fma(fma(_horner(square, terms[2::2]), x, _horner(square, terms[1::2])), x, terms[0])


def _horner(x: Register, terms: Sequence[float]) -> Register:
    total = x.like(terms[-1])
    for term in reversed(terms[:-1]):
        total = fma(total, x, term)
    return total


def ordered_sum(greater: Register, lesser: Register) -> tuple[Register, Register]:
    """Return a sum and what its rounding lost, given the term of greater magnitude first."""
    total = greater + lesser
    return total, (greater - total) + lesser


def exact_sum(a: Register, b: Register) -> tuple[Register, Register]:
    """Return a sum of two numbers that are not negative, and what its rounding lost."""
    return ordered_sum(at_least(a, b), at_most(a, b))


def exact_product(a: Register, b: Register) -> tuple[Register, Register]:
    """Return a product and what its rounding lost. Without fused instructions, that is 0."""
    product = a * b
    return product, fma(a, b, -product)
