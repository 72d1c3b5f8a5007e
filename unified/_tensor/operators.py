"""The methods behind a tensor's operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

import numpy as np

import unified._upward as upward
from unified._errors import MeaningWarning
from unified._interface.context import TensorHandle
from unified._interface.definitions import Definition
from unified._interface.dim import Dim
from unified._interface.eager import context_of
from unified._interface.stack import active_stack
from unified._primitives.elementwise import ADD, DIVIDE, MULTIPLY, SUBTRACT
from unified._support.source import OR_WRAP_NUMPY, warn_user
from unified._tensor.boxes import Box, is_plain
from unified._tensor.gate import apply_to_pair
from unified._tensor.plans.following import call_planned
from unified._tensor.quick_indexing import read_part
from unified._upward import namespace as un

if TYPE_CHECKING:
    from unified._tensor.tensor import Tensor

Operator: TypeAlias = "Callable[[Tensor, Any], Tensor]"


Same = TypeVar("Same", bound="Tensor")

# Compiled code reads a module's own variables quicker than what it has imported.
_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _MATRIX = ADD, SUBTRACT, MULTIPLY, DIVIDE, np.matrix
_NO_KEYWORDS: dict[str, Any] = {}
_OPERANDS = (float, int, Box, complex, list, tuple, Dim)


class Operators(Box):
    """The commonest operators and properties. If this is compiled, Python calls them in C."""

    __slots__ = ()

    def __add__(self, other: Any) -> Tensor:
        return _arithmetic(_ADD, self, other, "__radd__")

    def __radd__(self, other: Any) -> Tensor:
        return apply_to_pair(_ADD, other, self)

    def __sub__(self, other: Any) -> Tensor:
        return _arithmetic(_SUBTRACT, self, other, "__rsub__")

    def __rsub__(self, other: Any) -> Tensor:
        return apply_to_pair(_SUBTRACT, other, self)

    def __mul__(self, other: Any) -> Tensor:
        return _arithmetic(_MULTIPLY, self, other, "__rmul__")

    def __rmul__(self, other: Any) -> Tensor:
        return (
            _with_matrix(other, self)
            if type(other) is _MATRIX
            else apply_to_pair(_MULTIPLY, other, self)
        )

    def __truediv__(self, other: Any) -> Tensor:
        return _arithmetic(_DIVIDE, self, other, "__rtruediv__")

    def __rtruediv__(self, other: Any) -> Tensor:
        return apply_to_pair(_DIVIDE, other, self)

    def __matmul__(self, other: Any) -> Tensor:
        if not is_plain(other) and _defers_to(other, "__rmatmul__"):
            return NotImplemented
        return call_planned(_matmul, (self, other), _NO_KEYWORDS)  # type: ignore[no-any-return]

    def __rmatmul__(self, other: Any) -> Tensor:
        return un.matmul(other, self)

    def __getitem__(self, key: Any) -> Tensor:
        return call_planned(_getitem, (self, key), _NO_KEYWORDS)  # type: ignore[no-any-return]

    @property
    def handle(self) -> TensorHandle:
        """The present value, as its backend holds it."""
        handle = self._handle
        if context_of(handle) is active_stack().handle_context:
            return handle
        return upward.present_handle(cast("Tensor", self))

    @property
    def T(self) -> Tensor:
        """The tensor with its axes reversed."""
        return call_planned(_transposed, (self,), _NO_KEYWORDS)  # type: ignore[no-any-return]


def _getitem(x: Tensor, key: Any) -> Tensor:
    part = read_part(x, key)
    return upward.getitem(x, key) if part is None else part


def _matmul(a: Tensor, b: Any) -> Tensor:
    return un.matmul(a, b)


def _transposed(x: Tensor) -> Tensor:
    return x.transpose()


def _arithmetic(op: Definition, x: Any, other: Any, mirror: str) -> Tensor:
    if not is_plain(other) and type(other) is not float:
        if _defers_to(other, mirror):
            return NotImplemented  # type: ignore[no-any-return]
        if type(other) is _MATRIX and op is _MULTIPLY:
            return _with_matrix(x, other)
    return apply_to_pair(op, x, other)


def operator(function: str, mirror: str) -> Operator:
    """Return the method for `tensor op other`. It defers to an unknown operand's method."""

    namespace = vars(un)  # still being imported; a look-up in it is quicker than getattr

    def method(self: Tensor, other: Any) -> Any:
        if not is_plain(other) and _defers_to(other, mirror):
            return NotImplemented
        return namespace[function](self, other)

    return method


def reflected(function: str) -> Operator:
    """Return the method for `other op tensor`."""

    def method(self: Tensor, other: Any) -> Any:
        return getattr(un, function)(other, self)

    return method


def in_place(function: str) -> Callable[[Same, Any], Same]:
    """Return the method for `tensor op= other`."""

    def method(self: Tensor, other: Any) -> Any:
        return self._augmented(function, other)

    return method


def _with_matrix(a: Any, b: Any) -> Tensor:
    """Return `a * b` where one is an `np.matrix`, which makes that a matrix product."""
    if a.ndim == b.ndim == 2:
        return un.matmul(a, b)
    if a.ndim and b.ndim:
        warn_user(
            "`*` works on each element here, though an np.matrix makes it a matrix product in "
            "NumPy. Write `@` for that, or convert the matrix with np.asarray." + OR_WRAP_NUMPY,
            MeaningWarning,
        )
    return un.multiply(a, b)


def _defers_to(other: object, mirror: str) -> bool:
    if type(other) is int or isinstance(other, _OPERANDS) or hasattr(other, "__array__"):
        return False
    if mirror in ("__eq__", "__ne__"):
        return True
    return hasattr(other, mirror) and type(other).__module__ != "builtins"
