"""A graph's value while it is lowered: elements in a buffer, or a recipe for any one element."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any, TypeAlias, TypeVar

from ...._shared.types import DType, Size
from ..loops.expressions import (
    Apply,
    Buffer,
    Expression,
    Index,
    Load,
    Number,
    cost_of,
    estimate,
    is_at_most,
    is_small,
    weighted_sum,
)
from ..loops.statements import View

Sizes: TypeAlias = tuple[Size, ...]
Point: TypeAlias = tuple[Index, ...]
# One axis of a value, from those of a view of it: where it starts, and its step along each.
AxisMap: TypeAlias = tuple[Index, Mapping[int, Size]]

# A view of a value in memory is in memory too.
Kind = TypeVar("Kind", "Stored", "Value")

ORIGIN = Index()
MAX_COMPONENTS = 16
_LOAD_COST = 2
_MAX_COST_OF_TOTAL = 200  # so that it stays a recipe, and only the part that is read is computed


class Value:
    """What `at` gives for each point of `shape`."""

    shape: Sizes
    dtype: DType
    depth: int  # of the innermost loop or branch in which it can change
    cost: int  # of one element
    sources: frozenset[Buffer]  # the large buffers that it reads
    is_flat: bool  # an element depends only on its place in row-major order: see `at_place`
    is_guarded = False  # it chooses between parts by where an element is
    has_components = False  # it was put together along a short last axis, as under vmap
    is_free = False  # it is in memory, or takes no work
    single: Value | None = None  # a quicker way to it rounded to float32
    limits: tuple[Size, Size] | None = None  # of an integer: low <= element < high

    def at(self, point: Point) -> Expression:
        """Return the element at one index per axis."""
        raise NotImplementedError

    def at_place(self, place: Index) -> Expression:
        """Return an element of a flat value by its place in row-major order."""
        raise NotImplementedError

    def viewed(self, shape: Sizes, axes: Sequence[AxisMap]) -> Value:
        """Return a view: a slice, a transpose, a broadcast or the like."""
        raise NotImplementedError

    def reshaped(self, shape: Sizes) -> Value | None:
        """Return the same elements in another shape, if that takes no division of indices."""
        raise NotImplementedError

    @property
    def size(self) -> Size:
        return prod(self.shape)

    def limited(self, limits: tuple[Size, Size] | None) -> Value:
        """Set the limits of a value that nobody else holds yet, and return it.

        They must be true: an index within them is not checked.
        """
        self.limits = limits
        return self


class Stored(Value):
    """A value in memory."""

    is_free = True

    def __init__(self, view: View, depth: int) -> None:
        self.view, self.depth = view, depth
        self.shape, self.dtype = view.shape, view.buffer.dtype
        self.sources = frozenset(() if is_small((view.buffer.size,)) else (view.buffer,))
        steps = [(n, step) for n, step in zip(view.shape, view.strides, strict=True) if n != 1]
        self._is_uniform = all(step == 0 for _, step in steps)
        self.is_contiguous = [x for _, x in steps] == list(row_major([n for n, _ in steps]))
        self.is_flat = self._is_uniform or self.is_contiguous
        self.cost = _LOAD_COST if all(step != 0 for _, step in steps) and steps else 0
        if len(steps) > 1 and steps[0][1] == 1 and self.cost:
            self.has_components = is_at_most(prod([n for n, _ in steps[1:]]), MAX_COMPONENTS)
        self._loads: dict[Index, Expression] = {}

    @property
    def is_whole(self) -> bool:
        """Whether it has each element of its buffer once, in some order of the axes."""
        view = self.view
        if view.start != ORIGIN or self.size != view.buffer.size:
            return False
        steps = [(n, step) for n, step in zip(view.shape, view.strides, strict=True) if n != 1]
        steps.sort(key=lambda pair: -estimate(pair[1]))
        return [step for _, step in steps] == list(row_major([n for n, _ in steps]))

    def index(self, point: Point) -> Index:
        """Return where in the buffer an element is."""
        return weighted_sum(self.view.start, zip(point, self.view.strides, strict=True))

    def at(self, point: Point) -> Expression:
        return self._load(self.index(point))

    def at_place(self, place: Index) -> Expression:
        return self._load(weighted_sum(self.view.start, [(place, int(not self._is_uniform))]))

    def _load(self, index: Index) -> Expression:
        if index not in self._loads:
            self._loads[index] = Load(self.view.buffer, index)
        return self._loads[index]

    def viewed(self, shape: Sizes, axes: Sequence[AxisMap]) -> Stored:
        strides: list[Any] = [0] * len(shape)
        for (_, steps), stride in zip(axes, self.view.strides, strict=True):
            for axis, step in steps.items():
                strides[axis] += step * stride
        return self.laid_out(self.index(tuple([start for start, _ in axes])), shape, strides)

    def reshaped(self, shape: Sizes) -> Stored | None:
        strides: list[Size] = [0] * len(shape)
        for old, new in _groups(self.shape, shape):
            unit, sizes = self.view.strides[old[-1]], [self.shape[axis] for axis in old]
            if [self.view.strides[axis] for axis in old] != [unit * n for n in row_major(sizes)]:
                return None
            for axis, stride in zip(new, row_major([shape[axis] for axis in new]), strict=True):
                strides[axis] = unit * stride
        return self.laid_out(self.view.start, shape, strides)

    def laid_out(self, start: Index, shape: Sizes, strides: Sequence[Size]) -> Stored:
        """Return other elements of the same buffer."""
        other = Stored(View(self.view.buffer, start, shape, tuple(strides)), self.depth)
        other.limits = self.limits
        return other


class Lazy(Value):
    """A value that is computed wherever it is read.

    `compute` takes a point; or if the value is flat, a tuple of just the place.
    """

    def __init__(
        self,
        shape: Sizes,
        dtype: DType,
        compute: Callable[[Point], Expression],
        operands: Sequence[Value] = (),
        cost: int = 0,
        *,
        is_flat: bool = False,
    ) -> None:
        self.shape, self.dtype, self.is_flat = shape, dtype, is_flat
        self.cost = cost + sum(x.cost for x in dict.fromkeys(operands))
        self.is_free = not cost and all(isinstance(x, Lazy) and x.is_free for x in operands)
        self.depth = max([x.depth for x in operands], default=0)
        self.is_guarded = any(x.is_guarded for x in operands)
        self.has_components = any(x.has_components for x in operands)
        self.sources = frozenset().union(*[x.sources for x in operands])
        self.nesting: int = 1 + max([getattr(x, "nesting", 0) for x in operands], default=0)
        self._compute = compute
        self._known: dict[Point, Expression] = {}

    def at(self, point: Point) -> Expression:
        return self.at_place(place_of(point, self.shape)) if self.is_flat else self._at(point)

    def at_place(self, place: Index) -> Expression:
        return self._at((place,))

    def _at(self, point: Point) -> Expression:
        if point not in self._known:
            self._known[point] = self._compute(point)
        return self._known[point]

    def viewed(self, shape: Sizes, axes: Sequence[AxisMap]) -> Value:
        def element(point: Point) -> Expression:
            moves = [[(point[axis], n) for axis, n in steps.items()] for _, steps in axes]
            return self.at(tuple(map(weighted_sum, [start for start, _ in axes], moves)))

        return Lazy(shape, self.dtype, element, [self]).limited(self.limits)

    def reshaped(self, shape: Sizes) -> Value | None:
        if self.is_flat:
            return Lazy(shape, self.dtype, self._at, [self], is_flat=True).limited(self.limits)
        axes: list[AxisMap] = [(ORIGIN, {})] * len(self.shape)
        for old, new in _groups(self.shape, shape):
            if len(old) > 1 or (len(new) > 1 and self.is_guarded):
                return None
            steps = row_major([shape[axis] for axis in new])
            axes[old[0]] = ORIGIN, dict(zip(new, steps, strict=True))
        return self.viewed(shape, axes)


class Uniform(Lazy):
    """One number throughout."""

    def __init__(self, shape: Sizes, number: Number) -> None:
        super().__init__(shape, number.dtype, lambda _: number, is_flat=True)
        self.number = number
        if number.dtype.kind in "iu":
            self.limits = number.value, number.value + 1

    def at(self, point: Point) -> Expression:
        return self.number

    def viewed(self, shape: Sizes, axes: Sequence[AxisMap]) -> Value:
        return Uniform(shape, self.number)

    def reshaped(self, shape: Sizes) -> Value:
        return Uniform(shape, self.number)


def filled(shape: Sizes, value: Any, dtype: DType) -> Uniform:
    """Return a value that is one number throughout."""
    return Uniform(shape, Number(value, dtype))


def applied(op: str, dtype: DType, *operands: Value) -> Lazy:
    """Return an elementwise op of values that have one shape."""
    is_flat = all(x.is_flat for x in operands)

    def element(point: Point) -> Expression:
        return Apply(op, dtype, *[x.at_place(*point) if is_flat else x.at(point) for x in operands])

    return Lazy(operands[0].shape, dtype, element, operands, cost_of(op), is_flat=is_flat)


def converted(x: Value, dtype: DType) -> Value:
    """Return a value in another dtype."""
    return x if x.dtype == dtype else applied("astype", dtype, x)


def total_of(terms: Sequence[Value]) -> Value:
    """Return the sum of some values of one shape, added in pairs so that few wait for another."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    total = applied("add", terms[0].dtype, total_of(terms[:half]), total_of(terms[half:]))
    total.cost = min(total.cost, _MAX_COST_OF_TOTAL)
    return total


