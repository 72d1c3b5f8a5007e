"""The random generator, in place on unsigned 32-bit halves."""

from math import prod

import numpy as np

from ..._shared.kernels import PARITY, ROTATIONS
from ..._shared.types import Array
from .wrappers import Ints, Kernel

_BLOCK = 1 << 15  # a block goes through 110 passes, so it should stay in the cache
_SHIFTS = [[(np.uint32(n), np.uint32(32 - n)) for n in rotations] for rotations in ROTATIONS]


def random_bits(key: Array, *, shape: Ints) -> Array:
    first, second = key.astype(np.uint32)
    keys = first, second, first ^ second ^ PARITY
    words = np.arange(prod(shape), dtype=np.int64)
    for start in range(0, words.size, _BLOCK):
        block = words[start : start + _BLOCK]
        a, b = (block >> 32).astype(np.uint32) + first, block.astype(np.uint32) + second
        wrapped = np.empty_like(b)
        for count, shifts in enumerate(_SHIFTS, 1):
            for left, right in shifts:
                a += b
                np.right_shift(b, right, wrapped)
                b <<= left
                b |= wrapped
                b ^= a
            a += keys[count % 3]
            b += keys[(count + 1) % 3] + count
        np.bitwise_or(a.astype(np.int64) << 32, b, block)
    return words.reshape(shape)


KERNELS: dict[str, Kernel] = {"random_bits": random_bits}
