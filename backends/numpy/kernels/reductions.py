"""Ops that combine or order the elements along axes."""

from typing import Any

import numpy as np

from ..._shared.types import Array
from .wrappers import Ints, Kernel, in_float32


def _extremum(pick: np.ufunc) -> Kernel:
    def reduce(x: Array, *, axis: Ints, keepdims: bool) -> Any:
        # NumPy starts its loop anew for each row, so many short rows are quicker as columns.
        if x.ndim == 2 and axis == (1,) and x.shape[1] <= 16 and 32 <= len(x) <= 4096:
            result = pick.reduce(x.T.copy(), 0)
            return result[:, None] if keepdims else result
        return pick.reduce(x, axis, keepdims=keepdims)

    return reduce


def _for_ordering(x: Array) -> Array:
    return x.astype(np.float32) if x.dtype.kind == "V" else x  # bfloat16 misplaces NaN


def searchsorted(table: Array, values: Array, *, right: bool) -> Array:
    return np.searchsorted(
        _for_ordering(table), _for_ordering(values), "right" if right else "left"
    )


def top_indices(x: Array, *, k: int, axis: int) -> Array:
    """Find the k-th greatest element by a partition, and sort only what is not less."""
    rows = np.moveaxis(_for_ordering(x), axis, -1)
    *batch, length = rows.shape
    if not k or not rows.size:
        return np.moveaxis(np.zeros((*batch, k), np.int64), -1, axis)
    rows = np.ascontiguousarray(rows).reshape(-1, length)
    least = np.partition(rows, length - k)[:, length - k, None]
    is_taken = ~(rows < least)
    if np.count_nonzero(is_taken) > len(rows) * k:  # of the ties, the first ones stay
        is_tie = np.where(least != least, rows != rows, rows == least)
        is_taken &= ~is_tie & (least == least)
        room = k - np.count_nonzero(is_taken, -1, keepdims=True)
        is_taken |= is_tie & (is_tie.cumsum(-1) <= room)
    places = np.flatnonzero(is_taken).reshape(-1, k)[:, ::-1]
    order = rows.reshape(-1)[places].argsort(kind="stable")[:, ::-1]
    indices: Array = np.take_along_axis(places, order, -1) % length
    return np.moveaxis(indices.reshape(*batch, k), -1, axis)


KERNELS: dict[str, Kernel] = {
    "max": _extremum(np.maximum),
    "min": _extremum(np.minimum),
    "argmax": lambda x, *, axis: x.argmax(axis),
    "argmin": lambda x, *, axis: x.argmin(axis),
    "prod": lambda x, *, axis, keepdims: np.multiply.reduce(x, axis, x.dtype, keepdims=keepdims),
    "cumulative_prod": lambda x, *, axis: np.multiply.accumulate(x, axis, x.dtype),
    "argsort": lambda x, *, axis: _for_ordering(x).argsort(axis, kind="stable"),
    # Compositions, for speed
    "any": lambda x, *, axis, keepdims: np.logical_or.reduce(x, axis, keepdims=keepdims),
    "all": lambda x, *, axis, keepdims: np.logical_and.reduce(x, axis, keepdims=keepdims),
    "sort": in_float32(lambda x, *, axis: np.sort(x, axis, kind="stable")),
    "searchsorted": searchsorted,
    "top_indices": top_indices,
}
