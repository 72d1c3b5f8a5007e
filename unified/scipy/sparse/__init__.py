"""Sparse matrices with a fixed pattern and differentiable values."""

from unified._scipy.sparse.construction import (
    block_array,
    bmat,
    diags,
    diags_array,
    eye,
    eye_array,
    hstack,
    identity,
    kron,
    spdiags,
    vstack,
)
from unified._scipy.sparse.matrix import (
    coo_array,
    coo_matrix,
    csc_array,
    csc_matrix,
    csr_array,
    csr_matrix,
    issparse,
)
from unified.scipy.sparse import linalg

__all__ = [
    "block_array",
    "bmat",
    "coo_array",
    "coo_matrix",
    "csc_array",
    "csc_matrix",
    "csr_array",
    "csr_matrix",
    "diags",
    "diags_array",
    "eye",
    "eye_array",
    "hstack",
    "identity",
    "issparse",
    "kron",
    "linalg",
    "spdiags",
    "vstack",
]
