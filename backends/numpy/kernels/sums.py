"""Sums that do not drift. NumPy adds in pairs only along the axis that runs fastest in memory."""

from math import prod
from typing import Any

import numpy as np

from ..._shared.kernels import MAX_TERMS_IN_TURN, is_single, widest
from ..._shared.types import Array
from .wrappers import Ints, Kernel

_TERMS_PER_BLOCK = 64
_add_up: Kernel = np.add.reduce


def sum_(x: Array, *, axis: Ints, keepdims: bool) -> Any:
    is_long = x.size > MAX_TERMS_IN_TURN and axis and is_single(x.dtype)
    if is_long and not (axis[0] == x.ndim - len(axis) and x.flags.c_contiguous):
        terms = 1
        for index in axis:  # `prod` takes longer
            terms *= x.shape[index]
        if terms > MAX_TERMS_IN_TURN:
            return _long_sum(x, axis, keepdims)
    return _add_up(x, axis, x.dtype, keepdims=keepdims)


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


KERNELS: dict[str, Kernel] = {"sum": sum_, "cumulative_sum": cumulative_sum}
