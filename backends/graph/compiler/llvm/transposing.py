"""A copy that transposes, in square tiles that are turned in registers.

As a plain nest it would load each lane by itself, which takes four times as long.
"""

from functools import partial
from math import prod
from typing import NamedTuple

from ..loops.expressions import Axis, Load, is_native_dtype
from ..loops.statements import Nest
from .assembly import I64, POINTER, VOID, Register, Routine, Type
from .evaluation import Counter, Evaluator, Scope
from .machine import processor
from .memory import Frame, stored_type
from .nests import share_of

_MIN_SIDE = 4
_TILES_PER_BAND = 4


class Transpose(NamedTuple):
    """The loop along which a copy reads neighbours, and that along which it writes them."""

    read: Axis
    written: Axis
    side: int


def as_transpose(nest: Nest) -> Transpose | None:
    """Return the two axes, if a scheduled nest does nothing but exchange them."""
    (store, *others), plan = nest.stores, nest.schedule
    load, dtype = store.value, store.buffer.dtype
    if others or plan is None or nest.ordered or store.combine or not isinstance(load, Load):
        return None
    if load.index.computed or store.index.computed or not is_native_dtype(dtype):
        return None
    known = [axis for axis in plan.loops if type(axis.extent) is int]
    read, written = (
        next((axis for axis in known if index.stride(axis.position) == 1), None)
        for index in (load.index, store.index)
    )
    if read is None or written is None or read == written or dtype.itemsize < 4:
        return None
    most = min(processor().vector_bytes // dtype.itemsize, int(read.extent), int(written.extent))
    return Transpose(read, written, 1 << (most.bit_length() - 1)) if most >= _MIN_SIDE else None


def emit_transpose(frame: Frame, nest: Nest, axes: Transpose, chunk: Register) -> None:
    """Emit one chunk. It takes bands across the longer axis, so that both sides are streams."""
    (store,), plan, function = nest.stores, nest.schedule, frame.function
    load, (read, written, side) = store.value, axes
    assert plan is not None
    assert isinstance(load, Load)
    short, long = sorted((read, written), key=lambda axis: int(axis.extent))
    others = [axis for axis in plan.loops if axis not in (short, long)]
    height = side * _TILES_PER_BAND
    bands = -(-long.extent // height)
    items = frame.size(bands * prod([axis.extent for axis in others]))
    with function.loop(*share_of(items, chunk, plan.chunks)) as item:
        top, rest = item.apply("urem", bands) * height, item.apply("udiv", bands)
        counters = {}
        for axis in reversed(others):
            counters[axis.position] = Counter(rest.apply("urem", frame.size(axis.extent)))
            rest = rest.apply("udiv", frame.size(axis.extent))
        end = (top + height).intrinsic("smin", int(long.extent))
        with (
            function.loop(0, int(short.extent), side) as across,
            function.loop(top, end, side) as down,
        ):
            # The last tile along an axis moves back to fit, and so writes some elements again.
            for axis, first in ((short, across), (long, down)):
                counters[axis.position] = Counter(first.intrinsic("smin", axis.extent - side))
            evaluator = Evaluator(frame, [Scope(0, function.lines, {})], counters)
            type = stored_type(store.buffer.dtype, side)
            target = evaluator.address(store.buffer, store.index)
            source = evaluator.address(load.buffer, load.index)
            _turning(type)(
                target, frame.size(store.index.stride(read.position)),
                source, frame.size(load.index.stride(written.position)),
            )  # fmt: skip


def _turning(type: Type) -> Routine:
    parameters = POINTER, I64, POINTER, I64
    return Routine(f"unified.turn.{type.suffix}", VOID, parameters, partial(_write_turn, type))


def _write_turn(
    type: Type, target: Register, target_row: Register, source: Register, source_row: Register
) -> None:
    """Interleaving the first half of the rows with the second, log2(side) times, transposes."""
    side, half = type.lanes, type.lanes // 2
    rows = [source.at(source_row * row, type.element).load(type) for row in range(side)]
    low = [lane + side * which for lane in range(half) for which in range(2)]
    for _ in range(side.bit_length() - 1):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [a.shuffle([n + skip for n in low], b) for a, b in pairs for skip in (0, half)]
    for number, row in enumerate(rows):
        target.at(target_row * number, type.element).store(row)
