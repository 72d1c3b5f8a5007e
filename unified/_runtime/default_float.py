"""`default_float`: the dtype of the floats that nothing else decides."""

from typing import Any

from unified._errors import DTypeError
from unified._interface.dtypes import as_dtype, float32, float64
from unified._interface.floats import chosen_floats
from unified._interface.switching import Setting
from unified._runtime.blocks import without_last


class default_float(Setting):
    """Choose float32 or float64 as the default float of a `with` block or a decorated function.

    That is the dtype of `zeros` and its kin, of Python floats alone, and of floats that come from
    integers, as in a division. Arrays and tensors keep their dtypes. Outside any block it is
    float64, or float32 on a backend that lacks float64.
    """

    __module__ = "unified"

    def __init__(self, dtype: Any) -> None:
        self._dtype = as_dtype("default_float", dtype)
        if self._dtype not in (float32, float64):
            raise DTypeError(f"default_float: expected float32 or float64; got {self._dtype}.")

    def __enter__(self) -> None:
        chosen_floats.set((*chosen_floats.get(), self._dtype))

    def __exit__(self, *exception: object) -> None:
        chosen_floats.set(without_last(chosen_floats.get(), self._dtype))
