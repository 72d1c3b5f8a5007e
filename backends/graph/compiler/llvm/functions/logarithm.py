"""Logarithms, as log(2^k (1 + f)) = k log(2) + 2 atanh(f / (2 + f)) with a small f."""

from math import sqrt

from ..assembly import Register
from . import libm
from .coefficients import LN2, LOG, LOG2_E, LOG10_2, LOG10_E
from .floats import (
    Table,
    bias,
    by_width,
    fma,
    from_bits,
    info,
    polynomial,
    to_bits,
    with_exponent,
)


def log(x: Register) -> Register:
    return libm.repair(log_of_normal(x), is_not_normal(x), "log", x)


def log2(x: Register) -> Register:
    k, f = decompose(x)
    return libm.repair(k + _times_log1p(LOG2_E, f, x.like(0)), is_not_normal(x), "log2", x)


def log10(x: Register) -> Register:
    k, f = decompose(x)
    step, step_low = LOG10_2[x.type.bits]
    result = fma(k, step, _times_log1p(LOG10_E, f, k * step_low))
    return libm.repair(result, is_not_normal(x), "log10", x)


def log1p(x: Register) -> Register:
    result = log1p_of_moderate(x).intrinsic("copysign", x)  # for -0.0
    is_rare = x.compare("ule", -1) | (x > by_width(x, 1e37, 1e307))
    return libm.repair(result, is_rare, "log1p", x)


def is_not_normal(x: Register) -> Register:
    """Tell which lanes are not positive, normal and finite."""
    return libm.outside(x, float(info(x).tiny), float(info(x).max))


def log_of_normal(x: Register, addend: Register | None = None) -> Register:
    """Return log(x) plus a tiny addend, for a positive, normal and finite x."""
    return _natural(*decompose(x), addend)


def log1p_of_moderate(x: Register, addend: Register | None = None) -> Register:
    """Return log(1 + x) plus a tiny addend, for x above -1 and below an eighth of the greatest."""
    field = _exponent_field(x + 1)
    # The sum has lost digits, so f comes from x itself: f = (1 + x) / 2^k - 1.
    scale = with_exponent(2 * bias(x) - field)
    return _natural(_exponent(field, x), fma(x, scale, scale - 1), addend)


def decompose(x: Register) -> tuple[Register, Register]:
    """Return k and f such that x = 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2)."""
    field = _exponent_field(x)
    fraction = from_bits(to_bits(x) - ((field - bias(x)) << info(x).nmant))
    return _exponent(field, x), fraction - 1


def _exponent_field(x: Register) -> Register:
    """Return k plus the bias: the exponent field, which here steps up at sqrt(2), not at 2."""
    step = round((2 - sqrt(2)) * 2.0 ** info(x).nmant)  # so many floats lie from sqrt(2) to 2
    return (to_bits(x) + step).apply("lshr", info(x).nmant)


def _exponent(field: Register, x: Register) -> Register:
    """Return k as a float. AVX2 cannot convert 64-bit integers, so write it into a mantissa."""
    shifter: float = 2.0 ** info(x).nmant
    return from_bits(field | to_bits(x.like(shifter))) - (shifter + bias(x))


def _shortfall(f: Register) -> tuple[Register, Register]:
    """Return two factors of log(1 + f) - f. That is small beside f, and so is its error."""
    s = f / fma(f, 0.5, 1)  # = f - s f / 2
    z = s * s
    return s, fma(z, polynomial(z, LOG), f * -0.5)


def _times_log1p(factor: Table, f: Register, addend: Register) -> Register:
    """Return factor * log(1 + f) + addend."""
    high, low = factor[f.type.bits]
    s, rest = _shortfall(f)
    return fma(f, high, fma(s * high, rest, fma(f, low, addend)))


def _natural(k: Register, f: Register, addend: Register | None) -> Register:
    ln2, ln2_low = LN2[f.type.bits]
    small = k * ln2_low if addend is None else fma(k, ln2_low, addend)
    return fma(k, ln2, f) + fma(*_shortfall(f), small)
