"""Trees: nestings of tuples, lists, dicts, named tuples, dataclasses and None."""

import reprlib
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

from unified._errors import ArgumentError, ShapeError, check_functions

if TYPE_CHECKING:
    import optree

    Structure = optree.PyTreeSpec
else:
    Structure = Any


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


def tree_map_with_path(fn: Callable[[tuple[Any, ...], Any], Any], tree: Any) -> Any:
    """Return a tree like `tree` that holds `fn(path, leaf)` for each leaf.

    A path is a tuple of the keys, positions and field names that lead to it: `("layers", 0, "w")`.
    """
    check_functions("tree_map_with_path", fn)
    leaves, structure = flatten(tree)
    # For a named tuple, optree's `entry` is the position, and only `field` is the name.
    paths = [tuple([getattr(x, "field", x.entry) for x in path]) for path in structure.accessors()]
    return structure.unflatten([fn(*pair) for pair in zip(paths, leaves, strict=True)])


def tree_flatten(tree: Any) -> tuple[list[Any], Structure]:
    """Return the `tree_leaves` of a tree, and its structure, which can be compared and hashed."""
    return flatten(tree)


def tree_unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """Return the tree that has a structure from `tree_flatten`, and these leaves in their order."""
    import optree

    if not isinstance(structure, optree.PyTreeSpec) or not isinstance(leaves, Iterable):
        raise ArgumentError(
            "tree_unflatten: expected a structure from tree_flatten, and then a list of leaves; "
            f"got a {type(structure).__name__} and a {type(leaves).__name__}."
        )
    leaves = list(leaves)
    if len(leaves) != structure.num_leaves:
        raise ShapeError(
            f"tree_unflatten: the structure has room for {structure.num_leaves} leaves; got "
            f"{len(leaves)}."
        )
    return structure.unflatten(leaves)


def flatten(tree: Any, *, ordered: bool = False) -> tuple[list[Any], Structure]:
    """Split a tree into its leaves and its structure.

    With `ordered`, structures also differ by the order of dict keys, and by containers' attributes.
    """
    return _flattener()(tree, ordered)


@cache
def _flattener() -> Callable[[Any, bool], tuple[list[Any], Structure]]:
    from unified._support import containers  # optree would be a quarter of our time to start

    return containers.flatten


def leaf_paths(structure: Structure) -> list[str]:
    """Return how to reach each leaf from the root, as in `[0]['w']`."""
    return [accessor.codify("") for accessor in structure.accessors()]


def children(node: Any) -> dict[Any, Any] | None:
    """Return what a container holds, by position, key or field; for a leaf, None."""
    structure = flatten(node)[1]
    if structure.is_leaf():
        return None
    parts = structure.one_level().flatten_up_to(node)  # type: ignore[union-attr]
    return dict(zip(structure.entries(), parts, strict=True))


def spread(prefix: Any, tree: Any) -> list[Any]:
    """Broadcast `prefix`, a tree cut short, to one entry for each leaf of `tree`. None is a leaf.

    A `ValueError` says where the two differ.
    """
    entries: list[Any] = []
    waiting = [(prefix, tree)]  # a tree may be deeper than Python's stack
    while waiting:
        prefix, tree = waiting.pop()
        parts = None if prefix is None else children(prefix)
        if parts is None:
            entries += [prefix] * flatten(tree)[1].num_leaves
            continue
        subtrees = children(tree)
        if subtrees is None or subtrees.keys() != parts.keys():
            raise ValueError(f"{reprlib.repr(prefix):.60} does not fit {flatten(tree)[1]}")
        waiting += [(parts[key], subtree) for key, subtree in reversed(subtrees.items())]
    return entries
