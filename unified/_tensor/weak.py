"""Numbers as tensors. A weak one is a traced Python number, such as a float argument."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import copy_context
from typing import Any, ClassVar

import numpy as np

from unified._interface.context import TensorHandle
from unified._interface.dim import Dim
from unified._interface.floats import chosen_floats
from unified._tensor.boxes import box_as
from unified._tensor.conversion import as_tensor, is_python_scalar
from unified._tensor.gate import declare_ordinary
from unified._tensor.tensor import Tensor
from unified._tensor.variable import Variable, VariableArgument
from unified._upward import namespace as un


def _staying_weak(method: Callable[..., Any]) -> Callable[..., Any]:
    """Return `method`, changed to give a weak result where Python would give a float."""

    def weak_method(self: WeakScalar, *others: Any) -> Any:
        if not all(isinstance(x, WeakScalar | Dim) or is_python_scalar(x) for x in others):
            return method(self, *others)
        context = copy_context()
        context.run(chosen_floats.set, ())  # Python's own arithmetic knows no default float
        return weak_scalar(context.run(method, self, *others)._handle)

    return weak_method


class Number(Tensor):
    """A number that was passed as an argument. It never changes: `x += y` makes a new tensor."""

    __slots__ = ()

    def _augmented(self, op: str, other: Any) -> Any:
        return getattr(un, op)(self, other)


declare_ordinary(Number)


class WeakScalar(Number):
    """A traced scalar that takes the precision of the tensor it meets, as Python's numbers do."""

    __slots__ = ()

    _is_weak: ClassVar[bool] = True

    __neg__ = _staying_weak(Tensor.__neg__)
    __pos__ = _staying_weak(Tensor.__pos__)
    __abs__ = _staying_weak(Tensor.__abs__)

    # A float is immutable, so `x += y` makes a new one.
    __add__ = __iadd__ = _staying_weak(Tensor.__add__)
    __sub__ = __isub__ = _staying_weak(Tensor.__sub__)
    __mul__ = __imul__ = _staying_weak(Tensor.__mul__)
    __truediv__ = __itruediv__ = _staying_weak(Tensor.__truediv__)
    __floordiv__ = __ifloordiv__ = _staying_weak(Tensor.__floordiv__)
    __mod__ = __imod__ = _staying_weak(Tensor.__mod__)
    __pow__ = __ipow__ = _staying_weak(Tensor.__pow__)

    __radd__ = _staying_weak(Tensor.__radd__)
    __rsub__ = _staying_weak(Tensor.__rsub__)
    __rmul__ = _staying_weak(Tensor.__rmul__)
    __rtruediv__ = _staying_weak(Tensor.__rtruediv__)
    __rfloordiv__ = _staying_weak(Tensor.__rfloordiv__)
    __rmod__ = _staying_weak(Tensor.__rmod__)
    __rpow__ = _staying_weak(Tensor.__rpow__)


def weak_scalar(handle: TensorHandle) -> WeakScalar:
    """Return a weak scalar that points at `handle`."""
    return box_as(WeakScalar, handle)


def in_place_of(argument: Any, handle: TensorHandle) -> Tensor:
    """Return the tensor that a function gets for an argument: a number or a variable stays one."""
    if isinstance(argument, Variable):
        return VariableArgument(argument, handle)
    is_number = isinstance(argument, Number | np.generic) or is_python_scalar(argument)
    return box_as(Number if is_number else Tensor, handle)


def size_as_scalar(size: Dim) -> Any:
    """Return a named size as the Python int that it stands for, for arithmetic with floats."""
    return weak_scalar(as_tensor("asarray", size)._handle)
