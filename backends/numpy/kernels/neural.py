"""The ops of neural networks. A convolution is a product with the matrix of all windows."""

from functools import partial
from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..._shared.kernels import spans
from ..._shared.types import Array
from .products import matmul_no_nan
from .wrappers import Ints, Kernel, in_float32

# The windows of a convolution are copied out a few samples at a time, so that they stay in cache.
_CHUNK_BYTES = 1 << 21


def relu(x: Array, out: Array | None = None) -> Array:
    result: Array = np.maximum(x, 0, out=out)
    return result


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
    for chunk in _chunks(y, weight.shape, groups):
        part = y[chunk].swapaxes(0, 1)
        columns = multiply(filters, _matrices(part, groups))
        windows = columns.reshape(channels, *weight.shape[2:], *part.shape[1:])
        _add_windows(x[chunk], np.moveaxis(windows, 0, len(sizes) + 1), stride, dilation)
    return x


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
    "unfold": unfold,
    "fold": in_float32(fold),
    "conv": partial(conv, np.matmul),
    "conv_transpose": partial(conv_transpose, np.matmul),
    "conv_weight": partial(conv_weight, np.matmul),
    "conv_no_nan": partial(conv, matmul_no_nan),
    "conv_transpose_no_nan": partial(conv_transpose, matmul_no_nan),
    "conv_weight_no_nan": partial(conv_weight, matmul_no_nan),
}
