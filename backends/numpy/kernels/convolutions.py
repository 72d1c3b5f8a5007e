"""Convolutions, each as a product with the matrix of all windows."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from ..._shared.types import Array
from . import depthwise
from .elementwise import has_nan
from .products import matmul_no_nan
from .windows import add_windows, places, windows_of
from .wrappers import Ints, Kernel

# The windows of a convolution are copied out a few samples at a time, so that they stay in cache.
_CHUNK_BYTES = 1 << 21
_MAX_FILTERS_TO_GATHER = 4  # in a group: their products are too thin to repay scattering them


def _chunks(y: Array, weight_shape: Ints, groups: int) -> list[slice]:
    per_sample = groups * prod(weight_shape[1:]) * prod(y.shape[2:]) * y.itemsize
    step = max(_CHUNK_BYTES // max(per_sample, 1), 1)
    return [slice(start, start + step) for start in range(0, len(y), step)]


def _matrices(x: Array, groups: int, row_axes: int = 1) -> Array:
    """Return a matrix per group, whose rows are the first `row_axes` axes of `x`."""
    rows = len(x) // groups * prod(x.shape[1:row_axes])
    return np.ascontiguousarray(x).reshape(groups, rows, prod(x.shape[row_axes:]))


def _columns(x: Array, window: Ints, stride: Ints, dilation: Ints, groups: int) -> Array:
    ndim = len(window)
    windows = windows_of(x, window, stride, dilation)
    return _matrices(np.moveaxis(windows, ndim + 1, 0), groups, ndim + 1)


def _stands(multiply: Kernel, plain: Array) -> bool:
    """Tell whether a sum of plain products is also what `multiply` would give."""
    return multiply is not matmul_no_nan or not has_nan(plain)


def conv(
    multiply: Kernel, x: Array, weight: Array, *, stride: Ints, dilation: Ints, groups: int
) -> Array:
    if depthwise.suits(x, len(weight), weight.shape[2:], stride, groups):
        y = depthwise.conv(x, weight, stride, dilation)
        if _stands(multiply, y):
            return y
    window, filters = weight.shape[2:], _matrices(weight, groups)
    counts = places(x.shape[2:], window, stride, dilation)
    y = np.empty((len(x), len(weight), *counts), x.dtype)
    for chunk in _chunks(y, weight.shape, groups):
        target = y[chunk].swapaxes(0, 1)
        product = multiply(filters, _columns(x[chunk], window, stride, dilation, groups))
        target[...] = product.reshape(target.shape)
    return y


def conv_transpose(
    multiply: Kernel,
    y: Array,
    weight: Array,
    *,
    sizes: Ints,
    stride: Ints,
    dilation: Ints,
    groups: int,
) -> Array:
    channels, filters = weight.shape[1] * groups, _matrices(weight, groups).mT
    is_thin = 0 < len(weight) <= _MAX_FILTERS_TO_GATHER * groups and max(dilation) == 1
    if is_thin and np.isfinite(weight).all():  # or the added zeros would make NaN
        return _gathered(multiply, y, weight, (len(y), channels, *sizes), stride, groups)
    x = np.zeros((len(y), channels, *sizes), y.dtype)
    for chunk in _chunks(y, weight.shape, groups):
        part = y[chunk].swapaxes(0, 1)
        columns = multiply(filters, _matrices(part, groups))
        windows = columns.reshape(channels, *weight.shape[2:], *part.shape[1:])
        add_windows(x[chunk], np.moveaxis(windows, 0, len(sizes) + 1), stride, dilation)
    return x


def _gathered(
    multiply: Kernel, y: Array, weight: Array, shape: Ints, stride: Ints, groups: int
) -> Array:
    """The result's elements that are whole strides apart are a convolution of `y`, padded."""
    x, window, ones = np.zeros(shape, y.dtype), weight.shape[2:], (1,) * len(stride)
    by_group = weight.reshape(groups, len(weight) // groups, *weight.shape[1:])
    turned = by_group.swapaxes(1, 2).reshape(x.shape[1], len(weight) // groups, *window)
    for start in np.ndindex(*map(min, stride, window)):
        phase: Any = (..., *[slice(first, None, n) for first, n in zip(start, stride, strict=True)])
        own = np.flip(turned[phase], tuple(range(2, weight.ndim)))
        padded = np.pad(y, [(0, 0), (0, 0), *[(size - 1, size - 1) for size in own.shape[2:]]])
        part = conv(multiply, padded, own, stride=ones, dilation=ones, groups=groups)
        if stride == ones:
            return part
        x[phase][*map(slice, part.shape)] = part
    return x


def conv_weight(
    multiply: Kernel, x: Array, y: Array, *, window: Ints, stride: Ints, dilation: Ints, groups: int
) -> Array:
    if depthwise.suits(x, y.shape[1], window, stride, groups):
        weight = depthwise.conv_weight(x, y, window, stride, dilation)
        if _stands(multiply, weight):
            return weight
    weight = np.zeros((y.shape[1], x.shape[1] // groups, *window), x.dtype)
    for chunk in _chunks(y, weight.shape, groups):
        columns = _columns(x[chunk], window, stride, dilation, groups)
        rows = _matrices(y[chunk].swapaxes(0, 1), groups)
        weight += multiply(rows, columns.mT).reshape(weight.shape)
    return weight


KERNELS: dict[str, Kernel] = {
    "conv": partial(conv, np.matmul),
    "conv_transpose": partial(conv_transpose, np.matmul),
    "conv_weight": partial(conv_weight, np.matmul),
    "conv_no_nan": partial(conv, matmul_no_nan),
    "conv_transpose_no_nan": partial(conv_transpose, matmul_no_nan),
    "conv_weight_no_nan": partial(conv_weight, matmul_no_nan),
}
