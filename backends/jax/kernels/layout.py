"""Ops that rearrange elements, or read and write some of them."""

from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..._shared.kernels import is_half, scatter_may_drift, widest
from .wrappers import Ints, Kernel

# Repeated indices are found in the way that takes the least time, whatever the size of the array.
_MAX_COMPARED_IN_PAIRS = 64
_MAX_TABLE_PER_INDEX = 256


def slice_from(x: Array, start: Array, *, span: Ints, step: Ints) -> Array:
    """`slice`, with the start as an operand, so that one executable serves every position."""
    return lax.slice(lax.dynamic_slice(x, list(start), span), (0,) * x.ndim, span, step)


def update_slice_from(x: Array, values: Array, start: Any, *, span: Ints, step: Ints) -> Array:
    """`update_slice`, with the start as an operand."""
    if not values.size:
        return x
    if max(step, default=1) > 1:
        strided = tuple(slice(None, None, stride) for stride in step)
        values = lax.dynamic_slice(x, list(start), span).at[strided].set(values)
    return lax.dynamic_update_slice(x, values, list(start), allow_negative_indices=False)


def update_slice(x: Array, values: Array, *, start: Ints, stop: Ints, step: Ints) -> Array:
    return update_slice_from(x, values, start, span=spans(start, stop), step=step)


def spans(start: Ints, stop: Ints) -> Ints:
    return tuple([end - first for first, end in zip(start, stop, strict=True)])


def gather(x: Array, *indices: Array) -> Array:
    indices = tuple(jnp.broadcast_arrays(*indices))
    if not x.size:
        return jnp.zeros(indices[0].shape + x.shape[len(indices) :], x.dtype)
    return x.at[indices].get(mode="clip", wrap_negative_indices=False)


def scatter(x: Array, values: Array, *indices: Array, may_repeat: Ints | None = None) -> Array:
    """`may_repeat` lists the indices that tell whether an element repeats; by default, all."""
    if not values.size:
        return x
    axes = range(len(indices)) if may_repeat is None else may_repeat
    if any(indices[axis].size > 1 for axis in axes):
        # XLA does not say which value stays where an index repeats: send all but the last outside.
        stays = _is_last([indices[axis] for axis in axes], [x.shape[axis] for axis in axes])
        stays, first = jnp.broadcast_arrays(stays, indices[0])
        indices = (jnp.where(stays, first, len(x)), *indices[1:])
    target = x.at[tuple(jnp.broadcast_arrays(*indices))]
    return target.set(values, mode="drop", wrap_negative_indices=False)


def _is_last(indices: list[Array], sizes: list[int]) -> Array:
    """Tell for each element of some indices whether no later one names the same place."""
    first, *others = jnp.broadcast_arrays(*indices)
    places = first.ravel()
    for index, size in zip(others, sizes[1:], strict=True):
        places = places * size + index.ravel()
    tickets = jnp.arange(places.size)
    if places.size <= _MAX_COMPARED_IN_PAIRS:
        is_later = tickets[None, :] > tickets[:, None]
        is_last = ~(is_later & (places[None, :] == places[:, None])).any(axis=1)
    elif prod(sizes) <= _MAX_TABLE_PER_INDEX * places.size:
        is_last = jnp.zeros(prod(sizes), tickets.dtype).at[places].max(tickets)[places] == tickets
    else:
        places, order = lax.sort((places, tickets), is_stable=True)
        ends_run = jnp.append(places[1:] != places[:-1], True)
        is_last = jnp.zeros(places.size, bool).at[order].set(ends_run)
    return is_last.reshape(first.shape)


def scatter_add(x: Array, values: Array, *indices: Array, may_repeat: Ints | None = None) -> Array:
    if not values.size:
        return x
    if is_half(x.dtype) and may_repeat != ():  # sums accumulate in float32
        wide = scatter_add(x.astype(np.float32), values.astype(np.float32), *indices)
        return wide.astype(x.dtype)
    row = prod(x.shape[len(indices) :])
    if may_repeat != () and scatter_may_drift(x.dtype, x.size, values.size // row, row):
        dtype = widest(x.dtype)
        return scatter_add(x.astype(dtype), values.astype(dtype), *indices).astype(x.dtype)
    target = x.at[tuple(jnp.broadcast_arrays(*indices))]
    return target.add(values, mode="drop", wrap_negative_indices=False)


KERNELS: dict[str, Kernel] = {
    "reshape": lambda x, *, shape: lax.reshape(x, shape),
    "permute_dims": lambda x, *, axes: lax.transpose(x, axes),
    "broadcast_to": lambda x, *, shape: jnp.broadcast_to(x, shape),
    "flip": lambda x, *, axis: lax.rev(x, axis),
    "concat": lambda *parts, axis: jnp.concatenate(parts, axis),
    "slice": lambda x, *, start, stop, step: lax.slice(x, start, stop, step),
    "update_slice": update_slice,
    "gather": gather,
    "scatter": scatter,
    "scatter_add": scatter_add,
}
