"""The ops of neural networks."""

from functools import partial
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..._shared.kernels import spans
from .elementwise import divide
from .wrappers import Ints, Kernel, accumulator, in_float32, is_float, precision

# XLA transposes a convolution by putting zeros between the places, and multiplies those too.
_MAX_SPREAD = 8


def _grouped(x: Array, axis: int, groups: int) -> Array:
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


def _convolved(x: Array, weight: Array, groups: int, *geometry: Any) -> Array:
    def at_once(x: Array, weight: Array) -> Array:
        convolve: Kernel = partial(
            lax.conv_general_dilated, feature_group_count=groups, precision=precision()
        )
        y: Array = convolve(x, weight, *geometry, preferred_element_type=accumulator(x))
        return y

    if groups == 1 or accumulator(x) == np.float32:
        return at_once(x, weight)
    by_group = partial(_by_group, groups=groups, geometry=geometry)
    result: Array = lax.platform_dependent(x, weight, cpu=by_group, default=at_once)
    return result


def _by_group(x: Array, weight: Array, *, groups: int, geometry: tuple[Any, ...]) -> Array:
    """On a CPU, XLA would join the groups with weights of zero, which carry NaN from one to all."""
    pairs = _grouped(x, 1, groups).swapaxes(0, 1), _grouped(weight, 0, groups)
    parts = lax.map(lambda pair: _convolved(pair[0], pair[1], 1, *geometry), pairs)
    return lax.collapse(parts.swapaxes(0, 1), 1, 3)


def conv(x: Array, weight: Array, *, stride: Ints, dilation: Ints, groups: int) -> Array:
    return _convolved(x, weight, groups, stride, "VALID", None, dilation)


def conv_transpose(y: Array, weight: Array, *, groups: int, **geometry: Ints) -> Array:
    """XLA's added zeros would make NaN of an infinite weight, so that takes the slower way."""
    weight = _grouped(weight, 0, groups)
    if prod(geometry["stride"]) > _MAX_SPREAD or not y.size * weight.size:
        return _scattered(y, weight, **geometry)
    quick = _convolved_backwards(y, weight, **geometry)  # inside `cond` it takes 5 times as long
    is_finite = jnp.isfinite(weight).all()
    x: Array = lax.cond(is_finite, lambda: quick, lambda: _scattered(y, weight, **geometry))
    return x


def _convolved_backwards(
    y: Array, weight: Array, *, sizes: Ints, stride: Ints, dilation: Ints
) -> Array:
    reach, covered = spans(weight.shape[3:], dilation), spans(y.shape[2:], stride)
    widths = [(span - 1, size - n) for span, size, n in zip(reach, sizes, covered, strict=True)]
    mirrored = lax.rev(lax.collapse(weight.swapaxes(1, 2), 0, 2), range(2, y.ndim))
    return _convolved(y, mirrored, len(weight), (1,) * len(sizes), widths, stride, dilation)


def _scattered(y: Array, weight: Array, *, sizes: Ints, stride: Ints, dilation: Ints) -> Array:
    groups, _, share, *window = weight.shape
    factors = lax.collapse(weight, 3), lax.collapse(_grouped(y, 1, groups), 3)
    windows = jnp.einsum(
        "gfcw,ngfp->wpngc", *factors, precision=precision(), preferred_element_type=accumulator(y)
    )
    grid = np.indices((*window, *y.shape[2:]), sparse=True)
    ndim = len(sizes)
    indices = [jnp.add(grid[i] * dilation[i], grid[ndim + i] * stride[i]) for i in range(ndim)]
    samples = (len(y), groups * share)
    total = jnp.zeros(sizes + samples, windows.dtype).at[*indices]
    x = total.add(windows.reshape(*window, *y.shape[2:], *samples))
    return jnp.moveaxis(x, (-2, -1), (0, 1))


def conv_weight(
    x: Array, y: Array, *, window: Ints, stride: Ints, dilation: Ints, groups: int
) -> Array:
    """The samples take the part of the channels, and `y` that of the weight."""
    reach, covered = spans(window, dilation), spans(y.shape[2:], stride)
    used = x[..., *[slice(span + n - 1) for span, n in zip(reach, covered, strict=True)]]
    by_channel = lax.collapse(_grouped(used, 1, groups).swapaxes(0, 2), 1, 3)
    weight = conv(by_channel, y.swapaxes(0, 1), stride=dilation, dilation=stride, groups=groups)
    return weight.swapaxes(0, 1)


def _pooled(
    x: Array, start: Any, combine: Kernel, *, window: Ints, stride: Ints, padding: Ints
) -> Array:
    others = x.ndim - len(window)
    widths = [(width, width) for width in (0,) * others + padding]
    pooled: Array = lax.reduce_window(
        x, np.array(start, x.dtype), combine, (1,) * others + window, (1,) * others + stride, widths
    )
    return pooled


def max_pool(x: Array, **settings: Ints) -> Array:
    if not is_float(x):
        return _pooled(x, np.iinfo(x.dtype).min, lax.max, **settings)
    has_nan = _pooled(x != x, False, lax.bitwise_or, **settings)  # XLA's long reductions lose it
    return jnp.where(has_nan, np.nan, _pooled(x, -np.inf, lax.max, **settings))


def softmax(x: Array, *, axis: Ints) -> Array:
    if not x.size:
        return x
    weights = jnp.exp(x - jnp.max(x, axis, keepdims=True))  # if that loses a NaN, the sum has it
    return divide(weights, jnp.broadcast_to(jnp.sum(weights, axis, keepdims=True), x.shape))


KERNELS: dict[str, Kernel] = {
    "softmax": in_float32(softmax),
    "conv": conv,
    "conv_transpose": conv_transpose,
    "conv_weight": conv_weight,
    "max_pool": max_pool,
    "sum_pool": lambda x, **settings: _pooled(x, 0, lax.add, **settings),
}
