"""Reasoning about named sizes: their bounds, minima and maxima, and their values for numbers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache
from math import inf
from typing import Any

from unified._interface.dim_algebra import (
    Factors,
    Size,
    Term,
    added,
    from_products,
    is_positive,
    products_of,
    quotient,
    weight,
)
from unified._upward import namespace as un


def minimum(a: Size, b: Size) -> Size:
    """Return the lesser of two sizes."""
    if type(a) is int and type(b) is int:
        return min(a, b)
    least, most = bounds(a - b)
    if least >= 0 or most <= 0:
        return b if least >= 0 else a
    # A minimum inside may have one side that cannot matter. Without this, each slice of a slice
    # would double the length of the expression.
    is_lesser, cases = _cases(a - b)
    for one, other in zip(cases, reversed(cases), strict=True):
        if is_lesser and _least(one, 0) >= 0:
            return added(b, minimum(other, 0))
        if not is_lesser and _least(-one, 0) >= 0:
            return added(a, -maximum(other, 0))
    # What the sides share stays outside, so that `x[1:][1:]` is as long as `x[2:]`.
    own = from_products({f: n for f, n in products_of(a - b).items() if n > 0})
    shared = a - own
    return added(shared, from_products({(Term("min", *sorted((own, b - shared), key=str)),): 1}))


def maximum(a: Size, b: Size) -> Size:
    """Return the greater of two sizes."""
    if type(a) is int and type(b) is int:
        return max(a, b)
    greater: Size = a + b - minimum(a, b)
    return greater


def floor_divided(dividend: Size, divisor: Size) -> Size:
    """Return `dividend // divisor`, with a minimum kept outside, where it can be simplified."""
    if is_positive(divisor) and any(n % divisor for f, n in products_of(dividend).items() if f):
        is_lesser, cases = _cases(dividend)
        if cases:
            return (minimum if is_lesser else maximum)(*[case // divisor for case in cases])
    return quotient(dividend, divisor)


def _cases(size: Size) -> tuple[bool, list[Size]]:
    """Split a size that holds one minimum into its two cases; True if it is the lesser of them."""
    products = products_of(size)
    terms = [f[0] for f in products if len(f) == 1 and isinstance(f[0], Term)]
    terms = [term for term in terms if term.kind == "min"]
    if len(terms) != 1:
        return False, []
    (term,), count = terms, products[terms[0],]
    rest = size - from_products({(term,): count})
    return count > 0, [rest + count * side for side in (term.left, term.right)]


def may_be_equal(a: Size, b: Size) -> bool:
    """Tell whether two sizes could be equal for some numbers, as far as their limits show."""
    least, most = bounds(a - b)
    return least <= 0 <= most


def evaluated(size: Size, values: Mapping[str, Any], least: Callable[..., Any] = minimum) -> Any:
    """Return a size with `values` in place of its names. They need `+`, `*` and `//`."""
    total: Any = None
    for factors, count in sorted(products_of(size).items(), key=weight, reverse=True):
        product: Any = None
        for factor in factors:
            if isinstance(factor, str):
                value = values[factor] if factor in values else un.Dim(factor)
            else:
                left, right = (evaluated(side, values, least) for side in factor[1:])
                value = least(left, right) if factor.kind == "min" else left // right
            product = value if product is None else product * value
        product = count if product is None else product if count == 1 else product * count
        total = product if total is None else total + product
    return total


def bounds(size: Size, smallest: int = 0) -> tuple[float, float]:
    """Return a lower and an upper bound of a size, if no name stands for less than `smallest`."""
    return _least(size, smallest), -_least(-size, smallest)


@lru_cache(maxsize=1024)
def _least(size: Size, smallest: int) -> float:
    products = products_of(size)
    least = sum(_range(factors, count, smallest)[0] for factors, count in products.items())
    terms = [f[0] for f in products if len(f) == 1 and isinstance(f[0], Term)]
    terms = [term for term in terms if term.kind == "min" or is_positive(term.right)]
    if not terms or len(products) == 1:
        return least
    # A term may cancel against the rest, as in `n - n // 2`. Take the longest, which may contain
    # the others.
    term = max(terms, key=lambda term: len(str(term)))
    count = products[term,]
    rest = size - from_products({(term,): count})
    if term.kind == "min":
        sides = [_least(rest + count * side, smallest) for side in (term.left, term.right)]
        return max(least, max(sides) if count < 0 else min(sides))
    divisor: Any = term.right
    dividend = term.left if count < 0 else term.left - divisor + 1
    scaled = _least(rest * divisor + count * dividend, smallest)
    return least if scaled == -inf else max(least, -(-scaled // divisor))


def _range(factors: Factors, count: int, smallest: int) -> tuple[float, float]:
    ends: list[float] = [count, count]
    for factor in factors:
        ends = [a and b and a * b for a in ends for b in _factor_range(factor, smallest)]
        ends = [min(ends), max(ends)]
    return ends[0], ends[1]


@lru_cache(maxsize=1024)
def _factor_range(factor: str | Term, smallest: int) -> tuple[float, float]:
    if isinstance(factor, str):
        return smallest, inf
    (a, b), (c, d) = bounds(factor.left, smallest), bounds(factor.right, smallest)
    if factor.kind == "min":
        return min(a, c), min(b, d)
    if a < 0 or c < 0:
        return -inf, inf
    return 0 if d == inf else a // max(d, 1), b if b == inf else b // max(c, 1)
