"""Python source that takes a tree of built-in containers apart, or builds one.

It is ten times as quick as optree. `name` gives a value a name in the source, so no key is written.
"""

from collections.abc import Callable, Iterator
from types import NoneType
from typing import Any

from unified._support.trees import Structure

_MAX_DEPTH = 16

Namer = Callable[[Any], str]


def is_built_in(structure: Structure, depth: int = 0) -> bool:
    """Tell whether a tree is shallow, and has only None, tuples, lists and dicts by strings."""
    if structure.is_leaf():
        return True
    kind = structure.type
    is_known = kind in (NoneType, tuple, list) or (
        kind is dict and all(type(key) is str for key in structure.entries())
    )
    is_known = is_known and depth < _MAX_DEPTH
    return is_known and all(is_built_in(child, depth + 1) for child in structure.children())


def unpacking(structure: Structure, tree: str, leaves: Iterator[str], name: Namer) -> Iterator[str]:
    """Yield lines that set the variables `leaves`, or return MISSED if `tree` is another kind."""
    kind = structure.type
    if structure.is_leaf():
        yield f"{next(leaves)} = {tree}"
    elif kind is NoneType:
        yield f"if {tree} is not None: return MISSED"
    else:
        count, keys = structure.num_children, structure.entries()
        differs = f"[*{tree}] != {name(keys)}" if kind is dict else f"len({tree}) != {count}"
        yield f"if type({tree}) is not {name(kind)} or {differs}: return MISSED"
        parts = [f"{tree}_{index}" for index in range(count)]
        yield f"[{', '.join(parts)}] = {tree}{'.values()' * (kind is dict)}"
        for child, part in zip(structure.children(), parts, strict=True):
            yield from unpacking(child, part, leaves, name)


def building(structure: Structure, leaves: Iterator[str], name: Namer) -> str:
    """Return an expression for the tree that holds the variables `leaves`."""
    if structure.is_leaf():
        return next(leaves)
    parts = [building(child, leaves, name) for child in structure.children()]
    if structure.type is dict:
        items = map("{}: {}".format, map(name, structure.entries()), parts)
        return f"{{{', '.join(items)}}}"
    listed = "".join(f"{part}, " for part in parts)
    return {NoneType: "None", list: f"[{listed}]", tuple: f"({listed})"}[structure.type or tuple]
