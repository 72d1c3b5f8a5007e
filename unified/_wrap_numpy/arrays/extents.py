"""Which positions along an axis hold the elements of an array whose length is traced.

Such an array is kept at its greatest length, and the other positions hold anything. A slice such as
`x[:i]` has a `Span`, and a selection such as `x[x > 0]` has a `Mask`.
"""

from __future__ import annotations

from typing import TypeAlias

import unified as un
from unified._ops.checks import ensure
from unified._ops.indexing import gather_along, part
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays.knowledge import recipe
from unified._wrap_numpy.arrays.linear import Linear, symbol


class Span:
    """`length` positions in a row from `first`, along an axis of `size`.

    A window, such as `x[k : k + 4]`, fills that axis unless it is cut short by the end of `x`.
    """

    def __init__(self, first: Linear, length: Linear, size: int, is_window: bool = False) -> None:
        self.first, self.length, self.size, self.is_window = first, length, size, is_window

    def is_like(self, other: Extent) -> bool:
        """Tell whether the two surely are the same positions."""
        return type(other) is Span and vars(self) == vars(other)

    def is_valid(self) -> Tensor:
        """Return for each position whether it holds an element."""
        positions = un.arange(self.size)
        is_before_end = positions < (self.first + self.length).tensor()
        if self.first.greatest <= 0:
            return is_before_end
        is_after_start = positions >= self.first.tensor()
        reaches_end = (self.first + self.length).least >= self.size
        return is_after_start if reaches_end else is_after_start & is_before_end

    def ranks(self) -> Tensor:
        """Return for each position the index of its element."""
        return un.arange(self.size) - self.first.tensor()

    def positions(self, ranks: Tensor) -> Tensor:
        """Return the position of the element at each index. It is in range whatever the index."""
        return un.clip(ranks + self.first.tensor(), 0, self.size - 1)


class Mask:
    """The positions at which a vector of bools is true."""

    def __init__(self, mask: Tensor) -> None:
        self._mask, self._recipe, self.size = mask, recipe(mask), mask.shape[0]
        self.length = symbol(un.count_nonzero(mask), [0], [self.size])

    def is_like(self, other: Extent) -> bool:
        return type(other) is Mask and self._recipe == other._recipe

    def is_valid(self) -> Tensor:
        return self._mask

    def ranks(self) -> Tensor:
        return un.cumulative_sum(un.astype(self._mask, un.int64)) - 1

    def positions(self, ranks: Tensor) -> Tensor:
        # The elements that are left out all go to one spare place.
        places = un.zeros(self.size + 1, un.int64)
        places[un.where(self._mask, self.ranks(), self.size)] = un.arange(self.size)
        return places[un.clip(ranks, 0, self.size - 1)]


Extent: TypeAlias = Span | Mask


def filling(size: int) -> Span:
    """Return the extent of an ordinary axis."""
    return Span(Linear(0), Linear(size), size)


def moved(x: Tensor, axis: int, source: Extent, target: Extent) -> Tensor:
    """Return `x` with its elements along an axis at the positions of another extent."""
    if source.is_like(target):
        return x
    if source.length != target.length:
        ensure(
            source.length.tensor() == target.length.tensor(),
            "wrap_numpy: two arrays whose lengths depend on values do not have the same length.",
        )
    if not source.size:
        return un.zeros((*x.shape[:axis], target.size, *x.shape[axis + 1 :]), x.dtype)
    if type(source) is Span and type(target) is Span:
        distance = source.first - target.first
        if not distance.terms and -target.size < distance.constant < source.size:
            return _shifted(x, axis, distance.constant, target.size)
    positions = source.positions(target.ranks())
    return gather_along(x, along(positions, axis, x.ndim), axis)


def _shifted(x: Tensor, axis: int, start: int, size: int) -> Tensor:
    kept = part(x, axis, max(start, 0), start + size)
    before = max(-start, 0)
    widths = [(0, 0)] * x.ndim
    widths[axis] = before, size - before - kept.shape[axis]
    return un.pad(kept, widths) if any(widths[axis]) else kept


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """Return a vector so that it broadcasts along one axis of `rank`."""
    trailing = rank - axis - 1
    return un.reshape(vector, (vector.shape[0], *[1] * trailing)) if trailing else vector
