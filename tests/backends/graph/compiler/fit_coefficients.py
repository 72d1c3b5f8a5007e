"""Derive the constants of the compiler's math functions, and print `functions/coefficients.py`.

The comment on each polynomial ends with the worst weighted error of its fit, in epsilons.
"""

import textwrap
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np

mp.mp.dps = 90
DIGITS = {32: 24, 64: 53}
NODES, ROUNDS = 160, 12

HEAD = '''"""Constants by the width of the float. `fit_coefficients.py` of the tests prints this.

A polynomial starts with its constant term. "Off by" is its own share of the function's error, at
worst, in epsilons of float32 and of float64.
"""

# fmt: off'''


def rounded(x, digits):
    with mp.workprec(digits):
        return +x


class Parts(NamedTuple):
    """A constant as a sum of floats. The first has so many spare bits, for exact products."""

    comment: str
    value: mp.mpf
    count: int = 2
    spare: tuple[int, int] = (0, 0)

    def derive(self, bits):
        parts = [rounded(self.value, DIGITS[bits] - self.spare[bits == 64])]
        while len(parts) < self.count:
            parts.append(rounded(self.value - sum(parts), DIGITS[bits]))
        return parts, None


class Polynomial(NamedTuple):
    """The polynomial that makes the worst of `weight * (polynomial - target)` nearly least."""

    comment: str
    target: Callable
    weight: Callable
    interval: tuple[float, float] | dict[int, tuple[float, float]]
    terms: tuple[int, int]  # for float32 and float64, or 0 if that has no use for it
    held_in: int | None = None  # the width of its coefficients, if not that of the result

    def derive(self, bits):
        low, high = self.interval[bits] if isinstance(self.interval, dict) else self.interval
        count = self.terms[bits == 64]
        xs = [
            low + (high - low) * mp.sinpi((i + 0.5) / mp.mpf(2 * NODES)) ** 2 for i in range(NODES)
        ]
        ys, weights = [self.target(x) for x in xs], [abs(self.weight(x)) for x in xs]
        powers = [[x**k for x in xs] for k in range(2 * count)]

        def errors(found):
            values = [mp.fdot(found, column) for column in zip(*powers[:count], strict=True)]
            return [abs(w * (value - y)) for value, y, w in zip(values, ys, weights, strict=True)]

        # Lawson's method: least squares, with ever more emphasis where the error is greatest.
        emphasis = [w * w for w in weights]
        for _ in range(ROUNDS):
            moments = [mp.fdot(emphasis, row) for row in powers]
            emphasised = [e * y for e, y in zip(emphasis, ys, strict=True)]
            right = [mp.fdot(emphasised, row) for row in powers[:count]]
            found = errors(_completed([], moments, right))
            worst = max(found)
            emphasis = [
                e * (0.05 + error / worst) for e, error in zip(emphasis, found, strict=True)
            ]

        # Round one coefficient at a time, so that the later ones make up for it.
        fixed = []
        while len(fixed) < count:
            following = _completed(fixed, moments, right)[len(fixed)]
            fixed.append(rounded(following, DIGITS[self.held_in or bits]))
        return fixed, max(errors(fixed)) * 2 ** (DIGITS[bits] - 1)


def _completed(fixed, moments, right):
    """Solve the normal equations for the coefficients that follow the fixed ones."""
    free = range(len(fixed), len(right))
    matrix = [[moments[i + j] for j in free] for i in free]
    rest = [right[i] - mp.fdot(fixed, moments[i : i + len(fixed)]) for i in free]
    return [*fixed, *mp.lu_solve(mp.matrix(matrix), mp.matrix(rest))]


def odd_tail(comment, function, reach, terms, held_in=None):
    """Fit P in f(x) = x + x^3 P(x^2), for the least relative error up to |x| = reach."""
    return Polynomial(
        comment,
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        (0, reach**2),
        terms,
        held_in,
    )


def twice_atanh_of_half(s):
    return 2 * mp.atanh(s / 2)


