"""Arithmetic, comparisons and conversions, with NumPy's answers at the edges."""

from collections.abc import Callable
from math import inf, log, nan

from unified._interface.dtypes import DType, bool_, float16, float64, float_info, uint8
from unified._onnx import integers
from unified._onnx.value import Rule, Value, greatest, least, native, select, where


def signbit(x: Value) -> Value:
    """Tell which are negative, or -0.0. No op of ONNX shows the sign of NaN."""
    return (x < 0) | (1 / x < 0)


def with_sign_of(magnitude: Value, x: Value) -> Value:
    """Return `magnitude`, negated where `x` has its sign bit set."""
    return magnitude * where(signbit(x), magnitude.like(-1), 1)


def _float_remainder(x: Value, y: Value) -> tuple[Value, Value]:
    """Return C's remainder, and where it has the wrong sign for Python's."""
    rest = x.apply("Mod", y, fmod=1)
    return rest, ~rest.equals(0) & ((rest < 0) ^ (y < 0))


def _divide(x: Value, y: Value) -> Value:
    # The optimiser would turn `1 / y * z` into `z / y`, which overflows at other numbers.
    is_reciprocal = x.known is not None and x.known.size == 1 and x.known.item() == 1
    return -(-x / y) if is_reciprocal else x / y


def _remainder(x: Value, y: Value) -> Value:
    if x.dtype.kind != "f":
        return integers.remainder(x, y)
    rest, is_opposite = _float_remainder(x, y)
    return with_sign_of(abs(where(is_opposite, rest + y, rest)), y)


def _floor_divide(x: Value, y: Value) -> Value:
    if x.dtype.kind != "f":
        return integers.floor_divide(x, y)
    rest, is_opposite = _float_remainder(x, y)
    nearly_whole = (x - rest) / y - is_opposite.cast(x.dtype)
    floor = nearly_whole.apply("Floor")
    whole = floor + (nearly_whole - floor > 0.5).cast(x.dtype)
    quotient = x / y
    return with_sign_of(abs(where(y.equals(0), quotient, whole)), quotient)


def _spacing(size: Value, dtype: DType, *, below: Value | None = None) -> Value:
    """Return the gap from `size` to the next greater number of `dtype`, or the next `below` it."""
    info = float_info(dtype)
    size = least(greatest(size, float(info.tiny)), float(info.max))
    exponent = least((size.apply("Log") / log(2)).apply("Round"), info.maxexp - 1)
    nearest = size.like(2).apply("Pow", exponent)
    is_under = size < nearest
    if below is not None:
        is_under = is_under | (below & size.equals(nearest) & (size > float(info.tiny)))
    return nearest * where(is_under, float(info.eps) / 2, float(info.eps))


def _nextafter(x: Value, y: Value) -> Value:
    dtype, x, y = x.declared, x.cast(float64), y.cast(float64)
    size, inwards = abs(x), ((x > 0) & (y < x)) | ((x < 0) & (y > x))
    gap = _spacing(size, dtype, below=inwards)
    moved = where(inwards, size - gap, size + gap)
    moved = where(x.is_inf(), float(float_info(dtype).max), moved)
    result = with_sign_of(where(x.equals(y), size, moved), select(x.equals(0), y, x))
    return where(y.is_nan(), nan, result)


def _hypot(x: Value, y: Value) -> Value:
    a, b = abs(x.cast(float64)), abs(y.cast(float64))
    scale = a.like(1)
    if x.dtype == float64:  # so that the squares stay in range
        longer = greatest(a, b)
        scale = where(longer > 2.0**400, 2.0**-600, where(longer < 2.0**-400, 2.0**600, 1))
        a, b = a * scale, b * scale
    return where(x.is_inf() | y.is_inf(), inf, (a * a + b * b).apply("Sqrt") / scale)


def _astype(x: Value, *, dtype: DType) -> Value:
    if (x.dtype, dtype) == (float64, float16):  # ONNX Runtime would round twice
        gap = _spacing(abs(x), dtype)
        return (x / gap).apply("Round") * gap
    return ~x.equals(0) if dtype == bool_ and x.dtype != bool_ else x


def _sign(x: Value) -> Value:
    signs = (x > 0).cast(x.dtype) - (x < 0).cast(x.dtype)
    return where(x.is_nan(), x, signs) if x.dtype.kind == "f" else signs


def _also_for_bools(rule: Callable[..., Value]) -> Rule:
    """Take bools for the numbers 0 and 1."""
    return lambda *inputs: rule(*[x.cast(uint8) if x.dtype == bool_ else x for x in inputs])


RULES: dict[str, Rule] = {
    "negative": lambda x: -x,
    "abs": _also_for_bools(native("Abs")),
    "sign": _sign,
    "signbit": signbit,
    "floor": native("Floor"),
    "round": native("Round"),
    "add": _also_for_bools(native("Add")),
    "subtract": native("Sub"),
    "multiply": _also_for_bools(native("Mul")),
    "divide": _divide,
    "floor_divide": _floor_divide,
    "remainder": _remainder,
    "pow": lambda x, y: x.apply("Pow", y) if x.dtype.kind == "f" else integers.power(x, y),
    "maximum": _also_for_bools(greatest),
    "minimum": _also_for_bools(least),
    "hypot": _hypot,
    "nextafter": _nextafter,
    "equal": lambda x, y: x.equals(y),
    "not_equal": lambda x, y: ~x.equals(y),
    "less": _also_for_bools(lambda x, y: x < y),
    "less_equal": _also_for_bools(lambda x, y: x <= y),
    "where": select,
    "astype": _astype,
    # Compositions, for speed
    "ceil": native("Ceil"),
    "relu": lambda x: x.apply("Relu") if x.dtype.kind == "f" else greatest(x, 0),
}
