"""Reshaping, reordering and repeating. Tensors have no memory layout: "A" and "K" mean "C"."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import unified as un
from unified._errors import BoundsError
from unified._interface.shapes import as_axes, as_axis, as_int, as_option, as_shape
from unified._numpy.arguments import flat, ranked, with_rank
from unified._numpy.table import Lacking, implements
from unified._ops.reductions import Axis
from unified._ops.sizes import never_empty
from unified._tensor.tensor import Tensor, TensorLike

implements(np.matrix_transpose, np.linalg.matrix_transpose)(un.matrix_transpose)


@implements(np.reshape)
def reshape(
    a: TensorLike, /, shape: Any, order: str | None = "C", *, copy: bool | None = None
) -> Tensor:
    if as_option("reshape", "order", (order or "C").upper(), ("C", "F", "A", "K")) != "F":
        return un.reshape(a, shape)
    return un.reshape(un.permute_dims(a), as_shape("reshape", shape, smallest=-1)[::-1]).T


@implements(np.ravel)
def ravel(a: TensorLike, order: str | None = "C") -> Tensor:
    x = un.asarray(a)
    return reshape(x, (x.size,), order)


@implements(np.resize)
def resize(a: TensorLike, new_shape: Any) -> Tensor:
    x, shape = flat(a), as_shape("resize", new_shape)
    if not x.size:
        return un.zeros(shape, x.dtype)
    size = math.prod(shape)
    if any(isinstance(n, un.Dim) for n in (size, x.size)) and size != x.size:
        x = never_empty(x, (0,), 0)
        return un.reshape(un.take(x, un.arange(size) % x.size), shape)
    return un.reshape(un.tile(x, -(-size // x.size))[:size], shape)


@implements(np.expand_dims)
def expand_dims(a: TensorLike, axis: int | Sequence[int]) -> Tensor:
    return un.expand_dims(a, axis)


@implements(np.squeeze)
def squeeze(a: TensorLike, axis: Axis = None) -> Tensor:
    return un.squeeze(a, axis)


@implements(np.atleast_1d)
def atleast_1d(*arys: TensorLike) -> Any:
    return _each(lambda x: with_rank(x, 1), arys)


@implements(np.atleast_2d)
def atleast_2d(*arys: TensorLike) -> Any:
    return _each(lambda x: with_rank(x, 2), arys)


@implements(np.atleast_3d)
def atleast_3d(*arys: TensorLike) -> Any:
    return _each(lambda x: x.copy() if x.ndim > 2 else un.expand_dims(with_rank(x, 2), 2), arys)


@implements(np.transpose)
def transpose(a: TensorLike, axes: Sequence[int] | None = None) -> Tensor:
    return un.permute_dims(a, axes)


@implements(np.swapaxes)
def swapaxes(a: TensorLike, axis1: int, axis2: int) -> Tensor:
    x = un.asarray(a)
    i, j = (as_axis("swapaxes", axis, x.ndim) for axis in (axis1, axis2))
    return un.permute_dims(x, [{i: j, j: i}.get(axis, axis) for axis in range(x.ndim)])


@implements(np.moveaxis)
def moveaxis(
    a: TensorLike, source: int | Sequence[int], destination: int | Sequence[int]
) -> Tensor:
    return un.moveaxis(a, source, destination)


@implements(np.rollaxis)
def rollaxis(a: TensorLike, axis: int, start: int = 0) -> Tensor:
    x = un.asarray(a)
    axis = as_axis("rollaxis", axis, x.ndim)
    if not -x.ndim <= start <= x.ndim:
        raise BoundsError(f"rollaxis: expected a start from {-x.ndim} to {x.ndim}; got {start}.")
    start += x.ndim if start < 0 else 0
    return un.moveaxis(x, axis, start - (axis < start))


@implements(np.flip)
def flip(m: TensorLike, axis: Axis = None) -> Tensor:
    return un.flip(m, axis)


@implements(np.flipud)
def flipud(m: TensorLike) -> Tensor:
    return un.flip(ranked("flipud", m, 1), 0)


@implements(np.fliplr)
def fliplr(m: TensorLike) -> Tensor:
    return un.flip(ranked("fliplr", m, 2), 1)


@implements(np.rot90)
def rot90(m: TensorLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Tensor:
    x, turns = un.asarray(m), as_int("rot90", "k", k) % 4
    first, second = as_axes("rot90", axes, x.ndim, keep_order=True)
    flipped = un.flip(x, [(), (second,), (first, second), (first,)][turns])
    return swapaxes(flipped, first, second) if turns % 2 else flipped


@implements(np.roll)
def roll(a: TensorLike, shift: int | Sequence[int], axis: Axis = None) -> Tensor:
    return un.roll(a, shift, axis)


@implements(np.tile)
def tile(A: TensorLike, reps: int | Sequence[int]) -> Tensor:
    return un.tile(A, reps)


@implements(np.repeat)
def repeat(a: TensorLike, repeats: TensorLike, axis: int | None = None) -> Tensor:
    return un.repeat(a, repeats, axis)


@implements(np.pad)
def pad(array: TensorLike, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Tensor:
    if callable(mode):
        raise Lacking("a function as the mode")
    return un.pad(array, pad_width, mode, **kwargs)


@implements(np.broadcast_to)
def broadcast_to(array: TensorLike, shape: Any, subok: bool = False) -> Tensor:
    return un.broadcast_to(array, shape)


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: TensorLike, subok: bool = False) -> tuple[Tensor, ...]:
    return un.broadcast_arrays(*args)


def _each(function: Callable[[Tensor], Tensor], arrays: Sequence[TensorLike]) -> Any:
    results = tuple([function(un.asarray(x)) for x in arrays])
    return results[0] if len(results) == 1 else results
