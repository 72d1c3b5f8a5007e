"""Putting values into memory, which is what makes loops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from math import isqrt, prod
from typing import NamedTuple

from ...._shared.types import DType
from ..loops.expressions import (
    Axis,
    Buffer,
    Index,
    Load,
    estimate,
    index_of,
    is_at_most,
    is_small,
    walk,
)
from ..loops.statements import Block, Copy, Nest, Statement, Store, View
from .values import (
    MAX_COMPONENTS,
    ORIGIN,
    Point,
    Sizes,
    Stored,
    Value,
    inverse,
    permuted,
    repeated,
    row_major,
)

# An axis up to this long, such as that of x, y and z, gets no loop: it would waste most of each
# vector. Its elements are separate expressions, and lie in separate planes of a buffer.
MAX_UNROLLED_AXIS = 4
_MIN_ROWS_PER_PLANE = 8  # or the longer code would not repay its compilation


class _Level(NamedTuple):
    """A block that is being written, with the values that it has stored."""

    block: Block
    floor: int  # the least depth to which work may move: none moves out of a branch
    stored: dict[Value | tuple[Value, int], Stored]  # in any layout, and by their count of planes


class Builder:
    """Appends statements to the open blocks. What a loop does not change goes ahead of it."""

    def __init__(self) -> None:
        self._levels = [_Level([], 0, {})]

    @property
    def depth(self) -> int:
        """How many loops and branches are open."""
        return len(self._levels) - 1

    @property
    def block(self) -> Block:
        """The innermost open block."""
        return self._levels[-1].block

    @contextmanager
    def inside(self, *, is_branch: bool) -> Iterator[Block]:
        """Open the block of a loop or a branch."""
        floor = self.depth + 1 if is_branch else self._levels[-1].floor
        self._levels.append(_Level([], floor, {}))
        yield self.block
        self._levels.pop()

    def depth_for(self, *values: Value) -> int:
        """Return the outermost block in which something can be computed from some values."""
        return max([self._levels[-1].floor, *[x.depth for x in values]])

    def add(self, statement: Statement, depth: int) -> None:
        self._levels[depth].block.append(statement)

    def allocate(self, shape: Sizes, dtype: DType, depth: int, planes: int = 0) -> Stored:
        """Return new memory, row-major but for the last `planes` axes, which go first."""
        split = len(shape) - planes
        strides = row_major((*shape[split:], *shape[:split]))
        buffer = Buffer(dtype, prod(shape), depth)
        return Stored(View(buffer, ORIGIN, shape, (*strides[planes:], *strides[:planes])), depth)

    def best(self, value: Value) -> Value:
        """Return a value from memory if it has been stored, and else as it is."""
        if not value.is_free:
            for level in self._levels[value.depth :]:
                if value in level.stored:
                    return level.stored[value]
        return value

    def stored(self, value: Value) -> Stored:
        """Return a value in memory, in any layout."""
        value = self.best(value)
        if isinstance(value, Stored):
            return value
        if value.is_flat:
            return self._packed(value, 0)
        order = memory_order(value)
        turned = permuted(value, order)
        found = permuted(self._packed(turned, _planes(turned)), inverse(order))
        self._levels[found.depth].stored[value] = found
        return found

    def contiguous(self, value: Value) -> Stored:
        """Return a value in memory, in row-major order."""
        value = self.best(value)
        if isinstance(value, Stored) and value.is_contiguous:
            return value
        return self._packed(value, 0)

    def cheap(self, value: Value) -> Value:
        """Return a value whose elements can be read again and again."""
        return value if value.is_free else self.stored(value)

    def broadcast(self, value: Value, shape: Sizes) -> Value:
        """Return a value broadcast to a shape, without computing an element more than once."""
        if value.size != prod(shape):
            value = self.cheap(value)
            is_reused = estimate(prod(shape)) >= 8 * estimate(value.size)
            if is_reused and isinstance(value, Stored) and _is_scattered(value, shape):
                value = self._packed(value, min(short_axes(shape), len(value.shape)))
        return repeated(value, shape)

    def reshaped(self, value: Value, shape: Sizes) -> Value:
        """Return a value in another shape, as a view if that can be."""
        if value.shape == shape:
            return value
        found = value.reshaped(shape) or self.contiguous(value).reshaped(shape)
        assert found is not None
        return found

    def copy(self, value: Value, depth: int, *, is_contiguous: bool = False) -> Stored:
        """Return a value in a new buffer, which the caller may go on to change."""
        value = self.best(value)
        is_whole = isinstance(value, Stored) and value.is_whole
        if is_whole and isinstance(value, Stored) and (value.is_contiguous or not is_contiguous):
            buffer = Buffer(value.dtype, value.size, depth)
            self.add(Copy(buffer, value.view.buffer), depth)
            return Stored(value.view._replace(buffer=buffer), depth)
        planes = 0 if is_contiguous or value.is_flat else _planes(value)
        target = self.allocate(value.shape, value.dtype, depth, planes)
        self.store(target, value, depth)
        return target

    def store(self, target: Stored, value: Value, depth: int) -> None:
        """Write a value into a view that has its shape."""
        if value.size == 0:
            return
        is_flat = value.is_flat and target.is_contiguous
        count = 0 if is_flat else _planes(value)
        if count and _run_on(count + 1, target, value):
            count = 0
        extents, points = domain(value.shape, range(len(value.shape))[len(value.shape) - count :])
        buffer = target.view.buffer
        self.add(
            Nest(extents, [Store(buffer, target.index(x), value.at(x)) for x in points]), depth
        )

    def _packed(self, value: Value, planes: int) -> Stored:
        for level in self._levels[value.depth :]:
            if (value, planes) in level.stored:
                return level.stored[value, planes]
        depth = self.depth_for(value)
        target = self.allocate(value.shape, value.dtype, depth, planes)
        self.store(target, value, depth)
        target.limits = value.limits
        self._levels[depth].stored.update({value: target, (value, planes): target})
        return target


def short_axes(shape: Sizes, has_components: bool = False) -> int:
    """Return how many of the last axes are better unrolled."""
    if is_small(shape):
        return 0
    longest = MAX_COMPONENTS if has_components else MAX_UNROLLED_AXIS
    most, count = min(MAX_COMPONENTS, isqrt(estimate(prod(shape)) // _MIN_ROWS_PER_PLANE)), 0
    while is_at_most(shape[-1 - count], longest) and is_at_most(prod(shape[-1 - count :]), most):
        count += 1
    return count


def _planes(value: Value) -> int:
    return short_axes(value.shape, value.has_components)


def _run_on(count: int, *values: Value) -> bool:
    """Tell whether values are in memory, and so many of their last axes make one long loop."""
    shape = (*values[0].shape[:-count], prod(values[0].shape[-count:]))
    return all(isinstance(x, Stored) and x.reshaped(shape) for x in values)


def memory_order(value: Value) -> list[int]:
    """Return the order of the axes in which most of what a value reads lies in memory."""
    order = list(range(len(value.shape)))
    if value.is_flat or is_small(value.shape):
        return order
    axes = [axis for axis in order[: len(order) - _planes(value)] if value.shape[axis] != 1]
    if len(axes) < 2:
        return order
    (point,) = domain(value.shape)[1]
    votes: Counter[tuple[int, ...]] = Counter()
    for load in walk([value.at(point)]):
        if isinstance(load, Load):
            strides = {axis: load.index.stride(position) for position, axis in enumerate(axes)}
            if 0 not in strides.values():
                votes[tuple(sorted(axes, key=lambda axis: -abs(estimate(strides[axis]))))] += 1
    best = max([tuple(axes), *votes], key=votes.__getitem__)
    for place, axis in zip(axes, best, strict=True):
        order[place] = axis
    return order


def domain(shape: Sizes, unrolled: Sequence[int] = ()) -> tuple[Sizes, list[Point]]:
    """Return the extents of the loops over a shape, and the points that each step covers."""
    extents: list[Axis] = []
    choices: list[list[Index]] = []
    for axis, size in enumerate(shape):
        if size == 1 or axis in unrolled:
            choices.append([Index(place) for place in range(size)])
        else:
            extents.append(Axis(len(extents), size))
            choices.append([index_of(extents[-1])])
    return tuple([axis.extent for axis in extents]), list(product(*choices))


def _is_scattered(value: Stored, shape: Sizes) -> bool:
    """Tell whether a loop over `shape` would find the neighbours in a vector far apart."""
    axis = len(value.shape) - 1 - short_axes(shape)
    if axis < 0 or is_small(value.shape) or value.shape[axis] == 1:
        return False
    return value.view.strides[axis] not in (0, 1, -1)
