"""Running a NumPy kernel from inside an XLA executable."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from unified import BackendError, TensorSpec
from unified.extend import BoundedCache

from .._shared.types import Shaped

# JAX would replace an exception with one of its own, so a callback files it here under a ticket.
# Only the first failure of a call is collected, hence the bound.
_errors: BoundedCache[list[BaseException]] = BoundedCache(64)
_tickets = itertools.cycle(range(1, 1 << 16))


def call_on_host(
    kernel: Callable[..., Any],
    inputs: Sequence[jax.Array],
    attrs: Mapping[str, Any],
    outputs: Sequence[Shaped],
) -> tuple[list[jax.Array], jax.Array]:
    """Return the kernel's outputs, and a ticket for `take_error`, which is 0 if it succeeded.

    All data crosses as bytes: the callback may run on a thread where JAX narrows 64-bit arrays.
    """
    layouts = [(x.shape, x.dtype) for x in inputs]
    sizes = [prod(x.shape) * x.dtype.itemsize for x in outputs]

    def callback(*buffers: Any) -> tuple[Any, ...]:
        try:
            arrays = [
                np.array(buffer).view(dtype).reshape(shape)
                for buffer, (shape, dtype) in zip(buffers, layouts, strict=True)
            ]
            results = [np.ravel(x).view(np.uint8) for x in kernel(*arrays, **attrs)]
            ticket = 0
        except BaseException as error:
            results, ticket = [np.zeros(size, np.uint8) for size in sizes], next(_tickets)
            _errors.put(ticket, [error])
        return *results, np.int32(ticket)

    specs = [jax.ShapeDtypeStruct((size,), np.uint8) for size in sizes]
    ticket_spec = jax.ShapeDtypeStruct((), np.int32)
    *results, ticket = jax.pure_callback(callback, (*specs, ticket_spec), *map(_to_bytes, inputs))
    return [_from_bytes(x, like) for x, like in zip(results, outputs, strict=True)], ticket


def take_error(ticket: int) -> BaseException:
    """Return the exception that a callback filed, and let go of it."""
    filed = _errors.get(ticket)
    if not filed:  # of several processes, XLA runs a callback in the first alone
        return BackendError("a NumPy kernel failed on rank 0, which has the error.")
    return filed.pop()


def _to_bytes(x: jax.Array) -> jax.Array:
    if x.dtype.kind == "c":
        x = jnp.stack([x.real, x.imag], -1)
    return (
        x.astype(np.uint8) if x.dtype == bool else lax.bitcast_convert_type(x, np.uint8)
    ).ravel()


def _from_bytes(data: jax.Array, like: Shaped) -> jax.Array:
    if like.dtype == bool:
        return data.reshape(like.shape) != 0
    if like.dtype.kind == "c":
        parts = _from_bytes(data, TensorSpec((*like.shape, 2), np.finfo(like.dtype).dtype))
        return lax.complex(parts[..., 0], parts[..., 1])
    width = (like.dtype.itemsize,) if like.dtype.itemsize > 1 else ()
    return lax.bitcast_convert_type(data.reshape(like.shape + width), like.dtype)
