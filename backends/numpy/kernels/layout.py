"""Ops that rearrange elements, or read and write some of them."""

import numpy as np

from unified._interface.dtypes import Array, is_half

from .wrappers import Ints, Kernel


def _window(start: Ints, stop: Ints, step: Ints) -> tuple[slice, ...]:
    return tuple(map(slice, start, stop, step))


def update_slice(
    x: Array, values: Array, *, start: Ints, stop: Ints, step: Ints, out: Array | None = None
) -> Array:
    result = x if out is x else x.copy()
    result[_window(start, stop, step)] = values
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
    result = x if out is x else x.copy()
    np.add.at(result, indices, values)
    return result


KERNELS: dict[str, Kernel] = {
    "reshape": lambda x, *, shape: x.reshape(shape),
    "permute_dims": lambda x, *, axes: x.transpose(axes),
    "broadcast_to": lambda x, *, shape: np.broadcast_to(x, shape),
    "flip": lambda x, *, axis: np.flip(x, axis),
    "concat": lambda *parts, axis: np.concatenate(parts, axis),
    "slice": lambda x, *, start, stop, step: x[_window(start, stop, step)],
    "update_slice": update_slice,
    "gather": lambda x, *indices: x[indices],
    "scatter": scatter,
    "scatter_add": scatter_add,
}
