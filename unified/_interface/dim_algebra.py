"""The canonical form of a named size: a sum of products of names, quotients and minima."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from math import gcd
from typing import Any, Literal, NamedTuple, TypeAlias, cast

from unified._upward import namespace as un

Size: TypeAlias = "int | un.Dim"


class Term(NamedTuple):
    """A quotient or a minimum that cannot be simplified. It is a factor, as a name is."""

    kind: Literal["//", "min"]
    left: Size
    right: Size

    def __str__(self) -> str:
        if self.kind == "min":
            return f"min({self.left}, {self.right})"
        left, right = (
            f"({side})" if " " in str(side) or (place and "*" in str(side)) else side
            for place, side in enumerate((self.left, self.right))
        )
        return f"{left} // {right}"


Factors: TypeAlias = tuple[str | Term, ...]
# A sum of products: the sorted factors of each product, and its coefficient.
Products: TypeAlias = Mapping[Factors, int]


def name_of(size: Size) -> str | None:
    """Return the name, if the size is no more than that."""
    (factors, count), *others = products_of(size).items()
    is_name = count == 1 and not others and len(factors) == 1
    return factors[0] if is_name and isinstance(factors[0], str) else None


def names_in(size: Size) -> set[str]:
    """Return the names that a size depends on."""
    names: set[str] = set()
    for factor in {factor for factors in products_of(size) for factor in factors}:
        is_name = isinstance(factor, str)
        names |= {factor} if is_name else names_in(factor.left) | names_in(factor.right)  # type: ignore
    return names


def spelled(size: Size) -> str:
    """Return a size as a Python expression in its names."""
    products = sorted(products_of(size).items(), key=weight, reverse=True)
    products.sort(key=lambda product: product[1] < 0)
    text = ""
    for factors, count in products:
        parts = [*[abs(count)] * (abs(count) != 1 or not factors), *factors]
        is_alone = len(parts) == 1 and (count > 0 or bool(text))
        text += (" - " if count < 0 else " + ") if text else "-" * (count < 0)
        text += "*".join(
            f"({x})" if isinstance(x, Term) and x.kind == "//" and not is_alone else str(x)
            for x in parts
        )
    return text


def added(a: Size, b: Size) -> Size:
    """Return the sum of two sizes."""
    total = Counter(products_of(a))
    total.update(products_of(b))
    return from_products(total)


def multiplied(a: Size, b: Size) -> Size:
    """Return the product of two sizes."""
    total: Counter[Factors] = Counter()
    for left, m in products_of(a).items():
        for right, n in products_of(b).items():
            total[_sorted(left + right)] += m * n
    return from_products(total)


def is_positive(size: Size) -> bool:
    """Tell whether a size is a plain number above 0."""
    return type(size) is int and size > 0


def products_of(size: Any) -> Products:
    """Return the products that a size is the sum of."""
    return size._products if isinstance(size, un.Dim) else {(): int(size)}


def _sorted(factors: Any) -> Factors:
    return tuple(sorted(factors, key=repr))


def weight(product: tuple[Factors, int]) -> tuple[int, list[str]]:
    """Return the key that sorts products by degree, as polynomial long division needs."""
    return len(product[0]), sorted(map(repr, product[0]), reverse=True)


def from_products(products: Products) -> Size:
    """Return a sum of products as a size, which is an int if no name is left."""
    products = {factors: count for factors, count in products.items() if count}
    if products.keys() <= {()}:
        return products.get((), 0)
    dim = object.__new__(un.Dim)
    dim._products = products
    return dim


def _over_number(dividend: Size, divisor: int) -> Any:
    """Keep only remainders in the new factor, so that `(n - 3) // 2 + 1 == (n - 1) // 2`."""
    whole = from_products({f: n // divisor for f, n in products_of(dividend).items()})
    rest = dividend - whole * divisor
    if isinstance(rest, int):
        return whole
    for (term, *others), count in [item for item in products_of(rest).items() if item[0]]:
        is_quotient = isinstance(term, Term) and term.kind == "//" and is_positive(term.right)
        if is_quotient and count == 1 and not others:  # n // 2 // 2 is n // 4
            _, inner, scale = cast(Any, term)
            return whole + (inner + (rest - from_products({(term,): 1})) * scale) // (
                scale * divisor
            )
    shared = gcd(divisor, *[n for factors, n in products_of(rest).items() if factors])
    rest = from_products({f: n // shared for f, n in products_of(rest).items()})
    return whole + from_products({(Term("//", rest, divisor // shared),): 1})


def quotient(dividend: Size, divisor: Size) -> Size:
    """Divide exactly where that is possible; otherwise the quotient is a new factor."""
    whole: Any = 0
    rest: Any = dividend
    if isinstance(divisor, int):
        sign = -1 if divisor < 0 else 1
        return _over_number(sign * dividend, sign * divisor)  # type: ignore[no-any-return]
    shared, count = max(divisor._products.items(), key=weight)
    while rest != 0:  # long division
        factors, n = max(products_of(rest).items(), key=weight)
        if n % count or not Counter(shared) <= Counter(factors):
            return from_products({(Term("//", dividend, divisor),): 1})
        part = from_products({_sorted((Counter(factors) - Counter(shared)).elements()): n // count})
        whole, rest = whole + part, rest - part * divisor
    return whole  # type: ignore[no-any-return]
