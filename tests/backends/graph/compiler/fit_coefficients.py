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
    terms: tuple[int, int]  # for float32 and float64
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
}


def source(name, constant):
    """Return the lines that define one constant."""
    derived = {bits: constant.derive(bits) for bits in DIGITS}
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
