"""Convolutions with few channels in a group, such as depthwise ones, as sums of shifted slices.

On a CPU, XLA's own take 20 to 100 times as long. Each `weight` here has the axes (group, filter,
channel, *window), and each input has (sample, group, channel or filter, *sizes).
"""

from functools import reduce
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .taps import MAX_TAPS, are_few, folded, taps_of
from .wrappers import Ints, broadcasting

_MAX_CHANNELS = 4
_times = broadcasting(lax.mul)


def suits(x: Array, weight_shape: Ints, stride: Ints, groups: int) -> bool:
    """Tell whether a convolution with the operand `x` is better spelled out."""
    filters, share, *window = weight_shape
    if groups == 1 or not x.size * filters * share or x.dtype not in (np.float32, np.float64):
        return False
    most = max(filters // groups, share)
    return most <= _MAX_CHANNELS and most * prod(window) <= MAX_TAPS and are_few((1,), stride)


def conv(x: Array, weight: Array, *, stride: Ints, dilation: Ints) -> Array:
    window = weight.shape[3:]
    taps = taps_of(x, window, stride, dilation)
    terms = [
        _times(values[:, :, channel, None], _spread(weight[:, :, channel, *tap], len(window)))
        for tap, values in zip(np.ndindex(window), taps, strict=True)
        for channel in range(weight.shape[2])
    ]
    return lax.collapse(reduce(lax.add, terms), 1, 3)


def conv_transpose(y: Array, weight: Array, *, sizes: Ints, stride: Ints, dilation: Ints) -> Array:
    """Each product is padded, rather than `y`, so that no added zero meets an infinite weight."""
    window, filters = weight.shape[3:], range(weight.shape[1])

    def term(tap: Ints, filter: int) -> Any:
        return _times(y[:, :, filter, None], _spread(weight[:, filter, :, *tap], len(window)))

    taps = [reduce(lax.add, [term(tap, i) for i in filters]) for tap in np.ndindex(window)]
    return lax.collapse(folded(taps, window, sizes, stride, dilation), 1, 3)


def conv_weight(x: Array, y: Array, *, window: Ints, stride: Ints, dilation: Ints) -> Array:
    """One reduction takes all taps in one pass. It adds in turn, so float32 would drift."""
    terms = [
        _times(values[:, :, None], y[:, :, :, None]).astype(np.float64)
        for values in taps_of(x, window, stride, dilation)
    ]
    summed = (0, *range(4, 4 + len(window)))
    zeros = [np.float64(0)] * len(terms)
    sums = lax.reduce(terms, zeros, lambda a, b: list(map(lax.add, a, b)), summed)
    return jnp.stack(sums, -1).astype(x.dtype).reshape(-1, x.shape[2], *window)


def _spread(x: Array, ndim: int) -> Array:
    return x.reshape(*x.shape, *[1] * ndim)
