"""The public collectives, on trees of tensors."""

from collections.abc import Callable
from typing import Any

from unified._distributed import collectives
from unified._distributed.membership import size
from unified._distributed.settings import as_rank
from unified._errors import NotFoundError
from unified._interface.dtypes import DIFFERENTIABLE, float32
from unified._interface.floats import default_real
from unified._ops import reductions
from unified._ops.manipulation import expand_dims
from unified._primitives.custom import CustomOp
from unified._support.trees import flatten, leaf_paths, tree_map
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply_many, cast
from unified._tensor.tensor import Tensor

_AFTER_GATHERING: dict[str, Callable[..., Tensor]] = {
    "max": reductions.max,
    "min": reductions.min,
    "prod": reductions.prod,
}
_OPS = ("sum", "mean", *_AFTER_GATHERING)


def all_reduce(tree: Any, op: str = "sum") -> Any:
    """Return on every rank the "sum", "mean", "max", "min" or "prod" of each leaf over the ranks.

    Dtypes, NaNs and ties are treated as by the `un` function of that name.
    """
    if not isinstance(op, str) or op not in _OPS:
        raise NotFoundError(f"all_reduce: expected one of {_OPS} as op; got {op!r}.")
    tensors = tree_map(lambda x: as_tensor("all_reduce", x), tree)
    if op in _AFTER_GATHERING:
        stacks = _on_leaves(collectives.ALL_GATHER, tensors, purpose=f"all_reduce {op}")
        return tree_map(lambda x: _AFTER_GATHERING[op](x, axis=0), stacks)
    if op == "sum":
        return _on_leaves(collectives.ALL_SUM, tree_map(_summable, tensors), purpose="all_reduce")
    sums = _on_leaves(collectives.ALL_SUM, tree_map(_widened, tensors), purpose="all_reduce mean")
    return tree_map(_mean, sums, tensors)


def all_gather(x: Any) -> Any:
    """Return every rank's `x`, a tensor or a tree, stacked bit for bit along a new first axis."""
    tensors = tree_map(lambda leaf: as_tensor("all_gather", leaf), x)
    return _on_leaves(collectives.ALL_GATHER, tensors, purpose="all_gather")


def broadcast(tree: Any, root: int = 0) -> Any:
    """Return the tree of rank `root`, bit for bit. The others pass the same shapes and dtypes."""
    root = as_rank("broadcast", "root", root, size())
    tensors = tree_map(lambda x: as_tensor("broadcast", x), tree)
    return _on_leaves(collectives.BROADCAST, tensors, f"broadcast from rank {root}", root=root)


def barrier() -> None:
    """Wait until every rank has come here."""
    apply_many(collectives.BARRIER, size=size())


def _on_leaves(op: CustomOp, tree: Any, purpose: str, **attrs: Any) -> Any:
    leaves, structure = flatten(tree)
    # Ranks compare this text, so that none adds one leaf to another of the same shape.
    attrs["purpose"] = f"{purpose}; at {', '.join(leaf_paths(structure))}".removesuffix("; at ")
    return structure.unflatten(apply_many(op, *leaves, size=size(), **attrs) if leaves else [])


def _summable(x: Tensor) -> Tensor:
    """Widen bools and integers, as `sum` does."""
    return x if x.dtype in DIFFERENTIABLE else reductions.sum(expand_dims(x, axis=0), axis=0)


def _widened(x: Tensor) -> Tensor:
    """A sum of halves may overflow where their mean does not."""
    if x.dtype not in DIFFERENTIABLE:
        return cast(x, default_real())
    return cast(x, float32) if x.dtype.itemsize == 2 else x


def _mean(total: Tensor, like: Tensor) -> Tensor:
    return cast(total / size(), like.dtype) if like.dtype in DIFFERENTIABLE else total / size()
