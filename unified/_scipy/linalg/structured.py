"""Matrices that are made of blocks, or of shifted copies of a vector."""

import unified as un
from unified._interface.shapes import broadcast
from unified._numpy.arguments import promoted, with_rank
from unified._tensor.tensor import Tensor, TensorLike


def block_diag(*arrs: TensorLike) -> Tensor:
    """Return a matrix with the arguments along its diagonal; a vector counts as a row."""
    blocks = promoted("block_diag", *[with_rank(x, 2) for x in arrs or [un.zeros(0)]])
    batch = broadcast("block_diag", *[x.shape[:-2] for x in blocks])
    rows, before, width = [], 0, sum(x.shape[-1] for x in blocks)
    for block in blocks:
        height, columns = block.shape[-2:]
        sizes = (before, width - before - columns)
        left, right = (un.zeros((*batch, height, size), block.dtype) for size in sizes)
        rows.append(un.concat([left, un.broadcast_to(block, (*batch, height, columns)), right], -1))
        before += columns
    return un.concat(rows, -2)


def toeplitz(c: TensorLike, r: TensorLike = None) -> Tensor:
    """Return the matrix with constant diagonals, first column `c` and first row `r`, or `cᴴ`."""
    column = with_rank(c, 1)
    if r is None:
        r = un.conj(column) if column.dtype.kind == "c" else column
    column, row = promoted("toeplitz", column, with_rank(r, 1))
    batch = broadcast("toeplitz", column.shape[:-1], row.shape[:-1])
    height, width = column.shape[-1], row.shape[-1]
    parts = (un.flip(column, -1), row[..., 1:])
    diagonals = un.concat([un.broadcast_to(x, (*batch, x.shape[-1])) for x in parts], -1)
    return un.take(diagonals, height - 1 - un.arange(height)[:, None] + un.arange(width), -1)


def circulant(c: TensorLike) -> Tensor:
    """Return the matrix whose columns are `c`, each rolled one place further down."""
    column = with_rank(c, 1)
    return toeplitz(column, un.roll(un.flip(column, -1), 1, -1))
