"""Sparse matrices with a fixed pattern and differentiable values, and their solvers."""

from typing import Any, cast

import scipy.sparse.linalg

from unified._scipy.sparse.direct import splu
from unified._scipy.sparse.matrix import as_sparse


def counterpart(thing: Any) -> Any:
    """Return our form of one of SciPy's sparse matrices or factorisations, or else None."""
    if scipy.sparse.issparse(thing) and cast(Any, thing).ndim == 2:
        return as_sparse("sparse", thing)
    if isinstance(thing, scipy.sparse.linalg.SuperLU):  # it has not kept its matrix
        return splu((thing.L @ thing.U).tocsr()[thing.perm_r][:, thing.perm_c].tocsc())
    return None
