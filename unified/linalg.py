"""Factorisations, solvers and norms, over stacks of matrices.

Integers are taken as float64. Half precision is computed in float32, and rounded once. A matrix
that cannot be factorised gives NaN, and leaves the others of its stack alone.
"""

from unified._autodiff.matrix_function import matrix_function
from unified._ops.linalg import cofactors as _cofactors  # noqa: F401  # a loaded graph may name it
from unified._ops.linalg.determinants import det, slogdet
from unified._ops.linalg.factorisations import (
    cholesky,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    qr,
    svd,
    svdvals,
)
from unified._ops.linalg.norms import matrix_norm, norm, vector_norm
from unified._ops.linalg.rank import matrix_rank, pinv
from unified._ops.linalg.solving import inv, matrix_power, solve, solve_triangular
from unified._ops.linalg.structure import cross, diagonal, outer, trace
from unified._ops.linear_algebra import matmul, tensordot, vecdot
from unified._ops.manipulation import matrix_transpose

__all__ = [
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_function",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]
