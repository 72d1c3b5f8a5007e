"""Ops that combine or order the elements along axes."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .wrappers import Ints, Kernel, accumulator, is_float, precision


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


KERNELS: dict[str, Kernel] = {
    "sum": lambda x, *, axis, keepdims: jnp.sum(x, axis, x.dtype, keepdims=keepdims),
    "max": _keeping_nan(jnp.max),
    "min": _keeping_nan(jnp.min),
    "argmax": lambda x, *, axis: lax.argmax(x, axis, np.int64),
    "argmin": lambda x, *, axis: lax.argmin(x, axis, np.int64),
    "matmul": matmul,
    "prod": lambda x, *, axis, keepdims: jnp.prod(x, axis, x.dtype, keepdims=keepdims),
    "cumulative_sum": lambda x, *, axis: lax.cumsum(x, axis),
    "cumulative_prod": lambda x, *, axis: lax.cumprod(x, axis),
    "argsort": lambda x, *, axis: jnp.argsort(x, axis, stable=True).astype(np.int64),
}
