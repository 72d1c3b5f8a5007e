"""Bits, and the arithmetic in which integers differ from floats."""

import numpy as np

from unified._interface.dtypes import uint64
from unified._onnx.value import Rule, Value, least, where


def _safe_divisor(y: Value) -> Value:
    """ONNX Runtime fails on a divisor of 0, and the least integer over -1 overflows."""
    return where(y.equals(0) if y.dtype == uint64 else y.equals(0) | y.equals(-1), 1, y)


def remainder(x: Value, y: Value) -> Value:
    """Return what has the sign of `y`, and 0 for a divisor of 0."""
    return x % _safe_divisor(y)


def floor_divide(x: Value, y: Value) -> Value:
    """Round down, where ONNX's Div truncates. A divisor of 0 gives 0."""
    divisor = _safe_divisor(y)
    truncated = x / divisor
    was_raised = ~(truncated * divisor).equals(x) & ((x < 0) ^ (divisor < 0))
    return where(divisor.equals(y), truncated - was_raised.cast(x.dtype), x * y)


def power(x: Value, y: Value) -> Value:
    """Square and multiply: ONNX Runtime's Pow goes through float64, and does not wrap."""
    top = int(np.iinfo(y.declared).max if y.known is None else y.known.max(initial=1))
    result = where((y & 1).equals(0), 1, x)
    for bit in range(1, top.bit_length()):
        x = x * x
        result = result * where((y & (1 << bit)).equals(0), 1, x)
    return result


def _shifted(x: Value, count: Value, direction: str) -> Value:
    if count.known is not None and ((count.known >= 0) & (count.known < 64)).all():
        count = x.builder.constant(count.known.astype(uint64))
        return x.cast(uint64).apply("BitShift", count, direction=direction).cast(x.dtype)
    count = count.cast(uint64)  # a negative one becomes huge
    moved = x.cast(uint64).apply("BitShift", least(count, 63), direction=direction)
    return (moved * (count < 64).cast(uint64)).cast(x.dtype)


def _right_shift(x: Value, count: Value) -> Value:
    signs = -(x < 0).cast(x.dtype)  # BitShift takes unsigned integers only
    return _shifted(x ^ signs, count, "RIGHT") ^ signs


RULES: dict[str, Rule] = {
    "bitwise_invert": lambda x: ~x,
    "bitwise_and": lambda x, y: x & y,
    "bitwise_or": lambda x, y: x | y,
    "bitwise_xor": lambda x, y: x ^ y,
    "bitwise_left_shift": lambda x, count: _shifted(x, count, "LEFT"),
    "bitwise_right_shift": _right_shift,
}
