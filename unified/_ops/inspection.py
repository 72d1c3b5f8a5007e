"""What the Array API standard lets a library ask about us."""

from typing import Any

from unified._interface.context import Device
from unified._interface.devices import DeviceLike, as_device
from unified._interface.dtypes import DType, all_dtypes, complex128, int64
from unified._interface.floats import default_real, within_default
from unified._interface.shapes import MAX_RANK
from unified._interface.stack import active_stack
from unified._ops.data_types import isdtype

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_BEYOND_THE_STANDARD = ("float16", "bfloat16")


class NamespaceInfo:
    """The capabilities, devices and dtypes of the active backend."""

    def capabilities(self) -> dict[str, Any]:
        """Return what works here. While a function is traced, no shape can depend on values."""
        has_values = active_stack().trace is None
        return {
            "boolean indexing": has_values,
            "data-dependent shapes": has_values,
            "max dimensions": MAX_RANK,
        }

    def default_device(self) -> Device:
        """Return the device on which tensors are made."""
        return active_stack().device or self.devices()[0]

    def devices(self) -> tuple[Device, ...]:
        """Return the backend's devices."""
        return active_stack().backend.devices()

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        """Return the dtypes that Python numbers and indices get."""
        _check_device("default_dtypes", device)
        return {
            "real floating": default_real(),
            "complex floating": within_default(complex128),
            "integral": int64,
            "indexing": int64,
        }

    def dtypes(self, *, device: DeviceLike = None, kind: Any = None) -> dict[str, DType]:
        """Return by name those of the standard's dtypes that the backend has, of one `kind`."""
        _check_device("dtypes", device)
        available = active_stack().backend.dtypes
        return {
            dtype.name: dtype
            for dtype in all_dtypes()
            if dtype in available
            and dtype.name not in _BEYOND_THE_STANDARD
            and (kind is None or isdtype(dtype, kind))
        }


def _check_device(op: str, device: DeviceLike) -> None:
    if device is not None:
        as_device(op, device, active_stack().backend)


def __array_namespace_info__() -> NamespaceInfo:
    """Return the object that tells the capabilities, devices and dtypes of the active backend."""
    return NamespaceInfo()
