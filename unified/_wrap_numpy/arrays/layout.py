"""Asking NumPy about layout: whether a function gives a view, and how it orders a new array.

The order in memory matters since it decides whether a later `reshape` or `ravel` is a view.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.lib import stride_tricks

from unified._interface.dtypes import Array as HostArray
from unified._wrap_numpy.arrays import conversion, views
from unified._wrap_numpy.arrays.values import Array

# These may give views of their first argument, and look at none of its values.
VIEWING = frozenset({
    np.reshape, np.ravel, np.transpose, np.matrix_transpose, np.linalg.matrix_transpose,
    np.swapaxes, np.moveaxis, np.rollaxis, np.squeeze, np.expand_dims, np.flip, np.fliplr,
    np.flipud, np.rot90, np.diagonal, np.linalg.diagonal, np.diag, np.broadcast_to, np.split,
    np.array_split, np.hsplit, np.vsplit, np.dsplit, np.unstack, np.real, np.imag, np.asarray,
    np.asanyarray, np.ascontiguousarray, np.asfortranarray, np.require, np.atleast_1d,
    np.atleast_2d, np.atleast_3d, stride_tricks.sliding_window_view, stride_tricks.as_strided,
})  # fmt: skip


def stand_in(x: Array, root: HostArray | None = None) -> tuple[HostArray, HostArray]:
    """Return an unfilled NumPy array with the layout of `x`, and the one that it is part of.

    Their memory is not touched, so they are cheap.
    """
    root = np.empty(prod(x._storage.shape), x._storage.dtype) if root is None else root
    array = views.laid_over(root, x._view)
    array.flags.writeable = x._is_writeable
    return array, root


def viewed(x: Array, fn: Callable[[HostArray], Any]) -> Any:
    """Return the views that `fn` makes of an array, or None if it makes a copy."""
    array, root = stand_in(x)
    with np.errstate(all="ignore"):
        found = fn(array)
    results = []
    for item in found if isinstance(found, list | tuple) else [found]:
        is_view = isinstance(item, np.ndarray) and conversion.root_of(item) is root
        view = views.view_within(item, root) if is_view else None
        if view is None:
            return None
        own = view._replace(shifts=x._view.shifts)
        is_writeable = not item.__array_interface__["data"][1]
        results.append(x if item is array else Array(x._storage, own, is_writeable))
    return type(found)(results) if isinstance(found, list | tuple) else results[0]


def kept_order(operands: Sequence[Any], shape: tuple[int, ...]) -> list[int] | None:
    """Return the axes of an elementwise result in the order of memory, or None for C order."""
    arrays = [x for x in operands if type(x) is Array and x.ndim > 1]
    if len(shape) < 2 or not all(shape) or all(map(_is_row_major, arrays)):
        return None
    blanks = [stand_in(x)[0] if x._host is None else x._host for x in arrays]
    blanks.append(np.broadcast_to(False, shape))
    iterator = np.nditer([*blanks, None], op_dtypes=[None] * len(blanks) + [np.dtype(bool)])
    strides = iterator.operands[-1].strides
    return sorted(range(len(shape)), key=lambda axis: -strides[axis])


def _is_row_major(x: Array) -> bool:
    strides = (x._view if x._host is None else x._host).strides
    steps = [abs(n) for n, size in zip(strides, x.shape, strict=True) if n and size > 1]
    return steps == sorted(steps, reverse=True)


def is_contiguous(x: Array) -> bool:
    """Tell whether an array surely is one block of memory in row-major order."""
    host = stand_in(x)[0] if x._host is None else x._host
    return x._storage.is_row_major and host.flags.c_contiguous
