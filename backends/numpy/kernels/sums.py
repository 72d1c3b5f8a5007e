"""Sums that do not drift. NumPy adds in pairs only along the axis that runs fastest in memory."""

from math import prod, sqrt
from typing import Any

import numpy as np

from ..._shared.kernels import MAX_TERMS_IN_TURN, is_half, is_single, widest
from ..._shared.types import Array
from . import quick
from .wrappers import Ints, Kernel

_TERMS_PER_BLOCK = 64
# A sum of squares in this range has not overflowed, and has lost nothing to underflow.
_SAFE_SUMS = {
    np.dtype(np.float32): (2.0**-64, 2.0**100),
    np.dtype(np.float64): (2.0**-512, 2.0**900),
}
_add_up: Kernel = np.add.reduce


def sum_(x: Array, *, axis: Ints, keepdims: bool) -> Any:
    is_long = x.size > MAX_TERMS_IN_TURN and axis and is_single(x.dtype)
    if is_long and not (axis[0] == x.ndim - len(axis) and x.flags.c_contiguous):
        terms = 1
        for index in axis:  # `prod` takes longer
            terms *= x.shape[index]
        if terms > MAX_TERMS_IN_TURN:
            return _long_sum(x, axis, keepdims)
    return quick.add.reduce(x, axis, x.dtype, keepdims=keepdims)


def _long_sum(x: Array, axes: Ints, keepdims: bool) -> Any:
    """Add short runs in single precision, which is quicker, and their sums in double precision."""
    slow = _added_in_turn(x, axes)
    if not slow or prod([x.shape[axis] for axis in slow]) <= MAX_TERMS_IN_TURN:
        return _add_up(x, axes, x.dtype, keepdims=keepdims)
    axis, wide = max(slow, key=x.shape.__getitem__), widest(x.dtype)
    terms = min(x.shape[axis], _TERMS_PER_BLOCK)
    count, before = x.shape[axis] // terms, (slice(None),) * axis
    head, tail = x[*before, : terms * count], x[*before, terms * count :]
    # The terms of a run lie far apart, so that NumPy's inner loop is long also for a few columns.
    runs = head.reshape(*x.shape[:axis], terms, count, *x.shape[axis + 1 :])
    total = _add_up(_add_up(runs, axis), axes, wide, keepdims=keepdims)
    if tail.size:
        total += _add_up(tail, axes, wide, keepdims=keepdims)
    return total.astype(x.dtype)


def _added_in_turn(x: Array, axes: Ints) -> list[int]:
    """Return the axes of a sum along which NumPy adds one term after another."""
    slow, step = list(axes), 0
    for axis in sorted(range(x.ndim), key=lambda axis: abs(x.strides[axis])):
        stride, size = x.strides[axis], x.shape[axis]
        if size > 1:
            if axis not in axes or not stride or step not in (0, stride):
                break
            slow.remove(axis)
            step = stride * size
    return slow


def cumulative_sum(x: Array, *, axis: int) -> Array:
    if x.shape[axis] > MAX_TERMS_IN_TURN and is_single(x.dtype):
        wide = x.astype(widest(x.dtype))
        return np.add.accumulate(wide, axis, out=wide).astype(x.dtype)
    return np.add.accumulate(x, axis, x.dtype)


def root_of_squares(x: Array, *, axis: Ints, keepdims: bool, correction: float | None) -> Any:
    count: float = 1
    if correction is not None:
        count = max(prod([x.shape[index] for index in axis]) - correction, 0)
    least, most = _SAFE_SUMS.get(x.dtype, (1, 0))
    if len(axis) == x.ndim and x.size <= MAX_TERMS_IN_TURN and least < most and count:
        flat = x.ravel()
        total: Any = float(flat.dot(flat))
        if least < total < most:
            return np.array(sqrt(total / count), x.dtype, ndmin=x.ndim * keepdims)
    wide = abs(x) if x.dtype.kind == "c" else x.astype(np.float32) if is_half(x.dtype) else x
    total = np.asarray(sum_(quick.multiply(wide, wide), axis=axis, keepdims=True))
    least, most = _SAFE_SUMS[wide.dtype]
    if not x.size or (least < total.item(total.argmin()) and total.item(total.argmax()) < most):
        root = quick.sqrt(quick.divide(total, count))
    else:
        scale = _safe_scale(wide, axis)
        root = np.sqrt(sum_(np.square(wide * scale), axis=axis, keepdims=True) / count) / scale
    root = np.asarray(root, wide.dtype if x.dtype.kind == "c" else x.dtype)
    return root if keepdims else root.squeeze(axis)


def _safe_scale(x: Array, axis: Ints) -> Array:
    """Return a power of two, so exact, that keeps the squares in range."""
    peak, exponents = abs(x).max(axis, keepdims=True), np.finfo(x.dtype).maxexp
    limit, factor = 2.0 ** (exponents // 4), 2.0 ** (exponents * 5 // 8)
    return np.where(
        peak > limit, 1 / factor, np.where(peak < 1 / limit, factor, np.ones_like(peak))
    )


KERNELS: dict[str, Kernel] = {
    "sum": sum_,
    "cumulative_sum": cumulative_sum,
    "root_of_squares": root_of_squares,  # a composition, for speed
}
