"""Pooling, and the ops that take windows out of an array and add them back."""

from functools import partial, reduce
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .taps import MAX_TAPS, are_few, folded, padded, stored, taps_of, unfused
from .wrappers import Ints, Kernel, in_float32, is_float


def window_indices(window: Ints, places: Ints, stride: Ints, dilation: Ints) -> list[Array]:
    """Return the index along each axis of each element, broadcastable to (*window, *places)."""
    grid, ndim = np.indices((*window, *places), sparse=True), len(window)
    return [jnp.add(grid[i] * dilation[i], grid[ndim + i] * stride[i]) for i in range(ndim)]


def fold(windows: Array, *, sizes: Ints, stride: Ints, dilation: Ints) -> Array:
    ndim = len(sizes)
    window, places, last = windows.shape[:ndim], windows.shape[-ndim:], range(-ndim, 0)
    if are_few(window, stride) and windows.size:
        return folded([windows[tap] for tap in np.ndindex(window)], window, sizes, stride, dilation)
    total = jnp.zeros(sizes + windows.shape[ndim:-ndim], windows.dtype)
    values = jnp.moveaxis(windows, last, range(ndim, 2 * ndim))
    total = total.at[*window_indices(window, places, stride, dilation)].add(values)
    return jnp.moveaxis(total, range(ndim), last)


def _pooled(
    x: Array, start: Any, combine: Kernel, *, window: Ints, stride: Ints, padding: Ints
) -> Array:
    others = x.ndim - len(window)
    widths = [(width, width) for width in (0,) * others + padding]
    pooled: Array = lax.reduce_window(
        x, np.array(start, x.dtype), combine, (1,) * others + window, (1,) * others + stride, widths
    )
    return pooled


def _padded_taps(
    x: Array, fill: float, *, window: Ints, stride: Ints, padding: Ints
) -> list[Array]:
    return taps_of(padded(x, padding, padding, fill), window, stride, (1,) * len(window))


def _quickest(general: Kernel, fill: float, combine: Kernel, x: Array, **settings: Ints) -> Any:
    """On a CPU, XLA's own pooling is not vectorised."""
    is_small = prod(settings["window"]) <= MAX_TAPS
    if not (is_small and x.size and x.dtype in (np.float32, np.float64)):
        return general(x)
    by_taps = unfused(lambda x: reduce(combine, _padded_taps(x, fill, **settings)))
    return lax.platform_dependent(x, cpu=by_taps, default=general)


def sum_pool(x: Array, **settings: Ints) -> Any:
    return _quickest(lambda x: _pooled(x, 0, lax.add, **settings), 0, lax.add, x, **settings)


def max_pool(x: Array, **settings: Ints) -> Any:
    return _quickest(lambda x: _max_of_windows(x, **settings), -np.inf, lax.max, x, **settings)


def _max_of_windows(x: Array, **settings: Ints) -> Array:
    if not is_float(x):
        return _pooled(x, np.iinfo(x.dtype).min, lax.max, **settings)
    has_nan = _pooled(x != x, False, lax.bitwise_or, **settings)  # XLA's long reductions lose it
    return jnp.where(has_nan, np.nan, _pooled(x, -np.inf, lax.max, **settings))


def max_pool_backward(g: Array, x: Array, **settings: Ints) -> Any:
    if not (are_few(settings["window"], settings["stride"]) and x.size):
        return _by_indices(g, stored(x), **settings)
    return _by_taps(g, x, **settings)


def _wins(values: Array, peak: Array, is_inside: Array) -> Array:
    """The padding would tie with elements that are -inf."""
    return ((values == peak) | (values != values)) & is_inside


def _inside(x: Array, ndim: int) -> Array:
    return jnp.ones((1,) * (x.ndim - ndim) + x.shape[-ndim:], bool)


def _unpadded(x: Array, padding: Ints) -> Array:
    widths = [-width for width in padding]
    return padded(x, widths, widths, 0)


def _by_taps(g: Array, x: Array, *, window: Ints, stride: Ints, padding: Ints) -> Array:
    ndim, ones = len(window), (1,) * len(window)
    taps = partial(taps_of, window=window, stride=stride, dilation=ones)
    frame = stored(padded(x, padding, padding, -np.inf))
    peak = stored(reduce(lax.max, taps(frame)))
    pairs = zip(taps(frame), taps(padded(_inside(x, ndim), padding, padding, 0)), strict=True)
    wins = [_wins(values, peak, is_inside) for values, is_inside in pairs]
    share = stored(g / reduce(lax.add, [won.astype(g.dtype) for won in wins]))
    shares = [jnp.where(won, share, 0) for won in wins]
    return _unpadded(folded(shares, window, frame.shape[-ndim:], stride, ones), padding)


def _by_indices(g: Array, x: Array, *, window: Ints, stride: Ints, padding: Ints) -> Array:
    ndim, ones = len(window), (1,) * len(window)
    indices, within = window_indices(window, g.shape[-ndim:], stride, ones), range(-2 * ndim, -ndim)
    frames = [padded(y, padding, padding, 0) for y in (x, _inside(x, ndim))]
    values, is_inside = (jnp.moveaxis(y[..., *indices], within, range(ndim)) for y in frames)
    peak = _max_of_windows(x, window=window, stride=stride, padding=padding)
    wins = _wins(values, jnp.broadcast_to(peak, values.shape), is_inside)
    share = g / jnp.sum(wins, tuple(range(ndim)), np.int32).astype(g.dtype)
    shares = jnp.where(wins, jnp.broadcast_to(share, values.shape), 0)
    total = fold(shares, sizes=frames[0].shape[-ndim:], stride=stride, dilation=ones)
    return _unpadded(total, padding)


KERNELS: dict[str, Kernel] = {
    "fold": in_float32(fold),
    "max_pool": max_pool,
    "max_pool_backward": in_float32(max_pool_backward),
    "sum_pool": sum_pool,
}
