"""The random generator, in place on unsigned 32-bit halves, and its normal variables."""

from math import prod
from typing import Any

import numpy as np

from ..._shared.random import ANGLE_PER_UNIT, box_muller, split_float, threefry
from ..._shared.types import Array
from .blocks import by_blocks
from .wrappers import Ints, Kernel

_BLOCK = 1 << 16  # it goes through 110 passes, so it should stay in the cache. It divides 2**32
_SHIFTS = [np.array(n, np.uint32) for n in range(32)]  # a ufunc takes these quicker than scalars
_HIGH = int(np.little_endian)


def random_bits(key: Array, *, shape: Ints) -> Array:
    key = key.astype(np.uint32)
    words = np.empty(shape, np.int64)
    halves = words.reshape(-1, 1).view(np.uint32)
    counts = np.arange(min(prod(shape), _BLOCK), dtype=np.uint32)
    spare = np.empty((3, len(counts)), np.uint32)

    def rotated(x: Array, count: int) -> Array:
        np.right_shift(x, _SHIFTS[32 - count], wrapped)
        np.left_shift(x, _SHIFTS[count], x)
        x |= wrapped
        return x

    for start in range(0, words.size, _BLOCK):
        block = halves[start : start + _BLOCK]
        a, b, wrapped = spare[:, : len(block)]
        a[...] = start >> 32
        np.add(counts[: len(b)], start & 0xFFFFFFFF, b)
        block[:, _HIGH], block[:, 1 - _HIGH] = threefry((a, b), key, rotated)
    return words


def _normal(radial: Array, angular: Array) -> Any:
    whole = ((radial.view(np.uint64) >> 11) | 1).view(np.int64).astype(np.float64)
    bits, exponent = split_float(whole.view(np.int64))
    half_angle = ((angular >> 11) | 1).astype(np.float64) * ANGLE_PER_UNIT
    mantissa = bits.view(np.float64)
    return box_muller(mantissa, exponent.astype(np.float64), half_angle, np.divide, np.sqrt)


KERNELS: dict[str, Kernel] = {
    "random_bits": random_bits,
    "normal_from_bits": lambda radial, angular: by_blocks(_normal, np.float64, radial, angular),
}
