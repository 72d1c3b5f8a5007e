"""The tensor: a box that points at a handle."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

import unified._upward as upward
from unified._errors import ArgumentError, DTypeError, MeaningWarning, TraceError
from unified._interface.context import Device, TensorHandle
from unified._interface.dim import Dim
from unified._interface.dtypes import Array
from unified._interface.shapes import as_option
from unified._interface.spec import describe
from unified._interface.stack import active_stack, running_transforms
from unified._support.source import at, warn_user
from unified._tensor.array_methods import ArrayMethods
from unified._tensor.boxes import box as box
from unified._tensor.boxes import box_as, set_tensor_class
from unified._tensor.operators import in_place, operator, reflected
from unified._tensor.plans import planned
from unified._upward import namespace as un

# A tensor, a NumPy or JAX array, a Python scalar, or nested lists of these.
TensorLike: TypeAlias = Any


class Tensor(ArrayMethods):
    """An array on some backend. Make one with `asarray`, or from a backend's handle.

    A handle never changes: `x[i] = v` and `x += y` point the tensor at a new one, of the same shape
    and dtype. So they are differentiable, and no other tensor sees them.
    """

    __slots__ = ()
    __module__ = "unified"
    __array_priority__ = 1000

    _is_variable: ClassVar[bool] = False
    _is_weak: ClassVar[bool] = False

    def __init__(self, handle: TensorHandle) -> None:
        if not isinstance(handle, TensorHandle):
            raise ArgumentError(
                f"Tensor: expected a TensorHandle; got {type(handle).__name__}. "
                "un.asarray makes a tensor from values."
            )
        trace = active_stack().trace
        self._fill(handle if trace is None else trace.frozen(handle))

    @property
    def size(self) -> int:
        """The number of elements."""
        count: int = math.prod(self._handle.shape)
        return count

    @property
    def device(self) -> Device:
        """Where the values are."""
        return self._handle.device

    @property
    def backend(self) -> str:
        """The name of the backend that holds the value."""
        return access.direct(self)._handle.context.name

    @property
    @planned
    def mT(self) -> Tensor:
        """The tensor with its last two axes swapped."""
        return un.matrix_transpose(self)

    def numpy(self) -> Array:
        """Return the values as a read-only array. No gradient passes through it."""
        return access.values(self, ".numpy()")

    def item(self) -> Any:
        """Return the only element as a Python scalar. No gradient passes through it."""
        return access.element(self, ".item()")

    def tolist(self) -> Any:
        """Return the values as nested lists. No gradient passes through them."""
        return access.values(self, ".tolist()", is_idiom=True).tolist()

    def copy(self, order: str = "C") -> Tensor:
        """Return an equal tensor, which updates in place and tapes treat as a separate one."""
        return dispatch.copy(self)

    def to_device(self, device: Device | str, /, *, stream: None = None) -> Tensor:
        """Return the values on a device of the active backend. They are copied only to another."""
        if stream is not None:
            raise ArgumentError(f"to_device: expected None as the stream; got {stream!r:.60}.")
        return placing.moved_copy("to_device", self, device)

    def __setitem__(self, key: Any, value: TensorLike) -> None:
        updates.refuse_slice(self)
        updates.update_part("setitem", self, lambda x: upward.with_item(x, key, value))

    def __len__(self) -> int:
        if not self.shape:
            raise DTypeError("len: a scalar tensor has no length, and cannot be iterated over.")
        length: int = self.shape[0]
        return length

    def __iter__(self) -> Iterator[Tensor]:
        if self.shape and type(self.shape[0]) is Dim:  # NumPy would hide an error raised here
            return (self[index] for size in self.shape[:1] for index in range(size))
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: TensorLike) -> bool:
        return bool(un.any(self == value))

    def __neg__(self) -> Tensor:
        return un.negative(self)

    def __pos__(self) -> Tensor:
        return un.positive(self)

    def __abs__(self) -> Tensor:
        return un.abs(self)

    def __invert__(self) -> Tensor:
        return un.bitwise_invert(self)

    __floordiv__ = operator("floor_divide", "__rfloordiv__")
    __mod__ = operator("remainder", "__rmod__")
    __pow__ = operator("pow", "__rpow__")
    __and__ = operator("bitwise_and", "__rand__")
    __or__ = operator("bitwise_or", "__ror__")
    __xor__ = operator("bitwise_xor", "__rxor__")
    __lshift__ = operator("bitwise_left_shift", "__rlshift__")
    __rshift__ = operator("bitwise_right_shift", "__rrshift__")

    __lt__ = operator("less", "__gt__")
    __le__ = operator("less_equal", "__ge__")
    __gt__ = operator("greater", "__lt__")
    __ge__ = operator("greater_equal", "__le__")
    __eq__ = operator("equal", "__eq__")  # type: ignore[assignment]
    __ne__ = operator("not_equal", "__ne__")  # type: ignore[assignment]

    __rfloordiv__ = reflected("floor_divide")
    __rmod__ = reflected("remainder")
    __rpow__ = reflected("pow")
    __rand__ = reflected("bitwise_and")
    __ror__ = reflected("bitwise_or")
    __rxor__ = reflected("bitwise_xor")
    __rlshift__ = reflected("bitwise_left_shift")
    __rrshift__ = reflected("bitwise_right_shift")

    __iadd__ = in_place("add")
    __isub__ = in_place("subtract")
    __imul__ = in_place("multiply")
    __itruediv__ = in_place("divide")
    __ifloordiv__ = in_place("floor_divide")
    __imod__ = in_place("remainder")
    __ipow__ = in_place("pow")
    __imatmul__ = in_place("matmul")
    __iand__ = in_place("bitwise_and")
    __ior__ = in_place("bitwise_or")
    __ixor__ = in_place("bitwise_xor")
    __ilshift__ = in_place("bitwise_left_shift")
    __irshift__ = in_place("bitwise_right_shift")

    def __hash__(self) -> int:
        # By identity, so that variables can key an optimiser's state.
        if self._handle.context._is_trace:
            raise TraceError(
                "an argument of a compiled function stands for many tensors, so it cannot be a key "
                f"of a dict or a set. Close over the tensor, or pass the entry along with it.{at()}"
            )
        self._origin = None  # a key must stay the same object after `+=`
        return id(self) >> 4

    def __bool__(self) -> bool:
        return bool(access.element(self, "bool(), `if` or `while`"))

    def __int__(self) -> int:
        return int(access.element(self, "int()"))

    def __float__(self) -> float:
        access.refuse_to_cut(self, "float(), or a function of the math module,", is_idiom=True)
        return float(access.element(self, "float()"))

    def __complex__(self) -> complex:
        access.refuse_to_cut(self, "complex(), or a function of the cmath module,", is_idiom=True)
        return complex(access.element(self, "complex()"))

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise DTypeError(f"expected an integer scalar; got a tensor of {describe(self)}.")
        return int(access.element(self, "use as a Python integer"))

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None:
            as_option("__array_namespace__", "api_version", api_version, upward.API_VERSIONS)
        return un

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        stack = active_stack()
        is_plain = self._handle.context is stack.handle_context and not running_transforms
        if is_plain and copy is not False and stack.wrapper is None and stack.trace is None:
            return np.array(self._handle.numpy(), dtype)
        access.refuse_to_cut(self, "converting it to a NumPy array", is_idiom=True)
        values = access.values(self, "converting to a NumPy array", is_idiom=True)
        return np.array(values, dtype, copy=copy is not False)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return numpy_calls.call_ufunc(ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        caller = str(sys._getframe(1).f_globals.get("__name__"))
        return numpy_calls.call_function(function, args, kwargs, caller)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return dlpack.export(
            self, copy, stream=stream, max_version=max_version, dl_device=dl_device
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.device_of(self)

    def __copy__(self) -> Tensor:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        self._warn_of_pickling()
        return un.asarray, (self.numpy(),)

    def __repr__(self) -> str:
        return self._shown("Tensor", "")

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        try:
            values = self.numpy()
        except TraceError:
            return repr(self)
        return np.array2string(values, formatter={"all": lambda x: format(x, spec)})

    def __str__(self) -> str:
        try:
            return str(self.numpy())
        except TraceError:
            return repr(self)

    def _augmented(self, op: str, other: TensorLike) -> Any:
        return updates.augmented(op, self, lambda x: getattr(un, op)(x, other))

    def _warn_of_pickling(self) -> None:
        if access.is_followed(self):
            warn_user(
                "a tape is following this tensor, and its pickled copy passes no gradient back. "
                "Use copy.deepcopy to keep the gradient, or pickle un.stop_gradient of it.",
                MeaningWarning,
            )

    def _shown(self, kind: str, extra: str) -> str:
        try:
            values = np.array2string(self.numpy(), separator=", ", prefix=f"{kind}(")
        except TraceError:
            return f"{kind}(traced {describe(self)}{extra})"
        shape = "" if self.size else f", shape={self.shape}"
        return f"{kind}({values}{shape}, dtype={self.dtype}, backend={self.backend!r}{extra})"

    def _standing_for(self, handle: TensorHandle) -> Self:
        """Return a tensor of the same class that points at `handle`, as a stand-in for this one."""
        stand_in = box_as(type(self), handle)
        if hasattr(self, "__dict__"):  # a user's subclass
            vars(stand_in).update(vars(self))
        return stand_in


set_tensor_class(Tensor)

# These modules are written in terms of the class above, and its methods in terms of them.
from unified._tensor import access, dispatch, dlpack, numpy_calls, placing, updates  # noqa: E402
