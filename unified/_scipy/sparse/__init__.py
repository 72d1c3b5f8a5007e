"""Sparse matrices with a fixed pattern and differentiable values, and their solvers."""

from typing import Any, cast

import scipy.sparse

from unified._scipy.sparse.matrix import Sparse, as_sparse


def counterpart(thing: Any) -> Sparse | None:
    """Return our form of one of SciPy's sparse matrices, or None for anything else."""
    if scipy.sparse.issparse(thing) and cast(Any, thing).ndim == 2:
        return as_sparse("sparse", thing)
    return None
