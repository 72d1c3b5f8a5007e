"""Ops that rearrange elements, or read and write some of them."""

from math import prod

import numpy as np

from ..._shared.kernels import MAX_TERMS_IN_TURN, is_half, scatter_may_drift, widest
from ..._shared.types import Array
from .wrappers import Ints, Kernel


def window_of(start: Ints, stop: Ints, step: Ints) -> tuple[slice, ...]:
    return tuple(map(slice, start, stop, step))


def broadcast_to(x: Array, *, shape: Ints) -> Array:
    if not x.flags.c_contiguous or not x.size or x.dtype.kind == "V":
        return np.broadcast_to(x, shape)
    # The same view, in a third of the time.
    steps = [0 if size == 1 else step for size, step in zip(x.shape, x.strides, strict=True)]
    return np.ndarray(shape, x.dtype, x, 0, [0] * (len(shape) - x.ndim) + steps)


def slice_(x: Array, *, start: Ints, stop: Ints, step: Ints) -> Array:
    view: Array = x[window_of(start, stop, step)]
    return view.copy() if copies_slice(x.nbytes, view.nbytes) else view


def copies_slice(whole_bytes: int, part_bytes: int) -> bool:
    """A view would keep all of a large array alive, and from being updated in place."""
    return whole_bytes >= max(16 * part_bytes, 1 << 15)


def writable_copy(x: Array) -> Array:
    """Gradients start from zeros, and the system gives those without writing them."""
    is_repeated = x.size > 1 and not any(x.strides)
    is_zero = is_repeated and not any(x.flat[0].tobytes())
    return np.zeros(x.shape, x.dtype) if is_zero else x.copy()


def update_slice(
    x: Array, values: Array, *, start: Ints, stop: Ints, step: Ints, out: Array | None = None
) -> Array:
    result = x if out is x else writable_copy(x)
    result[window_of(start, stop, step)] = values
    return result


def scatter(x: Array, values: Array, *indices: Array, out: Array | None = None) -> Array:
    result = x if out is x else x.copy()
    if any(index.size > 1 for index in indices):
        # NumPy assigns in memory order. Flat, that is the order in which the last value must stay.
        indices = tuple(index.ravel() for index in np.broadcast_arrays(*indices))
        values = np.ascontiguousarray(values).reshape(len(indices[0]), *x.shape[len(indices) :])
    result[indices] = values
    return result


def scatter_add(x: Array, values: Array, *indices: Array, out: Array | None = None) -> Array:
    if is_half(x.dtype):  # sums accumulate in float32
        wide = scatter_add(x.astype(np.float32), values.astype(np.float32), *indices)
        return wide.astype(x.dtype)
    result = x if out is x else writable_copy(x)
    if values.size > MAX_TERMS_IN_TURN and _may_drift(x, values, indices):
        wide = x.astype(widest(x.dtype))
        np.add.at(wide, indices, values.astype(wide.dtype))
        result[...] = wide
    else:
        np.add.at(result, indices, values)
    return result


def _may_drift(x: Array, values: Array, indices: tuple[Array, ...]) -> bool:
    row = prod(x.shape[len(indices) :])
    return scatter_may_drift(x.dtype, x.size, values.size // row, row)


KERNELS: dict[str, Kernel] = {
    "reshape": lambda x, *, shape: x.reshape(shape),
    "permute_dims": lambda x, *, axes: x.transpose(axes),
    "broadcast_to": broadcast_to,
    "flip": lambda x, *, axis: np.flip(x, axis),
    "concat": lambda *parts, axis: np.concatenate(parts, axis),
    "slice": slice_,
    "update_slice": update_slice,
    "gather": lambda x, *indices: x[indices],
    "scatter": scatter,
    "scatter_add": scatter_add,
}
