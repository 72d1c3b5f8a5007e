"""The logarithm of the gamma function, and its derivative."""

from math import inf, log, nan, pi

from ..assembly import Register
from . import libm
from .coefficients import DIGAMMA, DIGAMMA_ROOT, DIGAMMA_TAIL, GAMMALN, STIRLING
from .floats import at_most, fma, info, magnitude, polynomial, times_sign
from .logarithm import is_not_normal, log_of_normal
from .trigonometric import sine_and_cosine

_LARGE = 8  # from here on, the series in 1 / x are short


def gammaln(x: Register) -> Register:
    is_small, is_large, log_x = x < 1, x >= _LARGE, log_of_normal(x)
    # Below 1, it is gammaln(x + 1) - log(x). The roots are factors, to be exact next to them.
    y = is_small.select(x + 1, x)
    inverse = 1 / is_large.select(x, y + 3)
    roots = (x - 1) * is_small.select(x, x - 2)
    near = fma(roots * inverse, polynomial((y - 3) * inverse, GAMMALN), is_small.select(-log_x, 0))
    rest = fma(inverse, polynomial(inverse * inverse, STIRLING), (log(2 * pi) - 1) / 2)
    result = is_large.select(fma(x - 0.5, log_x - 1, rest), near)
    result = libm.repair(result, is_not_normal(x), "lgamma", x)
    # Where C and SciPy differ, follow SciPy, the reference. In doubles, it takes 1 / x on its way.
    if x.type.bits == 64:
        result = (magnitude(x) <= 1 / float(info(x).max)).select(inf, result)
    return x.equals(-inf).select(x, result)


def digamma(x: Register) -> Register:
    function, is_negative = x.function, x < 0
    result = function.variable(_digamma_of_positive(is_negative.select(1 - x, x)))
    with function.when(is_negative.any(), rarely=True):
        result.set(is_negative.select(result.get() - _pi_cot_pi(x), result.get()))
    return result.get()


def _digamma_of_positive(x: Register) -> Register:
    root, root_low = DIGAMMA_ROOT[x.type.bits]
    near = ((x - root) - root_low) * polynomial((x - 2) / (x + 4), DIGAMMA)
    is_large = x >= _LARGE
    quotient = is_large.select(1, near) / x
    rest = fma(quotient, polynomial(quotient * quotient, DIGAMMA_TAIL), -0.5)
    far = log_of_normal(x, quotient * rest)
    return is_large.select(x.equals(inf).select(x, far), quotient)


def _pi_cot_pi(x: Register) -> Register:
    """Return pi cot(pi x), and NaN at its poles."""
    offset = x - x.intrinsic("rint")  # exact
    size = magnitude(offset)
    sine, cosine = sine_and_cosine(at_most(size, 0.5 - size) * pi)
    is_near = size < 0.25
    cot = is_near.select(cosine, sine) * pi / is_near.select(sine, cosine)
    return size.equals(0).select(nan, times_sign(cot, offset))
