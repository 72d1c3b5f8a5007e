"""Flattening the usual arguments of a gradient without optree, which is slow to load and to call.

A plain tree has only tuples, lists and dicts by strings, and leaves of one class.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from unified._support.trees import Structure, flatten

_MAX_DEPTH = 16
_NOT_PLAIN = object()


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
        return _filled(self._outline, iter(leaves))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(flatten(self.unflatten(range(self.num_leaves)))[1], name)


def _outline(tree: Any, leaf_class: type, leaves: list[Any], depth: int) -> Any:
    """Return a tree with None in place of each leaf, and add those to `leaves`."""
    kind = type(tree)
    if kind is leaf_class:
        leaves.append(tree)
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
    return type(tree) is dict and {type(key) for key in tree} == {str}


def _filled(outline: Any, leaves: Iterator[Any]) -> Any:
    if outline is None:
        return next(leaves)
    if type(outline) is dict:
        tree = dict.fromkeys(outline)
        for key in sorted(outline):
            tree[key] = _filled(outline[key], leaves)
        return tree
    parts = [_filled(part, leaves) for part in outline]
    return parts if type(outline) is list else tuple(parts)
