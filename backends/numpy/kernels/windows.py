"""Windows that slide over the last axes of an array: taking them out, and adding them back."""

from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..._shared.kernels import spans
from ..._shared.types import Array
from .wrappers import Ints, Kernel, in_float32


def places(sizes: Ints, window: Ints, stride: Ints, dilation: Ints) -> Ints:
    """Return how many places a window takes along each axis."""
    axes = zip(sizes, spans(window, dilation), stride, strict=True)
    return tuple([(size - span) // step + 1 for size, span, step in axes])


def windows_of(x: Array, window: Ints, stride: Ints, dilation: Ints) -> Array:
    """Return a view of the shape (*window, ..., *places), in which elements may repeat."""
    ndim = len(window)
    counts = places(x.shape[-ndim:], window, stride, dilation)
    within, between = (
        [n * step for n, step in zip(x.strides[-ndim:], steps, strict=True)]
        for steps in (dilation, stride)
    )
    return as_strided(
        x, (*window, *x.shape[:-ndim], *counts), (*within, *x.strides[:-ndim], *between)
    )


def add_windows(total: Array, windows: Array, stride: Ints, dilation: Ints) -> None:
    """Add in steps that touch no element twice: by offset in the window, or by place if fewer."""
    ndim = len(stride)
    window, counts = windows.shape[:ndim], windows.shape[-ndim:]
    target = windows_of(total, window, stride, dilation)
    is_by_offset = prod(window) <= prod(counts)
    for index in np.ndindex(window if is_by_offset else counts):
        part = index if is_by_offset else (..., *index)
        target[part] += windows[part]


def unfold(x: Array, *, window: Ints, stride: Ints, dilation: Ints) -> Array:
    return windows_of(x, window, stride, dilation).copy()


def fold(windows: Array, *, sizes: Ints, stride: Ints, dilation: Ints) -> Array:
    total = np.zeros(windows.shape[len(sizes) : -len(sizes)] + sizes, windows.dtype)
    add_windows(total, windows, stride, dilation)
    return total


KERNELS: dict[str, Kernel] = {"unfold": unfold, "fold": in_float32(fold)}
