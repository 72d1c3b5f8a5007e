"""What a tree file says about each of its arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from unified._files.limits import malformed
from unified._interface.dtypes import Array


class Leaf(NamedTuple):
    """The name of an array, and what it was: a tensor, a variable, an array or a scalar."""

    kind: str
    array: str
    name: str | None = None
    trainable: bool = True
    first: int | None = None  # the first slot that held this very variable


def checked_leaves(rows: list[Any], arrays: Mapping[str, Array]) -> list[Leaf]:
    """Return the leaves of a file, each of which has an array to itself."""
    leaves: list[Leaf] = []
    unused = set(arrays)
    for row in rows:
        if not _is_leaf(row, len(leaves)) or row[1] not in unused:
            raise malformed("a leaf with an array of its own", row)
        leaf = Leaf(*row)
        leaves.append(leaf)
        unused.remove(leaf.array)
        if leaf.kind == "scalar" and arrays[leaf.array].ndim:
            raise malformed("a scalar with no axes", row)
        if leaf.first is not None and leaves[leaf.first].first != leaf.first:
            raise malformed("a variable that is tied to a variable", row)
    return leaves


def _is_leaf(row: Any, slot: int) -> bool:
    match row:
        case ["tensor" | "array" | "scalar", str()]:
            return True
        case ["variable", str(), str() | None, bool(), int(first)]:
            return 0 <= first <= slot
    return False
