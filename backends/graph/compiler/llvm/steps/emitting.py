"""Emitting a run without its guards, and again with them for when that makes a NaN."""

from collections.abc import Callable, Sequence

from ...loops.expressions import Buffer
from ...loops.statements import Block
from .. import arithmetic
from ..assembly import Register, type_of
from ..evaluation import Evaluator, Scope
from ..guards import PASS_NAN_ON, has_nan
from ..machine import processor
from ..memory import Frame, Place, read, stored_type, write
from .dataflow import Dataflow, Lane, Operation, Row, Vector, in_order, is_constant, makers
from .packing import pack


def emit_run(
    frame: Frame, run: Block, private: set[Buffer], emit_plainly: Callable[[], None]
) -> None:
    """Emit a run of statements. Nothing else reads the `private` buffers."""
    flow, function = Dataflow(run), frame.function
    unread = private - flow.read
    written = {row: lanes for row, lanes in flow.written.items() if row[0] not in unread}
    results = tuple([lane for lanes in written.values() for lane in lanes.values()])
    is_packed = pack(results, processor().vector_bytes)
    operations = in_order(makers(results))
    witnesses = _witnesses(operations)
    if not is_packed and not witnesses:
        emit_plainly()
        return
    state = [x for x, _ in written if x in flow.read and frame.is_in_registers(x)]
    put_back = [_set_aside(frame, buffer) for buffer in state] if witnesses else []
    writer = _Writer(frame, operations)
    stores = [
        (writer.place(row, list(lanes)), writer.vector(tuple(lanes.values())))
        for row, lanes in written.items()
    ]
    again, onward, after = (function.label() for _ in range(3))
    if witnesses:
        is_spoilt = has_nan([writer.vector(x.lanes) for x in witnesses])
        function.branch(is_spoilt, again, onward, rarely=True)
        function.start(again)
        for restore in put_back:
            restore()
        emit_plainly()
        function.jump(after)
        function.start(onward)
    for place, value in stores:
        write(frame, place, value)
    if witnesses:
        function.jump(after)
        function.start(after)


def _set_aside(frame: Frame, variable: Buffer) -> Callable[[], None]:
    """Copy a variable to memory, which frees its register. Return what emits the copy back."""
    address, type = frame.address(variable), stored_type(variable.dtype, int(variable.size))
    aside = frame.function.reserve(type)
    aside.store(address.load(type), as_written=True)
    return lambda: address.store(aside.load(type))


def _witnesses(operations: Sequence[Operation]) -> list[Operation]:
    """Return operations of which one has a NaN if any that lacks its guard has."""
    suspects: set[Lane] = set()
    passed_on: set[Lane] = set()
    for x in operations:
        if x.lacks_guard:
            suspects.update(x.lanes)
        for operand in x.operands if x.op in PASS_NAN_ON else ():
            passed_on.update(operand)
            suspects.update([y for y, z in zip(x.lanes, operand, strict=True) if z in suspects])
    last = suspects - passed_on
    return [x for x in operations if not last.isdisjoint(x.lanes)]


class _Writer:
    """Emits operations, and then has their results at hand."""

    def __init__(self, frame: Frame, operations: Sequence[Operation]) -> None:
        self._function = frame.function
        self._evaluator = Evaluator(frame, [Scope(0, frame.function.lines, {})], {})
        self._known: dict[Vector, Register] = {}
        for x in operations:
            if x.op == "read":
                self._known[x.lanes] = read(frame, self.place(*x.source))
            elif x.operands:
                source, inputs = x.operands[-1][0].operation.dtype, map(self.vector, x.operands)
                self._known[x.lanes] = arithmetic.emit(x.op, source, x.dtype, *inputs)

    def place(self, row: Row, offsets: Sequence[int]) -> Place:
        return self._evaluator.place(*row)._replace(offsets=offsets)

    def vector(self, lanes: Vector) -> Register:
        if lanes not in self._known:
            self._known[lanes] = self._gathered(lanes)
        return self._known[lanes]

    def _gathered(self, lanes: Vector) -> Register:
        first, *others = makers(lanes)
        if is_constant(lanes):
            numbers = [lane.operation.source for lane in lanes]
            return self._function.constant(type_of(first.dtype, len(lanes)), numbers)
        picks = [lane.position if lane.operation is first else -1 for lane in lanes]
        value = self.vector(first.lanes)
        for other in others:
            start = value.type.lanes
            both = zip(picks, lanes, strict=True)
            picks = [start + x.position if x.operation is other else pick for pick, x in both]
            value = value.shuffle(picks, self.vector(other.lanes))
            picks = [position if pick >= 0 else -1 for position, pick in enumerate(picks)]
        return value if others else value.shuffle(picks)
