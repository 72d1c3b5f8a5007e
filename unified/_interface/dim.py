"""Sizes that are known by name only."""

from __future__ import annotations

from collections import Counter
from typing import TypeAlias

from unified._errors import TraceError

# A sum of products: the sorted factors of each product, and its coefficient.
_Terms: TypeAlias = dict[tuple[str, ...], int]


class Dim:
    """A named size, or an expression in named sizes.

    `+`, `-`, `*` and `//` give a canonical form, so `2 * n == n + n`, and `n - n` is the int 0.
    Two dims are equal only if they are equal for every value of their names.
    """

    __slots__ = ("_terms",)
    __module__ = "unified"

    def __init__(self, name: str) -> None:
        self._terms: _Terms = {(name,): 1}

    def __add__(self, other: int | Dim) -> int | Dim:
        if not isinstance(other, int | Dim):
            return NotImplemented
        total = Counter(self._terms)
        total.update(_terms(other))
        return _size(total)

    def __mul__(self, other: int | Dim) -> int | Dim:
        if not isinstance(other, int | Dim):
            return NotImplemented
        total: Counter[tuple[str, ...]] = Counter()
        for left, a in self._terms.items():
            for right, b in _terms(other).items():
                total[tuple(sorted(left + right))] += a * b
        return _size(total)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> int | Dim:
        return self * -1

    def __sub__(self, other: int | Dim) -> int | Dim:
        return self + -other

    def __rsub__(self, other: int) -> int | Dim:
        return -self + other

    def __floordiv__(self, other: int | Dim) -> int | Dim:
        return _quotient(self, other) if isinstance(other, int | Dim) else NotImplemented

    def __rfloordiv__(self, other: int) -> int | Dim:
        return _quotient(other, self) if isinstance(other, int) else NotImplemented

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dim) and self._terms == other._terms

    def __hash__(self) -> int:
        return hash(frozenset(self._terms.items()))

    def __index__(self) -> int:
        raise TraceError(f"the size {self} is known by name only, and a number is needed here.")

    def __repr__(self) -> str:
        products = [
            "*".join(factors if count == 1 and factors else (str(count), *factors))
            for factors, count in sorted(self._terms.items(), reverse=True)
        ]
        return " + ".join(products).replace("+ -", "- ")


def _terms(size: int | Dim) -> _Terms:
    return size._terms if isinstance(size, Dim) else {(): size}


def _size(terms: _Terms) -> int | Dim:
    terms = {factors: count for factors, count in terms.items() if count}
    if terms.keys() <= {()}:
        return terms.get((), 0)
    dim = object.__new__(Dim)
    dim._terms = terms
    return dim


def _quotient(dividend: int | Dim, divisor: int | Dim) -> int | Dim:
    """Divide exactly where that is possible; otherwise the quotient is a new factor."""
    if dividend == divisor:
        return 1
    if isinstance(divisor, int):
        whole = {
            factors: n // divisor for factors, n in _terms(dividend).items() if not n % divisor
        }
        rest = dividend - _size(whole) * divisor
        return _size(whole) + (rest // divisor if isinstance(rest, int) else _opaque(rest, divisor))
    (shared, count), *others = _terms(divisor).items()
    terms = _terms(dividend)
    if not others and all(
        n % count == 0 and Counter(shared) <= Counter(factors) for factors, n in terms.items()
    ):
        return _size(
            {
                tuple(sorted((Counter(factors) - Counter(shared)).elements())): n // count
                for factors, n in terms.items()
            }
        )
    return _opaque(dividend, divisor)


def _opaque(dividend: int | Dim, divisor: int | Dim) -> Dim:
    return Dim(f"(({dividend}) // ({divisor}))")
