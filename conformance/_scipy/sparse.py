"""Records for `scipy.sparse` and `scipy.sparse.linalg`."""

from functools import partial
from typing import Any

import numpy as np

from .record import SciPyRecord

# Out of order, and with one place twice.
_PLACES = np.array([2, 0, 1, 0, 1, 0]), np.array([2, 0, 1, 2, 0, 0])
_VALUES = [3.0, 1.5, 2.5, -0.4, 0.7, 0.6]
_COMPLEX = [3 + 1j, 1.5, 2.5 - 0.5j, -0.4j, 0.7 + 0.2j, 0.6]
_VECTOR = [0.3, -1.1, 0.8]
_COLUMNS = [[0.3, 1.0], [-1.1, 0.2], [0.8, -0.5]]


def _matrix(sp: Any, values: Any, kind: str = "csc_array") -> Any:
    return getattr(sp.sparse, kind)((values, _PLACES), shape=(3, 3))


def _products(kind: str, sp: Any, values: Any, x: Any) -> Any:
    a = _matrix(sp, values, kind)
    return a @ x + (x.T @ a).T


def _arithmetic(kind: str, sp: Any, values: Any) -> Any:
    a = _matrix(sp, values, kind)
    return (a * a.T - 2 * a).tocsr()[[2, 0]][:, 1:].toarray()


def _iterated(method: str, sp: Any, values: Any, b: Any) -> Any:
    a = _matrix(sp, values)
    return getattr(sp.sparse.linalg, method)(a + a.T if method == "cg" else a, b, rtol=1e-13)[0]


SciPyRecord("scipy.sparse.csr_array", partial(_products, "csr_array"), [(_VALUES, _VECTOR)])
SciPyRecord("scipy.sparse.csc_array", partial(_products, "csc_array"), [(_COMPLEX, _COLUMNS)])
SciPyRecord("scipy.sparse.coo_array", partial(_arithmetic, "coo_array"), [(_VALUES,)])
SciPyRecord("scipy.sparse.csr_matrix", partial(_arithmetic, "csr_matrix"), [(_VALUES,)])
SciPyRecord(
    "scipy.sparse.csc_matrix",
    lambda sp, v, x: _matrix(sp, v, "csc_matrix") * x,
    [(_VALUES, _VECTOR)],
)
SciPyRecord(
    "scipy.sparse.coo_matrix", lambda sp, v: _matrix(sp, v, "coo_matrix").diagonal(), [(_VALUES,)]
)
SciPyRecord(
    "scipy.sparse.issparse",
    lambda sp, v: v * sp.sparse.issparse(_matrix(sp, v)) + sp.sparse.issparse(v),
    [(_VALUES,)],
)
SciPyRecord(
    "scipy.sparse.diags", lambda sp, x: sp.sparse.diags([x, x[1:]], [0, -1]).toarray(), [(_VECTOR,)]
)
SciPyRecord(
    "scipy.sparse.diags_array",
    lambda sp, x: sp.sparse.diags_array(x, offsets=[-1, 0, 2], shape=(3, 4)).toarray(),
    [(_VECTOR,)],
)
SciPyRecord(
    "scipy.sparse.spdiags",
    lambda sp, x: sp.sparse.spdiags(x.T, [0, 1], 3, 3).toarray(),
    [(_COLUMNS,)],
)
SciPyRecord("scipy.sparse.eye", lambda sp, x: sp.sparse.eye(2, 3, 1) @ x, [(_VECTOR,)])
SciPyRecord("scipy.sparse.eye_array", lambda sp, x: sp.sparse.eye_array(3, k=-1) @ x, [(_VECTOR,)])
SciPyRecord("scipy.sparse.identity", lambda sp, x: sp.sparse.identity(3) @ x, [(_VECTOR,)])
SciPyRecord(
    "scipy.sparse.kron",
    lambda sp, x: sp.sparse.kron(sp.sparse.diags(x), x[None, 1:]).toarray(),
    [(_VECTOR,)],
)
SciPyRecord(
    "scipy.sparse.hstack",
    lambda sp, v: sp.sparse.hstack([_matrix(sp, v), sp.sparse.eye(3, 1)]).toarray(),
    [(_VALUES,)],
)
SciPyRecord(
    "scipy.sparse.vstack",
    lambda sp, v: sp.sparse.vstack([sp.sparse.eye(1, 3), _matrix(sp, v)]).toarray(),
    [(_VALUES,)],
)
SciPyRecord(
    "scipy.sparse.bmat",
    lambda sp, v: sp.sparse.bmat([[None, _matrix(sp, v)], [sp.sparse.eye(1), None]]).toarray(),
    [(_VALUES,)],
)
SciPyRecord(
    "scipy.sparse.block_array",
    lambda sp, x: sp.sparse.block_array([[sp.sparse.eye(3), x], [x.T, None]]).toarray(),
    [(_COLUMNS,)],
)

SciPyRecord(
    "scipy.sparse.linalg.spsolve",
    lambda sp, v, b: sp.sparse.linalg.spsolve(_matrix(sp, v), b),
    [(_VALUES, _VECTOR), (_COMPLEX, _COLUMNS)],
)
SciPyRecord(
    "scipy.sparse.linalg.splu",
    lambda sp, v, b: sp.sparse.linalg.splu(_matrix(sp, v)).solve(b, "T"),
    [(_COMPLEX, _VECTOR)],
)
SciPyRecord(
    "scipy.sparse.linalg.factorized",
    lambda sp, v, b: sp.sparse.linalg.factorized(_matrix(sp, v))(b),
    [(_VALUES, _VECTOR)],
)
SciPyRecord("scipy.sparse.linalg.cg", partial(_iterated, "cg"), [(_VALUES, _VECTOR)])
SciPyRecord("scipy.sparse.linalg.bicgstab", partial(_iterated, "bicgstab"), [(_VALUES, _VECTOR)])
SciPyRecord("scipy.sparse.linalg.gmres", partial(_iterated, "gmres"), [(_COMPLEX, _VECTOR)])
SciPyRecord(
    "scipy.sparse.linalg.norm",
    lambda sp, v: (
        sp.sparse.linalg.norm(_matrix(sp, v)) + sp.sparse.linalg.norm(_matrix(sp, v), axis=0)
    ),
    [(_VALUES,)],
)
