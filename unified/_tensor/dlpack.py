"""Handing a tensor's values to another library."""

from typing import Any

from unified._tensor.access import present_handle, refuse_to_cut, values
from unified._tensor.tensor import Tensor


def export(tensor: Tensor, copy: bool | None, **options: Any) -> Any:
    """Return a DLPack capsule with a copy of the values, or for `copy=False`, their memory."""
    refuse_to_cut(tensor, "exporting it with DLPack")
    array = values(tensor, "exporting with DLPack")
    if copy is not False:
        return array.copy().__dlpack__(**options)
    # Before version 1, a capsule cannot be marked read-only, and NumPy then refuses a view that is.
    native = present_handle(tensor).native
    is_legacy = (options["max_version"] or (0, 0)) < (1, 0)
    return (native if is_legacy and hasattr(native, "__dlpack__") else array).__dlpack__(**options)
