"""SuperLU's factorisations, kept so that a gradient, or another right side, needs no new one.

A compiled graph passes only arrays from op to op, so they are found again by their contents.
"""

import os
import warnings
import weakref
import zlib
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import MatrixRankWarning, splu

from unified._interface.dtypes import Array
from unified._scipy.sparse.ownership import Owned
from unified._support.locks import ProcessLock

# Of those used last. The very last is kept whatever its size, until another is needed.
_MAX_COUNT, _MAX_BYTES = 8, 2**27
_MAX_RESIDUAL = 0.01  # relative to the right side


class Factors:
    """The LU factors of a matrix, unless it is exactly singular."""

    def __init__(self, arrays: tuple[Array, Array, Array], size: int, options: Any) -> None:
        self.arrays = data, row, col = tuple(map(np.array, arrays))
        self.matrix = scipy.sparse.csc_array((data, (row, col)), (size, size))
        self._lu = Owned(partial(_factorised, self.matrix, options))
        self.is_singular = self._lu.value is None
        count = 2 * len(data) + (0 if self.is_singular else self._lu.value.nnz)
        self.nbytes = count * (data.itemsize + 2 * row.itemsize)

    def solve(self, b: Array, adjoint: bool) -> Array:
        """Return the solution, with a warning if it is none, or NaN if there are no factors."""
        if self.is_singular:
            warnings.warn("Matrix is exactly singular", MatrixRankWarning, stacklevel=2)
            return np.full_like(b, np.nan)
        x: Array = self._lu.value.solve(b, "H" if adjoint else "N")
        # Rounding mostly leaves a singular matrix with a tiny pivot, which SuperLU accepts.
        reached = (self.matrix.T @ x.conj()).conj() if adjoint else self.matrix @ x
        if np.any(np.abs(reached - b) > _MAX_RESIDUAL * np.abs(b).max(axis=0, initial=0)):
            warnings.warn(
                "Matrix is singular to working precision", MatrixRankWarning, stacklevel=2
            )
        return x


def _factorised(matrix: Any, options: Any) -> Any:
    try:
        return splu(matrix, **dict(options))
    except RuntimeError as error:
        if "singular" not in str(error):
            raise
    return None


_alive: weakref.WeakValueDictionary[Hashable, Factors] = weakref.WeakValueDictionary()
_recent: dict[Hashable, Factors] = {}
_lock = ProcessLock()


def factors_of(data: Array, row: Array, col: Array, size: int, options: Any) -> Factors:
    """Return a matrix's factors: those that are recent or still held by someone, or new ones."""
    arrays = data, row, col = tuple(map(np.ascontiguousarray, (data, row, col)))
    checksum = zlib.crc32(data.data), zlib.crc32(row.data), zlib.crc32(col.data)
    key = size, data.dtype, options, checksum
    with _lock():
        found = _alive.get(key)
    if found is None or not all(map(_has_same_bits, found.arrays, arrays)):
        with _lock():
            _trim(spared=0)
        found = Factors((data, row, col), size, options)
    with _lock():
        _recent.pop(key, None)
        _recent[key] = _alive[key] = found
        _trim(spared=1)
    return found


def _has_same_bits(a: Array, b: Array) -> bool:
    return np.array_equal(a.view(np.uint32), b.view(np.uint32))


def _trim(spared: int) -> None:
    while len(_recent) > spared and (
        len(_recent) > _MAX_COUNT or sum(x.nbytes for x in _recent.values()) > _MAX_BYTES
    ):
        del _recent[next(iter(_recent))]


def _forget() -> None:
    with _lock():
        _recent.clear()


if hasattr(os, "register_at_fork"):  # in a child, other threads end while their factors live
    os.register_at_fork(before=_forget)
