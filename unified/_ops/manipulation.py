"""Rearranging the elements of tensors. Every result is a value of its own, not a view."""

from collections.abc import Sequence
from math import prod
from typing import Any

from unified._errors import ArgumentError, ShapeError, TraceError
from unified._interface.dim import Dim, bounds
from unified._interface.shapes import Shape, as_axes, as_axis, as_shape, broadcast, check_rank
from unified._interface.stack import active_stack
from unified._primitives import layout as primitive
from unified._support.source import at
from unified._tensor.boxes import as_view
from unified._tensor.conversion import as_tensor, is_array
from unified._tensor.dispatch import apply, promote
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def reshape(x: TensorLike, /, shape: Any, *, copy: bool | None = None) -> Tensor:
    """Return the elements, in row-major order, in a new shape; one size may be -1."""
    x, shape = as_tensor("reshape", x), as_shape("reshape", shape, smallest=-1)
    if -1 in shape:
        known = -prod(shape)
        if shape.count(-1) > 1 or known == 0 or x.size // known * known != x.size:
            raise ShapeError(
                f"reshape: no one size can take the place of -1 in {shape}, for the {x.size} "
                f"elements of the shape {x.shape}."
                + " It must divide them whatever a name stands for."
                * (Dim in map(type, x.shape))
            )
        shape = tuple([x.size // known if n == -1 else n for n in shape])
    result = apply(primitive.RESHAPE, x, shape=shape)
    return result if copy else as_view(result, x)


@planned
def expand_dims(x: TensorLike, /, axis: int | Sequence[int] = 0) -> Tensor:
    """Return `x` with a new axis of size 1 at each position of the result that `axis` names."""
    x = as_tensor("expand_dims", x)
    axes = axis if isinstance(axis, tuple | list) else (axis,)
    ndim = x.ndim + len(axes)
    new, sizes = as_axes("expand_dims", axes, ndim), iter(x.shape)
    return reshape(x, [1 if index in new else next(sizes) for index in range(ndim)])


@planned
def squeeze(x: TensorLike, /, axis: int | Sequence[int] | None = None) -> Tensor:
    """Return `x` without the axes of size 1 that `axis` names, or without all of them."""
    x = as_tensor("squeeze", x)
    units = [index for index, size in enumerate(x.shape) if size == 1]
    for size in x.shape if axis is None else ():
        if type(size) is Dim and bounds(size)[0] <= 1:
            raise TraceError(
                f"squeeze: the number of axes would depend on whether {size} is 1, in the shape "
                f"{x.shape}. Name the axes to drop.{at()}"
            )
    axes = units if axis is None else as_axes("squeeze", axis, x.ndim)
    if not set(axes) <= set(units):
        raise ShapeError(f"squeeze: expected a size of 1 at axis {axis} of the shape {x.shape}.")
    return reshape(x, [size for index, size in enumerate(x.shape) if index not in axes])


@planned
def permute_dims(x: TensorLike, /, axes: Sequence[int] | None = None) -> Tensor:
    """Return `x` with its axes in the order `axes`, or reversed."""
    x = as_tensor("permute_dims", x)
    if axes is None:
        axes = tuple(range(x.ndim))[::-1]
    order = as_axes("permute_dims", axes, x.ndim, keep_order=True)
    return as_view(apply(primitive.PERMUTE_DIMS, x, axes=order), x)


@planned
def moveaxis(
    x: TensorLike, /, source: int | Sequence[int], destination: int | Sequence[int]
) -> Tensor:
    """Return `x` with the axes `source` moved to `destination`; the others keep their order."""
    x = as_tensor("moveaxis", x)
    moved, places = (as_axes("moveaxis", n, x.ndim, keep_order=True) for n in (source, destination))
    if len(moved) != len(places):
        raise ShapeError(f"moveaxis: expected one destination per axis; got {source} to {places}.")
    others = iter([axis for axis in range(x.ndim) if axis not in moved])
    order = [moved[places.index(i)] if i in places else next(others) for i in range(x.ndim)]
    return as_view(apply(primitive.PERMUTE_DIMS, x, axes=tuple(order)), x)


@planned
def matrix_transpose(x: TensorLike, /) -> Tensor:
    """Return `x` with its last two axes swapped."""
    x = as_tensor("matrix_transpose", x)
    ndim = x.ndim
    if ndim < 2:
        raise ShapeError(f"matrix_transpose: expected two axes or more; got the shape {x.shape}.")
    return as_view(apply(primitive.PERMUTE_DIMS, x, axes=(*range(ndim - 2), ndim - 1, ndim - 2)), x)


@planned
def broadcast_to(x: TensorLike, /, shape: Any) -> Tensor:
    """Return `x` repeated along new leading axes, and axes of size 1, to fill `shape`."""
    x = as_tensor("broadcast_to", x)
    return apply(primitive.BROADCAST_TO, x, shape=as_shape("broadcast_to", shape))


@planned
def broadcast_arrays(*arrays: TensorLike) -> tuple[Tensor, ...]:
    """Return the tensors, each broadcast to the shape that they have in common."""
    tensors = [as_tensor("broadcast_arrays", x) for x in arrays]
    shape = broadcast("broadcast_arrays", *[x.shape for x in tensors])
    return tuple([broadcast_to(x, shape) for x in tensors])


def broadcast_shapes(*shapes: Any) -> Shape:
    """Return the shape that tensors of these shapes broadcast to."""
    return broadcast("broadcast_shapes", *[as_shape("broadcast_shapes", x) for x in shapes])


@planned
def flip(x: TensorLike, /, axis: int | Sequence[int] | None = None) -> Tensor:
    """Return `x` in reverse order along `axis`, or along all axes."""
    x = as_tensor("flip", x)
    return as_view(apply(primitive.FLIP, x, axis=as_axes("flip", axis, x.ndim)), x)


@planned
def concat(arrays: Sequence[TensorLike], /, axis: int | None = 0) -> Tensor:
    """Join tensors along an axis that they have; with `axis=None`, flatten them first."""
    parts = _parts("concat", arrays)
    if axis is None:
        parts, axis = [reshape(part, -1) for part in parts], 0
    if not parts[0].ndim:
        raise ShapeError("concat: scalars have no axis to be joined along. Use un.stack.")
    axis = as_axis("concat", axis, parts[0].ndim)
    return apply(primitive.CONCAT, *promote(primitive.CONCAT, *parts), axis=axis)


@planned
def stack(arrays: Sequence[TensorLike], /, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    parts = _parts("stack", arrays)
    shape = parts[0].shape
    for part in parts:
        if part.shape != shape:
            raise ShapeError(f"stack: expected tensors of one shape; got {shape} and {part.shape}.")
    check_rank("stack", len(shape) + 1)
    axis = as_axis("stack", axis, len(shape) + 1)
    if axis < len(shape) and not active_stack().is_building:  # two ops, however many parts
        whole = (*shape[:axis], len(parts), *shape[axis:])
        return apply(primitive.RESHAPE, concat(parts, axis), shape=whole)
    shape = (*shape[:axis], 1, *shape[axis:])
    return concat([apply(primitive.RESHAPE, part, shape=shape) for part in parts], axis)


def _parts(op: str, arrays: Any) -> list[Tensor]:
    if not isinstance(arrays, tuple | list) and not (is_array(arrays) and arrays.shape):
        raise ArgumentError(
            f"{op}: expected a list or tuple of tensors; got {type(arrays).__name__}."
        )
    if not len(arrays):
        raise ShapeError(f"{op}: expected at least one tensor; got none.")
    return [as_tensor(op, part) for part in arrays]
