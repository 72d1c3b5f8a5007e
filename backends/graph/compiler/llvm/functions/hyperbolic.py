"""Hyperbolic functions."""

from math import log

from ..assembly import Register
from .coefficients import LN2, TANH
from .exponential import scaled_exp
from .floats import (
    at_most,
    bias,
    by_width,
    fma,
    magnitude,
    nearest_whole,
    polynomial,
    times_sign,
    with_exponent,
)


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
