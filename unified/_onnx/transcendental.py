"""Exponentials, logarithms and angles.

In float64 ONNX Runtime has little but Exp, Log, Sin, Cos and Tanh, so the others are formulas that
avoid cancellation and overflow.
"""

from collections.abc import Callable
from fractions import Fraction
from math import inf, log, pi

from unified._interface.dtypes import float32, float64
from unified._onnx.arithmetic import signbit, with_sign_of
from unified._onnx.value import Rule, Value, greatest, least, native, select, where

Formula = Callable[[Value], Value]

exp, ln, sqrt = native("Exp"), native("Log"), native("Sqrt")

_PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")
_PIECE_BITS = 26
# Pi as a sum of floats so short that their products with a count of half turns are exact.
_PI_PIECES = [
    float(Fraction(int(_PI * 2 ** (shift - 2)) % 2**_PIECE_BITS, 2 ** (shift - 2)))
    for shift in range(_PIECE_BITS, 6 * _PIECE_BITS, _PIECE_BITS)
]


def log1p(x: Value) -> Value:
    """Divide out the error that adding 1 made."""
    total = 1 + x
    return select(total.equals(1) | x.equals(inf), x, ln(total) * (x / (total - 1)))


def _expm1(x: Value) -> Value:
    power = exp(x)
    small = (power - 1) * (x / ln(power))
    return select(power.equals(1), x, where(abs(x) < 1, small, power - 1))


def _logarithm(base: int) -> Formula:
    def rule(x: Value) -> Value:
        x = x.cast(float64)
        result = ln(x) / log(base)
        whole = result.apply("Round")
        return where(x.like(base).apply("Pow", whole).equals(x) & (x > 1e-307), whole, result)

    return rule


def _wave(x: Value, op: str) -> Value:
    """Next to their zeros, ONNX Runtime's Sin and Cos have no right digit in float64."""
    if x.dtype == float32:
        return x.apply(op)
    phase = 0.5 if op == "Cos" else 0
    count = (x / pi + phase).apply("Round")
    half_turns, rest = count - phase, x
    for piece in _PI_PIECES:
        rest = rest - half_turns * piece
    reduced = rest.apply("Sin") * (1 - 2 * abs(count.apply("Mod", x.like(2), fmod=1)))
    is_reducible = abs(x) < 2.0**_PIECE_BITS
    result = where(is_reducible, reduced, x.apply(op))
    return select(x.equals(0), x, result) if op == "Sin" else result


def sin(x: Value) -> Value:
    """Return the sine, in either float."""
    return _wave(x, "Sin")


def cos(x: Value) -> Value:
    """Return the cosine, in either float."""
    return _wave(x, "Cos")


def _atan(x: Value) -> Value:
    """Correct float32's angle by the tangent of what it lacks, which cubes the error."""
    size = least(abs(x), 1e20)
    rough = size.cast(float32).apply("Atan").cast(float64)
    sine, cosine = rough.apply("Sin"), rough.apply("Cos")
    return with_sign_of(rough + (size * cosine - sine) / (cosine + size * sine), x)


def atan2(y: Value, x: Value) -> Value:
    """Return the angle of the point (x, y), in float64."""
    y, x = y.cast(float64), x.cast(float64)
    slope = where(y.equals(0) & ~x.is_nan(), 0, where(x.is_inf() & y.is_inf(), 1, abs(y / x)))
    angle = _atan(slope)
    return with_sign_of(where(signbit(x), pi - angle, angle), y)


def _half_exp(size: Value) -> Value:
    """Return half the exponential, which may be finite though the whole is not."""
    root = exp(size * 0.5)
    return root * 0.5 * root


def _sinh(x: Value) -> Value:
    size = abs(x)
    growth = _expm1(size)
    return with_sign_of(where(size > 700, _half_exp(size), (growth + growth / (growth + 1)) / 2), x)


def _cosh(x: Value) -> Value:
    size = abs(x)
    power = exp(size)
    return where(size > 700, _half_exp(size), (power + 1 / power) / 2)


def _asinh(x: Value) -> Value:
    size = abs(x)
    near = log1p(size + size * size / (1 + sqrt(1 + size * size)))
    return with_sign_of(where(size > 1e9, ln(size) + log(2), near), x)


def _acosh(x: Value) -> Value:
    excess = x - 1
    return where(x > 1e9, ln(x) + log(2), log1p(excess + sqrt(excess) * sqrt(greatest(x + 1, 0))))


def _atanh(x: Value) -> Value:
    size = abs(x)
    return with_sign_of(log1p(2 * size / (1 - size)) / 2, x)


def in_float32_or(op: str, formula: Formula) -> Formula:
    """Return a rule that is ONNX's op for float32, and `formula` for float64."""
    return lambda x: x.apply(op) if x.dtype == float32 else formula(x)


RULES: dict[str, Rule] = {
    "exp": exp,
    "expm1": _expm1,
    "log": ln,
    "log1p": log1p,
    "log2": _logarithm(2),
    "log10": _logarithm(10),
    "sqrt": sqrt,
    "sin": sin,
    "cos": cos,
    "tan": in_float32_or("Tan", lambda x: sin(x) / cos(x)),
    "asin": in_float32_or("Asin", lambda x: _atan(x / sqrt((1 - x) * (1 + x)))),
    "acos": in_float32_or("Acos", lambda x: 2 * _atan(sqrt((1 - x) / (1 + x)))),
    "atan": in_float32_or("Atan", _atan),
    "atan2": atan2,
    "sinh": in_float32_or("Sinh", _sinh),
    "cosh": in_float32_or("Cosh", _cosh),
    "tanh": native("Tanh"),
    "asinh": in_float32_or("Asinh", _asinh),
    "acosh": in_float32_or("Acosh", _acosh),
    "atanh": in_float32_or("Atanh", _atanh),
}
