"""Ops that combine or order the elements along axes."""

from math import prod

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..._shared.kernels import MAX_TERMS_IN_TURN, is_single, widest
from .wrappers import Ints, Kernel, accumulator, is_float, precision

_BITS_PER_ROUND = 22  # float32 holds them exactly

PLAIN_EXTREMA: dict[str, Kernel] = {"max": jnp.max, "min": jnp.min}  # for arrays without NaN


def _keeping_nan(reduction: Kernel) -> Kernel:
    """XLA's max and min lose NaN from 4,096 elements up."""

    def reduce(x: Array, *, axis: Ints, keepdims: bool) -> Array:
        result: Array = reduction(x, axis, keepdims=keepdims)
        if not is_float(x):
            return result
        total = jnp.sum(lax.abs(x), axis, keepdims=keepdims)  # quicker than `any`, also to compile
        return lax.select(lax.ne(total, total), total, result)

    return reduce


def matmul(a: Array, b: Array) -> Array:
    if a.ndim != b.ndim:
        ndim = max(a.ndim, b.ndim)
        a, b = (x.reshape((1,) * (ndim - x.ndim) + x.shape) for x in (a, b))
    total = jnp.matmul(a, b, precision=precision(), preferred_element_type=accumulator(a))
    return total.astype(a.dtype)


def sum_(x: Array, *, axis: Ints, keepdims: bool) -> Array:
    """If an axis that stays lies between those of a sum, XLA adds the outer ones in turn."""
    outer = [
        x.shape[index]
        for place, index in enumerate(axis, 1)
        if axis[-1] - index > len(axis) - place
    ]
    if is_single(x.dtype) and prod(outer) > MAX_TERMS_IN_TURN:
        inner = jnp.sum(x, axis[len(outer) :], keepdims=True)
        return jnp.sum(inner.astype(widest(x.dtype)), axis, keepdims=keepdims).astype(x.dtype)
    return jnp.sum(x, axis, x.dtype, keepdims=keepdims)


def top_indices(x: Array, *, k: int, axis: int) -> Array:
    """XLA finds the greatest without a sort only in float32, so wider keys take several rounds."""
    rows = jnp.moveaxis(x, axis, -1)
    if is_float(x):  # XLA's order tells the signs of zeros and of NaN apart
        rows = jnp.where(rows != rows, np.nan, jnp.where(rows == 0, 0, rows))
    if x.dtype.itemsize <= 2 or x.dtype == np.float32 or not k or not x.size:
        indices = lax.top_k(rows.astype(np.float32), k)[1]
    else:
        keys = _as_unsigned(rows)
        places = lax.rev(_greatest_keys(keys, k).sort(), [x.ndim - 1])
        order = jnp.argsort(jnp.take_along_axis(keys, places, -1), stable=True)
        indices = lax.rev(jnp.take_along_axis(places, order, -1), [x.ndim - 1])
    return jnp.moveaxis(indices.astype(np.int64), -1, axis)


def _as_unsigned(x: Array) -> Array:
    """Return unsigned integers that are in the order of `x`."""
    bits = lax.bitcast_convert_type(x, f"uint{8 * x.dtype.itemsize}")
    sign = bits.dtype.type(1 << (8 * x.dtype.itemsize - 1))
    if is_float(x):
        return jnp.where(bits >= sign, ~bits, bits | sign)
    return bits ^ sign if x.dtype.kind == "i" else bits


def _greatest_keys(keys: Array, k: int) -> Array:
    """Return where the greatest are. Each round decides what it can by some more bits."""
    ranks = least = jnp.zeros(keys.shape, np.float32)
    for shift in reversed(range(0, 8 * keys.dtype.itemsize, _BITS_PER_ROUND)):
        digits = ((keys >> shift) & ((1 << _BITS_PER_ROUND) - 1)).astype(np.float32)
        ranks = jnp.where(ranks == least, digits, jnp.where(ranks > least, np.inf, -np.inf))
        greatest, places = lax.top_k(ranks, k)
        least = jnp.broadcast_to(greatest.min(-1, keepdims=True), keys.shape)  # a slice would sort
    return places


KERNELS: dict[str, Kernel] = {
    "sum": sum_,
    "max": _keeping_nan(jnp.max),
    "min": _keeping_nan(jnp.min),
    "argmax": lambda x, *, axis: lax.argmax(x, axis, np.int64),
    "argmin": lambda x, *, axis: lax.argmin(x, axis, np.int64),
    "matmul": matmul,
    "prod": lambda x, *, axis, keepdims: jnp.prod(x, axis, x.dtype, keepdims=keepdims),
    "cumulative_sum": lambda x, *, axis: lax.cumsum(x, axis),
    "cumulative_prod": lambda x, *, axis: lax.cumprod(x, axis),
    "argsort": lambda x, *, axis: jnp.argsort(x, axis, stable=True).astype(np.int64),
    "top_indices": top_indices,
}
