"""Picking, inserting and deleting elements.

Where a function only moves elements, NumPy's own runs on their positions, and we gather.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import unified as un
from unified._errors import ShapeError
from unified._interface.dim import Size, maximum
from unified._interface.shapes import as_option, as_shape
from unified._numpy.arguments import along, flat, known, positions, ranked, with_rank
from unified._numpy.table import Lacking, implements
from unified._ops.checks import in_range
from unified._ops.selection import as_index_array
from unified._tensor.tensor import Tensor, TensorLike


@implements(np.take)
def take(
    a: TensorLike,
    indices: TensorLike,
    axis: int | None = None,
    out: None = None,
    mode: str = "raise",
) -> Tensor:
    x, axis = along("take", a, axis)
    return un.take(x, limited("take", indices, x.shape[axis], mode), axis)


@implements(np.take_along_axis)
def take_along_axis(arr: TensorLike, indices: TensorLike, axis: int | None = -1) -> Tensor:
    return un.take_along_axis(arr, indices, axis)


@implements(np.choose)
def choose(
    a: TensorLike, choices: Sequence[TensorLike], out: None = None, mode: str = "raise"
) -> Tensor:
    index = limited("choose", a, len(choices), mode)
    if mode == "raise":
        index = in_range(un.asarray(index), 0, len(choices), "choose", "index")
    index, *options = un.broadcast_arrays(index, *choices)
    return un.take_along_axis(un.stack(options), index[None], 0)[0]


@implements(np.compress)
def compress(
    condition: TensorLike, a: TensorLike, axis: int | None = None, out: None = None
) -> Tensor:
    chosen = np.compress(known("compress", condition), np.arange(len(condition)))
    return un.take(a, chosen, axis)


@implements(np.extract)
def extract(condition: TensorLike, arr: TensorLike) -> Tensor:
    return un.take(arr, np.flatnonzero(known("extract", condition)))


@implements(np.delete)
def delete(arr: TensorLike, obj: Any, axis: int | None = None) -> Tensor:
    x, axis = along("delete", arr, axis)
    return un.take(x, np.delete(np.arange(int(x.shape[axis])), known("delete", obj)), axis)


@implements(np.insert)
def insert(arr: TensorLike, obj: Any, values: TensorLike, axis: int | None = None) -> Tensor:
    x, axis = along("insert", arr, axis)
    new = un.asarray(values, x.dtype)
    old, places, fresh = positions(x), known("insert", obj), positions(new, x.size)
    try:
        sources = np.insert(old, places, fresh, axis)
    except ValueError as error:
        raise ShapeError(f"insert: {error}") from None
    return un.take(un.concat([x, new], None), sources)


@implements(np.trim_zeros)
def trim_zeros(filt: TensorLike, trim: Any = "fb", axis: Any = None) -> Tensor:
    x = un.asarray(filt)
    if x.ndim != 1:
        raise Lacking("a tensor that is not a vector")
    nonzero = known("trim_zeros", x != 0)
    kept = np.trim_zeros(nonzero, trim, axis).size
    start = int(np.argmax(nonzero)) if "f" in trim.lower() else 0
    return x[start : start + kept]


@implements(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(
    x: TensorLike,
    window_shape: Any,
    axis: Any = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Tensor:
    if writeable:
        raise Lacking("a view that can be written to")
    x = un.asarray(x)
    return un.take(x, np.lib.stride_tricks.sliding_window_view(positions(x), window_shape, axis))


@implements(np.nonzero)
def nonzero(a: TensorLike) -> tuple[Tensor, ...]:
    return un.nonzero(a)


@implements(np.flatnonzero)
def flatnonzero(a: TensorLike) -> Tensor:
    return un.nonzero(flat(a))[0]


@implements(np.argwhere)
def argwhere(a: TensorLike) -> Tensor:
    return un.asarray(np.argwhere(known("argwhere", un.not_equal(a, 0))), un.int64)


@implements(np.unravel_index)
def unravel_index(indices: TensorLike, shape: Any, order: str = "C") -> tuple[Tensor, ...]:
    sizes = as_shape("unravel_index", shape)
    step = -1 if as_option("unravel_index", "order", order, ("C", "F")) == "C" else 1
    rest = in_range(un.asarray(indices), 0, math.prod(sizes), "unravel_index", "index")
    rest, found = un.astype(rest, un.int64), []
    for size in sizes[::step]:
        found.append(rest % size)
        rest = rest // size
    return tuple(found[::step])


@implements(np.ix_)
def ix_(*args: TensorLike) -> tuple[Tensor, ...]:
    vectors = [ranked("ix_", x, 1, 1) for x in args]
    vectors = [flatnonzero(x) if x.dtype == un.bool else x for x in vectors]
    return tuple([un.moveaxis(with_rank(x, len(args)), -1, i) for i, x in enumerate(vectors)])


def limited(op: str, indices: TensorLike, size: Size, mode: str) -> Any:
    """Return integer indices, brought into range if `mode` is "wrap" or "clip"."""
    index = as_index_array(op, indices)
    if index.dtype == un.bool:
        index = index.astype(un.int64)
    if as_option(op, "mode", mode, ("raise", "wrap", "clip")) == "raise":
        return index
    index = index.astype(un.int64)
    index = index if isinstance(size, int) else un.asarray(index)
    return index % maximum(size, 1) if mode == "wrap" else index.clip(0, size - 1)