def permuted(x: Kind, order: Sequence[int]) -> Kind:
    """Return a value with its axes in another order."""
    if list(order) == sorted(order):
        return x
    axes: list[AxisMap] = [(ORIGIN, {order.index(axis): 1}) for axis in range(len(order))]
    return x.viewed(tuple([x.shape[axis] for axis in order]), axes)


def split(x: Kind, axis: int, count: Size) -> Kind:
    """Return a value with two axes in place of one: that of `count` parts, and that within them."""
    length = x.shape[axis] // count
    axes: list[AxisMap] = [(ORIGIN, {i + (i > axis): 1}) for i in range(len(x.shape))]
    axes[axis] = ORIGIN, {axis: length, axis + 1: 1}
    return x.viewed((*x.shape[:axis], count, length, *x.shape[axis + 1 :]), axes)


def picked(x: Value, indices: Sequence[int]) -> Value:
    """Return `x[*indices]`."""
    shape = x.shape[len(indices) :]
    rest: list[AxisMap] = [(ORIGIN, {axis: 1}) for axis in range(len(shape))]
    return x.viewed(shape, [*[(Index(index), {}) for index in indices], *rest])


def inverse(order: Sequence[int]) -> list[int]:
    """Return the order of axes that undoes another."""
    return sorted(range(len(order)), key=order.__getitem__)


