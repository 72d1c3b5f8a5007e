"""Emitting a nest: its loops, and at each point its stores.

The vector axis is cut where a guard's answer changes. A long stretch becomes a loop in which no
guard on that axis is left. What remains is done in pieces with exactly as many lanes as they have
elements, so nothing is masked, and nothing outside a buffer is touched.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import pairwise, product

from ..loops.expressions import Axis
from ..loops.statements import CHUNK, Nest
from . import arithmetic
from .assembly import BOOL, Register
from .evaluation import Counter, Evaluator, Scope
from .guards import Shortcut, has_nan, shortcut_for
from .memory import Frame, write
from .reductions import Accumulator, deliver


def share_of(steps: int | Register, chunk: Register, chunks: int) -> tuple[Register, Register]:
    """Return the first of so many steps that a chunk takes, and the end."""
    shift = chunks.bit_length() - 1
    return (chunk * steps) >> shift, ((chunk + 1) * steps) >> shift


def emit_straight(frame: Frame, nest: Nest) -> None:
    """Emit a small nest without loops: each point is a lane."""
    points = list(product(*map(range, nest.extents)))
    counters = {axis: Counter(None, lanes) for axis, lanes in enumerate(zip(*points, strict=True))}
    evaluator = Evaluator(frame, [Scope(0, frame.function.lines, {})], counters)
    _emit_stores(evaluator, nest, _values(evaluator, nest), {})


def _values(evaluator: Evaluator, nest: Nest) -> list[Register]:
    """All is read before anything is written, so an output may have an input's memory."""
    values = []
    for store in nest.stores:
        values.append(evaluator.vector(store.value))
        if store.combine is None:
            evaluator.forwarded[store.buffer, store.index] = values[-1]
    return values


def _emit_stores(
    evaluator: Evaluator, nest: Nest, values: list[Register], accumulators: dict[int, Accumulator]
) -> None:
    pending = []
    for number, (store, value) in enumerate(zip(nest.stores, values, strict=True)):
        if number in accumulators:
            accumulators[number].add(value)
            if store.is_running:
                total = accumulators[number].result()
                value = arithmetic.emit("astype", store.value.dtype, store.buffer.dtype, total)
                write(evaluator.frame, evaluator.place(store.buffer, store.index), value)
        elif not store.is_local:
            pending.append((store, evaluator.place(store.buffer, store.index), value))
    for store, place, value in pending:
        if store.combine is None:
            write(evaluator.frame, place, value)
        else:
            deliver(evaluator.frame, store, place, value)


