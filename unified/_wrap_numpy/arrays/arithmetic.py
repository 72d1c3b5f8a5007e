"""Python's operators on values. Between Python's own numbers they keep Python's rules."""

import operator
from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import numpy as np

import unified as un
from unified._errors import DTypeError, ShapeError, TraceError
from unified._interface.dtypes import int64
from unified._ops.checks import ensure
from unified._support.source import at
from unified._tensor.conversion import is_array
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays import conversion, failures, indexing, layout, ragged
from unified._wrap_numpy.arrays.conversion import PYTHON_NUMBERS
from unified._wrap_numpy.arrays.knowledge import has_values, snapshot
from unified._wrap_numpy.arrays.linear import Linear, floor_divided, symbol
from unified._wrap_numpy.arrays.values import Array, Container, Ragged, Scalar, Value

Operator = Callable[..., Any]

_LIMIT = 2**63
_LOGICAL = (operator.and_, operator.or_, operator.xor)
_GROWING = (operator.mul, operator.pow, operator.lshift)
_MAY_RAISE = (operator.truediv, operator.floordiv, operator.mod, operator.pow)
# What each comparison says of the difference of two integers: the least and the greatest it is.
_DIFFERENCES: dict[Operator, tuple[float, float]] = {
    operator.lt: (-inf, -1),
    operator.le: (-inf, 0),
    operator.gt: (1, inf),
    operator.ge: (0, inf),
    operator.eq: (0, 0),
}


def is_python_number(thing: Any) -> bool:
    """Tell whether something is one of Python's numbers, or stands for one."""
    return thing._is_python if type(thing) is Scalar else type(thing) in PYTHON_NUMBERS


def operate(fn: Operator, *operands: Any) -> Any:
    """Apply an operator, to operands of which at least one is a value."""
    operands = tuple(map(conversion.lifted, operands))
    if conversion.is_concrete(operands):
        return conversion.result(fn(*conversion.on_host(operands)))
    if not all(map(_is_numeric, operands)) or _repeats_a_sequence(fn, operands):
        return NotImplemented
    if any(type(x) is Ragged for x in operands):
        if fn is operator.matmul:
            return ragged.matmul(*operands)
        return ragged.elementwise(un.pow if fn is operator.pow else fn, *operands)
    decided = _decided(fn, operands)
    if decided is not None:
        return decided if all(map(is_python_number, operands)) else np.bool_(decided)
    if all(map(is_python_number, operands)):
        return _as_python(fn, operands)
    inputs = [
        x if type(x) in PYTHON_NUMBERS else conversion.operand(x) if isinstance(x, Value)
        else conversion.tensor_of(x)
        for x in operands
    ]  # fmt: skip
    found = fn(*inputs)
    if not found.shape:
        return _with_bounds(conversion.scalar(snapshot(found)), fn, operands)
    return conversion.new_array(
        found, None if fn is operator.matmul else layout.kept_order(operands, found.shape)
    )


def _is_numeric(thing: Any) -> bool:
    kind = type(thing)
    is_plain = issubclass(kind, Value | int | float | complex | list | tuple | range)
    return is_plain or (is_array(thing) and thing.dtype.kind in "biufc")


def _repeats_a_sequence(fn: Operator, operands: Sequence[Any]) -> bool:
    has_sequence = any(type(x) in (list, tuple) for x in operands)
    is_count = any(type(x) is Scalar and x.dtype.kind in "iu" for x in operands)
    return fn is operator.mul and has_sequence and is_count


def _linears(operands: Sequence[Any]) -> list[Linear] | None:
    if any(isinstance(x, Container) for x in operands):
        return None
    linears = list(map(conversion.linear_of, operands))
    return None if None in linears else linears  # type: ignore[return-value]


