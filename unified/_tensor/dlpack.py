"""Handing a tensor's values to another library."""

from typing import Any

import numpy as np

from unified._errors import MeaningWarning
from unified._interface.dlpack import HOST, capsule_of, marked_as_copy
from unified._interface.dtypes import Array
from unified._support.alignment import aligned_empty
from unified._support.source import warn_user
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
        capsule = native.__dlpack__(copy=copy is not False, **options)
        return capsule if copy is False else marked_as_copy(capsule)
    array = values(tensor, "exporting with DLPack")
    obstacle = _obstacle_to_sharing(tensor, array) if copy is False else None
    if obstacle and array.size:
        warn_of_copy("__dlpack__", obstacle)
    if copy is not False or obstacle:
        return marked_as_copy(capsule_of(_aligned_copy(array), **options))
    if (options["max_version"] or (0, 0)) < (1, 0):
        array = np.asarray(_Writable(array)).view(array.dtype)
    return capsule_of(array, **options)


def warn_of_copy(op: str, reason: str) -> None:
    """Say that `copy=False` could not be obeyed."""
    warn_user(
        f"{op}: copy=False made a copy, since {reason}. Neither side sees what the other writes. "
        "If a copy will do, leave copy=False out.",
        MeaningWarning,
    )


def _obstacle_to_sharing(tensor: Tensor, array: Array) -> str | None:
    if min(array.strides, default=0) < 0:
        return "the tensor runs backwards in memory, at which PyTorch would abort the process"
    handle = present_handle(tensor)
    if handle.device.kind != "cpu":
        return f"the tensor is on {handle.device}"
    if array.size and not np.may_share_memory(array, handle.numpy()):
        return "its backend gives out only copies"
    return None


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