def sliced(x: Kind, shape: Sizes, start: Sequence[Size], step: Sequence[Size]) -> Kind:
    """Return so many elements along each axis, from a start and by a step."""
    axes = zip(start, step, strict=True)
    return x.viewed(shape, [(Index(first), {axis: n}) for axis, (first, n) in enumerate(axes)])


def flipped(x: Value, axes: Sequence[int]) -> Value:
    """Return a value with some axes reversed."""
    steps = [-1 if axis in axes else 1 for axis in range(len(x.shape))]
    starts = [size - 1 if step < 0 else 0 for size, step in zip(x.shape, steps, strict=True)]
    return sliced(x, x.shape, starts, steps)


def repeated(x: Value, shape: Sizes) -> Value:
    """Return a value broadcast to a shape. Each element is computed again for each copy."""
    if x.shape == shape:
        return x
    pairs = enumerate(x.shape, len(shape) - len(x.shape))
    return x.viewed(shape, [(ORIGIN, {} if size == 1 else {axis: 1}) for axis, size in pairs])


def row_major(shape: Sequence[Size]) -> Sizes:
    """Return the strides of an array whose last axis runs fastest."""
    strides: list[Size] = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


def place_of(point: Point, shape: Sizes) -> Index:
    """Return the place of a point in row-major order."""
    return weighted_sum(ORIGIN, zip(point, row_major(shape), strict=True))


def _groups(old: Sizes, new: Sizes) -> list[tuple[list[int], list[int]]]:
    """Pair the shortest runs of axes that have as many elements. Axes of size 1 are in none."""
    left, right = ([axis for axis, n in enumerate(x) if n != 1][::-1] for x in (old, new))
    groups: list[tuple[list[int], list[int]]] = []
    before: Size = 1
    after: Size = 1
    while left or right:
        if before == after:
            groups.append(([], []))
        if left and (not right or estimate(before) <= estimate(after)):
            groups[-1][0].append(left.pop())
            before *= old[groups[-1][0][-1]]
        else:
            groups[-1][1].append(right.pop())
            after *= new[groups[-1][1][-1]]
    return groups
