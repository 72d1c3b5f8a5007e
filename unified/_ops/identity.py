"""Ops that change no value, only what tapes see."""

from collections.abc import Sequence
from typing import Any

from unified._errors import ArgumentError
from unified._primitives.markers import STOP_GRADIENT
from unified._support.trees import tree_map
from unified._tensor.conversion import as_tensor, is_array, is_python_scalar
from unified._tensor.dispatch import apply, copy
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def identity_n(xs: Sequence[TensorLike]) -> list[Tensor]:
    """Return a copy of each tensor. The gradient of each copy reaches its own original alone."""
    if not isinstance(xs, list | tuple):
        raise ArgumentError(f"identity_n: expected a list or tuple; got {type(xs).__name__}.")
    return [copy(as_tensor("identity_n", x)) for x in xs]


def stop_gradient(tree: Any) -> Any:
    """Return a tree with the same values, as tensors through which no gradient flows."""
    return _stopped(tree) if isinstance(tree, Tensor) else tree_map(_stopped, tree)


def _stopped(leaf: Any) -> Any:
    if not is_array(leaf) and not is_python_scalar(leaf):
        return leaf
    return apply(STOP_GRADIENT, leaf)
