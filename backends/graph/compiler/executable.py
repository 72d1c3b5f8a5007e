"""Machine code as a function on NumPy arrays. Threads can share it, and it can call itself."""

import ctypes
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from unified._interface.dtypes import Array, DType, int64, uint8
from unified._support.alignment import aligned_empty

from .llvm.calls import as_builtin
from .llvm.machine import Code
from .llvm.programs import MAIN, Module
from .llvm.threads import Workers
from .loops.expressions import is_at_most
from .loops.memory import ALIGNMENT
from .loops.statements import HostCall, Loop, Program, View, all_statements
from .sizes import Numbers

# Shorter work keeps Python's lock: getting it back can take 5 ms while another thread runs.
_MAX_WORK_WITH_GIL = 1 << 16
# An arena up to this size is kept between calls, which saves the time of fresh pages.
_MAX_KEPT_BYTES = 1 << 28
_MAX_BYTES = 1 << 62


class Layout(NamedTuple):
    """What a call needs to know for one set of sizes."""

    outputs: list[tuple[tuple[int, ...], DType]]
    arena_bytes: int
    table: Array
    callback: "_Callback"


class Executable:
    """A compiled program. Its code and its arenas are freed with it."""

    def __init__(self, program: Program, module: Module) -> None:
        self._code = Code(module.functions)
        is_brief = is_at_most(sum(x.work for x in program.body), _MAX_WORK_WITH_GIL)
        has_loop = any(isinstance(x, Loop) for x in all_statements(program.body))
        self._run = as_builtin(self._code.address(MAIN), releases_gil=has_loop or not is_brief)
        self._constants = [buffer.constant for buffer in module.constants]
        self._host_calls, self._uses_threads = module.host_calls, module.uses_threads
        self._outputs = [(view.shape, view.buffer.dtype) for view in program.outputs]
        self._arena_bytes, self._sizes = module.plan.arena_bytes, list(module.sizes)
        self._slot_sizes = list(dict.fromkeys(module.plan.slot_bytes))
        self._slot_kinds = np.array(
            list(map(self._slot_sizes.index, module.plan.slot_bytes)), int64
        )
        count, results = len(program.inputs), program.results
        is_plain = [type(x) is int and x for x in results] == [*range(count, count + len(results))]
        self._results = None if is_plain and count else results
        self._idle_arenas: list[Array] = []

    def layout(self, numbers: Numbers) -> Layout:
        """Return the layout for some sizes, in time that does not grow with the graph."""
        distinct = [-(-numbers[size] // ALIGNMENT) * ALIGNMENT for size in self._slot_sizes]
        if max(distinct, default=0) * len(self._slot_kinds) + self._arena_bytes >= _MAX_BYTES:
            raise MemoryError("a compiled function needs more memory than can be addressed.")
        lengths = np.array(distinct, int64)[self._slot_kinds]
        offsets = np.cumsum(lengths) - lengths + self._arena_bytes
        sizes = [min(max(numbers[size], -_MAX_BYTES), _MAX_BYTES) for size in self._sizes]
        return Layout(
            [(numbers.of(shape), dtype) for shape, dtype in self._outputs],
            self._arena_bytes + int(lengths.sum()),
            np.concatenate([offsets, np.array(sizes, int64)]),
            _Callback(self._host_calls, numbers),
        )

    def run(self, layout: Layout, inputs: Sequence[Array]) -> Sequence[Array]:
        """Run on arrays that have the shapes and dtypes of the layout. None of them is changed."""
        specs, arena_bytes, table, callback = layout
        if self._uses_threads and not Workers.are_started:
            Workers.start()
        try:
            arena = self._idle_arenas.pop()
        except IndexError:
            arena = None
        if arena is None or len(arena) < arena_bytes:
            del arena  # before its successor is made
            arena = aligned_empty((arena_bytes,), uint8)
        outputs = [np.empty(shape, dtype) for shape, dtype in specs]
        if not self._run(callback, arena, table, *inputs, *outputs):
            packed = [np.require(x, requirements=("C", "A")) for x in inputs]
            self._run(callback, arena, table, *packed, *outputs)
        if len(arena) <= _MAX_KEPT_BYTES:
            self._idle_arenas.append(arena)
        if self._results is None:
            return outputs
        arrays = [*inputs, *outputs]
        return [arrays[x] if type(x) is int else x for x in self._results]  # type: ignore[misc]


class _Callback:
    """Runs a `HostCall`, given a record: the call's number, and where each of its arrays starts."""

    def __init__(self, calls: list[HostCall], numbers: Numbers) -> None:
        self._calls, self._numbers = calls, numbers
        self._windows: dict[int, list[_Window]] = {}

    def __call__(self, record: int) -> None:
        number = ctypes.c_int64.from_address(record).value
        call = self._calls[number]
        if number not in self._windows:
            self._windows[number] = [
                _Window(x, self._numbers) for x in (*call.inputs, *call.outputs)
            ]
        windows = self._windows[number]
        starts = (ctypes.c_size_t * len(windows)).from_address(record + 8)
        arrays = list(map(_Window.at, windows, starts))
        call.run(self._numbers.names, arrays[: len(call.inputs)], arrays[len(call.inputs) :])


class _Window:
    """A view with numbers for its sizes, which can be laid over an address."""

    def __init__(self, view: View, numbers: Numbers) -> None:
        self._dtype, self._shape = view.buffer.dtype, numbers.of(view.shape)
        self._strides = [stride * self._dtype.itemsize for stride in numbers.of(view.strides)]
        reaches = [(n - 1) * stride for n, stride in zip(self._shape, self._strides, strict=True)]
        self._before = -sum(reach for reach in reaches if reach < 0)
        self._bytes = sum(map(abs, reaches)) + self._dtype.itemsize

    def at(self, address: int) -> Array:
        if not prod(self._shape):
            return np.empty(self._shape, self._dtype)
        memory = _memory_at(address - self._before, self._bytes, _WRITABLE)
        return np.ndarray(self._shape, self._dtype, memory, self._before, self._strides)


_WRITABLE = 0x200
_memory_at = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_size_t, ctypes.c_ssize_t, ctypes.c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)
