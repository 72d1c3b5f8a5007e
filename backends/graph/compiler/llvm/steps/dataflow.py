"""Small statements in a row as one graph of vector operations, with nothing stored in between."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from itertools import product
from operator import mul
from typing import Any, TypeAlias

from ....._shared.types import DType
from ...loops.expressions import Apply, Axis, Buffer, Expression, Index, Load, Number, Within
from ...loops.statements import Block, Copy, Nest
from ..guards import UNGUARDED
from ..reductions import across_lanes

Vector: TypeAlias = "tuple[Lane, ...]"
Points: TypeAlias = tuple[tuple[int, ...], ...]
# A buffer, and the part of an index that is computed while the program runs.
Row: TypeAlias = tuple[Buffer, Index]

COMMUTATIVE = frozenset({"add", "multiply"})


class Lane:
    """One number, and where it is computed."""

    __slots__ = ("operation", "position")

    def __init__(self, operation: Operation, position: int) -> None:
        self.operation, self.position = operation, position


class Operation:
    """An elementwise op on some lanes; or a "constant" or a "read", which has a `source`."""

    def __init__(
        self, op: str, dtype: DType, width: int, operands: Sequence[Vector] = (), source: Any = None
    ) -> None:
        self.op, self.dtype, self.operands, self.source = op, dtype, list(operands), source
        self.lanes: Vector = tuple([Lane(self, position) for position in range(width)])
        self.lacks_guard = False

    @property
    def inputs(self) -> list[Operation]:
        return makers(lane for operand in self.operands for lane in operand)


def makers(lanes: Iterable[Lane]) -> list[Operation]:
    """Return the operations that compute some lanes, each once."""
    return list(dict.fromkeys([lane.operation for lane in lanes]))


def is_constant(vector: Vector) -> bool:
    return all(lane.operation.op == "constant" for lane in vector)


def in_order(roots: Iterable[Operation]) -> list[Operation]:
    """Return some operations and all that they need, each after its inputs."""
    done: dict[Operation, None] = {}
    waiting = list(roots)[::-1]
    while waiting:
        missing = [] if waiting[-1] in done else [x for x in waiting[-1].inputs if x not in done]
        if missing:
            waiting += missing[::-1]
        else:
            done[waiting.pop()] = None
    return list(done)


def row_of(buffer: Buffer, index: Index) -> Row:
    return buffer.root, Index(0, tuple([x for x in index.terms if not isinstance(x[0], Axis)]))


class Dataflow:
    """What some statements write, in terms of what memory held before them. It has no guards."""

    def __init__(self, block: Block) -> None:
        self.written: dict[Row, dict[int, Lane]] = {}
        self.read: set[Buffer] = set()  # before they were written
        self._operations: dict[Hashable, Operation] = {}
        self._values: dict[tuple[Expression, Points], Vector] = {}
        for statement in block:
            if isinstance(statement, Copy):
                offsets = range(statement.source.size)
                value = self._read(row_of(statement.source, Index()), offsets)
                self._write(row_of(statement.target, Index()), offsets, value)
            elif isinstance(statement, Nest):
                self._nest(statement)

    def _nest(self, nest: Nest) -> None:
        points = tuple(product(*map(range, nest.extents)))
        self._values.clear()
        values = [self._value(store.value, points) for store in nest.stores]
        for store, value in zip(nest.stores, values, strict=True):
            offsets = _offsets(store.index, points)
            if store.combine:
                combine = partial(self._apply, store.combine, store.value.dtype)
                offsets, value = across_lanes(offsets, value, _picked, combine)
            self._write(row_of(store.buffer, store.index), offsets, value)

    def _write(self, row: Row, offsets: Sequence[int], value: Vector) -> None:
        self.written.setdefault(row, {}).update(zip(offsets, value, strict=True))

    def _read(self, row: Row, offsets: Sequence[int]) -> Vector:
        buffer, start = row
        if buffer.constant is not None and not start.terms:
            return self._constants(buffer.constant[list(offsets)].tolist(), buffer.dtype)
        known = dict(self.written.get(row, {}))
        missing = tuple(dict.fromkeys([x for x in offsets if x not in known]))
        if missing:
            self.read.add(buffer)
            fresh = Operation("read", buffer.dtype, len(missing), source=(row, missing))
            lanes = self._operations.setdefault(fresh.source, fresh).lanes
            known.update(zip(missing, lanes, strict=True))
        return tuple([known[offset] for offset in offsets])

    def _constants(self, numbers: Sequence[Any], dtype: DType) -> Vector:
        fresh = [Operation("constant", dtype, 1, source=number) for number in numbers]
        # By its text, so that the zeros differ.
        return tuple(
            [self._operations.setdefault((repr(x.source), dtype), x).lanes[0] for x in fresh]
        )

    def _value(self, x: Expression, points: Points) -> Vector:
        if (x, points) not in self._values:
            self._values[x, points] = self._computed(x, points)
        return self._values[x, points]

    def _computed(self, x: Expression, points: Points) -> Vector:
        if isinstance(x, Number):
            return self._constants([x.value], x.dtype) * len(points)
        if isinstance(x, Load):
            return self._read(row_of(x.buffer, x.index), _offsets(x.index, points))
        if isinstance(x, Apply):
            return self._apply(x.op, x.dtype, *[self._value(y, points) for y in x.operands])
        assert isinstance(x, Within)
        found: dict[tuple[int, ...], Lane] = {}
        for operand, holds in zip(x.operands, (True, False), strict=True):
            own = tuple([p for p in points if (x.low <= p[x.axis.position] < x.high) == holds])
            found.update(zip(own, self._value(operand, own) if own else (), strict=True))
        return tuple([found[point] for point in points])

    def _apply(self, op: str, dtype: DType, *operands: Vector) -> Vector:
        if dtype.kind != "f":
            return self._made(op, dtype, operands)
        if op == "square":
            op, operands = "multiply", operands * 2
        if op == "add" and operands[0] == operands[1]:
            twos = self._constants([2.0], dtype) * len(operands[0])
            op, operands = "multiply", (operands[0], twos)
        if op == "negative":
            return _negated(operands[0]) or self._made(op, dtype, operands)
        if op in ("add", "subtract") and (plain := _negated(operands[1])):
            return self._apply("add" if op == "subtract" else "subtract", dtype, operands[0], plain)
        if UNGUARDED.get(op, op) in ("multiply", "divide"):
            return self._product(op, dtype, *operands)
        return self._made(op, dtype, operands)

    def _product(self, op: str, dtype: DType, a: Vector, b: Vector) -> Vector:
        """Move a negation on to the result, until a constant or a sum takes it in for nothing."""
        plain = [_negated(a), _negated(b)]
        operands = [plain[0] or a, plain[1] or b]
        is_negative = plain.count(None) == 1
        for i, operand in enumerate(operands):
            if is_negative and is_constant(operand):
                operands[i] = self._constants([-x.operation.source for x in operand], dtype)
                is_negative = False
        result = self._made(UNGUARDED.get(op, op), dtype, operands)
        result[0].operation.lacks_guard |= op in UNGUARDED
        return self._made("negative", dtype, [result]) if is_negative else result

    def _made(self, op: str, dtype: DType, operands: Sequence[Vector]) -> Vector:
        """Return an op's result: computed only once, and as a scalar if all lanes agree."""
        width = len(operands[0])
        if width > 1 and all(len(set(operand)) == 1 for operand in operands):
            return self._made(op, dtype, [operand[:1] for operand in operands]) * width
        key = op, dtype, (frozenset if op in COMMUTATIVE else tuple)(operands)
        return self._operations.setdefault(key, Operation(op, dtype, width, operands)).lanes


def _negated(vector: Vector) -> Vector | None:
    """Return `x` if a vector is `-x`."""
    if any(lane.operation.op != "negative" for lane in vector):
        return None
    return tuple([lane.operation.operands[0][lane.position] for lane in vector])


def _picked(vector: Vector, positions: Sequence[int]) -> Vector:
    return tuple([vector[position] for position in positions])


def _offsets(index: Index, points: Points) -> list[int]:
    strides = [int(index.stride(axis)) for axis in range(len(points[0]))]
    return [int(index.constant) + sum(map(mul, point, strides)) for point in points]
