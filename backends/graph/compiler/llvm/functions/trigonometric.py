"""Trigonometric functions, from the remainder of x by pi / 2, and their inverses."""

from math import pi

from ..assembly import Register
from . import libm
from .coefficients import ASIN, ATAN, COS, HALF_PI, SIN
from .floats import (
    Table,
    by_width,
    exact_product,
    flip_sign,
    fma,
    info,
    magnitude,
    nearest_whole,
    ordered_sum,
    polynomial,
    times_sign,
    to_bits,
)


def sin(x: Register) -> Register:
    return libm.repair(times_sign(_sine(magnitude(x), 0), x), _is_huge(x), "sin", x)


def cos(x: Register) -> Register:
    return libm.repair(_sine(magnitude(x), 1), _is_huge(x), "cos", x)


def tan(x: Register) -> Register:
    a = magnitude(x)
    n, quadrant = nearest_whole(a, 2 / pi)
    first, second, third = HALF_PI[x.type.bits]
    step, step_low = exact_product(n, x.like(-second))
    r, lost = ordered_sum(fma(n, -first, a), step)  # exact in any order: the first is coarse
    r, r_low = ordered_sum(r, fma(n, -third, lost + step_low))
    # The errors of a sine, a cosine and their quotient would add up, so each keeps a low part.
    z = r * r
    sine = ordered_sum(r, fma(r * z, polynomial(z, SIN), r_low))
    cosine = ordered_sum(x.like(1), fma(z, polynomial(z, COS), -r * r_low))
    is_odd = (quadrant & 1).differs(0)
    top, top_low = (is_odd.select(-c, s) for s, c in zip(sine, cosine, strict=True))
    bottom, bottom_low = (is_odd.select(s, c) for s, c in zip(sine, cosine, strict=True))
    inverse = 1 / bottom
    guess = top * inverse
    result = fma(fma(-guess, bottom_low, fma(-guess, bottom, top) + top_low), inverse, guess)
    return libm.repair(times_sign(result, x), _is_huge(x), "tan", x)


def sine_and_cosine(r: Register) -> tuple[Register, Register]:
    """Return both, for |r| up to pi / 4."""
    z = r * r
    return fma(r * z, polynomial(z, SIN), r), fma(z, polynomial(z, COS), 1)


def _sine(a: Register, quarter_turns: int) -> Register:
    """Return sin(a + quarter_turns pi / 2)."""
    n, quadrant = nearest_whole(a, 2 / pi, quarter_turns)
    r = a
    for part in HALF_PI[a.type.bits]:
        r = fma(n, -part, r)
    sine, cosine = sine_and_cosine(r)
    is_odd = (quadrant << (a.type.bits - 1)) < 0
    return flip_sign(is_odd.select(cosine, sine), quadrant << (a.type.bits - 2))


def _is_huge(x: Register) -> Register:
    """Tell where three floats are not enough of pi."""
    return magnitude(x) > by_width(x, 2.0**17, 2.0**40)


def asin(x: Register) -> Register:
    is_steep, t, z = _half_angle(magnitude(x))
    quarters, factor = is_steep.select(x.like(1), 0), is_steep.select(x.like(-2), 1)
    return times_sign(_angle(quarters, factor * t, z, ASIN), x)


def acos(x: Register) -> Register:
    is_steep, t, z = _half_angle(magnitude(x))
    quarters = is_steep.select((x < 0).select(x.like(2), 0), 1)
    return _angle(quarters, times_sign(is_steep.select(t + t, -t), x), z, ASIN)


def _half_angle(a: Register) -> tuple[Register, Register, Register]:
    """Return whether a > 1/2, t and t^2. If so asin(a) = pi / 2 - 2 asin(t), and if not t = a."""
    is_steep = a > 0.5
    z = is_steep.select(fma(a, -0.5, 0.5), a * a)
    return is_steep, is_steep.select(z.intrinsic("sqrt"), a), z


def atan(x: Register) -> Register:
    quarters, t = _nearest_direction(magnitude(x), x.like(1))
    return times_sign(_angle(quarters, t, t * t, ATAN), x)


def atan2(y: Register, x: Register) -> Register:
    rise, run = magnitude(y), magnitude(x)
    quarters, t = _nearest_direction(rise, run)
    quarters = (to_bits(x) < 0).select(2 - quarters, quarters)
    result = times_sign(_angle(quarters, times_sign(t, x), t * t, ATAN), y)
    is_rare = libm.outside(rise + run, float(info(x).tiny), float(info(x).max))
    return libm.repair(result, is_rare, "atan2", y, x)


def _nearest_direction(rise: Register, run: Register) -> tuple[Register, Register]:
    """Return 0, 1/2 or 1 right angles, and the tangent of the way from there to (run, rise)."""
    is_flat, is_steep = rise < run * (9 / 16), run < rise * (9 / 16)
    top = is_flat.select(rise, is_steep.select(-run, rise - run))
    bottom = is_flat.select(run, is_steep.select(rise, rise + run))
    return is_flat.select(0, is_steep.select(rise.like(1), 0.5)), top / bottom


def _angle(quarters: Register, t: Register, z: Register, table: Table) -> Register:
    """Return quarters pi / 2 + t + t z P(z)."""
    high, low, _ = HALF_PI[t.type.bits]
    total, lost = ordered_sum(quarters * high, t)
    return total + fma(t * z, polynomial(z, table), fma(quarters, low, lost))
