"""Named sizes as JSON: a list of terms, each a coefficient followed by its factors.

A size is read by doing its arithmetic, so that it gets the canonical form of this release.
"""

from collections.abc import Iterable
from math import prod
from typing import Any

from unified._files import limits
from unified._files.limits import malformed
from unified._interface.dim import Dim, Size, Term, minimum
from unified._interface.dim_algebra import from_products, products_of

LARGEST = 2**64  # of the ints in sizes


def encoded(size: Size) -> Any:
    """Return an int as it is, and `2*n + n // 3` as `[[1, ["//", [[1, "n"]], 3]], [2, "n"]]`."""
    if not isinstance(size, Dim):
        return int(size)
    terms = [[count, *map(_encoded_factor, factors)] for factors, count in size._products.items()]
    return sorted(terms, key=repr)


def _encoded_factor(factor: str | Term) -> Any:
    if isinstance(factor, str):
        return factor
    return [factor.kind, encoded(factor.left), encoded(factor.right)]


def check_product(sizes: Iterable[Any]) -> None:
    """Refuse sizes whose product is too long to write out."""
    limits.SHAPE_TERMS.check(prod(len(size._products) for size in sizes if type(size) is Dim))


class SizeDecoder:
    """Reads the sizes of one file, each only once."""

    def __init__(self) -> None:
        self._known: dict[str, Size] = {}
        self._terms: set[Any] = set()

    def __call__(self, data: Any) -> Size:
        if type(data) is int and abs(data) <= LARGEST:
            return data
        key = repr(data)
        if key not in self._known:
            nested: set[str] = set()
            limits.SIZE_PARTS.check(_parts(data, nested, 0))
            limits.SIZE_NESTED.check(len(nested))
            self._known[key] = self._size(data)
        return self._known[key]

    def _size(self, data: Any) -> Size:
        if type(data) is int:
            return data
        total: Any = 0
        for count, *rest in data:
            factors = [self._factor(factor) for factor in rest]
            check_product(factors)
            total += prod(factors, start=count)
            self._terms.update(products_of(total))
            limits.DISTINCT_TERMS.check(len(self._terms))
        size: Size = total
        return size

    def _factor(self, data: Any) -> Any:
        if type(data) is str:
            return Dim(data)
        kind, left, right = data[0], self(data[1]), self(data[2])
        if kind == "min":
            return minimum(left, right)
        if right == 0:
            raise malformed("a size that does not divide by zero", data)
        if len(products_of(right)) > 1:  # long division failed before, and may take very long
            return from_products({(Term("//", left, right),): 1})
        return left // right


def _parts(data: Any, nested: set[str], depth: int) -> int:
    """Check the form of a size; count its terms and factors, and note its quotients and minima."""
    limits.SIZE_NESTED.check(depth)
    if type(data) is int and abs(data) <= LARGEST:
        return 1
    if type(data) is not list or not data:
        raise malformed("a size", data)
    count = 0
    for term in data:
        if type(term) is not list or not term or type(term[0]) is not int or abs(term[0]) > LARGEST:
            raise malformed("a term of a size", term)
        count += len(term)
        for factor in term[1:]:
            match factor:
                case str() if factor:
                    limits.SIZE_NAME.check(len(factor))
                case ["//" | "min", left, right]:
                    nested.add(repr(factor))
                    count += _parts(left, nested, depth + 1) + _parts(right, nested, depth + 1)
                case _:
                    raise malformed("a name, a quotient or a minimum", factor)
    return count
