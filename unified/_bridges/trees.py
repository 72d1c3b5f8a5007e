"""Trees of arguments and results, split into the arrays that cross a bridge and all the rest."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from unified._support.caching import exact_key
from unified._support.trees import flatten

Flatten = Callable[[Any], tuple[list[Any], Any]]


class Template:
    """A tree without its arrays. Two that have equal keys differ only in those."""

    def __init__(self, outer: Any, inner: Any, rest: list[Any], places: list[int]) -> None:
        self._outer, self._inner, self._rest, self._places = outer, inner, rest, places

    @property
    def key(self) -> Hashable:
        return self._outer, self._inner, exact_key(self._rest), tuple(self._places)

    def filled(self, arrays: Iterable[Any]) -> Any:
        """Return the tree with these arrays in it."""
        leaves = list(self._rest)
        for place, array in zip(self._places, arrays, strict=True):
            leaves[place] = array
        parts = self._inner.unflatten(leaves)
        return parts[0] if self._outer is None else self._outer.unflatten(parts)


def split(
    tree: Any, crosses: Callable[[Any], bool], flatten_first: Flatten | None = None
) -> tuple[list[Any], Template]:
    """Return the leaves that cross, and the rest. A library may take apart its containers first."""
    parts, outer = ([tree], None) if flatten_first is None else flatten_first(tree)
    leaves, inner = flatten(parts, ordered=True)
    flags = list(map(crosses, leaves))
    places = [place for place, flag in enumerate(flags) if flag]
    rest = [None if flag else leaf for leaf, flag in zip(leaves, flags, strict=True)]
    return [leaves[place] for place in places], Template(outer, inner, rest, places)
