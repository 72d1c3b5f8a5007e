"""Marking the batch axes of a function's arguments, for a compiler to split."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from unified._errors import ShapeError, check_functions
from unified._graph.function import Function
from unified._interface.shapes import as_axis
from unified._primitives.markers import SHARD
from unified._support.trees import flatten, spread
from unified._tensor.dispatch import apply_many
from unified._tensor.tensor import Tensor


def data_parallel(fn: Callable[..., Any], in_axes: Any = 0) -> Callable[..., Any]:
    """Compile `fn` so that on `jax` the devices of all ranks share the work on a batch.

    It means the same as `fn`: every rank passes the whole batch, and gets the whole result.
    `in_axes` names the batch axes as for `vmap`. Scalars and variables are never split.
    """
    check_functions("data_parallel", fn)

    @wraps(fn, updated=())
    def sharded_fn(*args: Any, **kwargs: Any) -> Any:
        # The tensors themselves are pointed at the marked values, so that `fn` may update them.
        marked = []
        for x, axis in _batches(in_axes, args, kwargs):
            whole = x._handle
            x._handle = apply_many(SHARD, x, axis=axis)[0]._handle
            marked.append((x, whole, x._handle))
        result = fn(*args, **kwargs)
        for x, whole, split in marked:
            if x._handle is split:  # or it would count as updated
                x._handle = whole
        return result

    return Function(sharded_fn, (), check_bounds=True)


def _batches(in_axes: Any, args: Any, kwargs: Any) -> list[tuple[Tensor, int]]:
    """Return each tensor that is to be split, once, with its axis."""
    try:
        axes = spread(in_axes, args) + spread(0, kwargs)
    except ValueError as error:
        raise ShapeError(
            "data_parallel: expected an axis, None, or a tree of those over the arguments as "
            f"in_axes: {error}."
        ) from None
    found = {
        id(x): (x, as_axis("data_parallel", axis, x.ndim))
        for x, axis in zip(flatten((args, kwargs))[0], axes, strict=True)
        if axis is not None and isinstance(x, Tensor) and x.ndim and not x._is_variable
    }
    return list(found.values())
