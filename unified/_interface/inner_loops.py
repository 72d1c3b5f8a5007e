"""Calling the inner loop of a NumPy ufunc on small arrays.

A ufunc takes some 200 ns to find that loop and to look for warnings afterwards, and ten times that
to broadcast. This module uses NumPy's C interface, so it works only once it is compiled.
Without it the ufunc is called.
"""

# `Grid` and `Loop` are C types, from the .pxd file.
# ruff: noqa: F821
# mypy: disable-error-code="name-defined"

from typing import Any

import numpy as np

if not __file__.endswith(".py"):  # Cython reads these when it compiles
    import cython
    from cython.cimports import numpy as c_api
    from cython.cimports.libc.string import memcpy, memset

_MAX_SIZE = 1 << 16  # for more, the ufunc's own work does not matter
_MAX_WITH_GIL = 2048
_MAX_COPIED = 512  # into `out`
_MAX_TERMS = 512  # more are left to the kernel, unless NumPy adds them in pairs
_MAX_PRODUCT_TERMS = 4096  # likewise
_add = np.add


class InnerLoops:
    """The loops of one ufunc. Each method returns None for arguments that it does not serve."""

    def __init__(self, ufunc: Any, refuses_nan: bool) -> None:
        self._ufunc = ufunc
        self._functions = cython.cast(cython.pp_void, self._ufunc.functions)
        self._data = self._ufunc.data
        self._refuses_nan = refuses_nan  # in a result
        self._is_matmul = ufunc is np.matmul
        self._single, self._double = self._find(c_api.NPY_FLOAT), self._find(c_api.NPY_DOUBLE)
        self._integer, self._truth = self._find(c_api.NPY_INT64), self._find(c_api.NPY_BOOL)

    def call(self, x: Any, y: Any) -> Any:
        """Return `ufunc(x, y)`. For a ufunc of one input, pass that twice."""
        if not _is_plain(x) or not _is_plain(y):
            return None
        if self._is_matmul:
            return self._multiply_matrices(x, y)
        a, b, ufunc = x, y, self._ufunc
        loop = self._loop_for(a)
        if loop < 0 or c_api.PyArray_TYPE(a) != c_api.PyArray_TYPE(b):
            return None
        shape, grid = cython.declare(c_api.npy_intp[64]), cython.declare(Grid)
        rank = max(c_api.PyArray_NDIM(a), c_api.PyArray_NDIM(b))
        if not _lay_out(a, b, rank, shape, cython.address(grid)):
            return None
        last = ufunc.nin
        result = c_api.PyArray_SimpleNew(rank, shape, ufunc.types[loop * ufunc.nargs + last])
        grid.places[0], grid.places[1] = c_api.PyArray_BYTES(a), c_api.PyArray_BYTES(b)
        grid.places[last] = c_api.PyArray_BYTES(result)
        grid.steps[last] = c_api.PyArray_ITEMSIZE(result)
        grid.row_steps[last] = grid.steps[last] * grid.count
        self._run(loop, cython.address(grid))
        return None if self._refuses_nan and _has_nan(result) else result

    def _multiply_matrices(self, x: Any, y: Any) -> Any:
        a, b = x, y
        loop, kind = self._loop_for(a), c_api.PyArray_TYPE(a)
        if loop < 0 or kind != c_api.PyArray_TYPE(b):
            return None
        if c_api.PyArray_NDIM(a) != 2 or c_api.PyArray_NDIM(b) != 2:
            return None
        rows, terms, columns = _size(a, 2), _size(a, 1), _size(b, 1)
        if terms != _size(b, 2) or terms > _MAX_PRODUCT_TERMS or rows * columns > _MAX_SIZE:
            return None
        shape, sizes = cython.declare(c_api.npy_intp[2]), cython.declare(c_api.npy_intp[4])
        places, steps = cython.declare(cython.p_char[3]), cython.declare(c_api.npy_intp[9])
        shape[0], shape[1] = rows, columns
        result = c_api.PyArray_SimpleNew(2, shape, kind)
        sizes[0], sizes[1], sizes[2], sizes[3] = 1, rows, terms, columns  # a batch of one
        for index in range(3):
            matrix = a if index == 0 else b if index == 1 else result
            places[index], steps[index] = c_api.PyArray_BYTES(matrix), 0
            steps[3 + 2 * index] = c_api.PyArray_STRIDE(matrix, 0)
            steps[4 + 2 * index] = c_api.PyArray_STRIDE(matrix, 1)
        function = cython.cast(Loop, self._functions[loop])
        data = self._data[loop] if self._data else cython.NULL
        if rows * terms * columns <= _MAX_WITH_GIL:
            function(places, sizes, steps, data)
        else:
            with cython.nogil:
                function(places, sizes, steps, data)
        return None if self._refuses_nan and _has_unbounded_edge(result) else result

    def reduce(self, x: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
        """Return `ufunc.reduce(x, axes, keepdims=keepdims)`, for axes that follow each other."""
        if not _is_plain(x) or not axes:
            return None
        a, first, end = x, axes[0], axes[0] + len(axes)
        loop, rank = self._loop_for(a), c_api.PyArray_NDIM(a)
        step = _step(a, 1) if rank == 1 else c_api.PyArray_ITEMSIZE(a)
        if step <= 0 or (rank > 1 and not c_api.PyArray_IS_C_CONTIGUOUS(a)):
            return None
        if loop < 0 or loop == self._truth or first < 0 or end > rank:
            return None
        if self._ufunc.types[3 * loop + 2] != c_api.PyArray_TYPE(a):  # a comparison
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
        if terms > _MAX_TERMS and width > 1:
            return None
        result = c_api.PyArray_ZEROS(kept, shape, c_api.PyArray_TYPE(a), 0)
        self._combine(loop, c_api.PyArray_BYTES(a), step, result, rows, terms, width)
        return None if self._refuses_nan and _has_nan(result) else result

    def _combine(
        self, loop: int, source: Any, step: int, result: Any, rows: int, terms: int, width: int
    ) -> None:
        """Reduce the middle axis of three, in the order in which NumPy does."""
        item, grid = c_api.PyArray_ITEMSIZE(result), cython.declare(Grid)
        target = c_api.PyArray_BYTES(result)
        skipped = 0 if self._ufunc is _add else 1  # a sum starts from 0, any other from a term
        for row in range(rows * skipped):
            memcpy(target + row * width * item, source + row * terms * width * step, width * item)
        # The loop runs along the terms if they are adjacent, and else across them.
        is_along = width == 1
        grid.count = terms - skipped if is_along else width
        grid.rows = rows if is_along else terms - skipped
        grid.steps[1], grid.row_steps[1] = step, step * (terms if is_along else width)
        grid.steps[0] = grid.steps[2] = 0 if is_along else item
        grid.row_steps[0] = grid.row_steps[2] = item if is_along else 0
        for row in range(0 if terms == skipped else 1 if is_along else rows):
            grid.places[0] = grid.places[2] = target + row * width * item
            grid.places[1] = source + (row * terms + skipped) * width * step
            self._run(loop, cython.address(grid))

    def _run(self, loop: int, grid: Any) -> None:
        data = self._data[loop] if self._data else cython.NULL
        if grid.rows * grid.count <= _MAX_WITH_GIL:
            _run_rows(self._functions[loop], data, grid)
        else:
            with cython.nogil:
                _run_rows(self._functions[loop], data, grid)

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


class QuickUfunc:
    """See `quick_ufunc`."""

    def __init__(self, ufunc: Any) -> None:
        self._ufunc, self._loops = ufunc, InnerLoops(ufunc, False)

    def __call__(self, x: Any, y: Any = None, *, out: Any = None) -> Any:
        result = None
        if out is None or (_is_plain(out) and c_api.PyArray_SIZE(out) <= _MAX_COPIED):
            if y is None and self._ufunc.nin == 1:
                result = self._loops.call(x, x)
            elif self._ufunc.nin == 2:
                result = self._loops.call(_beside(x, y), _beside(y, x))
        if result is None or (out is not None and out.dtype is not result.dtype):
            return self._ufunc(x, out=out) if y is None else self._ufunc(x, y, out=out)
        if out is None:
            return result
        c_api.PyArray_CopyInto(out, result)
        return out

    def reduce(self, x: Any, axis: Any, dtype: Any = None, *, keepdims: bool = False) -> Any:
        is_usual = type(axis) is tuple and self._ufunc.nin == 2
        result = None
        if is_usual and (dtype is None or dtype is x.dtype):
            result = self._loops.reduce(x, axis, keepdims)
        return self._ufunc.reduce(x, axis, dtype, keepdims=keepdims) if result is None else result


def have_one_shape(x: Any, y: Any) -> bool:
    """Tell whether two arrays have the same shape, without making the tuples."""
    return bool(c_api.PyArray_SAMESHAPE(x, y))


def _beside(value: Any, other: Any) -> Any:
    """Return a Python number as an array of the dtype of `other`, if that is an array of floats."""
    if (type(value) is not float and type(value) is not int) or not _is_plain(other):
        return value
    kind = c_api.PyArray_TYPE(other)
    if kind != c_api.NPY_DOUBLE and kind != c_api.NPY_FLOAT:
        return value
    array = c_api.PyArray_SimpleNew(0, cython.NULL, kind)
    if kind == c_api.NPY_DOUBLE:
        cython.cast(cython.p_double, c_api.PyArray_DATA(array))[0] = value
    else:
        cython.cast(cython.p_float, c_api.PyArray_DATA(array))[0] = value
    return array


def _run_rows(function: Any, data: Any, grid: Any) -> None:
    places = cython.declare(cython.p_char[3])
    for row in range(grid.rows):
        for index in range(3):
            places[index] = grid.places[index] + row * grid.row_steps[index]
        cython.cast(Loop, function)(places, cython.address(grid.count), grid.steps, data)


def _lay_out(a: Any, b: Any, rank: int, shape: Any, grid: Any) -> bool:
    """Fill in the shape and the grid of two operands. Tell whether they make long enough rows."""
    memset(grid, 0, cython.sizeof(Grid))
    grid.rows = grid.count = 1
    for back in range(1, rank + 1):
        size = shape[rank - back] = max(_size(a, back), _size(b, back))
        if min(_size(a, back), _size(b, back)) not in (1, size):
            return False
        if size == 1:
            continue
        first, second = _step(a, back), _step(b, back)
        if grid.count == 1:
            grid.count, grid.steps[0], grid.steps[1] = size, first, second
        elif grid.rows == 1 and _continues(first, second, grid.steps, grid.count):
            grid.count *= size
        elif grid.rows == 1:
            grid.rows, grid.row_steps[0], grid.row_steps[1] = size, first, second
        elif _continues(first, second, grid.row_steps, grid.rows):
            grid.rows *= size
        else:
            return False
    item = c_api.PyArray_ITEMSIZE(a)
    # With other steps NumPy may take another order, and a loop that rounds differently.
    is_dense = grid.steps[0] in (0, item) and grid.steps[1] in (0, item)
    is_short = grid.rows > 1 and grid.count < 4
    return bool((rank == 1 or is_dense) and not is_short and grid.rows * grid.count <= _MAX_SIZE)


def _continues(first: int, second: int, steps: Any, size: int) -> bool:
    """Tell whether the steps of both operands along an axis carry on from those along the next."""
    return bool(first == steps[0] * size and second == steps[1] * size)


def _size(x: Any, back: int) -> Any:
    """Return the size of an axis, counted from the end; 1 if there is none."""
    rank = c_api.PyArray_NDIM(x)
    return c_api.PyArray_DIM(x, rank - back) if back <= rank else 1


def _step(x: Any, back: int) -> Any:
    return c_api.PyArray_STRIDE(x, c_api.PyArray_NDIM(x) - back) if _size(x, back) > 1 else 0


def _is_plain(x: Any) -> bool:
    """Tell whether `x` is a small array with aligned elements in the machine's byte order."""
    if not c_api.PyArray_CheckExact(x):
        return False
    a = x
    return bool(0 < c_api.PyArray_SIZE(a) <= _MAX_SIZE and c_api.PyArray_ISBEHAVED_RO(a))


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


def _has_unbounded_edge(product: Any) -> bool:
    """An infinity or NaN in an operand spoils a whole row or column, and so the first of those."""
    kind, columns = c_api.PyArray_TYPE(product), c_api.PyArray_DIM(product, 1)
    if kind != c_api.NPY_DOUBLE and kind != c_api.NPY_FLOAT:
        return False
    doubles = cython.cast(cython.p_double, c_api.PyArray_DATA(product))
    singles = cython.cast(cython.p_float, c_api.PyArray_DATA(product))
    for step in range(columns + c_api.PyArray_DIM(product, 0)):
        index = step if step < columns else (step - columns) * columns
        value = doubles[index] if kind == c_api.NPY_DOUBLE else singles[index]
        if value - value != 0:
            return True
    return False
