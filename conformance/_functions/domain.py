"""The interval that an input is drawn from."""

from __future__ import annotations

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

import unified as un
from unified._interface.dtypes import Array, DType

from .._dtypes import widest


class Domain(NamedTuple):
    """An open interval. It bounds both parts of a complex number."""

    low: float = -np.inf
    high: float = np.inf

    def holds(self, x: Array) -> Array:
        """Tell which elements lie inside."""
        if x.dtype.kind == "c":
            return np.asarray(self.holds(x.real) & self.holds(x.imag))
        return np.asarray((self.low < widest(x)) & (widest(x) < self.high))

    def folded(self, x: Array, dtype: DType) -> Array:
        """Return `x` in `dtype`, with what lies outside moved in. Equal values stay equal."""
        if x.dtype.kind == "c":
            part = np.finfo(dtype).dtype
            return np.asarray(self.folded(x.real, part) + 1j * self.folded(x.imag, part), dtype)
        edge, inwards = (self.low, 1) if abs(self.low) <= abs(self.high) else (self.high, -1)
        width = min(self.high - self.low, 2 * max(abs(edge), 2))
        scattered = (x * 0.618 + 0.4) % 1 * 0.96 + 0.02
        with np.errstate(all="ignore"):
            choices = [x, -x, edge + inwards * abs(x), edge + inwards * width * scattered]
            found = np.asarray(edge + inwards * np.full(x.shape, width / 2)).astype(dtype)
            for choice in reversed(choices):
                rounded = np.asarray(choice).astype(dtype)
                found = np.where(self.holds(rounded), rounded, found)
        return found

    @property
    def margins(self) -> list[float]:
        """Values close to each finite end."""
        width = min(self.high - self.low, 1)
        ends = [(self.low, 1), (self.high, -1)]
        return [end + way * width * 1e-3 for end, way in ends if abs(end) < 1e8]


def domains_of(op: str, domain: Any, count: int) -> list[Domain]:
    """Return the domain of each of `count` inputs, from what a user wrote."""
    if domain is None or _is_pair(domain):
        pairs = [domain] * count
    else:
        pairs = list(domain) if isinstance(domain, list | tuple) else []
    if len(pairs) != count or not all(pair is None or _is_pair(pair) for pair in pairs):
        raise un.ArgumentError(
            f"{op}: expected as domain (low, high), or a list with that or None for each of the "
            f"{count} input(s); got {domain!r:.60}. An end may be infinite."
        )
    domains = [Domain() if pair is None else Domain(*map(float, pair)) for pair in pairs]
    for low, high in domains:
        if not low < high:
            raise un.DomainError(f"{op}: expected a domain with low < high; got ({low}, {high}).")
    return domains


def _is_pair(x: Any) -> bool:
    return isinstance(x, list | tuple) and len(x) == 2 and all(isinstance(end, Real) for end in x)
