"""Repeating elements, and moving them round in a circle."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from unified._errors import ArgumentError, ShapeError
from unified._interface.dim import Dim, maximum
from unified._interface.dtypes import int64
from unified._interface.shapes import as_axis, as_shape, as_size, resized
from unified._ops.indexing import flat_or_along, take
from unified._ops.manipulation import broadcast_to, concat, reshape
from unified._ops.selection import as_index_array
from unified._ops.sizes import between
from unified._tensor.access import values_for_shape
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import copy
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def repeat(x: TensorLike, /, repeats: TensorLike, axis: int | None = None) -> Tensor:
    """Repeat each element along `axis`, or of the flat tensor: all as often, or each by its count.

    Counts in a tensor decide the shape, so a compiled function needs them as Python or NumPy ints.
    """
    x, axis = flat_or_along("repeat", x, axis)
    if type(repeats) is Dim:
        return _each_repeated(x, repeats, axis)
    given, size = as_index_array("repeat", repeats), x.shape[axis]
    counts = values_for_shape("repeat", given) if isinstance(given, Tensor) else given
    if counts.shape not in ((), (1,), (size,)) or np.any(counts < 0):
        raise ShapeError(
            f"repeat: expected one count of 0 or more, or one for each of the {size} elements; "
            f"got {np.array2string(counts, threshold=8)}."
        )
    if counts.size != 1:
        return take(x, np.repeat(np.arange(size), counts.astype(int64)), axis)
    return _each_repeated(x, int(counts.item()), axis)


def _each_repeated(x: Tensor, count: Any, axis: int) -> Tensor:
    size, after = x.shape[axis], axis + 1
    column = reshape(x, (*x.shape[:after], 1, *x.shape[after:]))
    repeated = broadcast_to(column, resized(column.shape, after, count))
    return reshape(repeated, resized(x.shape, axis, size * count))


@planned
def tile(x: TensorLike, repetitions: int | Sequence[int], /) -> Tensor:
    """Repeat the whole tensor so many times along each axis, counted from the last."""
    x, counts = as_tensor("tile", x), as_shape("tile", repetitions)
    counts = (1,) * (x.ndim - len(counts)) + counts
    tiled = reshape(x, (1,) * (len(counts) - x.ndim) + x.shape)
    for axis, count in enumerate(counts):
        if count != 1:
            before, after = tiled.shape[:axis], tiled.shape[axis:]
            copies = broadcast_to(reshape(tiled, (*before, 1, *after)), (*before, count, *after))
            tiled = reshape(copies, resized(tiled.shape, axis, count * after[0]))
    return tiled


@planned
def roll(
    x: TensorLike, /, shift: int | Sequence[int], axis: int | Sequence[int] | None = None
) -> Tensor:
    """Move the elements `shift` places along `axis`, or in the flat tensor; the last come first."""
    x = as_tensor("roll", x)
    if axis is None:
        return reshape(roll(reshape(x, (x.size,)), shift, 0), x.shape)
    shifts = [as_size("roll", "the shift", n) for n in _as_sequence(shift)]
    axes = [as_axis("roll", n, x.ndim) for n in _as_sequence(axis)]
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ShapeError(f"roll: expected one shift, or one per axis; got {shift} for {axis}.")
    totals: Counter[int] = Counter()
    for index in range(max(len(shifts), len(axes)) if shifts and axes else 0):
        totals[axes[index % len(axes)]] += shifts[index % len(shifts)]
    result = x
    for index, total in totals.items():
        if cut := -total % maximum(x.shape[index], 1):
            ends = [between(result, index, cut, x.shape[index]), between(result, index, 0, cut)]
            result = concat(ends, index)
    return copy(x) if result is x else result


def _as_sequence(value: Any) -> Sequence[Any]:
    if isinstance(value, str):
        raise ArgumentError(f"roll: expected an integer or several; got {value!r}.")
    return value if isinstance(value, tuple | list) or np.ndim(value) else (value,)
