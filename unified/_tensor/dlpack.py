"""Handing a tensor's values to another library."""

from typing import Any

import numpy as np

from unified._interface.dlpack import HOST, capsule_of
from unified._support.alignment import aligned_empty
from unified._tensor.access import present_handle, refuse_to_cut, values
from unified._tensor.tensor import Tensor


def device_of(tensor: Tensor) -> tuple[int, int]:
    """Return the device of an export, in DLPack's numbers."""
    native = _on_accelerator(tensor)
    return HOST if native is None else tuple(native.__dlpack_device__())


def export(tensor: Tensor, copy: bool | None, **options: Any) -> Any:
    """Return a DLPack capsule with a copy of the values, or for `copy=False`, their memory."""
    refuse_to_cut(tensor, "exporting it with DLPack")
    native = _on_accelerator(tensor)
    if native is not None and options["dl_device"] != HOST:
        return native.__dlpack__(copy=copy is not False, **options)
    array = values(tensor, "exporting with DLPack")
    # PyTorch aborts the process at a negative stride.
    if copy is not False or min(array.strides, default=0) < 0:
        return capsule_of(_aligned_copy(array), **options)
    if (options["max_version"] or (0, 0)) < (1, 0):
        array = np.asarray(_Writable(array)).view(array.dtype)
    return capsule_of(array, **options)


def _on_accelerator(tensor: Tensor) -> Any:
    """Return the backend's own array, if it is not in host memory and can export itself."""
    handle = present_handle(tensor)
    if handle.device.kind in ("cpu", "traced"):
        return None
    return handle.native if hasattr(handle.native, "__dlpack__") else None


def _aligned_copy(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    result = aligned_empty(array.shape, array.dtype)
    result[...] = array
    return result


class _Writable:
    """Before version 1 a capsule cannot be marked read-only, so NumPy refuses an array that is."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        self._owner = array
        self.__array_interface__ = {**array.__array_interface__, "data": (array.ctypes.data, False)}
