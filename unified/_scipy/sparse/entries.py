"""Arithmetic on the stored entries. NumPy works out the pattern, and ops compute the values."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

import unified as un
from unified._errors import ShapeError
from unified._scipy.options import lacks
from unified._scipy.sparse.pattern import FORMATS, Pattern, split
from unified._tensor.tensor import Tensor


class Entries(NamedTuple):
    """A sparse matrix without SciPy's interface."""

    pattern: Pattern
    data: Tensor

    @property
    def compressed_format(self) -> str:
        """The format of a result that is computed from this matrix."""
        return "csc" if self.pattern.format == "csc" else "csr"

    def transposed(self) -> Entries:
        return Entries(self.pattern.transposed, self.data)

    def merged(self, format: str) -> Entries:
        """Return the entries sorted for a format, with those in one place summed."""
        pattern, targets = self.pattern.merged(format)
        if targets is None:
            return Entries(pattern, self.data)
        return Entries(pattern, summed_into(len(pattern.row), targets, self.data))

    def in_format(self, op: str, format: str | None) -> Entries:
        old = self.pattern
        if format is None or format == old.format:
            return self
        if format not in FORMATS:
            lacks(op, f"format={format!r} (it has 'csr', 'csc' and 'coo')")
        if format == "coo":
            return Entries(Pattern("coo", old.shape, old.row, old.col), self.data)
        return self.merged(format)

    def dense(self) -> Tensor:
        return summed_into(self.pattern.shape, (self.pattern.row, self.pattern.col), self.data)

    def diagonal(self, k: int) -> Tensor:
        (height, width), row, col = self.pattern.shape, self.pattern.row, self.pattern.col
        length = max(0, min(height + min(k, 0), width - max(k, 0)))
        found = np.flatnonzero(col - row == k)
        return summed_into(length, np.minimum(row, col)[found], un.take(self.data, found))

    def sums(self, axis: int) -> Tensor:
        lines = self.pattern.row if axis else self.pattern.col
        return summed_into(self.pattern.shape[1 - axis], lines, self.data)


def summed_into(shape: int | tuple[int, int], targets: Any, values: Tensor) -> Tensor:
    """Return a tensor that holds at each position the sum of the values with that target."""
    if values.dtype == bool:
        return summed_into(shape, targets, un.astype(values, un.int64)) != 0
    return un.scatter_add(un.zeros(shape, dtype=values.dtype), targets, values)


def picked(numbered: Any, values: Tensor) -> Entries:
    """Return the entries that a SciPy matrix names by their numbers, which count from 1."""
    pattern, numbers = split(numbered)
    return Entries(pattern, un.take(values, numbers - 1))


def add(op: str, a: Entries, b: Entries) -> Entries:
    """Return the sum, which stores each place that either does."""
    first, second = a.pattern, b.pattern
    _check_same_shape(op, first, second)
    if first is second:
        return Entries(first, a.data + b.data).merged(a.compressed_format)
    row, col = np.concatenate([first.row, second.row]), np.concatenate([first.col, second.col])
    both = Entries(Pattern("coo", first.shape, row, col), un.concat([a.data, b.data]))
    return both.merged(a.compressed_format)


def multiply(op: str, a: Entries, b: Entries) -> Entries:
    """Return the elementwise product, which stores each place that both do."""
    _check_same_shape(op, a.pattern, b.pattern)
    format = a.compressed_format
    (first, x), (second, y) = a.merged(format), b.merged(format)
    _, i, j = np.intersect1d(
        first.places(format), second.places(format), assume_unique=True, return_indices=True
    )
    pattern = Pattern(format, first.shape, first.row[i], first.col[i])
    return Entries(pattern, un.take(x, i) * un.take(y, j))


def at_places(op: str, pattern: Pattern, dense: Tensor) -> Tensor:
    """Return what a dense array, broadcast to the pattern's shape, has at each stored place."""
    shape = (1, 1, *dense.shape)[-2:]
    if dense.ndim > 2 or any(n not in (1, m) for n, m in zip(shape, pattern.shape, strict=True)):
        raise ShapeError(
            f"{op}: expected an operand that broadcasts to the shape {pattern.shape} of the "
            f"sparse matrix; got {dense.shape}."
        )
    return un.reshape(dense, shape)[pattern.row * (shape[0] != 1), pattern.col * (shape[1] != 1)]


def matmul(a: Entries, b: Entries) -> Entries:
    """Return the matrix product, which stores each place that some pair of entries reaches."""
    format = a.compressed_format
    check_inner_sizes(a.pattern.shape, b.pattern.shape)
    (left, x), (right, y) = a.merged(format), b.merged("csr")
    # Each entry of `a` meets all those in one row of `b`.
    counts = np.diff(right.indptr)[left.col]
    i = np.repeat(np.arange(len(counts)), counts)
    j = np.arange(len(i)) + (right.indptr[left.col] - (np.cumsum(counts) - counts))[i]
    pairs = Pattern("coo", (left.shape[0], right.shape[1]), left.row[i], right.col[j])
    return Entries(pairs, un.take(x, i) * un.take(y, j)).merged(format)


def check_inner_sizes(left: tuple[Any, ...], right: tuple[Any, ...]) -> None:
    """Raise unless matrices or vectors of these shapes can be multiplied."""
    if not (0 < len(left) < 3 and 0 < len(right) < 3):
        raise ShapeError(
            f"sparse matmul: expected a vector or a matrix on each side; got {left} @ {right}. "
            "Use * for a scalar, and un.vmap for a batch."
        )
    if left[-1] != right[0]:
        raise ShapeError(f"sparse matmul: the inner sizes differ: {left} @ {right}.")


def _check_same_shape(op: str, a: Pattern, b: Pattern) -> None:
    if a.shape != b.shape:
        raise ShapeError(f"{op}: expected matrices of one shape; got {a.shape} and {b.shape}.")
