"""Solvers and norms for sparse matrices, ours or SciPy's."""

from unified._scipy.sparse.direct import factorized, splu, spsolve
from unified._scipy.sparse.iterative import bicgstab, cg, gmres
from unified._scipy.sparse.norms import norm

__all__ = ["bicgstab", "cg", "factorized", "gmres", "norm", "splu", "spsolve"]
