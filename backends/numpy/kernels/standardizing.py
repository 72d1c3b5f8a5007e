"""Giving each row the mean 0 and the variance 1, and its gradient, a few rows at a time."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from ..._shared.types import Array
from . import quick
from .blocks import by_rows
from .elementwise import multiply_no_nan
from .wrappers import Ints, Kernel

_MAX_DOT = 4096  # terms. BLAS adds a longer row in too few sums, which drift


def _along(compute: Kernel, axes: Ints, eps: float, x: Array, *others: Array) -> Array:
    """Run `compute` on tables whose rows span some axes."""
    if not x.size:
        return x.copy()
    if x.ndim == 2 and axes == (1,):
        return by_rows(partial(compute, eps), x, *others)
    kept = x.ndim - len(axes)
    last = tuple(range(kept, x.ndim))
    if axes != last:
        moved = [np.moveaxis(y, axes, last) for y in (x, *others)]
        return np.moveaxis(_along(compute, last, eps, *moved), last, axes)
    tables = [y.reshape(-1, prod(x.shape[kept:])) for y in (x, *others)]
    return by_rows(partial(compute, eps), *tables).reshape(x.shape)


def _mean(x: Array, weights: Array | None = None) -> Any:
    """Return the mean of each row of `x`, or of `x * weights`, as a column."""
    count = x.shape[1]
    if x.size <= quick.MAX_TINY:
        terms = x if weights is None else quick.multiply(x, weights)
        return quick.divide(quick.add.reduce(terms, (1,), keepdims=True), count)
    if count > _MAX_DOT:  # NumPy adds in pairs only along the axis that runs fastest
        terms = np.multiply(x, 1 if weights is None else weights, order="C")
        return np.add.reduce(terms, 1, keepdims=True) / count
    return np.vecdot(x, np.ones(count, x.dtype) if weights is None else weights)[:, None] / count


def _standardized(eps: float, x: Array, out: Array) -> tuple[Array, Array | None]:
    """Return `1 / sqrt(var + eps)` as a factor, and a further scale if some row is huge."""
    # Measured from one of the elements, an offset costs no digits.
    quick.subtract(x, x[:, :1], out=out)
    quick.subtract(out, _mean(out), out=out)
    variance, scale = _mean(out, out), None
    if not quick.is_finite(variance):
        shrinking = 2.0 ** -(np.finfo(x.dtype).maxexp * 5 // 8)
        scale = np.where(np.isfinite(variance), 1, shrinking).astype(x.dtype)
        np.multiply(x - x[:, :1], scale, out)
        out -= _mean(out)
        variance = _mean(out, out)
    deviation = quick.sqrt(quick.add(variance, eps if scale is None else eps * scale**2))
    factor = quick.divide(1, deviation)
    quick.multiply(out, factor, out=out)
    return factor, scale


def _gradients(eps: float, x: Array, g: Array, out: Array) -> None:
    factor, scale = _standardized(eps, x, out)
    along_y = _mean(out, g)
    if scale is None and quick.is_finite(along_y):
        quick.multiply(out, along_y, out=out)
        quick.add(out, _mean(g), out=out)
        quick.subtract(g, out, out=out)
        quick.multiply(out, factor, out=out)
        return
    along_y = multiply_no_nan(out, _mean(multiply_no_nan(g, out)))
    out[...] = multiply_no_nan(g - _mean(g) - along_y, factor) * (1 if scale is None else scale)


KERNELS: dict[str, Kernel] = {
    "standardize": lambda x, *, axis, eps: _along(_standardized, axis, eps, x),
    "standardize_backward": lambda g, x, *, axis, eps: _along(_gradients, axis, eps, x, g),
}
