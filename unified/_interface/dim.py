"""Sizes that are known by name only."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Mapping
from math import inf
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypeAlias

import unified as un
from unified._errors import DTypeError, TraceError
from unified._support.source import at, is_users

Size: TypeAlias = "int | Dim"


class Term(NamedTuple):
    """A quotient or a minimum that cannot be simplified. It is a factor, as a name is."""

    kind: Literal["//", "min"]
    left: Size
    right: Size

    def __str__(self) -> str:
        if self.kind == "min":
            return f"min({self.left}, {self.right})"
        return f"(({self.left}) // ({self.right}))"


_Factors: TypeAlias = tuple[str | Term, ...]
# A sum of products: the sorted factors of each product, and its coefficient.
_Products: TypeAlias = Mapping[_Factors, int]


class Dim:
    """A named size, or an expression in named sizes.

    `+`, `-`, `*`, `//` and `%` give a canonical form, so `2 * n == n + n`, and `n - n` is the int
    0. Beside a tensor or a float it counts as a Python int does. While a graph is traced, a
    comparison whose answer depends on the size raises `TraceError`.
    """

    __slots__ = ("_products",)
    __module__ = "unified"
    __array_ufunc__ = None  # so that NumPy's operators leave the work to ours

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise DTypeError(f"Dim: expected a name; got {name!r}.")
        self._products: _Products = {(name,): 1}

    def __add__(self, other: Any) -> Any:
        if not _is_size(other):
            return _as_scalar(self) + other
        total = Counter(self._products)
        total.update(_products(other))
        return _size(total)

    def __mul__(self, other: Any) -> Any:
        if not _is_size(other):
            return _as_scalar(self) * other
        total: Counter[_Factors] = Counter()
        for left, a in self._products.items():
            for right, b in _products(other).items():
                total[_sorted(left + right)] += a * b
        return _size(total)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Dim:
        return self

    def __sub__(self, other: Any) -> Any:
        return self + -_plain(other) if _is_size(other) else _as_scalar(self) - other

    def __rsub__(self, other: Any) -> Any:
        return -self + other if _is_size(other) else _as_scalar(self).__rsub__(other)

    def __floordiv__(self, other: Any) -> Any:
        return _quotient(self, _plain(other)) if _is_size(other) else _as_scalar(self) // other

    def __rfloordiv__(self, other: Any) -> Any:
        if _is_size(other):
            return _quotient(_plain(other), self)
        return _as_scalar(self).__rfloordiv__(other)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other if _is_size(other) else _as_scalar(self) % other

    def __rmod__(self, other: Any) -> Any:
        if _is_size(other):
            return _plain(other) - _plain(other) // self * self
        return _as_scalar(self).__rmod__(other)

    def __truediv__(self, other: Any) -> Any:
        return _as_scalar(self) / other

    def __rtruediv__(self, other: Any) -> Any:
        return _as_scalar(self).__rtruediv__(other)

    def __pow__(self, other: Any) -> Any:
        if type(other) is int and other >= 0:
            return self * self ** (other - 1) if other else 1
        return _as_scalar(self) ** (float(other) if type(other) is int else other)

    def __rpow__(self, other: Any) -> Any:
        return _as_scalar(self).__rpow__(other)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return name_of(self) == other
        if not _is_size(other):
            return NotImplemented  # a tensor compares elementwise
        if self._products == _products(other):
            return True
        if _asked_while_tracing():
            least, most = bounds(self - other)
            if least <= 0 <= most:
                raise _undecided(f"{self} == {other}")
        return False

    def __bool__(self) -> bool:
        if _asked_while_tracing() and bounds(self)[0] <= 0:
            raise _undecided(f"{self} != 0")
        return True

    def __ge__(self, other: Any) -> Any:
        return _at_least(self, other, 0, ">=") if _is_size(other) else _as_scalar(self) >= other

    def __gt__(self, other: Any) -> Any:
        return _at_least(self, other, 1, ">") if _is_size(other) else _as_scalar(self) > other

    def __le__(self, other: Any) -> Any:
        return not _at_least(self, other, 1, "<=") if _is_size(other) else _as_scalar(self) <= other

    def __lt__(self, other: Any) -> Any:
        return not _at_least(self, other, 0, "<") if _is_size(other) else _as_scalar(self) < other

    def __hash__(self) -> int:
        return hash(name_of(self) or frozenset(self._products.items()))

    def __index__(self) -> int:
        raise TraceError(
            f"the size {self} is known by name only, and a number is needed here. Use the "
            f"functions of `unified` on it, un.scan for a loop, or give the size as a number.{at()}"
        )

    def __repr__(self) -> str:
        products = [
            "*".join(map(str, factors if count == 1 and factors else (count, *factors)))
            for factors, count in sorted(self._products.items(), key=_weight, reverse=True)
        ]
        return " + ".join(products).replace("+ -", "- ")


def name_of(size: Size) -> str | None:
    """Return the name, if the size is no more than that."""
    (factors, count), *others = _products(size).items()
    is_name = count == 1 and not others and len(factors) == 1
    return factors[0] if is_name and isinstance(factors[0], str) else None


def names_in(size: Size) -> set[str]:
    """Return the names that a size depends on."""
    names: set[str] = set()
    for factor in {factor for factors in _products(size) for factor in factors}:
        is_name = isinstance(factor, str)
        names |= {factor} if is_name else names_in(factor.left) | names_in(factor.right)  # type: ignore
    return names


def minimum(a: Size, b: Size) -> Size:
    """Return the lesser of two sizes."""
    least, most = bounds(a - b)
    if least >= 0 or most <= 0:
        return b if least >= 0 else a
    return _size({(Term("min", *sorted((a, b), key=str)),): 1})


def evaluated(size: Size, values: Mapping[str, Any], least: Callable[..., Any] = minimum) -> Any:
    """Return a size with `values` in place of its names. They need `+`, `*` and `//`."""
    total: Any = None
    for factors, count in sorted(_products(size).items(), key=_weight, reverse=True):
        product: Any = None
        for factor in factors:
            if isinstance(factor, str):
                value = values[factor] if factor in values else Dim(factor)
            else:
                left, right = (evaluated(side, values, least) for side in factor[1:])
                value = least(left, right) if factor.kind == "min" else left // right
            product = value if product is None else product * value
        product = count if product is None else product if count == 1 else product * count
        total = product if total is None else total + product
    return total


def bounds(size: Size, smallest: int = 0) -> tuple[float, float]:
    """Return limits that a size keeps to, if no name stands for less than `smallest`."""
    return _least(size, smallest), -_least(-size, smallest)


def _least(size: Size, smallest: int) -> float:
    products = _products(size)
    least = sum(_range(factors, count, smallest)[0] for factors, count in products.items())
    for factors, count in products.items():
        term = factors[0] if len(factors) == 1 else None
        if isinstance(term, Term) and term.kind == "min" and count < 0:  # it is at most either side
            rest = size - _size({factors: count})
            sides = (_least(rest + count * side, smallest) for side in (term.left, term.right))
            return max(least, *sides)
    return least


def _range(factors: _Factors, count: int, smallest: int) -> tuple[float, float]:
    ends: list[float] = [count, count]
    for factor in factors:
        ends = [a and b and a * b for a in ends for b in _factor_range(factor, smallest)]
        ends = [min(ends), max(ends)]
    return ends[0], ends[1]


def _factor_range(factor: str | Term, smallest: int) -> tuple[float, float]:
    if isinstance(factor, str):
        return smallest, inf
    (a, b), (c, d) = bounds(factor.left, smallest), bounds(factor.right, smallest)
    if factor.kind == "min":
        return min(a, c), min(b, d)
    if a < 0 or c < 0:
        return -inf, inf
    return a // max(d, 1), b if b == inf else b // max(c, 1)


def _at_least(size: Dim, other: Size, margin: int, symbol: str) -> bool:
    least, most = bounds(size - other)
    if least < margin <= most:
        raise _undecided(f"{size} {symbol} {other}")
    return least >= margin


def _undecided(question: str) -> TraceError:
    return TraceError(
        f"whether {question} depends on a size that is known by name only. Choose with un.where or "
        f"un.cond on un.asarray(size), or give the size as a number.{at()}"
    )


def _asked_while_tracing() -> bool:
    """Tell whether user code is about to branch on a size. Our own asks if two are always equal."""
    from unified._interface.frames import active_frame  # which needs shapes, and so this

    return is_users(sys._getframe(2)) and active_frame().is_building


def _as_scalar(size: Dim) -> Any:
    from unified._tensor.weak import weak_scalar  # likewise

    return weak_scalar(un.asarray(size)._handle)


def _is_size(value: object) -> bool:
    return type(value) is int or isinstance(value, Dim | Integral)


def _plain(size: Any) -> Size:
    return size if isinstance(size, Dim) else int(size)


def _products(size: Any) -> _Products:
    return size._products if isinstance(size, Dim) else {(): int(size)}


def _sorted(factors: Any) -> _Factors:
    return tuple(sorted(factors, key=repr))


def _weight(product: tuple[_Factors, int]) -> tuple[int, list[str]]:
    return len(product[0]), sorted(map(repr, product[0]), reverse=True)


def _size(products: _Products) -> Size:
    products = {factors: count for factors, count in products.items() if count}
    if products.keys() <= {()}:
        return products.get((), 0)
    dim = object.__new__(Dim)
    dim._products = products
    return dim


def _quotient(dividend: Size, divisor: Size) -> Size:
    """Divide exactly where that is possible; otherwise the quotient is a new factor."""
    whole: Any = 0
    rest: Any = dividend
    if isinstance(divisor, int):
        whole = _size({f: n // divisor for f, n in _products(rest).items() if not n % divisor})
        rest -= whole * divisor
        if isinstance(rest, int):
            return whole + rest // divisor  # type: ignore[no-any-return]
        return whole + _size({(Term("//", rest, divisor),): 1})  # type: ignore[no-any-return]
    shared, count = max(divisor._products.items(), key=_weight)
    while rest != 0:  # long division
        factors, n = max(_products(rest).items(), key=_weight)
        if n % count or not Counter(shared) <= Counter(factors):
            return _size({(Term("//", dividend, divisor),): 1})
        part = _size({_sorted((Counter(factors) - Counter(shared)).elements()): n // count})
        whole, rest = whole + part, rest - part * divisor
    return whole  # type: ignore[no-any-return]