def scaled_erfcx(t):
    a = 3 * (1 + t) / (1 - t)
    return (1 + 2 * a) * mp.exp(a * a) * mp.erfc(a)


def erfinv_ratio(w):
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def gammaln_ratio(t):
    y = 3 * (1 + t) / (1 - t)
    return (y + 3) * mp.loggamma(y) / ((y - 1) * (y - 2))


def stirling_rest(z):
    x = 1 / mp.sqrt(z)
    return (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2) * x


DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.5)


def digamma_ratio(t):
    x = (2 + 4 * t) / (1 - t)
    return x * mp.digamma(x) / (x - DIGAMMA_ROOT)


def digamma_rest(z):
    x = 1 / mp.sqrt(z)
    return (mp.digamma(x) - mp.log(x) + 1 / (2 * x)) / z


def relative(comment, target, interval, terms, held_in=None):
    """Fit a polynomial for the least relative error."""
    return Polynomial(comment, target, lambda x: 1 / target(x), interval, terms, held_in)


CONSTANTS = {
    "LN2": Parts("log(2), whose head times an exponent is exact.", mp.log(2), spare=(8, 11)),
    "EXP": Polynomial(
        "exp(r) = 1 + r + r^2 P(r), for |r| <= log(2) / 2.",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.exp(r),
        (-0.3467, 0.3467),
        (5, 10),
    ),
    "EXPM1": Polynomial(
        "The same, for the least error relative to exp(r) - 1.",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.expm1(r),
        (-0.3467, 0.3467),
        (5, 11),
    ),
    "TANH": odd_tail("tanh(r) = r + r^3 P(r^2), for |r| <= log(2) / 4.", mp.tanh, 0.1734, (3, 6)),
    "LOG": odd_tail(
        "2 atanh(s / 2) = s + s^3 P(s^2), for |s| <= 0.3432.", twice_atanh_of_half, 0.3432, (3, 7)
    ),
    "LOG2_E": Parts("1 / log(2).", 1 / mp.log(2)),
    "LOG10_E": Parts("1 / log(10).", 1 / mp.log(10)),
    "LOG10_2": Parts("log10(2), split as log(2) is.", mp.log10(2), spare=(8, 11)),
    "TWELFTH": Parts("1 / 12.", 1 / mp.mpf(12)),
    "POW_LOG": Polynomial(
        "2 atanh(s / 2) = s + s^3 / 12 + s^5 P(s^2), for |s| <= 0.3432. The greatest exponents of"
        " a power magnify its error 710 times.",
        lambda z: (twice_atanh_of_half(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 12) / z**2,
        lambda z: 710 * z**2,
        (0, 0.3432**2),
        (0, 7),
    ),
    "POW_LOG2": relative(
        "log2((1 + s) / (1 - s)) = s P(s^2), for |s| <= 0.1716, in doubles for a float32 power.",
        lambda z: 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) / mp.log(2),
        (0, 0.1716**2),
        (5, 0),
        held_in=64,
    ),
    "POW_EXP2": Polynomial(
        "2^r = 1 + r P(r), for |r| <= 1/2, in doubles for a float32 power.",
        lambda r: (2**r - 1) / r,
        lambda r: r / 2**r,
        (-0.5, 0.5),
        (6, 0),
        held_in=64,
    ),
    "SINH": odd_tail("sinh(r) = r + r^3 P(r^2), for |r| <= log(2) / 2.", mp.sinh, 0.3467, (2, 5)),
    "COSH": Polynomial(
        "cosh(r) = 1 + r^2 P(r^2), for |r| <= log(2) / 2.",
        lambda z: (mp.cosh(mp.sqrt(z)) - 1) / z,
        lambda z: z,
        (0, 0.3467**2),
        (3, 5),
    ),
    "HALF_PI": Parts("pi / 2.", mp.pi / 2, count=3),
    "SIN": odd_tail("sin(r) = r + r^3 P(r^2), for |r| <= 0.793.", mp.sin, 0.793, (3, 6)),
    "COS": Polynomial(
        "cos(r) = 1 + r^2 P(r^2), for |r| <= 0.793.",
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
        (0, 0.793**2),
        (4, 7),
    ),
    "ASIN": odd_tail("asin(t) = t + t^3 P(t^2), for |t| <= 1/2.", mp.asin, 0.5, (5, 12)),
    "ATAN": odd_tail("atan(t) = t + t^3 P(t^2), for |t| <= 9/16.", mp.atan, 0.5625, (6, 13)),
    "ERF": Polynomial(
        "erf(a) = 1 - (1 - (a + a P(a)) / 4)^4, from a = 0 to where that rounds to 1.",
        lambda a: 4 * (1 - mp.erfc(a) ** 0.25) / a - 1,
        lambda a: a * mp.erfc(a) ** 0.75 / mp.erf(a),
        {32: (0, 4), 64: (0, 6)},
        (10, 26),
    ),
    "ERFCX": Polynomial(
        "(1 + 2 a) exp(a^2) erfc(a) = 1 + P(t), where t = (a - 3) / (a + 3), for all a >= 0.",
        lambda t: scaled_erfcx(t) - 1,
        lambda t: 1 / scaled_erfcx(t),
        (-1, 1),
        (12, 25),
    ),
    "ERFINV": relative(
        "erfinv(x) = x P(w - 2), where w = -log(1 - x^2), for w <= 4.",
        lambda t: erfinv_ratio(t + 2),
        (-2, 2),
        (9, 20),
    ),
    "ERFINV_TAIL": relative(
        "erfinv(x) = x P(sqrt(w) - 3.5), from w = 4 to the last x below 1.",
        lambda t: erfinv_ratio((t + 3.5) ** 2),
        {32: (-1.5, 0.5), 64: (-1.5, 2.51)},
        (10, 32),
    ),
    "GAMMALN": relative(
        "gammaln(y) = (y - 1) (y - 2) P((y - 3) / (y + 3)) / (y + 3), for 1 <= y <= 8.",
        gammaln_ratio,
        (-0.5, 0.4546),
        (11, 25),
    ),
    "STIRLING": Polynomial(
        "gammaln(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x, for x >= 8.",
        stirling_rest,
        lambda z: mp.sqrt(z) / 8,
        (0, 1 / 64),
        (2, 5),
    ),
    "DIGAMMA_ROOT": Parts("The positive root of digamma.", DIGAMMA_ROOT),
    "DIGAMMA": relative(
        "digamma(x) = (x - root) P(t) / x, where t = (x - 2) / (x + 4), for 0 <= x <= 8.",
        digamma_ratio,
        (-0.5, 0.5),
        (13, 28),
    ),
    "DIGAMMA_TAIL": Polynomial(
        "digamma(x) = log(x) - 1 / (2 x) + P(1 / x^2) / x^2, for x >= 8.",
        digamma_rest,
        lambda z: z / 2,
        (0, 1 / 64),
        (2, 5),
    ),
}


def source(name, constant):
    """Return the lines that define one constant."""
    terms = getattr(constant, "terms", (1, 1))
    widths = [bits for bits, count in zip(DIGITS, terms, strict=True) if count]
    derived = {bits: constant.derive(bits) for bits in widths}
    errors = [f"{float(error):.2g}" for _, error in derived.values() if error is not None]
    comment = constant.comment + (f" Off by {' and '.join(errors)}." if errors else "")
    lines = [*textwrap.wrap(comment, 100, initial_indent="# ", subsequent_indent="# ")]
    lines.append(f"{name} = {{")
    for bits, (values, _) in derived.items():
        is_narrow = (getattr(constant, "held_in", None) or bits) == 32
        numbers = ", ".join(str(np.float32(x) if is_narrow else float(x)) for x in values)
        lines += textwrap.wrap(
            f"{bits}: [{numbers}],", 100, initial_indent=" " * 4, subsequent_indent=" " * 9
        )
    return "\n".join([*lines, "}"])


if __name__ == "__main__":
    print(HEAD, *(source(*item) for item in CONSTANTS.items()), sep="\n\n")
