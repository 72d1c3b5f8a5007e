"""The containers of a tree as a file knows them: tuples, lists and dicts."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from unified._support.trees import flatten

Keys: TypeAlias = tuple[Any, ...]  # the way from the root to a part of a tree


class Branch(NamedTuple):
    """One container. `rebuild` makes another of its class, from parts with the same keys."""

    kind: type
    parts: dict[Any, Any]
    rebuild: Callable[[dict[Any, Any]], Any]


def branch_of(node: Any) -> Branch | None:
    """Return a container's parts by position, key or field name; for a leaf or None, None."""
    kind = type(node)
    if kind is dict:
        return Branch(dict, node, dict)
    if kind is list or kind is tuple:
        return Branch(kind, dict(enumerate(node)), lambda parts: kind(parts.values()))
    level = None if node is None else flatten(node)[1].one_level()
    if level is None:
        return None
    keys = list(getattr(node, "_fields", ()) if isinstance(node, tuple) else ()) or level.entries()
    parts = dict(zip(keys, level.flatten_up_to(node), strict=True))
    if isinstance(node, dict):
        kind, parts = dict, {key: parts[key] for key in node}
    elif isinstance(node, tuple | list | deque) and keys == list(range(len(keys))):
        kind = tuple if isinstance(node, tuple) else list
    else:
        kind = dict
    return Branch(kind, parts, lambda new: level.unflatten([new[key] for key in keys]))


def plain(kind: type, parts: dict[Any, Any]) -> Any:
    """Return the tuple, list or dict that holds `parts`."""
    return parts if kind is dict else kind(parts.values())


def dotted(keys: Keys) -> str:
    """Return a name such as `layers.0.w`, which is valid Unicode."""
    return ".".join(map(str, keys)).encode(errors="backslashreplace").decode()


def where(keys: Keys) -> str:
    """Return how a message names a part of a tree."""
    return f"at {dotted(keys)!r:.200}" if keys else "at the top"
