"""Powers, as exp(y log(x)) with extra digits in the logarithm, and the hypotenuse."""

from math import inf, nan

from ..assembly import Register
from . import libm
from .coefficients import LN2, POW_EXP2, POW_LOG, POW_LOG2, TWELFTH
from .exponential import scaled_exp
from .floats import (
    at_least,
    at_most,
    bias,
    exact_product,
    fma,
    info,
    magnitude,
    nearest_whole,
    ordered_sum,
    polynomial,
    times_sign,
    with_exponent,
)
from .logarithm import decompose, is_not_normal


def pow(x: Register, y: Register) -> Register:
    function, a = x.function, magnitude(x)
    result = function.variable((_power_of_float if x.type.bits == 32 else _power_of_double)(a, y))
    with function.when((is_not_normal(x) | _is_not_finite(y)).any()):
        # Negative bases and zeros are too common for the C library.
        of_zero = (y < 0).select(inf, y.equals(0).select(x.like(1), 0))
        size = a.equals(0).select(of_zero, result.get())
        is_whole, half = y.intrinsic("floor").equals(y), y * 0.5
        is_odd = is_whole & half.intrinsic("floor").differs(half)
        signed = ((x < 0) & ~is_whole).select(nan, is_odd.select(times_sign(size, x), size))
        is_rare = (is_not_normal(a) & a.differs(0)) | _is_not_finite(y)
        result.set(libm.repair(signed, is_rare, "pow", x, y))
    return result.get()


def hypot(x: Register, y: Register) -> Register:
    limits, total = info(x), fma(x, x, y * y)
    is_rare = libm.outside(total, float(limits.tiny / limits.eps), float(limits.max))
    is_rare &= x.differs(0) | y.differs(0)
    return libm.repair(total.intrinsic("sqrt"), is_rare, "hypot", x, y)


def _is_not_finite(x: Register) -> Register:
    return magnitude(x).compare("ueq", inf)


def _power_of_float(a: Register, y: Register) -> Register:
    """Return a^y for a normal a. Doubles have the digits and the range to spare."""
    k, f, y = (z.cast("fpext", "double") for z in (*decompose(a), y))
    s = f / (f + 2)
    exponent = at_least(at_most(y * fma(s, polynomial(s * s, POW_LOG2, 32), k), 200), -200)
    n, field = nearest_whole(exponent, 1, bias(exponent))
    r, scale = exponent - n, with_exponent(field)
    return fma(r * scale, polynomial(r, POW_EXP2, 32), scale).cast("fptrunc", "float")


def _power_of_double(a: Register, y: Register) -> Register:
    """Return a^y for a normal a."""
    high, low = _long_log(a)
    exponent, lost = exact_product(y, high)
    # Far out of range, the low part is no longer tiny.
    return scaled_exp(exponent, low=(magnitude(exponent) < 800).select(fma(y, low, lost), 0))


def _long_log(a: Register) -> tuple[Register, Register]:
    """Return log(a) to 64 bits, as a sum of two doubles. Each `_low` is what its value lacks."""
    k, f = decompose(a)
    # log(1 + f) = s + s^3 w, where s = f / (1 + f / 2) and w = 1/12 + s^2 P(s^2).
    inverse = 1 / fma(f, 0.5, 1)
    s = f * inverse
    s_low = fma(s, f * -0.5, f - s) * inverse
    z, z_low = exact_product(s, s)
    cube, cube_low = exact_product(s, z)
    cube_low = fma(s, z_low, cube_low)
    twelfth, twelfth_low = TWELFTH[64]
    rest = polynomial(z, POW_LOG)
    w = fma(z, rest, twelfth)
    w_low = fma(z, rest, twelfth - w) + twelfth_low
    series = fma(cube, w, s)
    low = fma(cube, w_low, fma(cube_low, w, fma(cube, w, s - series)))
    low = fma(s_low, fma(z, fma(z, 1 / 16, 1 / 4), 1), low)  # times the slope, 1 / (1 - z / 4)
    ln2, ln2_low = LN2[64]
    high, lost = ordered_sum(k * ln2, series)
    return high, fma(k, ln2_low, low) + lost
