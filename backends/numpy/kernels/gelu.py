"""The Gaussian error linear unit and its derivative, in blocks that stay in the cache.

Both come from the lower tail, where no digit is lost: `gelu(a) = a + gelu(-a)`.
"""

from functools import partial
from math import pi, sqrt
from typing import Any

import numpy as np

from ..._shared.normal_tail import tail_over_bell
from ..._shared.types import Array
from . import quick
from .blocks import BLOCK, by_blocks
from .special import MIN_SIZE_FOR_PASSES, ndtr
from .wrappers import Kernel

_LINEAR = 2 * sqrt(2 / pi)
_CUBIC = 0.044715 * _LINEAR
_FAR = 40  # beyond it either tail is 0, and clipping there keeps infinity out of the products


def _bell(a: Array) -> Any:
    return np.exp(-0.5 * np.square(a))


def _is_many_singles(a: Array) -> bool:
    return a.dtype == np.float32 and a.size >= MIN_SIZE_FOR_PASSES


def _gelu(approximate: bool, x: Array) -> Any:
    a = quick.clip(quick.absolute(x), 0, _FAR)
    if approximate:
        odds = np.exp(a * (-_LINEAR - _CUBIC * np.square(a)))
        gate = odds / (1 + odds)
    else:
        gate = _bell(a) * tail_over_bell(a) if _is_many_singles(a) else ndtr(quick.negative(a))
    return quick.subtract(quick.clip(x, 0, np.inf), quick.multiply(gate, a))


def _slope(approximate: bool, x: Array) -> Any:
    a = quick.clip(quick.absolute(x), 0, _FAR)
    if approximate:
        square = np.square(a)
        odds = np.exp(a * (-_LINEAR - _CUBIC * square))
        total = 1 + odds
        lower = odds / total * (1 - a * (_LINEAR + 3 * _CUBIC * square) / total)
    elif _is_many_singles(a):
        lower = _bell(a) * (tail_over_bell(a) - a * (1 / sqrt(2 * pi)))
    else:
        lower = ndtr(-a) - _bell(a) * a * (1 / sqrt(2 * pi))
    # That is `lower` or `1 - lower`, but `where` would mispredict at each element.
    return lower + (x > 0) * (1 - 2 * lower)


def _in_blocks(compute: Kernel, x: Array, *, approximate: bool) -> Any:
    if x.size <= BLOCK:
        return compute(approximate, x)
    return by_blocks(partial(compute, approximate), x.dtype, x)


KERNELS: dict[str, Kernel] = {
    "gelu": partial(_in_blocks, _gelu),
    "gelu_slope": partial(_in_blocks, _slope),
}
