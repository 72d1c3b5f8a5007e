"""Where the stored entries of a sparse matrix are. All of it is known without their values."""

from __future__ import annotations

import hashlib
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from unified._interface.dtypes import Array

FORMATS = ("csr", "csc", "coo")


class Pattern:
    """The row and column of each entry, in the order of its format. It never changes.

    As in SciPy, a place may occur more than once, and then holds the sum.
    """

    def __init__(self, format: str, shape: tuple[int, ...], row: Any, col: Any) -> None:
        self.format = format
        self.shape = int(shape[0]), int(shape[1])
        self.row, self.col = self._frozen(row, len(row)), self._frozen(col, len(row))
        self._conversions: dict[str, tuple[Pattern, Array | None]] = {}

    def _frozen(self, indices: Any, count: int) -> Array:
        array = np.array(indices, np.int32 if max(*self.shape, count) < 2**31 else np.int64)
        array.flags.writeable = False
        return array

    @cached_property
    def indptr(self) -> Array:
        """Where each row of a "csr" pattern starts, or each column of a "csc" one."""
        lines, count = (
            (self.col, self.shape[1]) if self.format == "csc" else (self.row, self.shape[0])
        )
        return self._frozen(np.searchsorted(lines, np.arange(count + 1)), len(lines))

    @cached_property
    def transposed(self) -> Pattern:
        """The pattern of the transpose, whose entries come in the same order."""
        format = {"csr": "csc", "csc": "csr", "coo": "coo"}[self.format]
        return Pattern(format, self.shape[::-1], self.col, self.row)

    def places(self, format: str) -> Array:
        """Number each entry's place: by columns for "csc", and otherwise by rows."""
        order: Any = "F" if format == "csc" else "C"
        return np.asarray(np.ravel_multi_index((self.row, self.col), self.shape, order=order))

    def merged(self, format: str) -> tuple[Pattern, Array | None]:
        """Return the sorted pattern with each place once, and where entries go, if any moves."""
        if format not in self._conversions:
            places, targets = self.places(format), None
            if np.any(places[1:] <= places[:-1]):
                places, targets = np.unique(places, return_inverse=True)
            elif format == self.format:
                return self, None
            order: Any = "F" if format == "csc" else "C"
            row, col = np.unravel_index(places, self.shape, order=order)
            self._conversions[format] = Pattern(format, self.shape, row, col), targets
        return self._conversions[format]

    def numbered(self, start: int = 1) -> Any:
        """Return a SciPy array of the entries' numbers, which shows where SciPy moves each."""
        numbers = np.arange(start, start + len(self.row))
        if self.format == "coo":
            return scipy.sparse.coo_array((numbers, (self.row, self.col)), self.shape, copy=True)
        kind: Any = getattr(scipy.sparse, f"{self.format}_array")
        indices = self.col if self.format == "csr" else self.row
        return kind((numbers, indices, self.indptr), self.shape, copy=True)

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        # Once per pattern: a compiled function compares those of its arguments at each call.
        digest = hashlib.sha256(self.row.data)
        digest.update(self.col.data)
        return self.format, self.shape, digest.digest()

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and self._key == other._key

    def __repr__(self) -> str:
        return f"<{self.format} pattern {self._key[2].hex()[:6]}: {len(self.row)} in {self.shape}>"


def split(matrix: Any) -> tuple[Pattern, Array]:
    """Return the pattern and the values of a SciPy matrix; as "csr" if we lack its format."""
    matrix = matrix if matrix.format in FORMATS else matrix.tocsr()
    listed = matrix.tocoo(copy=False)
    return Pattern(matrix.format, matrix.shape, listed.row, listed.col), listed.data
