"""Taking the usual trees apart without optree, which is slow to load and to call.

A plain tree is shallow, and has only None, tuples, lists and dicts by strings. Its *outline* is
the same tree with an int at each leaf: the leaf's position in a list.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from unified._support.trees import Structure, flatten

NOT_PLAIN = object()  # in place of an outline

_MAX_DEPTH = 16
_NOT_PLAIN = NOT_PLAIN  # the same, for compiled code to read in C


def flatten_quickly(tree: Any, leaf_class: type) -> tuple[list[Any], Structure]:
    """Like `flatten`, but the structure is not to be compared with another."""
    leaves: list[Any] = []
    outline = _outline(tree, leaf_class, leaves, 0)
    if outline is _NOT_PLAIN:
        return flatten(tree)
    structure: Any = _PlainStructure(outline, len(leaves))
    return leaves, structure


class _PlainStructure:
    """The structure of a plain tree. All but unflattening is left to optree's."""

    def __init__(self, outline: Any, num_leaves: int) -> None:
        self._outline, self.num_leaves = outline, num_leaves

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        return _filled(self._outline, list(leaves))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(flatten(self._outline)[1], name)


def outline_of(structure: Structure, positions: Sequence[int]) -> Any:
    """Return the outline of a structure with these positions at its leaves, or NOT_PLAIN."""
    # Only built-in containers are sure to take ints as their leaves.
    kinds = {entry.type for path in structure.accessors() for entry in path}
    tree = structure.unflatten(positions) if kinds <= {tuple, list, dict} else NOT_PLAIN
    return NOT_PLAIN if _outline(tree, int, [], 0) is NOT_PLAIN else tree


def _outline(tree: Any, leaf_class: type, leaves: list[Any], depth: int) -> Any:
    """Return the outline of a tree whose leaves are of one class, and add those to `leaves`."""
    kind = type(tree)
    if kind is leaf_class:
        leaves.append(tree)
        return len(leaves) - 1
    if tree is None:
        return None
    if depth >= _MAX_DEPTH or not (kind is tuple or kind is list or _is_by_strings(tree)):
        return _NOT_PLAIN
    outline: Any = dict.fromkeys(tree) if kind is dict else [None] * len(tree)
    for key in sorted(tree) if kind is dict else range(len(tree)):
        outline[key] = _outline(tree[key], leaf_class, leaves, depth + 1)
        if outline[key] is _NOT_PLAIN:
            return _NOT_PLAIN
    return tuple(outline) if kind is tuple else outline


def _is_by_strings(tree: Any) -> bool:
    return type(tree) is dict and {type(key) for key in tree} <= {str}


def _filled(outline: Any, leaves: list[Any]) -> Any:
    """Return the tree that has the leaves at their positions."""
    if type(outline) is int:
        return leaves[outline]
    if outline is None:
        return None
    if type(outline) is dict:
        return {key: _filled(part, leaves) for key, part in outline.items()}
    parts = [_filled(part, leaves) for part in outline]
    return parts if type(outline) is list else tuple(parts)
