"""Emitting expressions for some lanes at once.

Each is emitted once, in the outermost loop where it can be, and as a scalar if all lanes agree.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from ...._shared.types import Size
from ..loops.expressions import (
    Apply,
    Axis,
    Buffer,
    Expression,
    Index,
    Load,
    Number,
    Position,
    Within,
)
from . import arithmetic
from .assembly import Register, Type, type_of
from .guards import UNGUARDED
from .memory import Frame, Place, read, stored_type


class Counter(NamedTuple):
    """The values of an axis in the lanes: `start` plus each of `lanes`, or plus 0 in all.

    They are known to keep to `low <= value < high`.
    """

    start: Register | None
    lanes: tuple[int, ...] | None = None
    low: int = 0
    high: float = float("inf")


class Scope(NamedTuple):
    """The body of a loop over some `axes`, and what has been emitted into it."""

    axes: int
    lines: list[str]
    known: dict[Hashable, Any]


class Evaluator:
    """Emits at one point of a nest. A guard's first operand gets an evaluator of its own."""

    def __init__(
        self,
        frame: Frame,
        scopes: Sequence[Scope],
        counters: Mapping[int, Counter],
        *,
        hoists: bool = True,
    ) -> None:
        self.frame, self.scopes, self.counters, self._hoists = frame, scopes, counters, hoists
        lanes = {position: x.lanes for position, x in counters.items() if x.lanes is not None}
        self.lanes = max(map(len, lanes.values()), default=1)
        self._vector_axes = sum(1 << position for position in lanes)
        self.forwarded: dict[tuple[Buffer, Index], Register] = {}  # the stores so far
        self.unguarded: frozenset[Expression] = frozenset()  # see `guards.py`
        # Under a guard: the axes that it narrows, how, and which of the nest's lanes are left.
        self._narrowed = 0
        self._guards: Hashable = None
        self._picks: Sequence[int] = range(self.lanes)

    def vector(self, expression: Expression) -> Register:
        """Return a value in every lane."""
        if isinstance(expression, Number):
            return self._constant(type_of(expression.dtype, self.lanes), expression.value)
        value = self.value(expression)
        if value.type.lanes == self.lanes:
            return value
        return self._once(expression.axes, (value.name, self.lanes), value.spread, self.lanes)

    def value(self, expression: Expression) -> Register:
        """Return a value in every lane, or else as a scalar that stands for all."""
        if isinstance(expression, Number):
            return self._constant(type_of(expression.dtype), expression.value)
        if isinstance(expression, Load) and self.forwarded:
            stored = self.forwarded.get((expression.buffer, expression.index))
            if stored is not None:
                return stored.shuffle(self._picks)
        return self._once(expression.axes, expression, self._computed, expression)

    def place(self, buffer: Buffer, index: Index) -> Place:
        """Return where the lanes' elements are."""
        element, start, axes = stored_type(buffer.dtype).element, None, 0
        steps, offsets, computed = self._parts(index)
        for own_axes, step in steps:
            base: Register = self.frame.address(buffer) if start is None else start
            axes |= own_axes
            start = self._once(axes, (base.name, step.name, element), base.at, step, element)
        return Place(buffer, start, offsets, computed)

    def address(self, buffer: Buffer, index: Index) -> Register:
        """Return the address of an element that all lanes share."""
        place = self.place(buffer, index)
        start = self.frame.address(buffer) if place.start is None else place.start
        return start.at(place.offsets[0], stored_type(buffer.dtype).element)

    def _once(self, axes: int, key: Hashable, make: Any, *arguments: Any) -> Register:
        """Return what `make` emits, into the outermost scope that has all of `axes`."""
        scope = self.scopes[self._level(axes)]
        key = (key, self._guards) if axes & self._narrowed else key
        if key not in scope.known:
            with self.frame.function.writing_to(scope.lines):
                scope.known[key] = make(*arguments)
        found: Register = scope.known[key]
        return found

    def _level(self, axes: int) -> int:
        level = len(self.scopes) - 1
        while level and self._hoists and not self.scopes[level].axes & axes:
            level -= 1
        return level

    def _constant(self, type: Type, value: Any) -> Register:
        return self.frame.function.constant(type, value)

    def _computed(self, expression: Expression) -> Register:
        if isinstance(expression, Apply):
            operands = expression.operands
            find = self.vector if expression.axes & self._vector_axes else self.value
            source = operands[-1].dtype
            op = UNGUARDED[expression.op] if expression in self.unguarded else expression.op
            return arithmetic.emit(op, source, expression.dtype, *map(find, operands))
        if isinstance(expression, Load):
            place = self.place(expression.buffer, expression.index)
            key = place.buffer, _key_of(place)
            return self._once(expression.axes, key, read, self.frame, place)
        if isinstance(expression, Position):
            return self._position(expression.index)
        assert isinstance(expression, Within)
        return self._chosen(expression)

    def _parts(self, index: Index) -> tuple[list[tuple[int, Register]], list[int], Register | None]:
        """Split an index into scalars, each with its axes, and a number and a value per lane."""
        count = self.lanes if index.axes & self._vector_axes else 1
        constant = index.constant
        steps = [] if type(constant) is int else [(0, self.frame.size(constant))]
        offsets = [constant if type(constant) is int else 0] * count
        per_lane: list[Register] = []
        for factor, stride in index.terms:
            axes, value, lanes = self._factor(factor)
            if lanes is not None and type(stride) is int:
                offsets = [x + stride * lane for x, lane in zip(offsets, lanes, strict=True)]
            elif lanes is not None:
                per_lane.append(self._scaled(self._constant(Type("i64", count), [*lanes]), stride))
            if value is not None and value.type.lanes > 1:
                per_lane.append(self._scaled(value, stride))
            elif value is not None:
                step = self._once(axes, (value.name, stride), self._scaled, value, stride)
                steps.append((axes, step))
        steps.sort(key=lambda step: self._level(step[0]))
        return steps, offsets, reduce(Register.__add__, per_lane) if per_lane else None

    def _factor(
        self, factor: Axis | Expression
    ) -> tuple[int, Register | None, tuple[int, ...] | None]:
        """Return a factor's axes, and what adds up to it: a value, and a number per lane."""
        if not isinstance(factor, Axis):
            return factor.axes, self.value(factor), None
        counter = self.counters.get(factor.position, Counter(None))  # it may have been merged
        return 1 << factor.position, counter.start, counter.lanes

    def _scaled(self, value: Register, stride: Size) -> Register:
        if type(stride) is int:
            return value if stride == 1 else value * stride
        return value * self.frame.size(stride).spread(value.type.lanes)

    def _position(self, index: Index) -> Register:
        steps, offsets, computed = self._parts(index)
        total = self._constant(Type("i64", len(offsets)), offsets)
        if steps:
            total = (
                reduce(Register.__add__, [step for _, step in steps]).spread(len(offsets)) + total
            )
        return total if computed is None else total + computed

    def _chosen(self, guard: Within) -> Register:
        (inside, outside), position = guard.operands, guard.axis.position
        counter, low, high = self.counters[position], guard.low, guard.high
        if counter.start is None:
            assert counter.lanes is not None
            holds = [low <= lane < high for lane in counter.lanes]
            if any(holds) and not all(holds):
                return self._by_lane(holds, inside, outside)
            return self.value(inside if holds[0] else outside)
        if counter.high <= low or high <= counter.low:
            return self.value(outside)
        if low <= counter.low and counter.high <= high:
            return self.value(inside)
        # An outer loop. The first operand is computed at the nearest step where it is valid.
        low, high, axes = max(low, counter.low), int(min(high, counter.high)), 1 << position
        start, key = counter.start, (counter.start.name, low, high)
        nearest = self._once(
            axes, key, lambda: start.intrinsic("smax", low).intrinsic("smin", high - 1)
        )
        narrowed = self._narrowed_to(
            {position: Counter(nearest, None, low, high)}, axes, (position, low, high)
        )
        lanes = self.lanes if guard.axes & self._vector_axes else 1
        holds_here = self._once(axes, (key, lanes), lambda: nearest.equals(start).spread(lanes))
        return holds_here.select(
            narrowed.value(inside).spread(lanes), self.value(outside).spread(lanes)
        )

    def _by_lane(self, holds: list[bool], inside: Expression, outside: Expression) -> Register:
        """Compute each operand for its own lanes, and put those in their order."""
        groups = [[i for i, x in enumerate(holds) if x is wanted] for wanted in (True, False)]
        first, second = map(Evaluator.vector, map(self._with_lanes, groups), (inside, outside))
        order = groups[0] + groups[1]
        return first.shuffle([order.index(lane) for lane in range(self.lanes)], second)

    def _with_lanes(self, picks: list[int]) -> Evaluator:
        counters = {
            position: counter._replace(lanes=tuple([counter.lanes[i] for i in picks]))
            for position, counter in self.counters.items()
            if counter.lanes is not None
        }
        evaluator = self._narrowed_to(counters, self._vector_axes, ("lanes", *picks))
        evaluator._picks = [self._picks[i] for i in picks]
        return evaluator

    def _narrowed_to(self, counters: Mapping[int, Counter], axes: int, how: Hashable) -> Evaluator:
        other = Evaluator(
            self.frame, self.scopes, {**self.counters, **counters}, hoists=self._hoists
        )
        other.forwarded, other._picks, other.unguarded = self.forwarded, self._picks, self.unguarded
        other._narrowed, other._guards = self._narrowed | axes, (self._guards, how)
        return other


def _key_of(place: Place) -> Hashable:
    names = [None if x is None else x.name for x in (place.start, place.computed)]
    return *names, *place.offsets
