"""The logarithm of the gamma function and its derivatives, in float64."""

from math import factorial, inf, log, nan, pi, prod
from typing import Any

import numpy as np
from numpy.polynomial import polynomial as polynomials
from scipy.special import bernoulli, zetac

from unified._interface.dtypes import float64
from unified._onnx.special import polynomial
from unified._onnx.transcendental import ln, log1p
from unified._onnx.value import Rule, Value, least, where

_FAR = 10  # from here on, the asymptotic series have every digit
_EVEN = range(2, 20, 2)
_BERNOULLI = {k: float(bernoulli(k)[k]) for k in _EVEN}
_AROUND_TWO = [0, 1 - np.euler_gamma, *[(-1) ** k * float(zetac(k)) / k for k in range(2, 29)]]
_DIGAMMA_ROOT = 1.4616321449683622, 9.549995429965697e-17  # the sum of the two, for more digits


def _offset(x: Value) -> Value:
    """Return the exact distance from the nearest integer."""
    return x - x.apply("Round")


def _gammaln_of_positive(x: Value) -> Value:
    offset, whole = _offset(x), x.apply("Round")
    factors = [where(whole > step, offset + step, 1) for step in range(2, _FAR)]
    upwards = ln(prod(factors[1:], start=factors[0]))
    downwards = where(whole < 2, log1p(offset), 0) + where(whole < 1, ln(x), 0)
    near = polynomial(offset, _AROUND_TWO) + upwards - downwards
    series = polynomial(1 / (x * x), [_BERNOULLI[k] / (k * (k - 1)) for k in _EVEN]) / x
    far = (x - 0.5) * (ln(x) - 1) + ((log(2 * pi) - 1) / 2 + series)
    return where(x < _FAR, near, far)


def _gammaln(x: Value) -> Value:
    x = x.cast(float64)
    value = _gammaln_of_positive(where(x < 0, 1 - x, x))
    reflected = log(pi) - ln((abs(_offset(x)) * pi).apply("Sin")) - value
    return where(x.is_inf(), x, where(x < 0, where(_offset(x).equals(0), inf, reflected), value))


def _digamma_of_positive(x: Value) -> Value:
    """Subtract the series at the root, term by term, so that nothing cancels next to it."""
    root, rest = _DIGAMMA_ROOT
    distance, far, far_root = x - root - rest, x + _FAR, root + _FAR
    slope = 0.5 / far_root / far
    for step in reversed(range(_FAR)):
        slope = slope + 1 / (root + step) / (x + step if step else x)
    series = [0, *[_BERNOULLI[k] / k for k in _EVEN]]
    divided: Any = polynomials.polydiv(series, [-(far_root**-2), 1])[0]
    slope = slope + polynomial(1 / (far * far), divided) * (1 / far + 1 / far_root) / far / far_root
    return where(x > 1e17, ln(x), log1p(distance / far_root) + distance * slope)


def _polygamma_of_positive(x: Value, order: int) -> Value:
    """Sum the first powers, and the others by the formula of Euler and Maclaurin."""

    def falling(base: Value, exponent: int) -> Value:
        return base.apply("Pow", base.like(-exponent))

    far = x + (_FAR + order)
    series = [_BERNOULLI[k] * factorial(k + order - 1) / factorial(k) for k in _EVEN]
    tail = polynomial(1 / (far * far), [factorial(order - 1), *series]) / factorial(order)
    total = falling(far, order) * (tail + 0.5 / far)
    for step in reversed(range(_FAR + order)):
        total = total + falling(x + step if step else x, order + 1)
    return total * float((-1) ** (order + 1) * factorial(order))


def _periodic_part(x: Value, order: int) -> Value:
    """Return a derivative of pi * cot(pi * x). Each is a polynomial in the cotangent."""
    offset = _offset(x)
    size = abs(offset)
    angle = least(size, 0.5 - size) * pi
    sine, cosine = angle.apply("Sin"), angle.apply("Cos")
    cot = where(size < 0.25, cosine / sine, sine / cosine)
    coefficients: Any = [0, pi]
    for _ in range(order):
        coefficients = polynomials.polymul(polynomials.polyder(coefficients), [-pi, 0, -pi])
    value = polynomial(where(offset < 0, -cot, cot), coefficients)
    return value if order % 2 else where(size.equals(0), nan, value)  # it changes sign at a pole


def _polygamma(x: Value, *, order: int) -> Value:
    x = x.cast(float64)
    positive = where(x < 0, 1 - x, x)
    value = _polygamma_of_positive(positive, order) if order else _digamma_of_positive(positive)
    return where(x < 0, value * (-1) ** order - _periodic_part(x, order), value)


RULES: dict[str, Rule] = {
    "gammaln": _gammaln,
    "digamma": lambda x: _polygamma(x, order=0),
    "polygamma": _polygamma,
}
