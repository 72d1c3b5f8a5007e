"""The error function and its kin."""

from math import inf, nan, sqrt

from ..assembly import Register
from .coefficients import ERF, ERFCX, ERFINV, ERFINV_TAIL
from .exponential import exp, scaled_exp
from .floats import at_most, by_width, fma, magnitude, ordered_sum, polynomial, times_sign
from .logarithm import log_of_normal


def erf(x: Register) -> Register:
    a = at_most(magnitude(x), by_width(x, 4, 6))
    # It is 1 - (1 - q / 4)^4, where q is gentle enough for one polynomial: no exponential.
    q = fma(a, polynomial(a, ERF), a)
    # Each squaring is multiplied out, so that the ones cancel on paper.
    q = fma(q * (-1 / 8), q, q)
    return times_sign(fma(q * (-1 / 4), q, q), x)


def erfc(x: Register) -> Register:
    a = at_most(magnitude(x), 28)
    if x.type.bits == 32:
        # The exponential would magnify the rounding of a^2, so take that in doubles.
        wide = a.cast("fpext", "double")
        square = a * a
        lost = (square.cast("fpext", "double") - wide * wide).cast("fptrunc", "float")
        bell = scaled_exp(-square, low=lost)
    else:
        bell = exp(-a * a)  # SciPy, the reference, rounds a^2 too: up to 256 epsilons in the tail
    tail = _times_erfcx(bell, a)
    return (x < 0).select(2 - tail, tail)


def log_ndtr(x: Register) -> Register:
    is_negative, half_square = x < 0, x * (x * 0.5)
    # Beyond |x| lies exp(-x^2 / 2) erfcx(|x| / sqrt(2)) / 2. Below 0, keep the factors apart.
    a = at_most(magnitude(x) * sqrt(0.5), 1e18)
    tail = _times_erfcx(scaled_exp(is_negative.select(0, -half_square), doublings=-1), a)
    rest, lost = ordered_sum(x.like(1), -tail)
    addend = is_negative.select(-half_square, lost / rest)
    return log_of_normal(is_negative.select(tail, rest), addend)


def _times_erfcx(factor: Register, a: Register) -> Register:
    """Return factor * exp(a^2) erfc(a), for a finite a that is not negative."""
    excess = a.equals(0).select(0, polynomial((a - 3) / (a + 3), ERFCX))  # erfc(0) is just 1
    return fma(factor, excess, factor) / fma(a, 2, 1)


def erfinv(x: Register) -> Register:
    function, a = x.function, magnitude(x)
    # 1 - a^2, by way of 1 - a, which is exact where it matters.
    gap = 1 - a
    w = -log_of_normal(fma(gap, a, gap))
    result = function.variable(x * polynomial(w - 2, ERFINV))
    is_far = (w > 4) | (a >= 1)
    with function.when(is_far.any()):
        far = (a < 1).select(polynomial(w.intrinsic("sqrt") - 3.5, ERFINV_TAIL), inf)
        result.set(is_far.select(x * (a > 1).select(nan, far), result.get()))
    return result.get()
