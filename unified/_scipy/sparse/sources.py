"""Reading the forms in which SciPy's constructors take a matrix."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse

import unified as un
from unified._errors import (
    ArgumentError,
    BoundsError,
    DTypeError,
    ShapeError,
    TraceError,
    UnifiedError,
)
from unified._interface.dtypes import Array
from unified._numpy.arguments import is_tracing
from unified._scipy.options import lacks
from unified._scipy.sparse.entries import Entries
from unified._scipy.sparse.pattern import Pattern, split
from unified._support.source import at
from unified._tensor.conversion import as_tensor, holds_tensor
from unified._tensor.tensor import Tensor


@contextmanager
def checked_by_scipy(op: str) -> Iterator[None]:
    """Make errors of ours from SciPy's complaints about a pattern."""
    try:
        yield
    except UnifiedError:
        raise
    except IndexError as error:
        raise BoundsError(f"{op}: {error}") from None
    except TypeError as error:
        raise ArgumentError(f"{op}: {error}") from None
    except ValueError as error:
        raise ShapeError(f"{op}: {error}") from None


def has_tensor(op: str, value: Any) -> bool:
    """Tell whether a value is a tensor, or nested sequences with one."""
    return isinstance(value, Tensor) or (
        isinstance(value, list | tuple) and holds_tensor(op, value)
    )


def constant(op: str, value: Any) -> Any:
    """Return what decides a pattern, with tensors replaced by their values."""
    if not has_tensor(op, value):
        return value
    if is_tracing():
        raise TraceError(
            f"{op}: the pattern of a sparse matrix is fixed, so in a traced function its indices "
            "cannot be tensors. Close over NumPy arrays, or build the matrix outside and pass it "
            f"in.{at()}"
        )
    return as_tensor(op, value).numpy()[()]


def from_scipy(op: str, matrix: Any) -> Entries:
    """Return a copy of the entries of a SciPy matrix."""
    _check_two_axes(op, matrix.shape)
    pattern, data = split(matrix)
    return Entries(pattern, as_tensor(op, data))


def from_dense(op: str, dense: Any) -> Entries:
    """Return an array's non-zeros; or all of a tensor's elements, as a zero has a gradient too."""
    if not has_tensor(op, dense):
        with checked_by_scipy(op):
            _check_two_axes(op, np.shape(dense))
            return from_scipy(op, scipy.sparse.coo_array(dense))
    tensor = as_tensor(op, dense)
    _check_two_axes(op, tensor.shape)
    shape = tuple(map(int, tensor.shape))
    return Entries(Pattern("coo", shape, *np.indices(shape).reshape(2, -1)), un.reshape(tensor, -1))


def from_tuple(op: str, format: str, parts: tuple[Any, ...], shape: Any) -> Entries:
    """Read a shape, `(data, (row, col))` or `(data, indices, indptr)`."""
    with checked_by_scipy(op):
        if all(isinstance(size, int | np.integer) for size in parts):
            return from_scipy(op, scipy.sparse.coo_array(parts))
        if len(parts) != 2 and (len(parts) != 3 or format == "coo"):
            raise ArgumentError(
                f"{op}: expected a shape, (data, (row, col)), or for 'csr' and 'csc' "
                f"(data, indices, indptr); got a tuple of {len(parts)}."
            )
        data = as_tensor(op, parts[0])
        marks = np.ones(data.shape, bool)
        if len(parts) == 2:
            places: Any = tuple(_indices(op, axis) for axis in parts[1])
            matrix: Any = scipy.sparse.coo_array((marks, places), shape)
        else:
            indices, indptr = _indices(op, parts[1]), _indices(op, parts[2])
            matrix = getattr(scipy.sparse, f"{format}_array")((marks, indices, indptr), shape)
            matrix.check_format(full_check=True)
            data = data[: matrix.nnz]
    _check_two_axes(op, matrix.shape)
    return Entries(split(matrix)[0], data)


def _indices(op: str, given: Any) -> Array:
    indices = np.array(constant(op, given))
    if indices.dtype.kind not in "iu" and not np.array_equal(indices, indices.astype(np.int64)):
        raise DTypeError(f"{op}: expected whole numbers as indices; got {indices!r:.60}.")
    return indices if indices.dtype.kind == "i" else indices.astype(np.int64)


def _check_two_axes(op: str, shape: tuple[Any, ...]) -> None:
    if len(shape) != 2:
        lacks(op, f"a sparse array of the shape {shape}, which has not two axes")
