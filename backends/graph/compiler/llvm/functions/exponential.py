"""The exponential, as exp(n log(2) + r) = 2^n exp(r) with a small r."""

from math import log

from ..assembly import Register
from .coefficients import EXP, EXPM1, LN2
from .floats import (
    at_least,
    at_most,
    bias,
    by_width,
    fma,
    info,
    magnitude,
    nearest_whole,
    ordered_sum,
    polynomial,
    with_exponent,
)


def exp(x: Register) -> Register:
    return scaled_exp(x)


def scaled_exp(x: Register, doublings: int = 0, *, low: Register | None = None) -> Register:
    """Return 2^doublings exp(x + low). A `low`, which must be tiny, also buys a closer rounding."""
    # Lanes that vanish get a factor of 0: on many processors, an underflow is very slow.
    least = (info(x).minexp - info(x).nmant - 1 - doublings) * log(2)
    vanishes = x < least
    x = at_most(at_least(x, least), by_width(x, 89, 710))
    n, field = nearest_whole(x, 1 / log(2), 2 * bias(x) + doublings)
    # 2^n may be out of range, but its halves are not. The last product over- or underflows rightly.
    half = field.apply("lshr", 1)
    first, second = with_exponent(half), vanishes.select(0, with_exponent(field - half))
    ln2, ln2_low = LN2[x.type.bits]
    head = fma(n, -ln2, x)  # exact
    if low is None:
        r = fma(n, -ln2_low, head)
        return fma(fma(r * r, polynomial(r, EXP), r), first, first) * second
    tail = fma(n, -ln2_low, low)
    r = head + tail
    total, lost = ordered_sum(x.like(1), head)
    return (total + fma(r * r, polynomial(r, EXP), lost + tail)) * first * second


def expm1(x: Register) -> Register:
    clamped = at_least(at_most(x, by_width(x, 89, 710)), by_width(x, -18, -38))
    n, field = nearest_whole(clamped, 1 / log(2), bias(x) - 1)
    ln2, ln2_low = LN2[x.type.bits]
    head, tail = fma(n, -ln2, clamped), n * -ln2_low
    r = head + tail
    tail = fma(r * r, polynomial(r, EXPM1), tail)
    # Half of 2^n (1 + head + tail) - 1, since 2^n may overflow. What cancels does so exactly.
    scale = with_exponent(field)
    half = fma(scale, tail, fma(scale, head, scale - 0.5))
    return (magnitude(x) < float(info(x).eps) / 4).select(x, half + half)
