"""The random generator, on unsigned 32-bit halves. `jax.random` would depend on JAX's settings."""

from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..._shared.random import ANGLE_PER_UNIT, box_muller, split_float, threefry
from .elementwise import divide
from .wrappers import Ints, Kernel, broadcasting


def random_bits(key: Array, *, shape: Ints) -> Array:
    place = lax.iota(np.int64, prod(shape))
    halves = (place >> 32).astype(np.uint32), place.astype(np.uint32)
    a, b = threefry(halves, key.astype(np.uint32), lambda x, n: (x << n) | (x >> (32 - n)))
    words: Array = (a.astype(np.int64) << 32) | b.astype(np.int64)
    return words.reshape(shape)


def normal_from_bits(radial: Array, angular: Array) -> Any:
    """XLA makes one or two loops of this, and dozens of the composition."""
    whole = (((radial >> 11) & (2**53 - 1)) | 1).astype(np.float64)
    bits, exponent = split_float(lax.bitcast_convert_type(whole, np.int64))
    half_angle = ((angular >> 11) | 1).astype(np.float64) * ANGLE_PER_UNIT
    mantissa = lax.bitcast_convert_type(bits, np.float64)
    return box_muller(mantissa, exponent.astype(np.float64), half_angle, _divide, lax.sqrt)


def _divide(x: Any, y: Any) -> Array:
    return divide(*jnp.broadcast_arrays(x, y))


KERNELS: dict[str, Kernel] = {
    "random_bits": random_bits,
    "normal_from_bits": broadcasting(normal_from_bits),
}
