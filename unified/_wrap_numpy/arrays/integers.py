"""What operators tell about traced integers: their bounds, and whether they may overflow."""

import operator
from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import unified as un
from unified._errors import TraceError
from unified._interface.dtypes import int64
from unified._ops.checks import ensure
from unified._support.source import at
from unified._wrap_numpy.arrays import conversion
from unified._wrap_numpy.arrays.linear import Linear, floor_divided, symbol
from unified._wrap_numpy.arrays.values import Container, Scalar

Operator = Callable[..., Any]

_LIMIT = 2**63
_GROWING = (operator.mul, operator.pow, operator.lshift)
# What each comparison says of the difference of two integers: the least and the greatest it is.
_DIFFERENCES: dict[Operator, tuple[float, float]] = {
    operator.lt: (-inf, -1),
    operator.le: (-inf, 0),
    operator.gt: (1, inf),
    operator.ge: (0, inf),
    operator.eq: (0, 0),
}


def linears_of(operands: Sequence[Any]) -> list[Linear] | None:
    """Return operands as expressions, or None unless all are integer scalars."""
    if any(isinstance(x, Container) for x in operands):
        return None
    linears = list(map(conversion.linear_of, operands))
    return None if None in linears else linears  # type: ignore[return-value]


def decided(fn: Operator, operands: Sequence[Any]) -> bool | None:
    """Return the result of a comparison of integers that their bounds settle, or else None."""
    if fn is operator.ne:
        is_equal = decided(operator.eq, operands)
        return None if is_equal is None else not is_equal
    linears = linears_of(operands) if fn in _DIFFERENCES else None
    if linears is None:
        return None
    difference, (low, high) = linears[0] - linears[1], _DIFFERENCES[fn]
    least, greatest = difference.least, difference.greatest
    if least > high or greatest < low:
        return False
    return True if low <= least and greatest <= high else None


def with_bounds(found: Any, fn: Operator, operands: Sequence[Any]) -> Any:
    """Note what is known of the result of an operator on traced integers."""
    linears = linears_of(operands) if type(found) is Scalar and found.dtype == int64 else None
    if linears is None:
        return found
    a, b = linears[0], linears[-1]
    if fn in (operator.add, operator.sub):
        found._linear = fn(a, b)
    elif fn is operator.neg:
        found._linear = a * -1
    elif fn is operator.mul and not (a.terms and b.terms):
        found._linear = a * b.constant if a.terms else b * a.constant
    elif fn is operator.floordiv and not b.terms and b.constant > 0:
        found._linear = floor_divided(a, b.constant)
    elif fn is operator.mod and b.least > 0:
        found._linear = symbol(found._tensor, [0], [b - 1])
    elif fn is operator.and_ and max(a.least, b.least) >= 0:
        found._linear = symbol(found._tensor, [0], [x for x in (a, b) if x.least >= 0])
    elif fn is operator.abs:
        found._linear = symbol(found._tensor, [0], [_size(a)])
    elif fn in _GROWING and (size := _greatest_size(fn, a, b)) < _LIMIT:
        found._linear = symbol(found._tensor, [0 if min(a.least, b.least) >= 0 else -size], [size])
    if found._linear is not None and not found._linear.terms and found._is_python:
        return found._linear.constant
    return found


def _size(x: Linear) -> float:
    return max(-x.least, x.greatest)


def _greatest_size(fn: Operator, a: Linear, b: Linear) -> float:
    if fn is operator.pow and _size(a) <= 1:
        return 1
    if inf in (_size(a), _size(b)):
        return inf
    return _LIMIT if fn is not operator.mul and _size(b) > 64 else fn(_size(a), _size(b))


def guard_against_overflow(
    found: Scalar, fn: Operator, operands: Sequence[Any], linears: Sequence[Linear]
) -> None:
    """A traced int has 64 bits, and Python's have no limit."""
    size = _size(found._as_linear())
    if size < _LIMIT:
        return
    is_sum_of_state = len(operands) == 2 and all(getattr(x, "_is_carried", False) for x in operands)
    inherits = any(getattr(x, "_may_overflow", False) for x in operands)
    found._may_overflow = fn in _GROWING or is_sum_of_state or inherits
    unbounded = sum(_size(x) == inf for x in linears)
    if fn in _GROWING and not unbounded:
        refuse_ints("this Python int may need more than 64 bits")
    if fn in _GROWING or (fn in (operator.add, operator.sub) and unbounded > 1):
        a, b = (conversion.tensor_of(x, un.float64) for x in operands)
        rough = a * 2.0**b if fn is operator.lshift else fn(a, b)
        message = "wrap_numpy: a Python int outgrew the 64 bits that it has when compiled."
        ensure(abs(rough) < float(_LIMIT), f"{message} Use a float.")


def refuse_ints(problem: str) -> None:
    """Raise for what Python's ints do, and traced ones cannot."""
    raise TraceError(
        f"wrap_numpy: {problem}, which compiled code cannot follow. Use a float.{at()}"
    )
