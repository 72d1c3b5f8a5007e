"""Imports with `copy=False`: sharing the memory of an array, or saying that it was copied."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unified._errors import ShapeError
from unified._interface.devices import TRACED
from unified._interface.dlpack import HOST
from unified._interface.dtypes import Array, DType, as_dtype
from unified._interface.stack import active_stack
from unified._tensor.access import present_handle
from unified._tensor.conversion import as_tensor, is_array
from unified._tensor.dlpack import device_of, warn_of_copy
from unified._tensor.foreign import host_view
from unified._tensor.tensor import Tensor, box

_HOST_MEMORY = (HOST[0], 3, 11)  # DLPack's numbers for the CPU, and for what CUDA and ROCm pin


def shared_tensor(value: Any, dtype: DType | None) -> Tensor:
    """Return an array as a tensor, in the same memory if that can be."""
    if not is_array(value) or (
        dtype is not None and dtype.name != str(value.dtype).removeprefix("torch.")
    ):
        raise ShapeError(
            "asarray: copy=False needs an array or a tensor that has the dtype already; got "
            f"{value.dtype if is_array(value) else type(value).__name__}."
        )
    stack = active_stack()
    if isinstance(value, Tensor):
        return value
    if isinstance(value, np.generic) or stack.backend.is_native_array(value):
        return as_tensor("asarray", value)
    try:
        array = host_view(value)
    except (RuntimeError, TypeError):
        return as_tensor("asarray", value)  # which says why it cannot be read
    if array.dtype.hasobject or not array.dtype.isnative:
        return as_tensor("asarray", array)
    return box(stack.constant(array.view(as_dtype("asarray", array.dtype))))


def warn_unless_shared(op: str, result: Tensor, source: Any, read: Callable[[Any], Array]) -> None:
    """Warn if `result` is not in the memory of `source`, which `read` shows if it is the host's."""
    if result is source or 0 in result.shape or isinstance(source, np.generic):
        return
    handle = present_handle(result)
    if isinstance(source, Tensor):
        own = present_handle(source)
        has_stayed = own.context is handle.context and own.device == handle.device
        if has_stayed or TRACED in (own.device, handle.device):
            return
    if handle.device == TRACED:
        warn_of_copy(op, "a trace keeps the values that it saw")
    elif handle.native is not source and (cause := _cause_of_copy(result, source, read)):
        warn_of_copy(op, cause)


def _cause_of_copy(result: Tensor, source: Any, read: Callable[[Any], Array]) -> str | None:
    handle = present_handle(result)
    device = tuple(source.__dlpack_device__()) if hasattr(source, "__dlpack_device__") else HOST
    moved = f"the values had to move to {handle.device}"
    if device[0] not in _HOST_MEMORY:
        return None if device_of(result) == device else moved
    if handle.device.kind != "cpu":
        return moved
    array = present_handle(source).numpy() if isinstance(source, Tensor) else read(source)
    if np.may_share_memory(handle.numpy(), array):
        return None
    return (
        f"the backend {handle.context.name!r} cannot use that memory as it is (it may need a "
        "compact array in native byte order, aligned to 64 bytes)"
    )
