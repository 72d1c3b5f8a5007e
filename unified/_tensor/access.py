"""Getting at what a tensor points to: as a handle for an op, or as values for Python."""

from typing import Any, NoReturn, cast

import numpy as np

from unified._errors import GradientError, ShapeError, TraceError, UnsupportedOpError
from unified._interface.closures import bindings
from unified._interface.context import Context, TensorHandle
from unified._interface.dtypes import Array
from unified._interface.spec import describe
from unified._interface.stack import Stack, active_stack
from unified._support.source import at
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
    while (bound := bindings.get()) and (binding := bound.get(tensor._handle.context)):
        value = binding.values.get(cast(Any, tensor._handle).spec.name)
        if value is None:
            break
        tensor = binding.stand_ins.setdefault(id(tensor), (tensor, tensor._standing_for(value)))[1]
    return tensor if stack.trace is None else stack.trace.local(tensor, stack)


def present_handle(tensor: Tensor) -> TensorHandle:
    """Return what `tensor` points at, on whichever backend that is."""
    return local(tensor, active_stack())._handle


def values(tensor: Tensor, how: str) -> Array:
    """Return the values, read-only. `how` names the user's act for an error."""
    if active_stack().trace is not None:
        # Also for a tensor from outside: its present value would be frozen into the graph.
        raise TraceError(
            f"{how} needs the value of a tensor ({describe(tensor)}), and a function that is being "
            "traced has none. Use un.where in place of a branch, return the tensor and read it "
            f"outside, or name the argument in `static`.{at()}"
        )
    view = np.asarray(present_handle(tensor).numpy()).view()
    view.setflags(write=False)
    return view


def values_for_shape(op: str, tensor: Tensor) -> Array:
    """Return the values of a tensor that decides the shape of the result of `op`."""
    if active_stack().trace is not None:
        raise TraceError(
            f"{op}: the shape of the result depends on values, which a traced function does not "
            f"have. Keep the shape fixed, as un.where does, or do this outside the function.{at()}"
        )
    return values(tensor, op)


def element(tensor: Tensor, how: str) -> Any:
    """Return the only element as a Python scalar."""
    array = values(tensor, how)
    if array.size != 1:
        raise ShapeError(
            f"{how} needs a tensor with one element; got the shape {array.shape}. "
            "Reduce it first, as with un.any, un.all or un.sum."
        )
    return array.item()


def refuse_to_cut(tensor: Tensor, act: str) -> None:
    """Raise if a recording tape follows `tensor`, whose gradient `act` would lose."""
    stack = active_stack()
    if not stack.tapes or stack.trace is not None:
        return
    handle = tensor._handle
    follows = None
    while follows is None and stack.wrapper is not None:
        follows, stack = stack.wrapper._follows(tensor, handle), stack.below
    if follows:
        raise GradientError(
            f"a tape is following this tensor ({describe(tensor)}), and {act} would cut its "
            "gradient. Use the functions of `unified`; to read the value on purpose, call "
            f".numpy(), .item() or un.stop_gradient.{at()}"
        )


class Unavailable(Context):
    """The context of handles without a value. It is no backend, so any op calls their `numpy`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def operation(self, name: str) -> NoReturn:
        raise UnsupportedOpError(f"{name}: a tensor that is {self.name} has no backend.")

    def handle(self, array: Any, device: Any = None) -> NoReturn:
        self.operation("handle")
