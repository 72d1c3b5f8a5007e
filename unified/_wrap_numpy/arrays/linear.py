"""Traced integers as linear expressions, such as `2 * i + 1`, with bounds on their symbols.

The bounds show that an index is in range, how long a slice or an inner loop can be, and that a
slice such as `x[i : i + 4]` has one length.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

import unified as un
from unified._interface.dtypes import int64
from unified._tensor.dispatch import cast
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays.knowledge import recipe
from unified._wrap_numpy.session import now

_MAX_SUBSTITUTIONS = 6  # after that, a symbol's bounds as plain numbers must do


class Symbol:
    """An integer scalar that is at least each of `lows`, and at most each of `highs`."""

    def __init__(self, tensor: Tensor, lows: Sequence[Linear], highs: Sequence[Linear]) -> None:
        self.tensor, self.lows, self.highs = tensor, lows, highs
        self.least = max([x.least for x in lows], default=-inf)
        self.greatest = min([x.greatest for x in highs], default=inf)
        self.born = now()
        self._key = recipe(tensor)
        self._hash = hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbol) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash


class Linear:
    """A constant plus a multiple of each of some symbols."""

    __slots__ = ("constant", "terms")

    def __init__(self, constant: int, terms: dict[Symbol, int] | None = None) -> None:
        self.constant, self.terms = constant, terms or {}

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.constant + other, self.terms)
        symbols = self.terms | other.terms
        terms = {x: self.terms.get(x, 0) + other.terms.get(x, 0) for x in symbols}
        return Linear(self.constant + other.constant, {x: n for x, n in terms.items() if n})

    def __sub__(self, other: Linear | int) -> Linear:
        return self + other * -1

    def __mul__(self, factor: int) -> Linear:
        terms = {x: n * factor for x, n in self.terms.items() if factor}
        return Linear(self.constant * factor, terms)

    def __eq__(self, other: object) -> bool:
        return type(other) is Linear and (self.constant, self.terms) == (
            other.constant,
            other.terms,
        )

    def __hash__(self) -> int:
        return hash((self.constant, frozenset(self.terms.items())))

    @property
    def greatest(self) -> float:
        """An upper bound: an int, or infinity."""
        return self._greatest(_MAX_SUBSTITUTIONS)

    @property
    def least(self) -> float:
        """A lower bound: an int, or minus infinity."""
        return -(self * -1).greatest

    @property
    def born(self) -> int:
        """When the youngest symbol was made."""
        return max([x.born for x in self.terms], default=-1)

    def _greatest(self, substitutions: int) -> float:
        ends = [n * (x.greatest if n > 0 else x.least) for x, n in self.terms.items()]
        best: float = self.constant + sum(ends)
        if len(self.terms) > 1 and substitutions:
            youngest = max(self.terms, key=lambda x: x.born)
            factor = self.terms[youngest]
            rest = self - Linear(0, {youngest: factor})
            for bound in youngest.highs if factor > 0 else youngest.lows:
                best = min(best, (rest + bound * factor)._greatest(substitutions - 1))
        return best

    def tensor(self) -> Tensor:
        """Return the value as an int64 scalar."""
        parts = [(cast(x.tensor, int64), n) for x, n in self.terms.items()]
        if not parts:
            return un.asarray(self.constant, int64)
        total, *others = [x if n == 1 else x * n for x, n in parts]
        total = sum(others, total)
        return total + self.constant if self.constant else total


def symbol(
    tensor: Tensor, lows: Sequence[Linear | float] = (), highs: Sequence[Linear | float] = ()
) -> Linear:
    """Return an integer scalar as an expression. Infinite bounds are left out."""
    bounds = [
        [x if isinstance(x, Linear) else Linear(int(x)) for x in side if x not in (inf, -inf)]
        for side in (lows, highs)
    ]
    return Linear(0, {Symbol(tensor, *bounds): 1})


def maximum(a: Linear, b: Linear) -> Linear:
    """Return the greater of two."""
    if (a - b).least >= 0:
        return a
    if (b - a).least >= 0:
        return b
    highs: list[Linear | float] = [
        max(a.greatest, b.greatest),
        a + _slack(b - a),
        b + _slack(a - b),
    ]
    return symbol(un.maximum(a.tensor(), b.tensor()), [a, b], highs)


def _slack(difference: Linear) -> int:
    return int(min(difference.greatest, 2**64))


def minimum(a: Linear, b: Linear) -> Linear:
    """Return the lesser of two."""
    return maximum(a * -1, b * -1) * -1


def floor_divided(x: Linear, divisor: int) -> Linear:
    """Return `x // divisor`, for a positive divisor."""
    if not any(n % divisor for n in x.terms.values()):
        return Linear(x.constant // divisor, {y: n // divisor for y, n in x.terms.items()})
    low, high = (end if abs(end) == inf else end // divisor for end in (x.least, x.greatest))
    return symbol(x.tensor() // divisor, [low], [high])
