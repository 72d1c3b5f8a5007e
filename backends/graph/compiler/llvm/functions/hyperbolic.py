"""Hyperbolic functions and their inverses."""

from math import log

from ..assembly import Register
from . import libm
from .coefficients import COSH, LN2, SINH, TANH
from .exponential import scaled_exp
from .floats import (
    at_least,
    at_most,
    bias,
    by_width,
    exact_product,
    exact_sum,
    fma,
    info,
    magnitude,
    nearest_whole,
    ordered_sum,
    polynomial,
    times_sign,
    with_exponent,
)
from .logarithm import log1p_of_moderate


def tanh(x: Register) -> Register:
    # The theorem for tanh(n log(2) / 2 + r), whose first part has the tanh (2^n - 1) / (2^n + 1).
    a = at_most(magnitude(x), by_width(x, 10, 20))
    n, field = nearest_whole(a, 2 / log(2), bias(x))
    if x.type.bits == 32:  # log(2) happens to be nearly a float32, so one step is enough
        r = fma(n, -log(2) / 2, a)
    else:
        ln2, ln2_low = LN2[64]
        r = fma(n, -ln2_low / 2, fma(n, -ln2 / 2, a))
    z = r * r
    t = fma(r * z, polynomial(z, TANH), r)
    power = with_exponent(field)
    less, more = power - 1, power + 1
    # Rounding keeps the order of the two, so the quotient is never beyond 1.
    return times_sign(fma(more, t, less) / fma(less, t, more), x)


def tanh_slope(x: Register) -> Register:
    # With u = exp(-2 |x|), it is 4 u / (4 u + (1 - u)^2).
    four_u = scaled_exp(magnitude(x) * -2, doublings=2)
    gap = fma(four_u, -0.25, 1)
    return four_u / fma(gap, gap, four_u)


def sinh(x: Register) -> Register:
    result = times_sign(_sum_of_exponentials(magnitude(x), -1), x)
    return libm.repair(result, _nearly_overflows(x), "sinh", x)


def cosh(x: Register) -> Register:
    return libm.repair(_sum_of_exponentials(magnitude(x), 1), _nearly_overflows(x), "cosh", x)


def _nearly_overflows(x: Register) -> Register:
    return magnitude(x) > by_width(x, 86, 707)


def _sum_of_exponentials(a: Register, sign: int) -> Register:
    """Return (exp(a) + sign exp(-a)) / 2, by the theorem for a = n log(2) + r."""
    n, field = nearest_whole(a, 1 / log(2), bias(a) - 1)
    ln2, ln2_low = LN2[a.type.bits]
    head, tail = fma(n, -ln2, a), n * -ln2_low
    r = head + tail
    z = r * r
    up, down = with_exponent(field), with_exponent(2 * (bias(a) - 1) - field) * sign
    (of_cosh, lost), of_sinh = ordered_sum(up, down), up - down
    small = fma(of_cosh, z * polynomial(z, COSH), lost)
    small = fma(of_sinh, fma(r * z, polynomial(z, SINH), tail), small)
    return of_cosh + fma(of_sinh, head, small)


# Each inverse is log1p(w + low), which is log1p(w) + low / (1 + w) if `low` is what w has lost.


def asinh(x: Register) -> Register:
    a = magnitude(x)
    square, square_low = exact_product(a, a)
    total, total_low = exact_sum(square, x.like(1))
    root, root_low = _root(total, total_low + square_low)
    w, low = ordered_sum(a, root - 1)
    result = times_sign(log1p_of_moderate(w, (low + root_low) / (w + 1)), x)
    return libm.repair(result, a > by_width(x, 1e18, 1e150), "asinh", x)


def acosh(x: Register) -> Register:
    square, square_low = exact_product(x, x)
    total = fma(x, x, -1)
    root, root_low = _root(total, ((square - 1) - total) + square_low)
    w, low = ordered_sum(root, x - 1)
    result = log1p_of_moderate(w, (low + root_low) / (w + 1))
    return libm.repair(result, libm.outside(x, 1, by_width(x, 1e18, 1e150)), "acosh", x)


def atanh(x: Register) -> Register:
    a = magnitude(x)
    gap, gap_low = ordered_sum(x.like(1), -a)
    w = (a + a) / gap
    remainder = fma(-w, gap_low, fma(-w, gap, a + a))  # low * gap, and gap (1 + w) = 1 + a
    result = times_sign(log1p_of_moderate(w, remainder / (a + 1)) * 0.5, x)
    return libm.repair(result, a >= 1, "atanh", x)


def _root(high: Register, low: Register) -> tuple[Register, Register]:
    """Return the square root of a sum, and a correction to it by a step of Newton's method."""
    root = high.intrinsic("sqrt")
    return root, (fma(-root, root, high) + low) / at_least(root + root, float(info(high).tiny))
