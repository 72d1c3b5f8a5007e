"""Shortcuts for eager ops on small arrays, where looking at the arguments is most of the work.

A specializer looks at shapes, dtypes and attributes once, and returns a kernel for that signature.
"""

from collections.abc import Callable
from math import prod
from operator import itemgetter, methodcaller

import numpy as np

from ..._shared.types import Array
from .layout import copies_slice, window_of
from .wrappers import Ints, Kernel

_MAX_SMALL = 4096  # elements of an array that is quicker to fill than to view


def slice_(x: Array, *, start: Ints, stop: Ints, step: Ints) -> Kernel | None:
    cut = itemgetter(window_of(start, stop, step))
    return None if copies_slice(x.nbytes, cut(x).nbytes) else cut


def update_slice(x: Array, values: Array, *, start: Ints, stop: Ints, step: Ints) -> Kernel | None:
    window = window_of(start, stop, step)

    def update(x: Array, values: Array) -> Array:
        result = x.copy()
        result[window] = values
        return result

    return update if x.size <= _MAX_SMALL else None


def broadcast_to(x: Array, *, shape: Ints) -> Kernel | None:
    size, dtype, new_array = prod(shape), x.dtype, np.empty

    def repeat(x: Array) -> Array:
        result = new_array(shape, dtype)
        result[...] = x
        return result

    return repeat if size <= _MAX_SMALL else None


def concat(*parts: Array, axis: int) -> Kernel:
    join = np.concatenate
    return lambda *parts: join(parts, axis)


SPECIALIZERS: dict[str, Callable[..., Kernel | None]] = {
    "reshape": lambda x, *, shape: methodcaller("reshape", shape),
    "permute_dims": lambda x, *, axes: methodcaller("transpose", axes),
    "astype": lambda x, *, dtype: methodcaller("astype", dtype),
    "slice": slice_,
    "update_slice": update_slice,
    "broadcast_to": broadcast_to,
    "concat": concat,
    "flip": lambda x, *, axis: itemgetter(
        tuple([slice(None, None, -1 if index in axis else 1) for index in range(x.ndim)])
    ),
}

LIKE_UFUNCS: dict[str, np.ufunc] = {
    "multiply_no_nan": np.multiply,
    "divide_keeping_zeros": np.divide,
    "expm1": np.expm1,
    "log1p": np.log1p,
    "sign": np.sign,
    "matmul": np.matmul,
    "matmul_no_nan": np.matmul,
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}
