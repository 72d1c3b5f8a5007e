"""The Python side of a call from machine code: laying arrays over its memory."""

import ctypes
from math import prod

import numpy as np

from ..._shared.types import Array
from .loops.statements import HostCall, View
from .sizes import Numbers

_WRITABLE = 0x200
_memory_at = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_size_t, ctypes.c_ssize_t, ctypes.c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)


class Callback:
    """Runs a `HostCall`, given a record: the call's number, and where each of its arrays starts."""

    def __init__(self, calls: list[HostCall], numbers: Numbers) -> None:
        self._calls, self._numbers = calls, numbers
        self._windows: dict[int, list[_Window]] = {}

    def __call__(self, record: int) -> None:
        number = ctypes.c_int64.from_address(record).value
        call, windows = self._calls[number], self._windows.get(number)
        if windows is None:
            views = *call.inputs, *call.outputs
            windows = self._windows[number] = [_Window(view, self._numbers) for view in views]
        starts = (ctypes.c_size_t * len(windows)).from_address(record + 8)[:]
        arrays, count = list(map(_Window.at, windows, starts)), len(call.inputs)
        call.run(self._numbers.names, arrays[:count], arrays[count:])


class _Window:
    """A view with numbers for its sizes, which can be laid over an address."""

    def __init__(self, view: View, numbers: Numbers) -> None:
        self._dtype, self._shape = view.buffer.dtype, numbers.of(view.shape)
        self._strides = [stride * self._dtype.itemsize for stride in numbers.of(view.strides)]
        reaches = [(n - 1) * stride for n, stride in zip(self._shape, self._strides, strict=True)]
        self._before = -sum(reach for reach in reaches if reach < 0)
        self._bytes = sum(map(abs, reaches)) + self._dtype.itemsize
        self._last: tuple[int, Array] | None = None  # in a loop, the address tends to repeat

    def at(self, address: int) -> Array:
        last = self._last
        if last is None or last[0] != address:
            last = self._last = address, self._laid_over(address)
        return last[1]

    def _laid_over(self, address: int) -> Array:
        if not prod(self._shape):
            return np.empty(self._shape, self._dtype)
        memory = _memory_at(address - self._before, self._bytes, _WRITABLE)
        return np.ndarray(self._shape, self._dtype, memory, self._before, self._strides)
