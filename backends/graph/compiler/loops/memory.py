"""Deciding where each buffer is: on the stack, in one arena, or in an output before its turn."""

from __future__ import annotations

import heapq
from bisect import bisect_left, insort
from collections import defaultdict
from itertools import count
from math import inf
from typing import NamedTuple

from ...._shared.types import Size
from .expressions import OUTSIDE, Buffer, estimate, is_small
from .statements import Block, Compound, Loop, Nest, Program, Section, Statement

ALIGNMENT = 64
_MAX_SECTION = 600  # expressions: beyond that, LLVM's time grows faster than the function
_MIN_LODGER_BYTES = 1 << 16
_MAX_HOSTS = 64


class Plan(NamedTuple):
    """Where the buffers are that are neither the caller's nor constant."""

    on_stack: set[Buffer]
    offsets: dict[Buffer, tuple[Buffer | None, int]]  # in bytes, into an output or else the arena
    arena_bytes: int
    # A buffer of a named size has a slot. The slots follow the rest of the arena.
    slots: dict[Buffer, int]
    slot_bytes: list[tuple[Size, ...]]  # a slot is as large as the greatest of its sizes


def with_sections(block: Block) -> Block:
    """Cut each long block into sections, so that the time to compile it grows linearly."""
    return _sectioned(block)[0]


def _sectioned(block: Block) -> tuple[Block, int]:
    parts: list[Block] = [[]]
    length = 0
    for statement in block:
        own = _length(statement)
        for inner in statement.blocks:
            inner[:], more = _sectioned(inner)
            own += more
        if length + own > _MAX_SECTION and parts[-1]:
            parts.append([])
            length = 0
        parts[-1].append(statement)
        length += own
    return (parts[0], length) if len(parts) == 1 else (list(map(Section, parts)), len(parts))


def _length(statement: Statement) -> int:
    """Only a nest without loops is emitted in place. The others are a call, or a few jumps."""
    return (
        len(statement.expressions) if isinstance(statement, Nest) and statement.is_straight else 8
    )


def plan_memory(program: Program) -> Plan:
    """Place the buffers so that two share memory only if their lives do not overlap."""
    lives = _Lives(program.body)
    own = [x for x in lives.spans if x.depth != OUTSIDE]
    on_stack = {x for x in own if is_small((x.size,)) and len(lives.functions[x]) == 1}
    sized = [x for x in own if type(x.size) is int and x not in on_stack]
    outputs = [view.buffer for view in program.outputs if type(view.buffer.size) is int]
    hosts = [x for x in outputs if _bytes(x) >= _MIN_LODGER_BYTES and x in lives.spans]
    regions = [
        _Region(x, x.size * x.dtype.itemsize, lives.spans[x][0])
        for x in heapq.nlargest(_MAX_HOSTS, hosts, key=_bytes)
    ]
    arena, offsets = _Region(None, 1 << 200, inf), {}
    # Backwards in time, so that each output falls free where it is first written.
    living: list[tuple[int, int, _Region, int, int]] = []
    for buffer in sorted(sized, key=lambda x: -lives.spans[x][1]):
        (first, last), size = lives.spans[buffer], _bytes(buffer)
        while living and -living[0][0] > last:
            _, _, region, offset, freed = heapq.heappop(living)
            region.free(offset, freed)
        others = [x for x in regions if x.deadline > last] if size >= _MIN_LODGER_BYTES else []
        fits = [(x is arena, gap, x) for x in (*others, arena) if (gap := x.tightest(size))]
        _, (_, offset), region = min(fits, key=lambda fit: fit[:2])
        region.take(offset, size)
        offsets[buffer] = region.host, offset
        heapq.heappush(living, (-first, buffer.number, region, offset, size))
    slots, slot_bytes = _slots([x for x in own if type(x.size) is not int], lives)
    return Plan(on_stack, offsets, arena.peak, slots, slot_bytes)


def _bytes(buffer: Buffer) -> int:
    size: int = buffer.size * buffer.dtype.itemsize
    return max(-(-size // ALIGNMENT), 1) * ALIGNMENT


def _slots(
    buffers: list[Buffer], lives: _Lives
) -> tuple[dict[Buffer, int], list[tuple[Size, ...]]]:
    """Named sizes cannot be compared, so a slot serves sizes that are probably alike."""
    slots: dict[Buffer, int] = {}
    sizes: list[dict[Size, None]] = []
    # By the power of two of their typical size: when each slot falls free, and its number.
    ending: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for buffer in buffers:
        (first, last), size = lives.spans[buffer], buffer.size * buffer.dtype.itemsize
        alike = ending[estimate(size).bit_length()]
        if alike and alike[0][0] < first:
            slots[buffer] = heapq.heappop(alike)[1]
        else:
            slots[buffer] = len(sizes)
            sizes.append({})
        sizes[slots[buffer]][size] = None
        heapq.heappush(alike, (last, slots[buffer]))
    return slots, list(map(tuple, sizes))


class _Region:
    """Memory that can be lent out until a time."""

    def __init__(self, host: Buffer | None, size: int, deadline: float) -> None:
        self.host, self.deadline, self.peak = host, deadline, 0
        self._gaps = {0: size}  # from where each starts to where it ends
        self._starts = {size: 0}
        self._by_size = [(size, 0)]

    def tightest(self, size: int) -> tuple[int, int] | None:
        """Return the size and the start of the smallest gap that is large enough."""
        found = bisect_left(self._by_size, (size, 0))
        return self._by_size[found] if found < len(self._by_size) else None

    def take(self, start: int, size: int) -> None:
        end = self._remove(start)
        if start + size < end:
            self._insert(start + size, end)
        self.peak = max(self.peak, start + size)

    def free(self, start: int, size: int) -> None:
        end = self._remove(start + size) if start + size in self._gaps else start + size
        if start in self._starts:
            start = self._starts[start]
            self._remove(start)
        self._insert(start, end)

    def _insert(self, start: int, end: int) -> None:
        self._gaps[start], self._starts[end] = end, start
        insort(self._by_size, (end - start, start))

    def _remove(self, start: int) -> int:
        end = self._gaps.pop(start)
        del self._starts[end]
        self._by_size.remove((end - start, start))
        return end


class _Lives:
    """When each buffer is first and last used, and in which functions."""

    def __init__(self, body: Block) -> None:
        self.spans: dict[Buffer, list[int]] = {}
        self.functions: defaultdict[Buffer, set[Section | None]] = defaultdict(set)
        self._clock = count()
        self._visit(body, None)

    def _visit(self, block: Block, function: Section | None) -> None:
        for statement in block:
            if isinstance(statement, Section):
                self._visit(statement.blocks[0], statement)
                continue
            touched = sorted(statement.reads | statement.writes, key=lambda x: x.number)
            own = statement.steering if isinstance(statement, Compound) else touched
            if isinstance(statement, Loop):
                own = [*own, *[x for pair in statement.swaps for x in pair]]
            for buffer in own:
                self.functions[buffer.root].add(function)
            # What a loop uses from outside lives through all its steps.
            throughout = [*own, *touched] if isinstance(statement, Loop) else []
            self._use([*own, *throughout])
            for inner in statement.blocks:
                self._visit(inner, function)
            self._use(throughout)

    def _use(self, buffers: list[Buffer]) -> None:
        time = next(self._clock)
        for buffer in buffers:
            self.spans.setdefault(buffer.root, [time, time])[1] = time
