"""The error function and its relatives, in float64. ONNX Runtime has only Erf, in float32."""

from collections.abc import Sequence
from math import exp as exp_of
from math import factorial, inf, log, pi, sqrt

from unified._interface.dtypes import float64
from unified._onnx import transcendental
from unified._onnx.arithmetic import with_sign_of
from unified._onnx.transcendental import exp, in_float32_or, ln, log1p
from unified._onnx.value import Rule, Value, least, where

_ERF_SERIES = [2 / sqrt(pi) * (-1) ** n / (factorial(n) * (2 * n + 1)) for n in range(19)]
_STEP = 0.5  # of the midpoint rule, whose error is exp(-(pi / step) ** 2)
_POINTS = [((n + 0.5) * _STEP) ** 2 for n in reversed(range(13))]


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Return the polynomial that has these coefficients, from the constant one up."""
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _erfcx(x: Value) -> Value:
    """Return exp(x * x) * erfc(x) for x >= 0: its integral by the midpoint rule, and a pole."""
    square = x * x
    total = x.like(0)
    for point in _POINTS:
        total = total + exp_of(-point) / (square + point)
    pole = where(x < pi / _STEP, 2 * exp(square) / (1 + exp(x * (2 * pi / _STEP))), 0)
    return where(x > 1e9, 1 / sqrt(pi) / x, total * x * (2 * _STEP / pi) + pole)


def _gaussian(size: Value, rate: float = 1) -> Value:
    """Return exp(-rate * size ** 2), without the error of rounding the square."""
    size = least(size, 64)
    head = (size * 2**16).apply("Round") / 2**16
    return exp(head * head * -rate) * exp((head - size) * (head + size) * rate)


def _erfc(x: Value) -> Value:
    x = x.cast(float64)
    tail = _erfcx(abs(x)) * _gaussian(abs(x))
    return where(x < 0, 2 - tail, tail)


def _erf_near_zero(x: Value) -> Value:
    return x * polynomial(x * x, _ERF_SERIES)


def _erf(x: Value) -> Value:
    size = abs(x)
    return with_sign_of(where(size < 1, _erf_near_zero(size), 1 - _erfc(size)), x)


def _erfinv(y: Value) -> Value:
    """Refine Winitzki's approximation, which has two digits, by Halley's method."""
    y = y.cast(float64)
    size, shape = abs(y), 0.147
    depth = -log1p(-size * size)
    middle = 2 / (pi * shape) - depth / 2
    root = transcendental.sqrt(middle * middle + depth / shape)
    x = where(size < 1e-3, size * (sqrt(pi) / 2), transcendental.sqrt(root - middle))
    for _ in range(3):
        excess = where(x < 0.7, _erf_near_zero(x) - size, (1 - size) - _erfc(x))
        step = excess * exp(x * x) * (sqrt(pi) / 2)
        x = x - step / (1 + x * step)
    return with_sign_of(where(size.equals(1), inf, x), y)


def _log_ndtr(x: Value) -> Value:
    x = x.cast(float64)
    scaled = _erfcx(abs(x) * sqrt(0.5))
    above = log1p(scaled * _gaussian(abs(x), 0.5) * -0.5)
    return where(x < 0, ln(scaled) - log(2) - x * 0.5 * x, above)


def _log_ndtr_slope(x: Value) -> Value:
    x = x.cast(float64)
    scaled, density = _erfcx(abs(x) * sqrt(0.5)), _gaussian(abs(x), 0.5)
    slope = where(x < 0, 1 / scaled, density / (2 - scaled * density)) * sqrt(2 / pi)
    return where(x < -1e9, -x, slope)


RULES: dict[str, Rule] = {
    "erf": in_float32_or("Erf", _erf),
    "erfc": _erfc,
    "erfinv": _erfinv,
    "log_ndtr": _log_ndtr,
    "log_ndtr_slope": _log_ndtr_slope,
}
