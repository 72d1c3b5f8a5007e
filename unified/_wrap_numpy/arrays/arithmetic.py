"""Python's operators on values. Between Python's own numbers they keep Python's rules."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._errors import DTypeError, ShapeError
from unified._interface.dtypes import int64
from unified._support.source import at
from unified._tensor.conversion import is_array
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays import conversion, failures, indexing, integers, layout, ragged
from unified._wrap_numpy.arrays.conversion import PYTHON_NUMBERS
from unified._wrap_numpy.arrays.integers import Operator
from unified._wrap_numpy.arrays.knowledge import snapshot
from unified._wrap_numpy.arrays.values import Array, Container, Ragged, Scalar, Value

_LOGICAL = (operator.and_, operator.or_, operator.xor)
_MAY_RAISE = (operator.truediv, operator.floordiv, operator.mod, operator.pow)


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
    decided = integers.decided(fn, operands)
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
        return integers.with_bounds(conversion.scalar(snapshot(found)), fn, operands)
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


def _as_python(fn: Operator, operands: Sequence[Any]) -> Any:
    inputs = [x._tensor if type(x) is Scalar else x for x in operands]
    if fn in _MAY_RAISE and all(is_known(x) for x in inputs if isinstance(x, Tensor)):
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
    linears = integers.linears_of(operands)
    if fn is operator.pow and linears and linears[1].least < 0:
        if linears[1].greatest >= 0:
            integers.refuse_ints(
                "a power of Python ints is an int or a float, by the sign of the exponent"
            )
        inputs[0] = un.asarray(inputs[0], un.float64)
    found = integers.with_bounds(conversion.scalar(snapshot(fn(*inputs)), True), fn, operands)
    if type(found) is Scalar and found.dtype.kind == "i" and linears:
        integers.guard_against_overflow(found, fn, operands, linears)
    return found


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
