"""Convolutions, and softmax."""

from functools import partial
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..._shared.kernels import spans
from . import stencils
from .elementwise import divide
from .pooling import window_indices
from .taps import unfused
from .wrappers import Ints, Kernel, accumulator, in_float32, precision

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
    def general(x: Array, weight: Array) -> Array:
        return _convolved(x, weight, groups, stride, "VALID", None, dilation)

    def thin(x: Array, weight: Array) -> Array:
        operands = _grouped(x, 1, groups), _grouped(weight, 0, groups)
        return stencils.conv(*operands, stride=stride, dilation=dilation)

    return _chosen(general, thin, stencils.suits(x, weight.shape, stride, groups), x, weight)


def _chosen(general: Kernel, thin: Kernel, is_thin: bool, *operands: Array) -> Array:
    result: Array = (
        lax.platform_dependent(*operands, cpu=unfused(thin), default=general)
        if is_thin
        else general(*operands)
    )
    return result


def conv_transpose(y: Array, weight: Array, *, groups: int, **geometry: Any) -> Array:
    def thin(y: Array, weight: Array) -> Array:
        operands = _grouped(y, 1, groups), _grouped(weight, 0, groups)
        return stencils.conv_transpose(*operands, **geometry)

    is_thin = stencils.suits(y, weight.shape, geometry["stride"], groups)
    return _chosen(partial(_transposed, groups=groups, **geometry), thin, is_thin, y, weight)


def _transposed(y: Array, weight: Array, *, groups: int, **geometry: Ints) -> Array:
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
    indices = window_indices(tuple(window), y.shape[2:], stride, dilation)
    samples = (len(y), groups * share)
    total = jnp.zeros(sizes + samples, windows.dtype).at[*indices]
    x = total.add(windows.reshape(*window, *y.shape[2:], *samples))
    return jnp.moveaxis(x, (-2, -1), (0, 1))


def conv_weight(x: Array, y: Array, *, groups: int, **geometry: Any) -> Array:
    def thin(x: Array, y: Array) -> Array:
        return stencils.conv_weight(_grouped(x, 1, groups), _grouped(y, 1, groups), **geometry)

    shape = (y.shape[1], x.shape[1] // groups, *geometry["window"])
    is_thin = stencils.suits(x, shape, geometry["stride"], groups)
    return _chosen(partial(_correlated, groups=groups, **geometry), thin, is_thin, x, y)


def _correlated(
    x: Array, y: Array, *, window: Ints, stride: Ints, dilation: Ints, groups: int
) -> Array:
    """The samples take the part of the channels, and `y` that of the weight."""
    reach, covered = spans(window, dilation), spans(y.shape[2:], stride)
    used = x[..., *[slice(span + n - 1) for span, n in zip(reach, covered, strict=True)]]
    by_channel = lax.collapse(_grouped(used, 1, groups).swapaxes(0, 2), 1, 3)
    weight = _convolved(by_channel, y.swapaxes(0, 1), groups, dilation, "VALID", None, stride)
    return weight.swapaxes(0, 1)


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
}
