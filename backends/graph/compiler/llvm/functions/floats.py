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


def polynomial(x: Register, table: Table) -> Register:
    """Evaluate a polynomial, whose constant term comes first."""
    constant, *others = (x.like(c) for c in table[x.type.bits])
    # Estrin's scheme joins pairs of terms side by side, so that few steps wait for each other.
    # The constant, which is the greatest term, is added last: only one rounding counts in full.
    terms, power = others, x
    while len(terms) > 3:
        pairs = [fma(power, high, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, power = pairs + terms[2 * len(pairs) :], power * power
    total = terms.pop()
    while terms:
        total = fma(total, power, terms.pop())
    return fma(total, x, constant)


def ordered_sum(greater: Register, lesser: Register) -> tuple[Register, Register]:
    """Return a sum and what its rounding lost, given the term of greater magnitude first."""
    total = greater + lesser
    return total, (greater - total) + lesser


def exact_product(a: Register, b: Register) -> tuple[Register, Register]:
    """Return a product and what its rounding lost. Without fused instructions, that is 0."""
    product = a * b
    return product, fma(a, b, -product)
