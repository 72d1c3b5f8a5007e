"""Convolutions with one filter for each channel, which copy no window.

With the channels last in memory, `einsum` runs along them in vectors. Their matrix products would
have a single row.
"""

from math import prod

import numpy as np

from ..._shared.types import Array
from .sums import sum_
from .windows import windows_of
from .wrappers import Ints

_MIN_CHANNELS = 64
_MIN_READS = 5  # of each element
_MAX_TERMS_IN_TURN = 1024


def suits(x: Array, filters: int, window: Ints, stride: Ints, groups: int) -> bool:
    """Tell whether a convolution of `x` is depthwise, and repays moving the channels."""
    is_depthwise = _MIN_CHANNELS <= groups == filters == x.shape[1] and x.dtype.kind == "f"
    return is_depthwise and prod(window) >= _MIN_READS * prod(stride)


def _channels_last(x: Array) -> Array:
    """Return the same array, with its second axis running fastest in memory."""
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)


def conv(x: Array, weight: Array, stride: Ints, dilation: Ints) -> Array:
    taps, places = "ijk"[: len(stride)], "uvw"[: len(stride)]
    windows = windows_of(_channels_last(x), weight.shape[2:], stride, dilation)
    filters = _channels_last(weight.swapaxes(0, 1))[0]
    y: Array = np.einsum(f"{taps}nc{places},c{taps}->n{places}c", windows, filters)
    return np.moveaxis(y, -1, 1)


def conv_weight(x: Array, y: Array, window: Ints, stride: Ints, dilation: Ints) -> Array:
    """`einsum` adds in turn, and so would drift. It only takes runs along the last axis."""
    taps, places = "ijk"[: len(stride)], "uvw"[: len(stride)]
    windows, y = windows_of(_channels_last(x), window, stride, dilation), _channels_last(y)
    subscripts = f"{taps}nc{places},nc{places}->n{places[:-1]}{taps}c"
    total = np.zeros((*window, x.shape[1]))
    for first in range(0, y.shape[-1], _MAX_TERMS_IN_TURN):
        run = slice(first, first + _MAX_TERMS_IN_TURN)
        sums = np.einsum(subscripts, windows[..., run], y[..., run])
        total += sum_(sums, axis=tuple(range(len(places))), keepdims=False)
    return np.moveaxis(total, -1, 0)[:, None].astype(x.dtype, "C")
