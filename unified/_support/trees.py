"""Trees: nestings of tuples, lists, dicts, named tuples, dataclasses and None."""

import copy
import dataclasses
import threading
from collections.abc import Callable, Iterable
from typing import Any

import optree

from unified._errors import ShapeError
from unified._support.caching import exact_key

Structure = optree.PyTreeSpec

_SORTED = "unified"
_ORDERED = "unified.ordered"
# Entered for good: this namespace tells dicts apart by the order of their keys.
_insertion_order = optree.dict_insertion_ordered(True, namespace=_ORDERED)
_insertion_order.__enter__()

_known_leaf_types: set[type] = set()
_registering = threading.Lock()


def tree_leaves(tree: Any) -> list[Any]:
    """Return the leaves of a tree, a dict's in the order of its sorted keys; None has none."""
    return flatten(tree)[0]


def tree_map(fn: Callable[..., Any], tree: Any, *rest: Any) -> Any:
    """Return a tree like `tree` that holds `fn` of each leaf and its partners in `rest`."""
    leaves, structure = flatten(tree)
    try:
        partners = [structure.flatten_up_to(other) for other in rest]
    except ValueError as error:
        raise ShapeError(f"tree_map: the trees differ in structure: {error}") from None
    return structure.unflatten([fn(*group) for group in zip(leaves, *partners, strict=True)])


def flatten(tree: Any, *, ordered: bool = False) -> tuple[list[Any], Structure]:
    """Split a tree into leaves and structure; with `ordered`, the order of dict keys counts."""
    namespace = _ORDERED if ordered else _SORTED
    while True:
        try:
            leaves, structure = optree.tree_flatten(tree, namespace=namespace)
        except RecursionError:
            raise ShapeError(
                f"a tree contains itself, or nests deeper than {optree.MAX_RECURSION_DEPTH} levels"
            ) from None
        if _known_leaf_types.issuperset(map(type, leaves)):
            return leaves, structure
        _classify(set(map(type, leaves)) - _known_leaf_types)


def leaf_paths(structure: Structure) -> list[str]:
    """Return how to reach each leaf from the root, as in `[0]['w']`."""
    return [accessor.codify("") for accessor in structure.accessors()]


def _classify(kinds: Iterable[type]) -> None:
    """Teach optree the containers among `kinds`, which it would take for leaves."""
    with _registering:
        for kind in kinds:
            if optree.register_pytree_node.get(kind, namespace=_SORTED) is not None:
                continue
            if dataclasses.is_dataclass(kind):
                _register(kind, _split_dataclass, _join_dataclass, optree.GetAttrEntry)
            elif issubclass(kind, dict):
                _register(kind, _split_dict, _join_dict, optree.MappingEntry)
            elif issubclass(kind, list | tuple):
                _register(kind, _split_sequence, _join_sequence, optree.SequenceEntry)
            else:
                _known_leaf_types.add(kind)


def _register(kind: type, split: Any, join: Any, entry: Any) -> None:
    for namespace in (_ORDERED, _SORTED):
        optree.register_pytree_node(kind, split, join, path_entry_type=entry, namespace=namespace)


class _Blueprint:
    """What it takes to build a container again; equal when the part that matters is."""

    __slots__ = ("key", "parts")

    def __init__(self, matters: Any, *parts: Any) -> None:
        self.key = exact_key(matters)
        self.parts = parts

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Blueprint) and self.key == other.key

    def __repr__(self) -> str:
        return repr(self.parts[1:])


def _split_dataclass(node: Any) -> tuple[list[Any], _Blueprint, list[str]]:
    fields = dataclasses.fields(node)
    names = [field.name for field in fields if not field.metadata.get("static")]
    static = {f.name: getattr(node, f.name) for f in fields if f.metadata.get("static")}
    has_extras = not getattr(node, "__dict__", {}).keys() <= {*names, *static}
    blueprint = _Blueprint(static, (type(node), names, has_extras), static)
    return [getattr(node, name) for name in names], blueprint, names


def _join_dataclass(blueprint: _Blueprint, children: Iterable[Any]) -> Any:
    (kind, names, has_extras), static = blueprint.parts
    values = {**static, **dict(zip(names, children, strict=True))}
    # __init__ may check or convert its arguments, and a tree of gradients need not pass. It runs
    # only where it is the one way to get attributes that are not fields.
    if has_extras:
        node = kind(**{f.name: values[f.name] for f in dataclasses.fields(kind) if f.init})
    else:
        node = object.__new__(kind)
    for name, value in values.items():
        object.__setattr__(node, name, value)
    return node


def _emptied(node: Any) -> Any:
    """Return an empty container of the class of `node`, with its attributes."""
    shell = copy.copy(node)
    shell.clear()
    return shell


def _split_dict(node: dict[Any, Any]) -> tuple[list[Any], _Blueprint, list[Any]]:
    keys = list(node)
    return list(node.values()), _Blueprint(keys, _emptied(node), keys), keys


def _join_dict(blueprint: _Blueprint, children: Iterable[Any]) -> Any:
    shell, keys = blueprint.parts
    node = copy.copy(shell)
    node.update(zip(keys, children, strict=True))
    return node


def _split_sequence(node: list[Any] | tuple[Any, ...]) -> tuple[list[Any], _Blueprint]:
    return list(node), _Blueprint(None, _emptied(node) if isinstance(node, list) else type(node))


def _join_sequence(blueprint: _Blueprint, children: Iterable[Any]) -> Any:
    (shell,) = blueprint.parts
    if isinstance(shell, type):
        return tuple.__new__(shell, children)
    node = copy.copy(shell)
    node.extend(children)
    return node
