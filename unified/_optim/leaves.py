"""Pairing the leaves of gradients with those of parameters and states, or saying why not."""

from typing import Any

from unified._errors import ArgumentError, DTypeError, ShapeError
from unified._interface.dtypes import float32, is_half, keeps_kind, kind
from unified._ops.creation import zeros_like
from unified._support.trees import flatten, leaf_paths
from unified._tensor.conversion import as_tensor, is_array, is_python_scalar
from unified._tensor.dispatch import cast
from unified._tensor.tensor import Tensor


class Leaves:
    """A tree as a list of tensors. Errors open with `op`, and call the tree by its `name`."""

    def __init__(self, op: str, name: str, tree: Any) -> None:
        self._op, self._name = op, name
        leaves, self._structure = flatten(tree)
        for index, leaf in enumerate(leaves):
            if not (isinstance(leaf, Tensor) or is_python_scalar(leaf) or is_array(leaf)):
                raise ArgumentError(
                    f"{op}: expected a tensor as {self._place(index)}; got {leaf!r:.60}. Keep "
                    "settings out of the tree, or in a static field of a dataclass."
                )
        self.tensors = [as_tensor(op, leaf) for leaf in leaves]

    def rebuilt(self, tensors: list[Any]) -> Any:
        """Return the same tree with other leaves."""
        return self._structure.unflatten(tensors)

    def partners(self, name: str, tree: Any) -> "Leaves":
        """Return the leaves of a tree that must have the same structure and shapes."""
        other = Leaves(self._op, name, tree)
        if other._structure != self._structure:
            other = self._lined_up(other, tree)
        for index, (x, y) in enumerate(zip(self.tensors, other.tensors, strict=True)):
            if x.shape != y.shape:
                raise ShapeError(
                    f"{self._op}: {self._place(index)} has the shape {x.shape}, but "
                    f"{other._place(index)} has {y.shape}. They must be equal."
                )
        return other

    def check_holds(self, changes: "Leaves") -> None:
        """Refuse changes of a higher kind, such as complex ones for real parameters."""
        for index, (x, change) in enumerate(zip(self.tensors, changes.tensors, strict=True)):
            if not keeps_kind(change.dtype, x.dtype):
                raise DTypeError(
                    f"{self._op}: {self._place(index)} is {x.dtype}, which cannot hold the "
                    f"{change.dtype} of {changes._place(index)}. Convert one of them with astype."
                )

    def _lined_up(self, other: "Leaves", tree: Any) -> "Leaves":
        """Say how two structures differ, unless `tree_map` pairs them, as it does kinds of dict."""
        ours, theirs = leaf_paths(self._structure), leaf_paths(other._structure)
        for a, b, lone in (self, other, {*ours} - {*theirs}), (other, self, {*theirs} - {*ours}):
            if lone:
                raise ShapeError(
                    f"{self._op}: the trees differ in structure: {a._name}{min(lone)} is a tensor, "
                    f"but {b._name} has none there."
                )
        try:
            leaves = self._structure.flatten_up_to(tree)
        except ValueError as error:
            raise ShapeError(
                f"{self._op}: {self._name} and {other._name} differ in structure: {error!s:.200}"
            ) from None
        return Leaves(self._op, other._name, self.rebuilt(leaves))

    def _place(self, index: int) -> str:
        return self._name + leaf_paths(self._structure)[index]


class FloatLeaves(Leaves):
    """Parameters or their gradients, which are real or complex floats."""

    def __init__(self, op: str, name: str, tree: Any) -> None:
        super().__init__(op, name, tree)
        for index, x in enumerate(self.tensors):
            if kind(x.dtype) not in "fc":
                raise DTypeError(
                    f"{op}: expected floats as {self._place(index)}; got {x.dtype}, which has no "
                    "gradient. Convert it with astype, or keep it out of the tree."
                )


def zero_average(x: Tensor) -> Tensor:
    """Return zeros to start a running average of `x` with.

    In half precision, 0.999 of an average would round to all of it, and small squares to 0.
    """
    return zeros_like(x, float32 if is_half(x.dtype) else x.dtype)


def narrowed(update: Tensor, like: Tensor) -> Tensor:
    """Round an update that was computed in float32 for a tensor of half precision."""
    return cast(update, like.dtype) if is_half(like.dtype) else update
