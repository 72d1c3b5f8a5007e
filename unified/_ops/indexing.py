"""Reading and writing parts of a tensor, with NumPy's indexing. An index out of range raises."""

from types import EllipsisType
from typing import Any

import numpy as np

from unified._errors import DTypeError, ShapeError
from unified._interface.definitions import Definition
from unified._interface.dtypes import Array, bool_
from unified._interface.shapes import Shape, as_axis, broadcast, broadcasts_to
from unified._ops.comparison import where
from unified._ops.creation import arange
from unified._ops.direct_indices import direct_indices, goes_direct
from unified._ops.selection import Selection, as_index_array
from unified._primitives.indexing import GATHER, SCATTER, SCATTER_ADD, SLICE, UPDATE_SLICE
from unified._primitives.layout import BROADCAST_TO, FLIP, PERMUTE_DIMS, RESHAPE
from unified._tensor.boxes import SCALAR, as_view
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, copy, promote
from unified._tensor.idioms import as_scalar
from unified._tensor.plans import planned
from unified._tensor.quick_indexing import with_part
from unified._tensor.tensor import Tensor, TensorLike


def getitem(x: Tensor, key: Any) -> Tensor:
    """Return `x[key]`."""
    selection = Selection("getitem", x.shape, key)
    result = _read(x, selection)
    if not selection.index_shape:
        result._is_slice = True
        as_view(result, x)
    if not result.shape and key is not Ellipsis:
        result._origin = SCALAR
    return result


@planned
def with_item(x: Tensor, key: Any, value: TensorLike) -> Tensor:
    """Return what `x[key] = value` makes of `x`. Where an index repeats, the last value stays."""
    values = cast(as_tensor("setitem", value, x.dtype), x.dtype)
    written: Tensor | None = with_part(x, key, values)
    if written is None:
        written = _written_by_mask(x, key if isinstance(key, tuple) else (key,), values)
    if written is not None:
        return written
    return _write("setitem", SCATTER, x, Selection("setitem", x.shape, key), values)


@planned
def part(x: Tensor, axis: int, start: Any, stop: Any, step: int | None = None) -> Tensor:
    """Return a slice along one axis, counted from the front, as a tensor of its own."""
    return _read(
        x, Selection("getitem", x.shape, (*[slice(None)] * axis, slice(start, stop, step)))
    )


