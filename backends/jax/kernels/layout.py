"""Ops that rearrange elements, or read and write some of them."""

from math import prod
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from .wrappers import Ints, Kernel, in_float32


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


def scatter(x: Array, values: Array, *indices: Array) -> Array:
    if not values.size:
        return x
    indices = tuple(jnp.broadcast_arrays(*indices))
    if indices[0].size > 1:
        # XLA does not say which value stays where an index repeats: send all but the last outside.
        tickets = jnp.arange(prod(indices[0].shape)).reshape(indices[0].shape)
        last = jnp.zeros(x.shape[: len(indices)], tickets.dtype).at[indices].max(tickets)
        indices = (jnp.where(last[indices] == tickets, indices[0], len(x)), *indices[1:])
    return x.at[indices].set(values, mode="drop", wrap_negative_indices=False)


def scatter_add(x: Array, values: Array, *indices: Array) -> Array:
    if not values.size:
        return x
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
    "scatter_add": in_float32(scatter_add),
}
