"""Calling the inner loop of a NumPy ufunc on small arrays.

A ufunc takes some 200 ns to find that loop, and to look for warnings afterwards. This module uses
NumPy's C interface, so it can only be imported once it is compiled. Without it the ufunc is called.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports import numpy as c_api
from cython.cimports.libc.string import memcpy

_MAX_SIZE = 2048  # for more, the search does not matter, and the ufunc releases the GIL
_MAX_TERMS = 512  # a longer sum is left to the kernel, which may add it up more accurately
_add = np.add


class InnerLoops:
    """The loops of one ufunc. Each method returns None for arguments that it does not serve."""

    def __init__(self, ufunc: Any, refuses_nan: bool) -> None:
        self._ufunc = ufunc
        self._refuses_nan = refuses_nan  # in a result
        self._single, self._double = self._find(c_api.NPY_FLOAT), self._find(c_api.NPY_DOUBLE)
        self._integer, self._truth = self._find(c_api.NPY_INT64), self._find(c_api.NPY_BOOL)

    def call(self, x: Any, y: Any) -> Any:
        """Return `ufunc(x, y)`. For a ufunc of one input, pass that twice."""
        if not _is_plain(x) or not _is_plain(y):
            return None
        a, b, ufunc = x, y, self._ufunc
        loop = self._loop_for(a)
        if loop < 0 or c_api.PyArray_TYPE(a) != c_api.PyArray_TYPE(b):
            return None
        whole, part = a, b
        if c_api.PyArray_NDIM(a) < c_api.PyArray_NDIM(b):
            whole, part = b, a
        if not _ends_with(whole, part):
            return None

        size, count = c_api.PyArray_SIZE(whole), c_api.PyArray_SIZE(part)
        if c_api.PyArray_NDIM(part) == 0:
            count = size
        if count < size and (count < 4 or not c_api.PyArray_IS_C_CONTIGUOUS(whole)):
            return None  # a call for each of many short rows would not pay
        last = ufunc.nin
        result = c_api.PyArray_SimpleNew(
            c_api.PyArray_NDIM(whole),
            c_api.PyArray_DIMS(whole),
            ufunc.types[loop * ufunc.nargs + last],
        )
        places = cython.declare(cython.p_char[3])
        steps = cython.declare(c_api.npy_intp[3])
        steps[0], steps[1] = _step(a), _step(b)
        steps[last] = c_api.PyArray_ITEMSIZE(result)
        for row in range(size // count):
            start = row * count
            places[0] = c_api.PyArray_BYTES(a) + (start * steps[0] if a is whole else 0)
            places[1] = c_api.PyArray_BYTES(b) + (start * steps[1] if b is whole else 0)
            places[last] = c_api.PyArray_BYTES(result) + start * steps[last]
            self._run(loop, places, count, steps)
        return None if self._refuses_nan and _has_nan(result) else result

    def reduce(self, x: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
        """Return `ufunc.reduce(x, axes, keepdims=keepdims)`, for axes that follow each other."""
        if not _is_plain(x) or not c_api.PyArray_IS_C_CONTIGUOUS(x) or not axes:
            return None
        a, first, end = x, axes[0], axes[0] + len(axes)
        loop, rank = self._loop_for(a), c_api.PyArray_NDIM(a)
        if loop < 0 or loop == self._truth or first < 0 or end > rank:
            return None
        shape = cython.declare(c_api.npy_intp[64])
        rows, terms, width, kept = 1, 1, 1, 0
        for axis in range(rank):
            size = c_api.PyArray_DIM(a, axis)
            if first <= axis < end:
                if axes[axis - first] != axis:
                    return None
                terms, size = terms * size, 1
            elif axis < first:
                rows *= size
            else:
                width *= size
            if keepdims or not first <= axis < end:
                shape[kept] = size
                kept += 1
        if terms > _MAX_TERMS:
            return None
        result = c_api.PyArray_ZEROS(kept, shape, c_api.PyArray_TYPE(a), 0)
        self._combine(loop, c_api.PyArray_BYTES(a), result, rows, terms, width)
        return None if self._refuses_nan and _has_nan(result) else result

    def _combine(
        self, loop: int, source: Any, result: Any, rows: int, terms: int, width: int
    ) -> None:
        """Reduce the middle axis of three, in the order in which NumPy does."""
        item = c_api.PyArray_ITEMSIZE(result)
        places = cython.declare(cython.p_char[3])
        steps = cython.declare(c_api.npy_intp[3])
        steps[0] = steps[2] = item if width > 1 else 0
        steps[1] = item
        skipped = 0 if self._ufunc is _add else 1  # a sum starts from 0, any other from a term
        for row in range(rows):
            start = source + row * terms * width * item
            places[0] = places[2] = c_api.PyArray_BYTES(result) + row * width * item
            memcpy(places[0], start, skipped * width * item)
            if width > 1:
                for term in range(skipped, terms):
                    places[1] = start + term * width * item
                    self._run(loop, places, width, steps)
            elif terms > skipped:
                places[1] = start + skipped * item
                self._run(loop, places, terms - skipped, steps)

    def _run(self, loop: int, places: Any, count: int, steps: Any) -> None:
        data = self._ufunc.data[loop] if self._ufunc.data else cython.NULL
        self._ufunc.functions[loop](places, cython.address(count), steps, data)

    def _loop_for(self, x: Any) -> int:
        kind = c_api.PyArray_TYPE(x)
        if kind == c_api.NPY_DOUBLE:
            return self._double
        if kind == c_api.NPY_FLOAT:
            return self._single
        if kind == c_api.NPY_INT64:
            return self._integer
        return self._truth if kind == c_api.NPY_BOOL else -1

    def _find(self, kind: int) -> int:
        ufunc = self._ufunc
        for loop in range(ufunc.ntypes):
            first, last = loop * ufunc.nargs, loop * ufunc.nargs + ufunc.nin - 1
            if ufunc.types[first] == kind and ufunc.types[last] == kind and ufunc.functions[loop]:
                return loop
        return -1


def _is_plain(x: Any) -> bool:
    """Tell whether `x` is a small array whose elements lie at equal distances."""
    if not c_api.PyArray_CheckExact(x):
        return False
    a = x
    is_even = c_api.PyArray_NDIM(a) == 1 or c_api.PyArray_IS_C_CONTIGUOUS(a)
    is_small = 0 < c_api.PyArray_SIZE(a) <= _MAX_SIZE
    return bool(is_even and is_small and c_api.PyArray_ISBEHAVED_RO(a))


def _has_nan(result: Any) -> bool:
    kind, size, count = c_api.PyArray_TYPE(result), c_api.PyArray_SIZE(result), 0
    if kind == c_api.NPY_DOUBLE:
        doubles = cython.cast(cython.p_double, c_api.PyArray_DATA(result))
        for index in range(size):
            count += doubles[index] != doubles[index]
    elif kind == c_api.NPY_FLOAT:
        singles = cython.cast(cython.p_float, c_api.PyArray_DATA(result))
        for index in range(size):
            count += singles[index] != singles[index]
    return count > 0


def _step(x: Any) -> Any:
    if c_api.PyArray_NDIM(x) == 1:
        return c_api.PyArray_STRIDE(x, 0)
    return c_api.PyArray_ITEMSIZE(x) if c_api.PyArray_NDIM(x) else 0


def _ends_with(whole: Any, part: Any) -> bool:
    """Tell whether the shape of `part` is the end of that of `whole`."""
    added = c_api.PyArray_NDIM(whole) - c_api.PyArray_NDIM(part)
    for axis in range(c_api.PyArray_NDIM(part)):
        if c_api.PyArray_DIM(part, axis) != c_api.PyArray_DIM(whole, added + axis):
            return False
    return True
