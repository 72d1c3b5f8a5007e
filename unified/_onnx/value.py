"""A tensor of the ONNX model. Each operator adds one node, with ONNX's meaning."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype

from unified._interface.dtypes import Array, DType, bool_, float64, int64, uint64
from unified._interface.shapes import Shape

if TYPE_CHECKING:
    from unified._onnx.builder import Builder

Operand: TypeAlias = "Value | float"
# Takes an op's inputs and attributes. Its results may have a wider dtype than the op's.
Rule: TypeAlias = Callable[..., "Value | list[Value]"]


@dataclass(frozen=True, eq=False)
class Value:
    """A value of the model. Only a rule's inputs know their `shape` and their `declared` dtype."""

    builder: Builder
    name: str
    dtype: DType
    known: Array | None = None  # the elements of a constant
    shape: Shape = ()
    declared: DType = bool_

    def apply(self, op: str, *others: Value | None, **attrs: Any) -> Value:
        """Add a node whose first input this is, and whose result has its dtype."""
        return self.builder.node(op, [self, *others], self.dtype, **attrs)

    def like(self, other: Operand) -> Value:
        """Return a number as a constant of this dtype, and a value as it is."""
        return other if isinstance(other, Value) else self.builder.constant(other, self.dtype)

    def cast(self, dtype: DType) -> Value:
        """Convert the elements. Integers wrap."""
        if dtype == self.dtype:
            return self
        if self.known is not None and not self.known.ndim and np.can_cast(self.dtype, dtype):
            result = self.builder.constant(self.known, dtype)
        else:
            result = self.builder.node("Cast", [self], dtype, to=np_dtype_to_tensor_dtype(dtype))
        return replace(result, shape=self.shape, declared=self.declared)

    def reshape(self, *shape: Any) -> Value:
        """Return the elements in another shape."""
        return replace(self.apply("Reshape", self.builder.sizes(shape), allowzero=1), shape=shape)

    def _expand(self, *shape: Any) -> Value:
        """Broadcast to a shape."""
        return replace(self.apply("Expand", self.builder.sizes(shape)), shape=shape)

    def unsqueeze(self, *axes: int) -> Value:
        """Add axes of size 1."""
        return self.apply("Unsqueeze", self.builder.sizes(axes)) if axes else self

    def fenced(self) -> Value:
        """Return the same floats, past which the optimiser moves no constant factor.

        Moved into a matrix product or a convolution, an infinite factor gives NaN, or a model that
        does not load.
        """
        return self if self.known is not None else self.apply("Sum")

    def is_nan(self) -> Value:
        """Tell which elements are NaN."""
        return self.builder.node("IsNaN", [self], bool_)

    def is_inf(self) -> Value:
        """Tell which elements are infinite."""
        return self.builder.node("IsInf", [self], bool_)

    def equals(self, other: Operand) -> Value:
        """Compare elementwise."""
        return self._compared("Equal", other)

    def _compared(self, op: str, other: Operand) -> Value:
        return self.builder.node(op, [self, self.like(other)], bool_)

    def _bitwise(self, op: str, *others: Operand) -> Value:
        return self.apply(op if self.dtype == bool_ else f"Bitwise{op}", *map(self.like, others))

    def __add__(self, other: Operand) -> Value:
        return self.apply("Add", self.like(other))

    def __sub__(self, other: Operand) -> Value:
        return self.apply("Sub", self.like(other))

    def __mul__(self, other: Operand) -> Value:
        return self.apply("Mul", self.like(other))

    def __truediv__(self, other: Operand) -> Value:
        return self.apply("Div", self.like(other))

    def __floordiv__(self, other: Operand) -> Value:
        return (self - self % other) / other

    def __mod__(self, other: Operand) -> Value:
        return self.apply("Mod", self.like(other))

    def __radd__(self, other: float) -> Value:
        return self + other

    def __rmul__(self, other: float) -> Value:
        return self * other

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __rfloordiv__(self, other: float) -> Value:
        return self.like(other) // self

    def __neg__(self) -> Value:
        return 0 - self if self.dtype == uint64 else self.apply("Neg")

    def __abs__(self) -> Value:
        return self.apply("Abs")

    def __lt__(self, other: Operand) -> Value:
        return self._compared("Less", other)

    def __le__(self, other: Operand) -> Value:
        return self._compared("LessOrEqual", other)

    def __gt__(self, other: Operand) -> Value:
        return self._compared("Greater", other)

    def __ge__(self, other: Operand) -> Value:
        return self._compared("GreaterOrEqual", other)

    def __and__(self, other: Operand) -> Value:
        return self._bitwise("And", other)

    def __or__(self, other: Operand) -> Value:
        return self._bitwise("Or", other)

    def __xor__(self, other: Operand) -> Value:
        return self._bitwise("Xor", other)

    def __invert__(self) -> Value:
        return self._bitwise("Not")


def where(condition: Value, x: Operand, y: Operand) -> Value:
    """ONNX's Where, in which ONNX Runtime turns a -0.0 of `x` into 0.0. One of `y` is kept."""
    model = x if isinstance(x, Value) else y
    if not isinstance(model, Value):
        model = condition.builder.constant(0, float64)
    x, y = model.like(x), model.like(y)
    if x.dtype == bool_:
        return (condition & x) | (~condition & y)
    if x.dtype == uint64:
        return where(condition, x.cast(int64), y.cast(int64)).cast(uint64)
    return x.builder.node("Where", [condition, x, y], x.dtype)


def select(condition: Value, x: Value, y: Value) -> Value:
    """Like `where`, and zeros keep their signs."""
    if x.dtype.kind != "f" or _lacks_negative_zero(x):
        return where(condition, x, y)
    otherwise = condition ^ True  # the optimiser would drop a Not, and swap the branches back
    if _lacks_negative_zero(y):
        return where(otherwise, y, x)
    return where(otherwise, 1, x) * where(condition, 1, y)


def _lacks_negative_zero(x: Value) -> bool:
    return x.known is not None and not np.signbit(x.known[x.known == 0]).any()


def least(x: Operand, y: Operand) -> Value:
    """Return the lesser of each pair, or NaN."""
    first, second = (x, y) if isinstance(x, Value) else (y, x)
    assert isinstance(first, Value)
    return first.apply("Min", first.like(second))


def greatest(x: Value, y: Operand) -> Value:
    """Return the greater of each pair, or NaN."""
    return x.apply("Max", x.like(y))


def native(op: str) -> Callable[..., Value]:
    """Return the rule for an op that is one of ONNX's."""
    return lambda x, *others: x.apply(op, *others)