def gather_along(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Like `take_along_axis`, for int64 indices that are known to be in range and not negative."""
    places = [
        indices if index == axis else _reshaped(arange(size), (size, *[1] * (x.ndim - index - 1)))
        for index, size in enumerate(x.shape)
    ]
    return apply(GATHER, x, *places)


@planned
def scatter_add(x: TensorLike, index: Any, values: TensorLike) -> Tensor:
    """Return `x` with `values` added to `x[index]`; where an index repeats, they add up."""
    x, values = promote(SCATTER_ADD, as_tensor("scatter_add", x), values)
    return _write("scatter_add", SCATTER_ADD, x, Selection("scatter_add", x.shape, index), values)


@planned
def take(x: TensorLike, /, indices: TensorLike, axis: int | None = None) -> Tensor:
    """Return the elements at `indices` along `axis`, or in the flat tensor."""
    x, axis = flat_or_along("take", x, axis)
    key = (*[slice(None)] * axis, _positions("take", indices))
    return as_scalar(_read(x, Selection("take", x.shape, key)))


@planned
def take_along_axis(x: TensorLike, /, indices: TensorLike, axis: int | None = -1) -> Tensor:
    """Return one element along `axis` per index; `indices` has as many axes as `x`."""
    x, axis = flat_or_along("take_along_axis", x, axis)
    positions = _positions("take_along_axis", indices)
    if positions.ndim != x.ndim:
        raise ShapeError(
            f"take_along_axis: expected indices with {x.ndim} axes, as the shape {x.shape} has; "
            f"got {positions.shape}."
        )
    key = tuple(
        positions if index == axis else _counting(size, x.ndim - index - 1)
        for index, size in enumerate(x.shape)
    )
    return _read(x, Selection("take_along_axis", x.shape, key))


def _counting(size: Any, trailing: int) -> Tensor | Array:
    """Return 0 to `size` ahead of some axes of size 1; on the host, where checking is free."""
    shape = (size, *[1] * trailing)
    return np.arange(size).reshape(shape) if type(size) is int else _reshaped(arange(size), shape)


def _written_by_mask(x: Tensor, items: tuple[Any, ...], values: Tensor) -> Tensor | None:
    """Assign through a mask without counting what it selects, so that it can be traced.

    That takes one mask among slices, and the same values for all that it selects. Otherwise: None.
    """
    places = [i for i, item in enumerate(items) if isinstance(item, Tensor) and item.dtype == bool_]
    others = [item for i, item in enumerate(items) if i not in places]
    if len(places) != 1 or not all(type(item) in (int, slice, EllipsisType) for item in others):
        return None
    before, mask, after = items[: places[0]], items[places[0]], items[places[0] + 1 :]
    selection = Selection("setitem", x.shape, (*before, *[slice(None)] * mask.ndim, *after))
    if Ellipsis in before:
        rest = sum(type(item) is slice for item in after)
    else:
        rest = len(selection.shape) - mask.ndim - sum(type(item) is slice for item in before)
    # An int that stands apart from the mask sends the selected axis to the front.
    is_uniform = values.size == 1 or (
        not any(type(item) is int for item in others)
        and all(size == 1 for size in values.shape[: max(values.ndim - rest, 0)])
    )
    end = len(selection.shape) - rest
    covered, trailing = selection.shape[end - mask.ndim : end], selection.shape[end:]
    if not is_uniform or covered != mask.shape:
        return None
    chosen = where(
        _reshaped(mask, mask.shape + (1,) * rest),
        _fitted("setitem", values, trailing),
        _read(x, selection) if selection.windows else _view(x, selection),
    )
    return _write("setitem", SCATTER, x, selection, chosen)


def flat_or_along(op: str, x: TensorLike, axis: int | None) -> tuple[Tensor, int]:
    """Return a tensor and an axis counted from the front; for None, the flat tensor and 0."""
    x = as_tensor(op, x)
    return (_reshaped(x, (x.size,)), 0) if axis is None else (x, as_axis(op, axis, x.ndim))


def _positions(op: str, indices: TensorLike) -> Tensor | Array:
    positions = as_index_array(op, indices)
    if positions.dtype.kind == "b":
        raise DTypeError(f"{op}: expected integer indices; got bool. For a mask, write x[mask].")
    return positions


def _read(x: Tensor, selection: Selection) -> Tensor:
    if goes_direct(selection, is_read=True):
        return _reshaped(apply(GATHER, x, *direct_indices(selection)), selection.shape)
    result = _view(x, selection)
    if selection.indices:
        gathered = apply(GATHER, _permuted(result, _picked_first(selection)), *selection.indices)
        result = _permuted(gathered, _inverse(_index_axes_first(selection)))
    return copy(x) if result is x else result


def _write(op: str, scatter: Definition, x: Tensor, selection: Selection, values: Tensor) -> Tensor:
    values = _fitted(op, values, selection.shape)
    if goes_direct(selection, is_read=False):
        indices = direct_indices(selection)
        shape = broadcast(op, *[index.shape for index in indices]) + x.shape[len(indices) :]
        return apply(scatter, x, _reshaped(values, shape), *indices)
    if selection.indices:
        order = _picked_first(selection)
        target = _permuted(_view(x, selection), order)
        values = _permuted(values, _index_axes_first(selection))
        view = _permuted(apply(scatter, target, values, *selection.indices), _inverse(order))
    else:
        view = values if scatter is SCATTER else _view(x, selection) + values
    part = _flipped(_reshaped(view, selection.block_shape), selection)
    block = selection.block
    return copy(part) if block is None else apply(UPDATE_SLICE, x, part, **block)


def _view(x: Tensor, selection: Selection) -> Tensor:
    block = selection.block
    part = x if block is None else apply(SLICE, x, **block)
    return _reshaped(_flipped(part, selection), selection.view_shape)


def _fitted(op: str, values: Tensor, shape: Shape) -> Tensor:
    """Broadcast `values` to `shape`. As in NumPy, spare leading axes of size 1 are dropped."""
    spare = max(values.ndim - len(shape), 0)
    if not broadcasts_to(values.shape, (1,) * spare + shape):
        raise ShapeError(
            f"{op}: the index selects the shape {shape}, and values of the shape {values.shape} "
            "do not broadcast to it."
        )
    values = _reshaped(values, values.shape[spare:])
    return values if values.shape == shape else apply(BROADCAST_TO, values, shape=shape)


def _picked_first(selection: Selection) -> list[int]:
    """Return the order of the view's axes that the primitives need."""
    others = [axis for axis in range(len(selection.view_shape)) if axis not in selection.picked]
    return selection.picked + others


def _index_axes_first(selection: Selection) -> list[int]:
    """Return the order of the result's axes that the primitives use."""
    start, stop = selection.position, selection.position + len(selection.index_shape)
    return [*range(start, stop), *range(start), *range(stop, len(selection.shape))]


def _inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _permuted(x: Tensor, order: list[int]) -> Tensor:
    return x if order == sorted(order) else apply(PERMUTE_DIMS, x, axes=tuple(order))


def _reshaped(x: Tensor, shape: Shape) -> Tensor:
    return x if x.shape == shape else apply(RESHAPE, x, shape=shape)


def _flipped(x: Tensor, selection: Selection) -> Tensor:
    return apply(FLIP, x, axis=tuple(selection.flips)) if selection.flips else x
