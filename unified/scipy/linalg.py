"""Functions of `scipy.linalg`, over stacks of matrices.

A matrix that fails raises `LinAlgError`, or gives NaN when compiled or under `vmap`. Nothing is
ever overwritten.
"""

from unified._scipy.linalg.banded import solve_banded, solveh_banded
from unified._scipy.linalg.equations import (
    solve_continuous_lyapunov,
    solve_discrete_lyapunov,
    solve_sylvester,
)
from unified._scipy.linalg.functions import cosm, expm, logm, sinm, sqrtm
from unified._scipy.linalg.pivoting import lu, lu_factor, lu_solve
from unified._scipy.linalg.solving import det, inv, lstsq, norm, pinv, solve
from unified._scipy.linalg.spectra import eig, eigh, eigvals, eigvalsh, qr, svd, svdvals
from unified._scipy.linalg.structured import block_diag, circulant, toeplitz
from unified._scipy.linalg.triangular import cho_factor, cho_solve, cholesky, solve_triangular

solve_lyapunov = solve_continuous_lyapunov

__all__ = [
    "block_diag",
    "cho_factor",
    "cho_solve",
    "cholesky",
    "circulant",
    "cosm",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "expm",
    "inv",
    "logm",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_solve",
    "norm",
    "pinv",
    "qr",
    "sinm",
    "solve",
    "solve_banded",
    "solve_continuous_lyapunov",
    "solve_discrete_lyapunov",
    "solve_lyapunov",
    "solve_sylvester",
    "solve_triangular",
    "solveh_banded",
    "sqrtm",
    "svd",
    "svdvals",
    "toeplitz",
]
