"""Getting at what a tensor points to: as a handle for an op, or as values for Python."""

from abc import abstractmethod
from typing import Any, NoReturn, Self, cast

import numpy as np

from unified._errors import GradientError, ShapeError, TraceError, UnsupportedOpError
from unified._interface.closures import bindings
from unified._interface.context import Context, TensorHandle
from unified._interface.dtypes import Array
from unified._interface.eager import HostHandle
from unified._interface.spec import describe
from unified._interface.stack import Stack, active_stack, foreign_transforms
from unified._support.source import at, or_wrap_numpy
from unified._tensor.tensor import Tensor


def read(tensor: Tensor, stack: Stack) -> TensorHandle:
    """Return the handle that an op on `stack` gets for `tensor`.

    Operations see only handles, so all that needs the tensor itself happens here: a trace captures
    it, another backend copies its value, and tapes watch it if it is a variable.
    """
    handle = tensor._handle
    if handle.context is not stack.handle_context:
        tensor = local(tensor, stack)
        handle = stack.adopt(tensor._handle)
    if tensor._is_variable:
        for tape in stack.tapes:
            tape._note_variable(tensor, handle)
    return handle


def local(tensor: Tensor, stack: Stack) -> Tensor:
    """Return the tensor to read and update in place of `tensor`: in a trace, its stand-in.

    So has a tracer of a finished trace, while a backward function that closes over it runs.
    """
    if tensor._handle.context is INDIRECT:
        tensor = direct(tensor)
    while (bound := bindings.get()) and (binding := bound.get(tensor._handle.context)):
        value = binding.values.get(cast(Any, tensor._handle).spec.name)
        if value is None:
            break
        tensor = binding.stand_ins.setdefault(id(tensor), (tensor, tensor._standing_for(value)))[1]
    return tensor if stack.trace is None else stack.trace.local(tensor, stack)


def present_handle(tensor: Tensor) -> TensorHandle:
    """Return what `tensor` points at, on whichever backend that is."""
    return local(tensor, active_stack())._handle


def values(tensor: Tensor, how: str, is_idiom: bool = False) -> Array:
    """Return the values, read-only.

    `how` names the user's act for an error. `is_idiom` says that `wrap_numpy` would allow it.
    """
    if active_stack().trace is not None:
        # Also for a tensor from outside: its present value would be frozen into the graph.
        raise TraceError(
            f"{how} needs the value of a tensor ({describe(tensor)}), and a function that is being "
            "traced has none. Use un.where in place of a branch, return the tensor and read it "
            f"outside, or name the argument in `static`.{or_wrap_numpy(is_idiom)}{at()}"
        )
    view = np.asarray(present_handle(tensor).numpy()).view()
    view.setflags(write=False)
    return view


def values_for_shape(op: str, tensor: Tensor, is_idiom: bool = False) -> Array:
    """Return the values of a tensor that decides the shape of the result of `op`."""
    if active_stack().trace is not None:
        raise TraceError(
            f"{op}: the shape of the result depends on values, which a traced function does not "
            "have. Keep the shape fixed, as un.where does, or do this outside the function."
            f"{or_wrap_numpy(is_idiom)}{at()}"
        )
    return values(tensor, op)


def element(tensor: Tensor, how: str) -> Any:
    """Return the only element as a Python scalar."""
    handle: Any = tensor._handle
    is_at_hand = type(handle) is HostHandle and active_stack().trace is None
    array = handle.native if is_at_hand else values(tensor, how, is_idiom=True)
    if array.size != 1:
        raise ShapeError(
            f"{how} needs a tensor with one element; got the shape {array.shape}. "
            "Reduce it first, as with un.any, un.all or un.sum."
        )
    return array.item()


def is_followed(tensor: Tensor) -> bool:
    """Tell whether a tape that is recording here follows a tensor that has values."""
    stack, handle = active_stack(), tensor._handle
    if foreign_transforms([handle]):
        return True
    if not stack.tapes or stack.trace is not None:
        return False
    follows = None
    while follows is None and stack.wrapper is not None:
        follows, stack = stack.wrapper._follows(tensor, handle), stack.below
    return bool(follows)


def refuse_to_cut(tensor: Tensor, act: str, is_idiom: bool = False) -> None:
    """Raise if a recording tape follows `tensor`, whose gradient `act` would lose."""
    if is_followed(tensor):
        raise GradientError(
            f"a tape is following this tensor ({describe(tensor)}), and {act} would cut its "
            "gradient. Use the functions of `unified`; to read the value on purpose, call "
            f".numpy(), .item() or un.stop_gradient.{or_wrap_numpy(is_idiom)}{at()}"
        )


class Unavailable(Context):
    """The context of handles without a value. It is no backend, so any op calls their `numpy`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def operation(self, name: str) -> NoReturn:
        raise UnsupportedOpError(f"{name}: a tensor that is {self.name} has no backend.")

    def handle(self, array: Any, device: Any = None) -> NoReturn:
        self.operation("handle")


INDIRECT = Unavailable("indirect")


class Indirect(TensorHandle):
    """Stands in a tensor for another handle. It fails the gate's fast test, and so sees a read."""

    context = INDIRECT

    def __new__(cls, *args: Any) -> Self:
        return object.__new__(cls)

    def __init__(self, like: TensorHandle) -> None:
        self.shape, self.dtype, self.device = like.shape, like.dtype, like.device

    @abstractmethod
    def value(self) -> TensorHandle:
        """Return the handle that this one stands for."""

    def resolved(self, tensor: Tensor) -> Tensor:
        """Return the tensor to use for one that points here: by default itself, at `value`."""
        value = self.value()
        if tensor._handle is self:
            tensor._handle = value
        return tensor

    @property
    def serial_number(self) -> int:  # type: ignore[override]
        return self.value().serial_number

    @property
    def native(self) -> Any:
        return self.value().native

    def numpy(self) -> Array:
        return self.value().numpy()


def direct(tensor: Tensor) -> Tensor:
    """Return a tensor with the same value that points at no `Indirect` handle; mostly, itself."""
    while (handle := tensor._handle).context is INDIRECT:
        tensor = cast(Indirect, handle).resolved(tensor)
    return tensor
