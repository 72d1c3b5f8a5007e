"""What a loop computes for one element, and where in a buffer an element is."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from unified import ShapeError, int64
from unified.extend import size_names, substitute_sizes

from ...._shared.types import Array, DType, Size

# A value of up to so many elements is one vector in registers, and needs no loop.
MAX_IN_REGISTERS = 32

OUTSIDE = -1  # the depth of the caller's arrays, and of constants

_TYPICAL_SIZE = 1021
_next_number = itertools.count().__next__


def estimate(size: Size) -> int:
    """Return a size as it is, or a guess at a named one. Only speed may depend on that."""
    return size if type(size) is int else _guess(size)


@lru_cache(maxsize=1024)
def _guess(size: Size) -> int:
    try:
        return max(int(substitute_sizes(size, dict.fromkeys(size_names(size), _TYPICAL_SIZE))), 2)
    except ShapeError:  # it divides by zero
        return _TYPICAL_SIZE


def is_at_most(size: Size, limit: int) -> bool:
    """Tell whether a size is a number, and no greater than `limit`."""
    return type(size) is int and size <= limit


def is_small(shape: Sequence[Size]) -> bool:
    """Tell whether a value of this shape fits in registers."""
    return is_at_most(prod(shape), MAX_IN_REGISTERS)


def is_native_dtype(dtype: DType) -> bool:
    """Tell whether machine code computes in a dtype. It only moves the others."""
    return dtype.kind in "biu" or (dtype.kind == "f" and dtype.itemsize > 2)


class Buffer:
    """Flat memory for one value. `depth` counts the loops and branches around its definition."""

    __slots__ = ("dtype", "size", "depth", "constant", "number", "_merged_into")

    def __init__(self, dtype: DType, size: Size, depth: int, constant: Array | None = None) -> None:
        self.dtype, self.size, self.depth, self.constant = dtype, size, depth, constant
        self.number = _next_number()  # for an order that is the same in each run
        self._merged_into: Buffer | None = None

    @property
    def root(self) -> Buffer:
        """The buffer whose memory this one uses: itself, unless they were merged."""
        root = self
        while root._merged_into is not None:
            root = root._merged_into
        step = self
        while step._merged_into is not None:  # so that a long chain is walked once
            step._merged_into, step = root, step._merged_into
        return root

    def merge_into(self, other: Buffer) -> None:
        """Use the memory of another buffer from now on."""
        self.root._merged_into = other.root


class Axis(NamedTuple):
    """The counter of one loop of a nest."""

    position: int
    extent: Size


Term: TypeAlias = "tuple[Axis | Expression, Size]"


class Index(NamedTuple):
    """A number plus multiples of loop counters, and of integers that are computed."""

    constant: Size = 0
    terms: tuple[Term, ...] = ()

    @property
    def axes(self) -> int:
        """A bit for each loop on which it depends."""
        bits = 0
        for factor, _ in self.terms:
            bits |= 1 << factor.position if isinstance(factor, Axis) else factor.axes
        return bits

    @property
    def computed(self) -> tuple[Expression, ...]:
        """The factors that are no loop counters."""
        return tuple([factor for factor, _ in self.terms if not isinstance(factor, Axis)])

    def stride(self, position: int) -> Size:
        """Return by how much it grows at each step of a loop, apart from what is computed."""
        for factor, stride in self.terms:
            if isinstance(factor, Axis) and factor.position == position:
                return stride
        return 0


def index_of(factor: Axis | Expression) -> Index:
    """Return a loop counter or an int64 expression as an index."""
    if isinstance(factor, Number):
        return Index(int(factor.value))
    return factor.index if isinstance(factor, Position) else Index(0, ((factor, 1),))


def weighted_sum(start: Index, parts: Iterable[tuple[Index, Size]]) -> Index:
    """Return `start` plus each index times its weight, in a form that `==` can compare."""
    constant: Any = start.constant
    terms: dict[Axis | Expression, Any] = dict(start.terms)
    for index, weight in parts:
        constant += index.constant * weight
        for factor, stride in index.terms:
            terms[factor] = terms.get(factor, 0) + stride * weight
    kept = [term for term in terms.items() if term[1] != 0]
    return Index(constant, tuple(sorted(kept, key=_rank) if len(kept) > 1 else kept))


def _rank(term: Term) -> tuple[bool, int]:
    factor = term[0]
    return (True, factor.position) if isinstance(factor, Axis) else (False, factor.number)


class Expression:
    """One element of a value. `axes` has a bit for each loop on which it depends."""

    __slots__ = ("dtype", "operands", "axes", "number")

    axes: int

    def __init__(self, dtype: DType, operands: Sequence[Expression] = (), axes: int = 0) -> None:
        for operand in operands:
            axes |= operand.axes
        self.dtype, self.operands, self.axes, self.number = dtype, operands, axes, _next_number()


class Number(Expression):
    """A constant."""

    __slots__ = ("value",)

    def __init__(self, value: Any, dtype: DType) -> None:
        super().__init__(dtype)
        self.value = np.asarray(value, dtype).item()


class Position(Expression):
    """An index as an int64."""

    __slots__ = ("index",)

    def __init__(self, index: Index) -> None:
        super().__init__(int64, index.computed, index.axes)
        self.index = index


class Load(Expression):
    """An element of a buffer."""

    __slots__ = ("buffer", "index")

    def __init__(self, buffer: Buffer, index: Index) -> None:
        super().__init__(buffer.dtype, index.computed, index.axes)
        self.buffer, self.index = buffer, index


class Apply(Expression):
    """An elementwise op."""

    __slots__ = ("op",)

    def __init__(self, op: str, dtype: DType, *operands: Expression) -> None:
        super().__init__(dtype, operands)
        self.op = op


class Within(Expression):
    """The first operand where `low <= axis < high`, and else the second.

    The first is valid only there: elsewhere it would read outside its buffers.
    """

    __slots__ = ("axis", "low", "high")

    def __init__(
        self, axis: Axis, low: int, high: int, inside: Expression, outside: Expression
    ) -> None:
        super().__init__(inside.dtype, (inside, outside), 1 << axis.position)
        self.axis, self.low, self.high = axis, low, high


def walk(roots: Iterable[Expression]) -> Iterator[Expression]:
    """Yield some expressions and all that they are made of, each once."""
    waiting, seen = list(roots), set()
    while waiting:
        expression = waiting.pop()
        if expression not in seen:
            seen.add(expression)
            waiting += expression.operands
            yield expression


# Roughly the cycles per vector. A function of the math library takes some 30.
_COSTS = {
    "multiply_no_nan": 3, "divide": 10, "divide_keeping_zeros": 12, "sqrt": 12, "floor_divide": 60,
    "remainder": 60, "pow": 60, "nextafter": 10, "maximum": 2, "minimum": 2, "sign": 3,
}  # fmt: skip
_FUNCTION_COST = 30
_SIMPLE = frozenset(
    """negative abs signbit floor ceil trunc round bitwise_invert add subtract multiply bitwise_and
    bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift equal not_equal less less_equal
    greater greater_equal where astype square isnan isinf isfinite copysign conj relu confine
    multiply_add sort_key""".split()  # noqa: SIM905
)


def cost_of(op: str) -> int:
    """Return how dear an elementwise op is, where a sum is 1."""
    return 1 if op in _SIMPLE else _COSTS.get(op, _FUNCTION_COST)
