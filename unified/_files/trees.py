"""Saving and loading trees.

The structure of the file is the tree with a slot for each array, and a list that says for each
slot which array fills it, and as what.
"""

from typing import Any

import numpy as np

from unified._errors import ArgumentError
from unified._files import container, limits
from unified._files.branches import Keys, branch_of, dotted, plain, where
from unified._files.header import METADATA
from unified._files.leaves import Leaf, checked_leaves
from unified._files.limits import malformed
from unified._files.places import Options, Path, Place
from unified._files.restoring import Restorer
from unified._files.shards import read_shards, shards_of
from unified._files.values import Unencodable, ValueDecoder, ValueEncoder
from unified._graph.layout import Slot
from unified._interface.dim import Dim
from unified._interface.dtypes import Array, as_dtype
from unified._tensor.access import values
from unified._tensor.conversion import host_array, is_array
from unified._tensor.foreign import is_torch_tensor
from unified._tensor.tensor import Tensor
from unified._tensor.variable import Variable

TREE = container.Format("tree", version=1)


def save_tree(path: Path, tree: Any, storage_options: Options = None) -> None:
    """Write a tree, or raise before anything is written."""
    place = Place("save", path, storage_options)
    with container.explained("save to", place):
        structure, arrays = _TreeEncoder().encode(tree)
        _decoded(structure, arrays)  # so that whatever saves also loads
        container.write(place, TREE, structure, arrays)


def read_tree(path: Path, like: Any = None, storage_options: Options = None) -> Any:
    """Read a tree of ours, or the arrays of another tool's file or sharded checkpoint."""
    place = Place("load", path, storage_options)
    with container.explained("load", place):
        if (shards := shards_of(place)) is None:
            version, structure, arrays = container.read(place, TREE, or_foreign=True)
        else:
            version, structure, arrays = container.FOREIGN, None, read_shards(place, shards, TREE)
        if version == container.FOREIGN:
            leaves = [Leaf("tensor", name) for name in sorted(arrays)]
            outline = {leaf.array: Slot(index) for index, leaf in enumerate(leaves)}
        else:
            outline, leaves = _decoded(structure, arrays)
        return Restorer(place.name, leaves, arrays).restored(outline, like)


def _decoded(structure: Any, arrays: dict[str, Array]) -> tuple[Any, list[Leaf]]:
    match structure:
        case {"tree": tree, "leaves": [*leaves]}:
            slots: list[int] = []
            outline = ValueDecoder(arrays, has_sizes=False)(tree, slots)
            if slots == list(range(len(leaves))):
                return outline, checked_leaves(leaves, arrays)
    raise malformed("a tree with a slot for each of its leaves", structure)


class _TreeEncoder:
    def __init__(self) -> None:
        self._values = ValueEncoder(prefix="#key")  # only keys give it arrays
        self._found: list[tuple[Keys, Any]] = []

    def encode(self, tree: Any) -> tuple[Any, dict[str, Array]]:
        structure = self._values(self._outline(tree, ()))
        arrays, leaves = dict(self._values.arrays), []
        repeats: dict[str, int] = {}
        first_slots: dict[int, int] = {}
        for slot, (keys, value) in enumerate(self._found):
            name = wanted = dotted(keys) if keys else "value"
            while name in arrays or name == METADATA:
                repeats[wanted] = repeats.get(wanted, 1) + 1
                name = f"{wanted}#{repeats[wanted]}"
            arrays[name] = _array_of(value, f"save ({where(keys)})")
            if isinstance(value, Variable):
                if not isinstance(value.name, str | None):
                    raise ArgumentError(
                        f"save: the variable {where(keys)} needs a string as its name."
                    )
                first = first_slots.setdefault(id(value), slot)
                leaves.append(["variable", name, value.name, bool(value.trainable), first])
            elif isinstance(value, np.ndarray | np.generic):
                leaves.append(["array" if isinstance(value, np.ndarray) else "scalar", name])
            else:
                leaves.append(["tensor", name])
        return {"tree": structure, "leaves": leaves}, arrays

    def _outline(self, node: Any, keys: Keys) -> Any:
        """Return a tree of plain containers, with a slot in place of each array."""
        limits.VALUE_DEPTH.check(len(keys))
        if is_array(node):
            self._found.append((keys, node))
            return Slot(len(self._found) - 1)
        branch = branch_of(node)
        if branch is None:
            return self._checked(node, "tensors, arrays, Python scalars, strings and None", keys)
        parts = {}
        for key, part in branch.parts.items():
            self._checked(key, "numbers, strings, None and tuples of those as keys", keys)
            parts[key] = self._outline(part, (*keys, key))
        return plain(branch.kind, parts)

    def _checked(self, value: Any, expected: str, keys: Keys) -> Any:
        if type(value) is Dim:
            value.__index__()  # raises, saying that it is no number
        try:
            self._values(value)
        except Unencodable:
            raise ArgumentError(
                f"save: expected {expected}; got a {type(value).__name__} {where(keys)}. "
                "Nothing is pickled: convert it, or leave it out."
            ) from None
        return value


def _array_of(value: Any, op: str) -> Array:
    """Return the values of a leaf. Those of a tensor or a NumPy array are not copied."""
    if isinstance(value, Tensor):
        return values(value, op)
    if type(value) in (np.ndarray, np.memmap):
        return np.asarray(value, as_dtype(op, value.dtype))
    if is_torch_tensor(value):  # a file keeps no gradient, and no device
        value = value.detach().cpu().resolve_conj().resolve_neg()
    return host_array(op, value)
