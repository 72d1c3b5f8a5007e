"""Which elements of a storage an array has, in NumPy's terms: an offset, strides and a shape.

A storage is a tensor in row-major order. To read or write a view, each stride is turned back into
steps along the axes of that tensor, or of a reshaped one. Most views then are a plain slice.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np

import unified as un
from unified._interface.dtypes import Array
from unified._ops.complex_numbers import from_parts
from unified._primitives.indexing import GATHER, SCATTER
from unified._tensor.dispatch import apply
from unified._tensor.tensor import Tensor
from unified._tensor.updates import refuse_slice, update_part
from unified._wrap_numpy.arrays.linear import Linear

Ints = tuple[int, ...]


class Shift(NamedTuple):
    """A traced part of an offset: `index * stride`, for an index from 0 to `size - 1`."""

    position: Linear
    stride: int
    size: int


class View(NamedTuple):
    """Offsets and strides count elements. `part` is "real" or "imag" for half of each element."""

    shape: Ints
    strides: Ints
    offset: int = 0
    shifts: tuple[Shift, ...] = ()
    part: str | None = None


@lru_cache(1024)
def whole(shape: Ints) -> View:
    """Return the view of all of a storage."""
    return View(shape, tuple([prod(shape[axis + 1 :]) for axis in range(len(shape))]))


def view_within(array: Array, root: Array) -> View | None:
    """Return where a NumPy array lies in a contiguous one, or None if it reads that differently."""
    offset, rest = divmod(array.ctypes.data - root.ctypes.data, root.itemsize)
    part = None
    if root.dtype.kind == "c" and array.dtype == root.real.dtype:
        part, rest = ("imag", 0) if rest == array.itemsize else ("real", rest)
    strides = [stride * (size > 1) for stride, size in zip(array.strides, array.shape, strict=True)]
    is_aligned = not rest and not any(stride % root.itemsize for stride in strides)
    if not is_aligned or not (part or array.dtype == root.dtype):
        return None
    return View(array.shape, tuple([n // root.itemsize for n in strides]), offset, (), part)


def laid_over(root: Array, view: View) -> Array:
    """Return the NumPy array that is a view of a contiguous one."""
    unit = root.itemsize
    offset, strides = view.offset * unit * all(view.shape), [n * unit for n in view.strides]
    array: Array = np.ndarray(view.shape, root.dtype, root, offset, strides)
    return getattr(array, view.part) if view.part else array


def read(storage: Tensor, view: View) -> Tensor:
    """Return the elements of a view."""
    if view.part:
        part: Tensor = getattr(un, view.part)(read(storage, view._replace(part=None)))
        return part
    if not all(view.shape):
        return un.zeros(view.shape, storage.dtype)
    if view == whole(storage.shape):
        return storage
    route = _route_of(storage, view)
    source = _reshaped(storage, route.shape)
    if view.shifts or route.key is None:
        return _broadcast(apply(GATHER, source, *_indices(route, view)), view.shape)
    block = source[route.key] if route.key else source
    if route.order != sorted(route.order):
        block = un.permute_dims(block, [int(n) for n in np.argsort(route.order)])
    lengths = [n if axis in route.order else 1 for axis, n in enumerate(view.shape)]
    return _broadcast(_reshaped(block, tuple(lengths)), view.shape)


def write(storage: Tensor, view: View, values: Tensor) -> None:
    """Update a storage with values that have the dtype and the shape of a view."""
    if part := view.part:
        view = view._replace(part=None)
        old = read(storage, view)
        real, imag = (values, un.imag(old)) if part == "real" else (un.real(old), values)
        values = from_parts(real, imag)
    if not all(view.shape):
        return
    route = _route_of(storage, view)
    if route.shape != storage.shape:
        reshaped = un.reshape(storage, route.shape).copy()
        write(reshaped, view, values)
        storage[...] = un.reshape(reshaped, storage.shape)
    elif view.shifts or route.key is None or _repeats(route, view):
        indices = _indices(route, view)
        if _repeats(route, view):
            rank = len(view.shape) - len(route.shape) + len(indices)
            indices[0] = _broadcast(indices[0], view.shape[:rank])
        refuse_slice(storage)
        update_part("setitem", storage, lambda x: apply(SCATTER, x, values, *indices))
    else:
        block = _reshaped(values, tuple([n for n in view.shape if n > 1]))
        ranks = [sorted(route.order).index(axis) for axis in route.order]
        storage[route.key or ...] = (
            block if ranks == sorted(ranks) else un.permute_dims(block, ranks)
        )


class _Route(NamedTuple):
    """The index of an element in a storage of `shape`: `starts`, plus `steps` times its own index.

    `steps` has a row for each axis of the view, and then for each shift. If the view is a slice,
    `key` is that, and `order` has the view's axis for each axis of the result.
    """

    shape: Ints
    starts: Ints
    steps: list[Ints]
    key: tuple[Any, ...] | None
    order: list[int]


def _route_of(storage: Tensor, view: View) -> _Route:
    sizes = (*view.shape, *[x.size for x in view.shifts])
    strides = (*view.strides, *[x.stride for x in view.shifts])
    return _best_route(storage.shape, view.offset, sizes, strides, len(view.shape))


@lru_cache(4096)
def _best_route(own: Ints, offset: int, sizes: Ints, strides: Ints, rank: int) -> _Route:
    total, cuts = prod(own), {abs(n) for n, size in zip(strides, sizes, strict=True) if size > 1}
    edges = sorted(cuts - {0} | {1, total}, reverse=True)
    shapes = [own, (total,)]
    if len(edges) > 2 and not any(a % b for a, b in pairwise(edges)):
        shapes.insert(1, tuple([a // b for a, b in pairwise(edges)]))
    routes = (_route(shape, offset, sizes, strides, rank) for shape in shapes)
    found = []
    for route in filter(None, routes):
        if route.key is not None:
            return route
        found.append(route)
    return found[0]


def _route(shape: Ints, offset: int, sizes: Ints, strides: Ints, rank: int) -> _Route | None:
    """Return None if the view wraps around an axis of `shape`, as a raveled matrix does."""
    starts = _unraveled(offset, shape)
    steps = [
        tuple(
            [b - a for a, b in zip(starts, _unraveled(offset + n * (size > 1), shape), strict=True)]
        )
        for size, n in zip(sizes, strides, strict=True)
    ]
    key: list[Any] = []
    order = []
    for axis, (start, length) in enumerate(zip(starts, shape, strict=True)):
        reaches = [row[axis] * (size - 1) for row, size in zip(steps, sizes, strict=True)]
        if start + sum(min(n, 0) for n in reaches) < 0:
            return None
        if start + sum(max(n, 0) for n in reaches) >= length:
            return None
        movers = [index for index in range(rank) if steps[index][axis]]
        order += movers
        if len(movers) == 1:
            step = steps[movers[0]][axis]
            stop = start + step * sizes[movers[0]]
            key.append(slice(start, stop if stop >= 0 else None, step))
        else:
            key.append(None if movers else start)
    is_slice = None not in key and len(set(order)) == len(order)
    while key and key[-1] == slice(0, shape[len(key) - 1], 1):
        key.pop()
    return _Route(shape, starts, steps, tuple(key) if is_slice else None, order)


def _unraveled(offset: int, shape: Ints) -> Ints:
    strides = whole(shape).strides
    return tuple([offset // n % size for n, size in zip(strides, shape, strict=True)])


def _indices(route: _Route, view: View) -> list[Tensor]:
    """Return an index for each axis of the storage, but for the last ones if they are whole."""
    count, rank = len(route.shape), len(view.shape)
    while count > 1 and rank and _is_whole(route, count - 1, rank - 1, view.shape[rank - 1]):
        count, rank = count - 1, rank - 1
    indices = []
    for axis in range(count):
        start = Linear(route.starts[axis])
        for shift, row in zip(view.shifts, route.steps[len(view.shape) :], strict=True):
            start += shift.position * row[axis]
        counts = np.zeros((), np.int64)
        for own, size in enumerate(view.shape[:rank]):
            step = route.steps[own][axis]
            if step or (size == 1 and not axis):
                counts = counts + (np.arange(size) * step).reshape(-1, *[1] * (rank - own - 1))
        if not start.terms:
            indices.append(un.asarray(counts + start.constant))
            continue
        # Under vmap, a lane that skips a step runs it all the same, with any index.
        first = un.clip(
            start.tensor(), -int(counts.min()), route.shape[axis] - 1 - int(counts.max())
        )
        indices.append(first + un.asarray(counts) if counts.ndim else first)
    return indices


def _is_whole(route: _Route, axis: int, own: int, size: int) -> bool:
    others = [row[axis] for index, row in enumerate(route.steps) if index != own]
    unit = tuple([int(index == axis and size > 1) for index in range(len(route.shape))])
    return size == route.shape[axis] and route.steps[own] == unit and not any(others)


def _repeats(route: _Route, view: View) -> bool:
    return any(size > 1 and axis not in route.order for axis, size in enumerate(view.shape))


def _reshaped(x: Tensor, shape: Ints) -> Tensor:
    return x if x.shape == shape else un.reshape(x, shape)


def _broadcast(x: Tensor, shape: Ints) -> Tensor:
    return x if x.shape == shape else un.broadcast_to(x, shape)
