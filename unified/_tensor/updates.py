"""Updates in place: pointing a tensor at a new value."""

from collections.abc import Sequence

from unified._errors import DTypeError, ShapeError
from unified._interface.context import TensorHandle
from unified._interface.dtypes import keeps_kind
from unified._interface.stack import Stack, active_stack
from unified._primitives.markers import ASSIGN, STOP_GRADIENT
from unified._tensor.access import local, read
from unified._tensor.dispatch import apply_many, cast, unary
from unified._tensor.placing import kept_on
from unified._tensor.tensor import Tensor, box


def update(op: str, tensor: Tensor, result: Tensor) -> None:
    """Give `tensor` the value of `result`, which an op has just made. Shape and dtype stay."""
    if result.shape != tensor.shape:
        raise ShapeError(
            f"{op}: an update in place keeps the shape {tensor.shape}; the new value has "
            f"{result.shape}."
        )
    if result.dtype != tensor.dtype and not keeps_kind(result.dtype, tensor.dtype):
        raise DTypeError(
            f"{op}: an update in place keeps the dtype {tensor.dtype}, which cannot hold the new "
            f"value's {result.dtype}. Convert one of them with astype."
        )
    result = cast(result, tensor.dtype)
    if tensor._is_variable:
        (result,) = apply_many(ASSIGN, unary(STOP_GRADIENT, result), tensor)
    stack = active_stack()
    point([tensor], [read(result, stack)], stack)


def point(tensors: Sequence[Tensor], handles: Sequence[TensorHandle], stack: Stack) -> None:
    """Point each tensor at a new value, on the device that it has: all of them, or none."""
    handles = list(handles)
    for index, (tensor, handle) in enumerate(zip(tensors, handles, strict=True)):
        old = tensor._handle
        if handle.context is not stack.handle_context:
            handle.context._admit(old)
        elif old.context is stack.handle_context and old.device != handle.device:
            handles[index] = kept_on(box(handle), old.device)._handle
    for tensor, handle in zip(tensors, handles, strict=True):
        local(tensor, stack)._handle = handle


def refuse_slice(tensor: Tensor) -> None:
    """Raise before item assignment into a slice, which NumPy would pass on to its base."""
    if getattr(tensor, "_is_slice", False):
        raise DTypeError(
            "setitem: a slice is a value, not a view, so assigning into it would not change the "
            "tensor it came from. Write x[i, j] = v in place of x[i][j] = v, or .copy() the slice "
            "first. The same holds for .flat, .real and .imag."
        )
    stack = active_stack()
    if stack.trace is not None:
        stack.trace.note_item_assignment(local(tensor, stack))
