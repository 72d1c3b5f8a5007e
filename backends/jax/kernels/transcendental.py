"""Elementwise functions of floats."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .wrappers import Kernel, broadcasting, in_float32, opaque


def log1p(x: Array) -> Array:
    # XLA's float64 is off by up to 120 units in the last place near -0.4.
    return (
        jnp.where(x < -0.3, jnp.log(1 + x), jnp.log1p(x)) if x.dtype == np.float64 else jnp.log1p(x)
    )


def tanh_slope(x: Array) -> Array:
    # With no division, XLA fuses it into the product that follows; tanh(x) is the forward pass's.
    return jnp.exp(-2 * jnp.abs(x)) * jnp.square(1 + jnp.abs(jnp.tanh(x)))


KERNELS: dict[str, Kernel] = {
    "exp": jnp.exp,
    "log": lambda x: jnp.log(opaque(x)),  # not log(exp(x)) = x, nor log(x**y) = y * log(x)
    "log1p": log1p,
    "sqrt": lambda x: jnp.sqrt(opaque(x)),  # not sqrt(x * x) = abs(x)
    "sin": jnp.sin,
    "cos": jnp.cos,
    "tanh": jnp.tanh,
    "expm1": in_float32(jnp.expm1),
    "log2": in_float32(jnp.log2),
    "log10": in_float32(jnp.log10),
    "tan": in_float32(jnp.tan),
    "asin": in_float32(jnp.asin),
    "acos": in_float32(jnp.acos),
    "atan": in_float32(jnp.atan),
    "sinh": in_float32(jnp.sinh),
    "cosh": in_float32(jnp.cosh),
    "asinh": in_float32(jnp.asinh),
    "acosh": in_float32(jnp.acosh),
    "atanh": in_float32(jnp.atanh),
    "atan2": broadcasting(in_float32(lax.atan2)),
    # Compositions
    "tanh_slope": in_float32(tanh_slope),
}
