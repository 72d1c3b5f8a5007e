"""NumPy's arrays as handles."""

from __future__ import annotations

from typing import Any

import numpy as np

import unified as un
from unified.extend import next_serial_number

from .._shared.types import Array

_new = object.__new__


class NumpyHandle(un.TensorHandle):
    """A NumPy array that nothing writes to, as far as anyone can see."""

    __slots__ = ("shape", "dtype", "context", "native")

    native: Array

    def numpy(self) -> Array:
        view = self.native.view()
        view.flags.writeable = False
        return view

    def new_alias(self) -> NumpyHandle:
        return new_handle(self.context, self.native)


def new_handle(context: un.Context, array: Any) -> NumpyHandle:
    """Return a handle for an array, or for the scalar that a kernel gives in place of a 0-d one."""
    handle = _new(NumpyHandle)  # a constructor would add a tenth to the time of an op
    handle.shape = shape = array.shape
    handle.native = array if shape else np.asarray(array)
    handle.dtype = array.dtype
    handle.context = context
    handle.serial_number = next_serial_number()
    return handle
