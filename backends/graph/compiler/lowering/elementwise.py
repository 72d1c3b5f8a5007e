"""Lowering the ops that work on each element alone."""

from __future__ import annotations

from collections.abc import Callable
from math import frexp
from typing import Any

import numpy as np

from unified import bool as bool_
from unified import float32, float64, int64
from unified.extend import Node, size_bounds

from ...._shared.types import Size
from ..llvm.arithmetic import ELEMENTWISE_OPS
from ..loops.expressions import Index, Position
from .graphs import Lowering, rule
from .powers import constant_power
from .values import Lazy, Uniform, Value, applied, filled


@rule(*ELEMENTWISE_OPS)
def elementwise(lowering: Lowering, node: Node, *inputs: Value) -> Value:
    (result,) = node.outputs
    operands = [lowering.builder.broadcast(x, result.shape) for x in inputs]
    shortcut = _SHORTCUTS.get(node.op)
    found = shortcut(*operands) if shortcut else None
    if node.op == "astype" and result.dtype == float32:
        found = operands[0].single
    value = found or applied(node.op, result.dtype, *operands)
    if result.dtype.kind in "iu" and value not in operands:
        value.limits = _limits(node, operands)
    return value


@rule("size", "check_size")
def size(lowering: Lowering, node: Node) -> Value:
    """A check of a size has passed before the code runs."""
    number = node.attrs["size"]
    position = Position(Index(number))
    return Lazy((), int64, lambda _: position, is_flat=True).limited((number, number + 1))


@rule("iota")
def iota(lowering: Lowering, node: Node) -> Value:
    count = node.attrs["size"]
    return Lazy((count,), int64, lambda place: Position(*place), is_flat=True).limited((0, count))


def is_within(x: Value, low: Size, high: Size) -> bool:
    """Tell whether it is known that `low <= element < high`."""
    return x.limits is not None and _is_ordered(low, x.limits[0]) and _is_ordered(x.limits[1], high)


def wrapped(x: Value, size: Value) -> Value:
    """Return `x % size` for an `x` from `-size` up to `size`, as an index from the end is."""
    is_negative = applied("less", bool_, x, filled(x.shape, 0, x.dtype))
    return applied("where", x.dtype, is_negative, applied("add", x.dtype, x, size), x)


def size_as_value(number: Size, shape: tuple[Size, ...]) -> Value:
    """Return a size, named or not, in each element of a shape."""
    if type(number) is int:
        return filled(shape, number, int64)
    position = Position(Index(number))
    return Lazy(shape, int64, lambda _: position, is_flat=True)


def _is_ordered(a: Size, b: Size) -> bool:
    gap = b - a
    return (gap if type(gap) is int else size_bounds(gap, smallest=1)[0]) >= 0


def _exactly(x: Value) -> Size | None:
    """Return the one integer that a value is known to hold."""
    return x.limits[0] if x.limits is not None and x.limits[1] - x.limits[0] == 1 else None


def _limits(node: Node, operands: list[Value]) -> tuple[Size, Size] | None:
    """Return what an op's integers keep to, if that is plain. It saves checks of indices."""
    info = np.iinfo(node.outputs[0].dtype)
    whole = info.min, info.max + 1
    (a, b), (c, d) = (x.limits or whole for x in (operands[0], operands[-1]))
    found: tuple[Any, Any] | None = None
    if node.op == "astype":
        found = operands[0].limits
    elif node.op == "remainder" and _is_ordered(1, c):
        found = 0, d - 1
    elif node.op == "maximum":
        found = (
            (c if _is_ordered(a, c) else a),
            (b if _is_ordered(d, b) else d if _is_ordered(b, d) else whole[1]),
        )
    elif node.op == "minimum":
        found = (
            (a if _is_ordered(a, c) else c if _is_ordered(c, a) else whole[0]),
            (b if _is_ordered(b, d) else d),
        )
    elif node.op == "add":
        found = a + c, b + d - 1
    elif node.op == "subtract":
        found = a - d + 1, b - c
    if found is None:
        return None
    # An array's size fits in int64, though no more is known of a named one.
    fits = [whole[0] <= n <= whole[1] if type(n) is int else info.dtype == int64 for n in found]
    is_plain = node.op not in ("add", "subtract") or all(type(n) is int for n in found)
    return found if all(fits) and is_plain else None


def _remainder(x: Value, y: Value) -> Value | None:
    size = _exactly(y)
    if size is None or not is_within(x, -size, size):
        return None
    return x if is_within(x, 0, size) else wrapped(x, y)


def _divide(x: Value, y: Value) -> Value | None:
    """The reciprocal of a power of two is exact."""
    if not isinstance(y, Uniform):
        return None
    fraction, exponent = frexp(y.number.value)
    is_exact = abs(fraction) == 0.5 and abs(exponent) < 100
    if not is_exact:
        return None
    return applied("multiply", x.dtype, x, filled(x.shape, 1 / y.number.value, x.dtype))


def _normal(radial: Value, angular: Value) -> Value:
    value = applied("normal_from_bits", float64, radial, angular)
    value.single = applied("normal_from_bits", float32, radial, angular)
    return value


_SHORTCUTS: dict[str, Callable[..., Value | None]] = {
    "remainder": _remainder,
    "divide": _divide,
    "pow": constant_power,
    "normal_from_bits": _normal,
}
