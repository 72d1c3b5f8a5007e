"""Machine code as a function on NumPy arrays. Threads can share it, and it can call itself."""

from collections.abc import Sequence
from itertools import accumulate, starmap
from typing import NamedTuple

import numpy as np

from unified import int64

from ..._shared.types import Array, DType, Size
from .arenas import Arenas
from .callbacks import Callback
from .llvm.calls import as_builtin
from .llvm.machine import Code
from .llvm.programs import MAIN, Module
from .llvm.threads import Workers
from .loops.expressions import is_at_most
from .loops.memory import ALIGNMENT
from .loops.statements import Loop, Program, all_statements
from .sizes import INT64, Numbers

# Shorter work keeps Python's lock: getting it back can take 5 ms while another thread runs.
_MAX_WORK_WITH_GIL = 1 << 16


class Layout(NamedTuple):
    """What a call needs to know for one set of sizes."""

    outputs: list[tuple[tuple[int, ...], DType]]
    arena_bytes: int
    table: Array
    callback: Callback


class Executable:
    """A compiled program. Its code and its arenas are freed with it."""

    def __init__(self, program: Program, module: Module) -> None:
        self._code, self._arenas = Code(module.functions), Arenas()
        is_brief = is_at_most(sum(x.work for x in program.body), _MAX_WORK_WITH_GIL)
        has_loop = any(isinstance(x, Loop) for x in all_statements(program.body))
        self._run = as_builtin(self._code.address(MAIN), releases_gil=has_loop or not is_brief)
        self._constants = [
            buffer.constant for buffer in module.constants
        ]  # the code points at them
        self._host_calls, self._uses_threads = module.host_calls, module.uses_threads
        self._outputs, self._results = program.outputs, program.results
        self._returns_outputs_alone = len(program.results) == len(program.outputs)
        self._sizes, self._arena_bytes = list(module.sizes), module.plan.arena_bytes
        # A deep model has many slots of few kinds, and looking a named size up is slow.
        kinds: dict[tuple[Size, ...], int] = {}
        self._slot_kinds = [kinds.setdefault(x, len(kinds)) for x in module.plan.slot_bytes]
        self._kinds = list(kinds)

    def layout(self, numbers: Numbers) -> Layout:
        """Return the layout for some sizes."""
        lengths = [-(-max(numbers.of(sizes)) // ALIGNMENT) * ALIGNMENT for sizes in self._kinds]
        slots = map(lengths.__getitem__, self._slot_kinds)
        *table, arena_bytes = accumulate(slots, initial=self._arena_bytes)
        # Only an estimate of work can be beyond int64: `Conditions` has checked the others.
        table += [min(max(numbers[size], INT64[0]), INT64[-1]) for size in self._sizes]
        outputs = [(numbers.of(view.shape), view.buffer.dtype) for view in self._outputs]
        return Layout(
            outputs, arena_bytes, np.array(table, int64), Callback(self._host_calls, numbers)
        )

    def run(
        self, layout: Layout, inputs: Sequence[Array], starts: Sequence[Array] | None = None
    ) -> Sequence[Array] | None:
        """Run on arrays that fit the layout, and change none. Return None if one is not contiguous.

        Code that was compiled for other strides is given `starts`: contiguous arrays that start
        where the inputs do.
        """
        specs, arena_bytes, table, callback = layout
        if self._uses_threads and not Workers.are_started:
            Workers.start()
        arena = self._arenas.take(arena_bytes) if arena_bytes else table  # any array will do
        outputs = list(starmap(np.empty, specs))
        has_run = self._run(callback, arena, table, *(starts or inputs), *outputs)
        if arena_bytes:
            self._arenas.give_back(arena)
        if not has_run:
            return None
        if self._returns_outputs_alone:
            return outputs
        arrays = [*inputs, *outputs]
        return [arrays[x] if isinstance(x, int) else x for x in self._results]
