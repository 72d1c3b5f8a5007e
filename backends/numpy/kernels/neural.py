"""The ops of neural networks. A convolution is a product with the matrix of all windows."""

from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..._shared.kernels import spans
from ..._shared.types import Array
from .blocks import BLOCK, by_blocks
from .products import matmul_no_nan
from .sums import sum_
from .wrappers import Ints, Kernel, in_float32

# The windows of a convolution are copied out a few samples at a time, so that they stay in cache.
_CHUNK_BYTES = 1 << 21
_MAX_FILTERS_TO_GATHER = 4  # in a group: their products are too thin to repay scattering them


def relu(x: Array, out: Array | None = None) -> Array:
    result: Array = np.maximum(x, 0, out=out)
    return result


def sigmoid(x: Array) -> Any:
    return by_blocks(_sigmoid, x.dtype, x) if x.size > BLOCK else _sigmoid(x)


def _sigmoid(x: Array) -> Any:
    small = np.exp(-np.abs(x))
    return np.maximum(small, x >= 0) / (1 + small)  # `where` would mispredict at each element


def softmax(x: Array, *, axis: Ints) -> Array:
    if not x.size:
        return x.copy()
    weights = np.asarray(x - np.maximum.reduce(x, axis, keepdims=True))
    np.exp(weights, weights)
    weights /= sum_(weights, axis=axis, keepdims=True)
    return weights


def cross_entropy(logits: Array, labels: Array) -> Any:
    if not logits.size:
        return np.zeros(labels.shape, logits.dtype)
    table = logits.reshape(-1, logits.shape[-1])
    rows, peaks = np.arange(len(table)), table.argmax(1)
    shifted = table - table[rows, peaks, None]
    own = shifted[rows, labels.reshape(-1)]
    others = np.exp(shifted, shifted)
    others[rows, peaks] -= 1  # the maximum's term is kept apart for `log1p`
    return (np.log1p(sum_(others, axis=(1,), keepdims=False)) - own).reshape(labels.shape)