class LoopWriter:
    """Emits one chunk of a nest that has a schedule."""

    def __init__(self, frame: Frame, nest: Nest, chunk: Register) -> None:
        assert nest.schedule is not None
        self._frame, self._nest, self._plan, self._chunk = frame, nest, nest.schedule, chunk
        self._scopes = [Scope(0, frame.function.lines, {})]
        self._counters = {CHUNK.position: Counter(chunk)}
        self._accumulators: dict[int, Accumulator] = {}
        loops = nest.schedule.loops
        self._shortcut = shortcut_for(nest, loops[-1].position) if loops else None
        self._has_met_nan = frame.function.variable(frame.function.constant(BOOL, False))

    def emit(self, level: int = 0) -> None:
        """Emit the loops from one level inwards."""
        plan, stores = self._plan, self._nest.stores
        if level == len(plan.loops):
            self._emit_point()
            return
        # A reduction over all the loops from here on stays in registers.
        starting = [i for i, x in enumerate(stores) if x.combine and plan.level_of(x) == level]
        is_vector_inside = any(axis.position == plan.vector for axis in plan.loops[level:])
        lanes = plan.lanes if is_vector_inside else self._evaluator().lanes
        for number in starting:
            self._accumulators[number] = Accumulator(self._frame.function, stores[number], lanes)
        axis = plan.loops[level]
        for opening in (
            self._vector_parts(axis) if axis.position == plan.vector else [self._loop(axis)]
        ):
            with self._scope(axis, opening):
                self.emit(level + 1)
        for number in starting:
            store, accumulator = stores[number], self._accumulators.pop(number)
            if not store.is_running:
                place = self._evaluator().place(store.buffer, store.index)
                deliver(self._frame, store, place, accumulator.result())

    def _emit_point(self) -> None:
        nest, evaluator, shortcut = self._nest, self._evaluator(), self._shortcut
        if shortcut is None or self._counters[self._plan.loops[-1].position].start is None:
            values = _values(evaluator, nest)
        else:
            values = self._values_by(shortcut)
        _emit_stores(evaluator, nest, values, self._accumulators)

    def _values_by(self, shortcut: Shortcut) -> list[Register]:
        """Compute the values without guards; from the first NaN on, with them."""
        function, known = self._frame.function, self._scopes[-1].known
        quick, careful, after = (function.label() for _ in range(3))
        function.branch(self._has_met_nan.get(), careful, quick, rarely=True)
        function.start(quick)
        evaluator = self._evaluator()
        evaluator.unguarded = shortcut.guards
        values = _values(evaluator, self._nest)
        results = list(map(function.variable, values))
        is_spoilt = has_nan([values[number] for number in shortcut.witnesses])
        function.branch(is_spoilt, careful, after, rarely=True)
        function.start(careful)
        known.clear()
        self._has_met_nan.set(True)
        for result, value in zip(results, _values(self._evaluator(), self._nest), strict=True):
            result.set(value)
        function.jump(after)
        function.start(after)
        known.clear()
        return [result.get() for result in results]

    def _evaluator(self) -> Evaluator:
        # A scatter reads what it has written, so no load may move out of its loops.
        hoists = 0 not in self._nest.ordered
        return Evaluator(self._frame, self._scopes, self._counters, hoists=hoists)

    @contextmanager
    def _scope(self, axis: Axis, opening: AbstractContextManager[Counter]) -> Iterator[None]:
        """The loop's text is kept apart, so that more can still be put ahead of it."""
        function = self._frame.function
        lines: list[str] = []
        with function.writing_to(lines), opening as counter:
            self._scopes.append(Scope(1 << axis.position, lines, {}))
            self._counters[axis.position] = counter
            yield
            self._scopes.pop()
            del self._counters[axis.position]
        function.lines += lines

    @contextmanager
    def _loop(self, axis: Axis) -> Iterator[Counter]:
        high = axis.extent if type(axis.extent) is int else float("inf")
        steps = axis.extent if type(axis.extent) is int else self._frame.size(axis.extent)
        with self._frame.function.loop(*self._share(axis, steps)) as index:
            yield Counter(index, None, 0, high)

    def _share(self, axis: Axis, steps: int | Register) -> tuple[int | Register, int | Register]:
        if axis.position != self._plan.shared:
            return 0, steps
        return share_of(steps, self._chunk, self._plan.chunks)

    def _vector_parts(self, axis: Axis) -> Iterator[AbstractContextManager[Counter]]:
        lanes = self._plan.lanes
        if type(axis.extent) is not int:
            extent = self._frame.size(axis.extent)
            yield self._vector_loop(axis, 0, extent / lanes)
            yield self._scalar_tail(axis, extent - extent.apply("srem", lanes), extent)
            return
        guards = [x for x in self._nest.guards if x.axis.position == axis.position]
        ends = sorted({0, axis.extent, *[end for x in guards for end in (x.low, x.high)]})
        done = 0
        for low, high in pairwise(ends):
            if high - low >= 2 * lanes:
                yield from self._pieces(axis, done, low)
                yield self._vector_loop(axis, low, (high - low) // lanes)
                done = high - (high - low) % lanes
        yield from self._pieces(axis, done, axis.extent)

    @contextmanager
    def _vector_loop(self, axis: Axis, low: int, steps: int | Register) -> Iterator[Counter]:
        lanes = self._plan.lanes
        start, stop = (step * lanes + low for step in self._share(axis, steps))
        high = low + steps * lanes if isinstance(steps, int) else float("inf")
        with self._frame.function.loop(start, stop, lanes) as index:
            yield Counter(index, tuple(range(lanes)), low, high)

    def _pieces(self, axis: Axis, low: int, high: int) -> Iterator[AbstractContextManager[Counter]]:
        for first in range(low, high, self._plan.lanes):
            yield self._piece(axis, range(first, min(first + self._plan.lanes, high)))

    @contextmanager
    def _piece(self, axis: Axis, elements: range) -> Iterator[Counter]:
        with self._in_one_chunk(axis):
            yield Counter(None, tuple(elements))

    @contextmanager
    def _scalar_tail(self, axis: Axis, start: Register, stop: Register) -> Iterator[Counter]:
        with self._in_one_chunk(axis), self._frame.function.loop(start, stop) as index:
            yield Counter(index, (0,))

    def _in_one_chunk(self, axis: Axis) -> AbstractContextManager[None]:
        if axis.position != self._plan.shared:
            return nullcontext()
        return self._frame.function.when(self._chunk.equals(0))
