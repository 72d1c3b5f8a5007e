"""Making the tree that a file describes, with the classes of another tree if one is given."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unified._errors import ArgumentError, DTypeError, ShapeError
from unified._files.branches import Branch, Keys, branch_of, where
from unified._files.checksum import bytes_of
from unified._files.leaves import Leaf
from unified._graph.layout import Slot
from unified._interface.dtypes import Array
from unified._interface.stack import active_stack
from unified._tensor.conversion import is_array
from unified._tensor.tensor import Tensor, box
from unified._tensor.variable import Variable

_KEYS_SHOWN = 5


class Restorer:
    """Fills the slots of one file. It removes each array from `arrays`, so a copy can free it."""

    def __init__(self, file: str, leaves: Sequence[Leaf], arrays: dict[str, Array]) -> None:
        self._misfit = f"load: `like` does not fit {file!r}"
        self._leaves = leaves
        self._arrays = arrays
        self._variables: dict[Any, Variable] = {}  # a variable that is in two places stays one

    def restored(self, saved: Any, like: Any, keys: Keys = ()) -> Any:
        """Return a part of the tree. Where `like` is None, it has the classes that were saved."""
        if isinstance(like, type) and not isinstance(saved, type):
            raise ArgumentError(
                f"{self._misfit}: {where(keys)}, give an instance of {like.__name__}, not the "
                "class. Its leaves may be None."
            )
        found, wanted = None if type(saved) is Slot else branch_of(saved), branch_of(like)
        if like is not None and (found is None) != (wanted is None):
            raise ShapeError(self._differ(saved, like, keys))
        if found is None:
            if type(saved) is Slot:
                return self._leaf(self._leaves[saved.index], like, keys)
            if is_array(like):
                raise DTypeError(self._differ(saved, like, keys))
            return saved
        if wanted is None:
            wanted = found._replace(parts=dict.fromkeys(found.parts))
        elif found.parts.keys() != wanted.parts.keys():
            raise ShapeError(f"{self._misfit}: {where(keys)}, {_key_differences(found, wanted)}.")
        return wanted.rebuild(
            {
                key: self.restored(found.parts[key], part, (*keys, key))
                for key, part in wanted.parts.items()
            }
        )

    def _differ(self, saved: Any, like: Any, keys: Keys) -> str:
        kind = self._leaves[saved.index].kind if type(saved) is Slot else type(saved).__name__
        return f"{self._misfit}: {where(keys)}, expected {type(like).__name__}; got {kind}."

    def _leaf(self, leaf: Leaf, like: Any, keys: Keys) -> Any:
        array, kind = self._arrays.pop(leaf.array), leaf.kind
        if is_array(like):
            if tuple(like.shape) != array.shape:
                raise ShapeError(
                    f"{self._misfit}: {where(keys)}, expected the shape {tuple(like.shape)}; got "
                    f"{array.shape}. Where `like` has None, any shape fits."
                )
            if isinstance(like, Variable):
                return self._variable_like(like, leaf, array, keys)
            kind = "array" if isinstance(like, np.ndarray) else "tensor"
            kind = "scalar" if isinstance(like, np.generic) else kind
        if kind == "variable":
            if leaf.first not in self._variables:
                self._variables[leaf.first] = Variable(_tensor(array), leaf.trainable, leaf.name)
            return self._variables[leaf.first]
        return _tensor(array) if kind == "tensor" else array if kind == "array" else array[()]

    def _variable_like(self, like: Variable, leaf: Leaf, array: Array, keys: Keys) -> Variable:
        variable = self._variables.get(("like", id(like)))
        if variable is None:
            facts = leaf if leaf.kind == "variable" else like
            # Not through a subclass's constructor, which may take other arguments.
            variable = self._variables["like", id(like)] = Tensor.__new__(type(like))
            Variable.__init__(variable, _tensor(array), facts.trainable, facts.name)
            getattr(variable, "__dict__", {}).update(getattr(like, "__dict__", {}))
        elif not _are_same(variable.numpy(), array):
            raise ShapeError(
                f"{self._misfit}: the variable {where(keys)} stands in another place too, for "
                "which the file has other values."
            )
        return variable


def _tensor(array: Array) -> Tensor:
    return box(active_stack().constant(array))


def _are_same(a: Array, b: Array) -> bool:
    return a.dtype == b.dtype and bytes_of(np.ascontiguousarray(a)) == bytes_of(b)


def _key_differences(found: Branch, wanted: Branch) -> str:
    if dict not in (found.kind, wanted.kind):
        return f"expected {len(wanted.parts)} items; got {len(found.parts)}"
    sides = [("the file", wanted.parts, found.parts), ("`like`", found.parts, wanted.parts)]
    sentences = []
    for side, others, own in sides:
        if lacking := [f"{key!r:.60}" for key in others if key not in own]:
            more = f" and {len(lacking) - _KEYS_SHOWN} more" * (len(lacking) > _KEYS_SHOWN)
            sentences.append(f"{side} lacks {', '.join(lacking[:_KEYS_SHOWN])}{more}")
    return ", and ".join(sentences)