def max_pool(x: Array, *, window: Ints, stride: Ints, padding: Ints) -> Array:
    """One axis after the other, with no copy of the windows or of the padded input."""
    least = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
    for axis, *settings in zip(range(-len(window), 0), window, stride, padding, strict=True):
        length, step, width = settings
        shape = list(x.shape)
        size, shape[axis] = shape[axis], (shape[axis] + 2 * width - length) // step + 1
        source, x = x.swapaxes(0, axis), np.full(shape, least, x.dtype)
        target = x.swapaxes(0, axis)
        if length > 2 * len(target):
            for place, start in enumerate(range(-width, len(target) * step - width, step)):
                target[place] = source[max(start, 0) : start + length].max(0)
            continue
        for offset in range(-width, min(length - width, size)):
            first = max(-(offset // step), 0)  # of the places at which it is no padding
            met = source[first * step + offset :: step][: len(target[first:])]
            own = target[first : first + len(met)]
            np.maximum(own, met, out=own)
    return x


def _places(sizes: Ints, window: Ints, stride: Ints, dilation: Ints) -> Ints:
    """Return how many places a window takes along each axis."""
    axes = zip(sizes, spans(window, dilation), stride, strict=True)
    return tuple([(size - span) // step + 1 for size, span, step in axes])


def _windows(x: Array, window: Ints, stride: Ints, dilation: Ints) -> Array:
    """Return a view of the shape (*window, ..., *places), in which elements may repeat."""
    ndim = len(window)
    counts = _places(x.shape[-ndim:], window, stride, dilation)
    within, between = (
        [n * step for n, step in zip(x.strides[-ndim:], steps, strict=True)]
        for steps in (dilation, stride)
    )
    return as_strided(
        x, (*window, *x.shape[:-ndim], *counts), (*within, *x.strides[:-ndim], *between)
    )


def _add_windows(total: Array, windows: Array, stride: Ints, dilation: Ints) -> None:
    """Add in steps that touch no element twice: by offset in the window, or by place if fewer."""
    ndim = len(stride)
    window, counts = windows.shape[:ndim], windows.shape[-ndim:]
    target = _windows(total, window, stride, dilation)
    is_by_offset = prod(window) <= prod(counts)
    for index in np.ndindex(window if is_by_offset else counts):
        part = index if is_by_offset else (..., *index)
        target[part] += windows[part]


def unfold(x: Array, *, window: Ints, stride: Ints, dilation: Ints) -> Array:
    return _windows(x, window, stride, dilation).copy()


def fold(windows: Array, *, sizes: Ints, stride: Ints, dilation: Ints) -> Array:
    total = np.zeros(windows.shape[len(sizes) : -len(sizes)] + sizes, windows.dtype)
    _add_windows(total, windows, stride, dilation)
    return total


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
    windows = _windows(x, window, stride, dilation)
    return _matrices(np.moveaxis(windows, ndim + 1, 0), groups, ndim + 1)


def conv(
    multiply: Kernel, x: Array, weight: Array, *, stride: Ints, dilation: Ints, groups: int
) -> Array:
    window, filters = weight.shape[2:], _matrices(weight, groups)
    counts = _places(x.shape[2:], window, stride, dilation)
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
    x = np.zeros((len(y), channels, *sizes), y.dtype)
    is_thin = 0 < len(weight) <= _MAX_FILTERS_TO_GATHER * groups and max(dilation) == 1
    if is_thin and np.isfinite(weight).all():  # or the added zeros would make NaN
        _gather_phases(multiply, x, y, weight, stride, groups)
        return x
    for chunk in _chunks(y, weight.shape, groups):
        part = y[chunk].swapaxes(0, 1)
        columns = multiply(filters, _matrices(part, groups))
        windows = columns.reshape(channels, *weight.shape[2:], *part.shape[1:])
        _add_windows(x[chunk], np.moveaxis(windows, 0, len(sizes) + 1), stride, dilation)
    return x


def _gather_phases(
    multiply: Kernel, x: Array, y: Array, weight: Array, stride: Ints, groups: int
) -> None:
    """The elements of `x` that are whole strides apart are a convolution of `y`, padded."""
    window, ones = weight.shape[2:], (1,) * len(stride)
    by_group = weight.reshape(groups, len(weight) // groups, *weight.shape[1:])
    turned = by_group.swapaxes(1, 2).reshape(x.shape[1], len(weight) // groups, *window)
    for start in np.ndindex(*map(min, stride, window)):
        phase: Any = (..., *[slice(first, None, n) for first, n in zip(start, stride, strict=True)])
        own = np.flip(turned[phase], tuple(range(2, weight.ndim)))
        padded = np.pad(y, [(0, 0), (0, 0), *[(size - 1, size - 1) for size in own.shape[2:]]])
        part = conv(multiply, padded, own, stride=ones, dilation=ones, groups=groups)
        x[phase][*map(slice, part.shape)] = part


def conv_weight(
    multiply: Kernel, x: Array, y: Array, *, window: Ints, stride: Ints, dilation: Ints, groups: int
) -> Array:
    weight = np.zeros((y.shape[1], x.shape[1] // groups, *window), x.dtype)
    for chunk in _chunks(y, weight.shape, groups):
        columns = _columns(x[chunk], window, stride, dilation, groups)
        rows = _matrices(y[chunk].swapaxes(0, 1), groups)
        weight += multiply(rows, columns.mT).reshape(weight.shape)
    return weight


KERNELS: dict[str, Kernel] = {
    "relu": relu,
    "sigmoid": in_float32(sigmoid),
    "softmax": in_float32(softmax),
    "cross_entropy": in_float32(cross_entropy),
    "max_pool": max_pool,
    "unfold": unfold,
    "fold": in_float32(fold),
    "conv": partial(conv, np.matmul),
    "conv_transpose": partial(conv_transpose, np.matmul),
    "conv_weight": partial(conv_weight, np.matmul),
    "conv_no_nan": partial(conv, matmul_no_nan),
    "conv_transpose_no_nan": partial(conv_transpose, matmul_no_nan),
    "conv_weight_no_nan": partial(conv_weight, matmul_no_nan),
}
