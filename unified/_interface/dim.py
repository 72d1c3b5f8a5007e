"""`Dim`: the size of an axis that is known only by a name, such as "batch"."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

import unified._upward as upward
from unified._errors import ArgumentError
from unified._interface.dim_algebra import (
    Products,
    Size,
    Term,
    added,
    multiplied,
    name_of,
    names_in,
    products_of,
    quotient,
    spelled,
)
from unified._interface.dim_bounds import (
    bounds,
    evaluated,
    floor_divided,
    maximum,
    may_be_equal,
    minimum,
)
from unified._interface.dim_questions import (
    asked_while_tracing,
    at_least,
    not_a_number,
    refuse_if_maybe_equal,
)
from unified._printable import printable

__all__ = [
    "Dim", "Size", "Term", "bounds", "evaluated", "maximum", "may_be_equal", "minimum", "name_of",
    "names_in",
]  # fmt: skip

# NumPy's operators on its integers and a size, which give a size or a bool as Python's do.
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul,
    "floor_divide": operator.floordiv, "remainder": operator.mod, "equal": operator.eq,
    "not_equal": operator.ne, "less": operator.lt, "less_equal": operator.le,
    "greater": operator.gt, "greater_equal": operator.ge,
}  # fmt: skip


class Dim:
    """A named size, or an expression in named sizes.

    `+`, `-`, `*`, `//` and `%` give a canonical form, so `2 * n == n + n`, and `n - n` is the int
    0. Beside a tensor or a float it counts as a Python int does. While a graph is traced, a
    comparison whose answer depends on the size raises `TraceError`.
    """

    __slots__ = ("_products",)
    __module__ = "unified"

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise ArgumentError(f"Dim: expected a name; got {name!r}.")
        self._products: Products = {(name,): 1}

    def __add__(self, other: Any) -> Any:
        if not _is_size(other):
            return _as_scalar(self) + other
        return added(self, other)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Sequence):
            self.__index__()  # raises, since `[x] * n` would need a number
        if not _is_size(other):
            return _as_scalar(self) * other
        return multiplied(self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Dim:
        return self

    __floor__ = __ceil__ = __trunc__ = __pos__

    def __abs__(self) -> Size:
        return maximum(self, -self)

    def __sub__(self, other: Any) -> Any:
        return self + -_plain(other) if _is_size(other) else _as_scalar(self) - other

    def __rsub__(self, other: Any) -> Any:
        return -self + other if _is_size(other) else _as_scalar(self).__rsub__(other)

    def __floordiv__(self, other: Any) -> Any:
        return floor_divided(self, _plain(other)) if _is_size(other) else _as_scalar(self) // other

    def __rfloordiv__(self, other: Any) -> Any:
        if _is_size(other):
            return quotient(_plain(other), self)
        return _as_scalar(self).__rfloordiv__(other)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other if _is_size(other) else _as_scalar(self) % other

    def __rmod__(self, other: Any) -> Any:
        if _is_size(other):
            return _plain(other) - _plain(other) // self * self
        return _as_scalar(self).__rmod__(other)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __lshift__(self, other: Any) -> Any:
        return (
            self * (1 << int(other)) if isinstance(other, Integral) else _as_scalar(self) << other
        )

    def __rshift__(self, other: Any) -> Any:
        return (
            self // (1 << int(other)) if isinstance(other, Integral) else _as_scalar(self) >> other
        )

    def __invert__(self) -> Any:
        return -1 - self

    def __round__(self, digits: int | None = None) -> Size:
        return self if (digits or 0) >= 0 else round(int(self), digits)

    def _needs_a_number(self, other: Any) -> Any:
        if _is_size(other):
            raise not_a_number(self)
        return NotImplemented  # so that a tensor's reflected method runs

    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = _needs_a_number
    __rlshift__ = __rrshift__ = _needs_a_number

    def __truediv__(self, other: Any) -> Any:
        return _as_scalar(self) / other

    def __rtruediv__(self, other: Any) -> Any:
        return _as_scalar(self).__rtruediv__(other)

    def __pow__(self, other: Any) -> Any:
        if type(other) is int and other >= 0:
            return self * self ** (other - 1) if other else 1
        return _as_scalar(self) ** (float(other) if type(other) is int else other)

    def __rpow__(self, other: Any) -> Any:
        return _as_scalar(self).__rpow__(other)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        operation = _OPERATORS.get(ufunc.__name__) if method == "__call__" and not options else None
        # NumPy's scalars make arrays of themselves for a comparison.
        inputs = tuple([x[()] if type(x) is np.ndarray and not x.ndim else x for x in inputs])
        if operation and all(map(_is_size, inputs)):
            left, right = map(_plain, inputs)
            is_equality = operation in (operator.eq, operator.ne)
            if is_equality and asked_while_tracing():
                refuse_if_maybe_equal(left, right)
            return operation(left, right)
        scalars = [_as_scalar(x) if isinstance(x, Dim) else x for x in inputs]
        return getattr(ufunc, method)(*scalars, **options)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return name_of(self) == other
        if isinstance(other, float | np.floating) and float(other).is_integer():
            other = int(other)
        if not _is_size(other):
            return NotImplemented  # a tensor compares elementwise
        if self._products == products_of(other):
            return True
        if asked_while_tracing():
            refuse_if_maybe_equal(self, _plain(other))
        return False

    def __bool__(self) -> bool:
        if asked_while_tracing():
            refuse_if_maybe_equal(self, 0)
        return True

    def __ge__(self, other: Any) -> Any:
        return at_least(self, other, 0, ">=") if _is_size(other) else _as_scalar(self) >= other

    def __gt__(self, other: Any) -> Any:
        return at_least(self, other, 1, ">") if _is_size(other) else _as_scalar(self) > other

    def __le__(self, other: Any) -> Any:
        return not at_least(self, other, 1, "<=") if _is_size(other) else _as_scalar(self) <= other

    def __lt__(self, other: Any) -> Any:
        return not at_least(self, other, 0, "<") if _is_size(other) else _as_scalar(self) < other

    def __hash__(self) -> int:
        return hash(name_of(self) or frozenset(self._products.items()))

    def __index__(self) -> int:
        raise not_a_number(self)

    def __format__(self, spec: str) -> str:
        return format(int(self) if spec[-1:].isalpha() and spec[-1] != "s" else repr(self), spec)

    def __str__(self) -> str:  # exact, since it serves as the name of a size
        return spelled(self)

    def __repr__(self) -> str:
        return printable(spelled(self))


def _as_scalar(size: Dim) -> Any:
    return upward.size_as_scalar(size)


def _is_size(value: object) -> bool:
    return type(value) is int or isinstance(value, Dim | Integral)


def _plain(size: Any) -> Size:
    return size if isinstance(size, Dim) else int(size)
