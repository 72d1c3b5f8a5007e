"""Building sparse matrices from diagonals and from blocks.

SciPy arranges the numbers of the values, and so gives the pattern and the order of the entries.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

import unified as un
from unified._errors import ShapeError
from unified._interface.dtypes import Array
from unified._scipy.sparse.entries import Entries, picked
from unified._scipy.sparse.matrix import Sparse, entries_of, from_entries, is_sparse_array
from unified._scipy.sparse.pattern import Pattern
from unified._scipy.sparse.sources import checked_by_scipy, constant, from_scipy, has_tensor
from unified._tensor.conversion import as_tensor
from unified._tensor.tensor import Tensor


def diags_array(
    diagonals: Any,
    /,
    *,
    offsets: Any = 0,
    shape: Any = None,
    format: str | None = None,
    dtype: Any = None,
) -> Sparse:
    """Return the sparse array with these diagonals, by default as "csr"."""
    found = _diagonals("diags_array", diagonals, offsets, shape, dtype)
    return _finished("diags_array", found, format, is_matrix=False)


def diags(
    diagonals: Any,
    offsets: Any = 0,
    shape: Any = None,
    format: str | None = None,
    dtype: Any = None,
) -> Sparse:
    """Return the sparse matrix with these diagonals, by default as "csr"."""
    found = _diagonals("diags", diagonals, offsets, shape, dtype)
    return _finished("diags", found, format, is_matrix=True)


def spdiags(
    data: Any, diags: Any, m: Any = None, n: Any = None, format: str | None = None
) -> Sparse:
    """Return the sparse matrix whose diagonals are the rows of `data`, aligned by column."""
    (numbers,), values = _numbered("spdiags", [data])
    with checked_by_scipy("spdiags"):
        numbered = scipy.sparse.spdiags(numbers, constant("spdiags", diags), m, n)
    return _finished("spdiags", picked(numbered, values), format, is_matrix=True)


def eye_array(
    m: int, n: int | None = None, *, k: int = 0, dtype: Any = float, format: str | None = None
) -> Sparse:
    """Return the sparse array with ones on a diagonal, by default as "csr"."""
    return _finished("eye_array", _ones("eye_array", m, n, k, dtype), format, is_matrix=False)


def eye(
    m: int, n: int | None = None, k: int = 0, dtype: Any = float, format: str | None = None
) -> Sparse:
    """Return the sparse matrix with ones on a diagonal, by default as "csr"."""
    return _finished("eye", _ones("eye", m, n, k, dtype), format, is_matrix=True)


def identity(n: int, dtype: Any = "d", format: str | None = None) -> Sparse:
    """Return the sparse identity matrix, by default as "csr"."""
    return _finished("identity", _ones("identity", n, n, 0, dtype), format, is_matrix=True)


def kron(A: Any, B: Any, format: str | None = None) -> Sparse:
    """Return the Kronecker product, by default as "coo"."""
    (a, x), (b, y) = entries_of("kron", A), entries_of("kron", B)
    row = np.add.outer(a.row.astype(np.int64) * b.shape[0], b.row).ravel()
    col = np.add.outer(a.col.astype(np.int64) * b.shape[1], b.col).ravel()
    pattern = Pattern("coo", (a.shape[0] * b.shape[0], a.shape[1] * b.shape[1]), row, col)
    found = Entries(pattern, un.reshape(x[:, None] * y, -1))
    return _finished("kron", found, format, _are_matrices([A, B]))


def block_array(blocks: Any, *, format: str | None = None, dtype: Any = None) -> Sparse:
    """Return the sparse array made of rows of blocks, where None is a block of zeros."""
    return _finished("block_array", _joined("block_array", blocks, dtype), format, is_matrix=False)


def bmat(blocks: Any, format: str | None = None, dtype: Any = None) -> Sparse:
    """Like `block_array`, but the result is a `*_matrix` unless a block is a sparse array."""
    found = _joined("bmat", blocks, dtype)
    return _finished("bmat", found, format, _are_matrices([x for row in blocks for x in row]))


def hstack(blocks: Any, format: str | None = None, dtype: Any = None) -> Sparse:
    """Return sparse matrices side by side."""
    return _finished(
        "hstack", _joined("hstack", [list(blocks)], dtype), format, _are_matrices(blocks)
    )


def vstack(blocks: Any, format: str | None = None, dtype: Any = None) -> Sparse:
    """Return sparse matrices one above the other."""
    found = _joined("vstack", [[block] for block in blocks], dtype)
    return _finished("vstack", found, format, _are_matrices(blocks))


def _finished(op: str, found: Entries, format: str | None, is_matrix: bool) -> Sparse:
    return from_entries(found.in_format(op, format), is_matrix)


def _are_matrices(blocks: Sequence[Any]) -> bool:
    return not any(map(is_sparse_array, blocks))


def _ones(op: str, m: int, n: int | None, k: int, dtype: Any) -> Entries:
    with checked_by_scipy(op):
        return from_scipy(op, scipy.sparse.eye_array(m, n, k=k, dtype=dtype, format="csr"))


def _numbered(op: str, parts: Sequence[Any]) -> tuple[list[Array], Tensor]:
    """Return the numbers of the parts' elements, and all in a vector. A constant zero has none."""
    numbers, values, start = [], [], 1
    for part in parts:
        tensor = as_tensor(op, part)
        counted = np.arange(start, start + int(tensor.size)).reshape(tensor.shape)
        numbers.append(counted if has_tensor(op, part) else counted * (np.asarray(part) != 0))
        values.append(un.reshape(tensor, -1))
        start += counted.size
    return numbers, un.concat(values)


def _diagonals(op: str, diagonals: Any, offsets: Any, shape: Any, dtype: Any) -> Entries:
    offsets = constant(op, offsets)
    is_ragged = isinstance(diagonals, list | tuple) and np.ndim(offsets) > 0
    numbers, values = _numbered(op, diagonals if is_ragged else [diagonals])
    with checked_by_scipy(op):
        given: Any = numbers if is_ragged else numbers[0]
        numbered = scipy.sparse.diags_array(given, offsets=offsets, shape=shape, dtype=np.int64)
    if dtype is None and un.isdtype(values.dtype, ("integral", "bool")):
        dtype = un.float64
    return picked(numbered, un.asarray(values, dtype=dtype))


def _joined(op: str, blocks: Any, dtype: Any) -> Entries:
    if not len(blocks) or not all(isinstance(row, list | tuple | np.ndarray) for row in blocks):
        raise ShapeError(f"{op}: expected one or more rows of blocks, each in a list.")
    grid: Any = np.full((len(blocks), len(blocks[0])), None)
    values, start = [], 1
    for i, row in enumerate(blocks):
        if len(row) != grid.shape[1]:
            raise ShapeError(f"{op}: expected {grid.shape[1]} blocks in row {i}; got {len(row)}.")
        for j, block in enumerate(row):
            if block is not None:
                pattern, data = entries_of(op, block)
                grid[i, j] = pattern.numbered(start)
                values.append(data)
                start += len(pattern.row)
    if not values:
        raise ShapeError(f"{op}: expected at least one block that is not None.")
    with checked_by_scipy(op):  # it sums no duplicates unless it is asked for a format
        numbered = scipy.sparse.block_array(grid)
    return picked(numbered, un.asarray(un.concat(values), dtype=dtype))