def _decided(fn: Operator, operands: Sequence[Any]) -> bool | None:
    """Return the result of a comparison of integers that their bounds settle, or else None."""
    if fn is operator.ne:
        is_equal = _decided(operator.eq, operands)
        return None if is_equal is None else not is_equal
    linears = _linears(operands) if fn in _DIFFERENCES else None
    if linears is None:
        return None
    difference, (low, high) = linears[0] - linears[1], _DIFFERENCES[fn]
    least, greatest = difference.least, difference.greatest
    if least > high or greatest < low:
        return False
    return True if low <= least and greatest <= high else None


def _as_python(fn: Operator, operands: Sequence[Any]) -> Any:
    inputs = [x._tensor if type(x) is Scalar else x for x in operands]
    if fn in _MAY_RAISE and all(has_values(x) for x in inputs if isinstance(x, Tensor)):
        plain = fn(*[x.item() if isinstance(x, Tensor) else x for x in inputs])
        if type(plain) is complex:  # a root of a negative number
            inputs[0] = un.asarray(inputs[0], un.complex128)
    elif fn in _MAY_RAISE and failures.is_caught(ZeroDivisionError):
        a, b = map(conversion.tensor_of, operands)
        failures.check_as_handled(
            (a != 0) | (b >= 0) if fn is operator.pow else b != 0, "division by zero"
        )
    if fn not in _LOGICAL:
        inputs = [
            un.astype(x, int64) if isinstance(x, Tensor) and x.dtype.kind == "b" else x
            for x in inputs
        ]
    linears = _linears(operands)
    if fn is operator.pow and linears and linears[1].least < 0:
        if linears[1].greatest >= 0:
            _refuse("a power of Python ints is an int or a float, by the sign of the exponent")
        inputs[0] = un.asarray(inputs[0], un.float64)
    found = _with_bounds(conversion.scalar(snapshot(fn(*inputs)), True), fn, operands)
    if type(found) is Scalar and found.dtype.kind == "i" and linears:
        _guard_against_overflow(found, fn, operands, linears)
    return found


def _with_bounds(found: Any, fn: Operator, operands: Sequence[Any]) -> Any:
    """Note what is known of the result of an operator on traced integers."""
    linears = _linears(operands) if type(found) is Scalar and found.dtype == int64 else None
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


def _guard_against_overflow(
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
        _refuse("this Python int may need more than 64 bits")
    if fn in _GROWING or (fn in (operator.add, operator.sub) and unbounded > 1):
        a, b = (conversion.tensor_of(x, un.float64) for x in operands)
        rough = a * 2.0**b if fn is operator.lshift else fn(a, b)
        message = "wrap_numpy: a Python int outgrew the 64 bits that it has when compiled."
        ensure(abs(rough) < float(_LIMIT), f"{message} Use a float.")


def _refuse(problem: str) -> None:
    raise TraceError(
        f"wrap_numpy: {problem}, which compiled code cannot follow. Use a float.{at()}"
    )


def update(name: str, target: Container, other: Any) -> Any:
    """Do an update in place, such as `+=`."""
    other = conversion.lifted(other)
    is_alone = type(target) is Array and not target._storage.dependents
    if is_alone and conversion.is_concrete((target, other)):
        target._storage.before_write()
        getattr(operator, f"__i{name}__")(target._at_hand(), conversion.on_host(other))
        return target
    found = operate(getattr(operator, f"__{name}__"), target, other)
    if found is NotImplemented:
        return found
    if not np.can_cast(found.dtype, target.dtype, "same_kind"):
        raise DTypeError(
            f"{name}: an update in place keeps the dtype {target.dtype}, which cannot hold the new "
            f"value's {found.dtype}.{at()}"
        )
    if found.ndim != target.ndim:
        raise ShapeError(f"{name}: an update in place keeps the shape {target.shape}.{at()}")
    indexing.assign(target, found)
    return target


def rounded(x: Scalar, digits: Any) -> Any:
    """Return `round(x, digits)`."""
    if digits is None:
        return conversion.scalar(un.astype(un.round(x._tensor), int64), True)
    return conversion.scalar(un.round(x._tensor, operator.index(digits)), x._is_python)
