"""Running results: in registers, across lanes, and in memory."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import TypeVar

from ..loops.statements import Store, identity_of
from . import arithmetic
from .assembly import Function, Register, type_of
from .memory import Frame, Place, read, stored_type, write

V = TypeVar("V")


class Accumulator:
    """The running result of one reduction, for each lane."""

    def __init__(self, function: Function, store: Store, lanes: int) -> None:
        self._store, dtype = store, store.value.dtype
        self._identity = function.constant(type_of(dtype), identity_of(store.combine or "", dtype))
        # LLVM would carry an odd vector around the loop lane by lane.
        self._lanes, whole = lanes, 1 << (lanes - 1).bit_length()
        start = function.constant(type_of(dtype, whole), identity_of(store.combine or "", dtype))
        self._total = function.variable(start)
        self._error = function.variable(start) if store.is_compensated else None

    def add(self, value: Register) -> None:
        """Take in some terms. There may be fewer than there are lanes."""
        total, given = self._total.get(), value.type.lanes
        if given < total.type.lanes:
            value = value.shuffle([min(i, given) for i in range(total.type.lanes)], self._identity)
        result = _combined(self._store, total, value)
        self._total.set(result)
        if self._error is not None:
            self._error.set(self._error.get() + _rounding_error(total, value, result))

    def result(self) -> Register:
        total = self._total.get()
        if self._error is not None:
            error = self._error.get()  # beside an infinity it is NaN
            total = total + (error.intrinsic("fabs") < inf).select(error, 0)
        return total.shuffle(range(self._lanes))


def deliver(frame: Frame, store: Store, place: Place, value: Register) -> None:
    """Combine the lanes that have one place, and put the results into the store's buffer."""
    offsets = place.offsets if len(place.offsets) > 1 else [*place.offsets] * value.type.lanes
    if place.computed is None:
        offsets, value = across_lanes(offsets, value, Register.shuffle, partial(_combined, store))
        place = place._replace(offsets=offsets)
    if store.accumulates:
        total = read(frame, place)
        result = _combined(store, total, value)
        if store.errors_at is not None:
            start = frame.address(place.buffer) if place.start is None else place.start
            element = stored_type(place.buffer.dtype).element
            errors = place._replace(start=start.at(frame.size(store.errors_at), element))
            write(frame, errors, read(frame, errors) + _rounding_error(total, value, result))
        value = result
    write(frame, place, value)


def across_lanes(
    offsets: Sequence[int],
    value: V,
    pick: Callable[[V, Sequence[int]], V],
    combine: Callable[[V, V], V],
) -> tuple[list[int], V]:
    """Halve the terms at each offset until one is left. Return the offsets, and their results."""
    groups: dict[int, list[int]] = {}
    for lane, offset in enumerate(offsets):
        groups.setdefault(offset, []).append(lane)
    rows: list[Sequence[int]] = list(zip(*groups.values(), strict=True))
    width, left_over = len(groups), []
    while len(rows) > 1:
        half = len(rows) // 2
        left_over += [pick(value, rows[-1])] if len(rows) % 2 else []
        a, b = (
            pick(value, [lane for row in part for lane in row])
            for part in (rows[:half], rows[half : 2 * half])
        )
        value = combine(a, b)
        rows = [range(row * width, (row + 1) * width) for row in range(half)]
    for terms in reversed(left_over):
        value = combine(value, terms)
    return list(groups), value


def _combined(store: Store, total: Register, value: Register) -> Register:
    dtype = store.value.dtype
    return arithmetic.emit(store.combine or "", dtype, dtype, total, value)


def _rounding_error(a: Register, b: Register, total: Register) -> Register:
    """Return exactly what rounding has dropped from `total = a + b` (Knuth's two-sum)."""
    from_b = total - a
    return (a - (total - from_b)) + (b - from_b)
