"""Flattening with optree, which is taught each class of container when it first meets one."""

import copy
import dataclasses
from collections.abc import Iterable
from functools import partial
from typing import Any

import optree

from unified._errors import ShapeError
from unified._support.caching import exact_key
from unified._support.locks import ProcessLock

_SORTED = "unified"
_ORDERED = "unified.ordered"
# This block is never left. It makes the `_ORDERED` namespace keep the order of a dict's keys.
_insertion_order = optree.dict_insertion_ordered(True, namespace=_ORDERED)
_insertion_order.__enter__()

_known_leaf_types: set[type] = set()
_registering = ProcessLock()


def flatten(tree: Any, ordered: bool) -> tuple[list[Any], optree.PyTreeSpec]:
    """See `trees.flatten`."""
    namespace = _ORDERED if ordered else _SORTED
    while True:
        try:
            leaves, structure = optree.tree_flatten(tree, namespace=namespace)
        except RecursionError:
            raise ShapeError(
                f"a tree contains itself, or nests deeper than {optree.MAX_RECURSION_DEPTH} levels"
            ) from None
        except ShapeError:  # the keys of a dict are tensors, which cannot be sorted
            leaves, structure = optree.tree_flatten(tree, namespace=_ORDERED)
        if _known_leaf_types.issuperset(map(type, leaves)):
            return leaves, structure
        _classify(set(map(type, leaves)) - _known_leaf_types)


def flatten_known(tree: Any) -> tuple[list[Any], optree.PyTreeSpec]:
    """Like `flatten` with `ordered`, but a container of a class that it never saw is a leaf."""
    try:
        return optree.tree_flatten(tree, None, namespace=_ORDERED)
    except RecursionError:
        return flatten(tree, ordered=True)


def has_same_static_fields(a: Any, b: Any) -> bool:
    """Tell whether two containers do not differ in a static field of their dataclass."""
    if type(a) is not type(b) or not dataclasses.is_dataclass(a):
        return True
    return _split_dataclass(a, exact=False)[1] == _split_dataclass(b, exact=False)[1]


def _classify(kinds: Iterable[type]) -> None:
    """Teach optree the containers among `kinds`, which it would take for leaves."""
    with _registering():
        for kind in kinds:
            if optree.register_pytree_node.get(kind, namespace=_SORTED) is not None:
                continue
            if dataclasses.is_dataclass(kind):
                _register(kind, _split_dataclass, _join_dataclass, optree.GetAttrEntry)
            elif issubclass(kind, dict):
                _register(kind, _split_dict, _join_dict, optree.MappingEntry)
            elif issubclass(kind, list) or _is_plain_tuple(kind):
                _register(kind, _split_sequence, _join_sequence, optree.SequenceEntry)
            else:
                _known_leaf_types.add(kind)


def _is_plain_tuple(kind: type) -> bool:
    """One that is written in C, as `torch.Size` is, cannot be built again, and so is a leaf."""
    try:
        tuple.__new__(kind)
    except TypeError:
        return False
    return True


def _register(kind: type, split: Any, join: Any, entry: Any) -> None:
    for namespace in (_ORDERED, _SORTED):
        splitter = partial(split, exact=namespace == _ORDERED)
        optree.register_pytree_node(
            kind, splitter, join, path_entry_type=entry, namespace=namespace
        )


class _Blueprint:
    """What is needed to rebuild a container. Two are equal if their `matters` are."""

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


def _attributes(node: Any) -> dict[str, Any]:
    """Return a container's attributes. Some dicts are their own `__dict__`: those have none."""
    attributes = getattr(node, "__dict__", node)
    return {} if attributes is node else dict(attributes)


def _split_dataclass(node: Any, exact: bool) -> tuple[list[Any], _Blueprint, list[str]]:
    fields = dataclasses.fields(node)
    names = [field.name for field in fields if not field.metadata.get("static")]
    static = {f.name: getattr(node, f.name) for f in fields if f.metadata.get("static")}
    carried = {name: x for name, x in _attributes(node).items() if name not in names} | static
    blueprint = _Blueprint(carried if exact else static, (type(node), names), carried)
    return [getattr(node, name) for name in names], blueprint, names


def _join_dataclass(blueprint: _Blueprint, children: Iterable[Any]) -> Any:
    # Not through __init__: it may check or convert its arguments, and gradients need not pass.
    (kind, names), carried = blueprint.parts
    node = object.__new__(kind)
    for name, value in (*carried.items(), *zip(names, children, strict=True)):
        object.__setattr__(node, name, value)
    return node


def _emptied(node: Any) -> Any:
    """Return an empty container of the class of `node`, with its attributes."""
    shell = copy.copy(node)
    if getattr(node, "__dict__", None) is node:
        object.__setattr__(shell, "__dict__", shell)
    shell.clear()
    return shell


def _split_dict(node: dict[Any, Any], exact: bool) -> tuple[list[Any], _Blueprint, list[Any]]:
    order, shell = list(node), _emptied(node)
    plain: Any = dict.fromkeys(order)
    keys = order if exact else optree.tree_structure(plain).entries()  # sorted, as a dict's are
    matters = (keys, _attributes(shell)) if exact else keys
    return [node[key] for key in keys], _Blueprint(matters, (shell, order), keys), keys


def _join_dict(blueprint: _Blueprint, children: Iterable[Any]) -> Any:
    (shell, order), keys = blueprint.parts
    node, values = _emptied(shell), dict(zip(keys, children, strict=True))
    for key in order:
        node[key] = values[key]
    return node


def _split_sequence(node: Any, exact: bool) -> tuple[list[Any], _Blueprint]:
    attributes = _attributes(node)
    return list(node), _Blueprint(attributes if exact else None, type(node), attributes)


def _join_sequence(blueprint: _Blueprint, children: Iterable[Any]) -> Any:
    kind, attributes = blueprint.parts
    if issubclass(kind, tuple):
        node: Any = tuple.__new__(kind, children)
    else:
        node = list.__new__(kind)
        list.extend(node, children)
    getattr(node, "__dict__", {}).update(attributes)
    return node
