"""The random generator, on unsigned 32-bit halves. `jax.random` would depend on JAX's settings."""

from math import prod

import numpy as np
from jax import Array, lax

from ..._shared.kernels import PARITY, ROTATIONS
from .wrappers import Ints, Kernel


def random_bits(key: Array, *, shape: Ints) -> Array:
    first, second = key.astype(np.uint32)
    keys = first, second, first ^ second ^ PARITY
    place = lax.iota(np.int64, prod(shape))
    a, b = (place >> 32).astype(np.uint32) + first, place.astype(np.uint32) + second
    for count, rotations in enumerate(ROTATIONS, 1):
        for rotation in rotations:
            a = a + b
            b = ((b << rotation) | (b >> (32 - rotation))) ^ a
        a, b = a + keys[count % 3], b + (keys[(count + 1) % 3] + count)
    words: Array = (a.astype(np.int64) << 32) | b.astype(np.int64)
    return words.reshape(shape)


KERNELS: dict[str, Kernel] = {"random_bits": random_bits}
