"""`scipy.linalg`. Vectors are free in sign, so they are compared through products."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .record import SciPyRecord

_GENERAL = [[0.4, 1.3], [-0.9, 0.7]]  # its rows are swapped in LU
_DEFINITE = [[2.0, 0.6], [0.3, 1.5]]  # from either triangle, and they differ
_COMPLEX = [[1.2 + 0.3j, 0.5], [-0.4j, 0.9 - 0.2j]]
_DEFECTIVE = [[1.5, 1.0], [0.0, 1.5]]
_TALL = [[0.4, 1.3], [-0.9, 0.7], [1.6, 0.2]]
_VECTOR = [0.8, -1.1]
_BAND = [[0.3, 0.5, -0.4], [2.0, 2.5, 3.0], [0.7, -0.6, 0.2]]


def _joined(parts: Iterable[Any]) -> Any:
    return np.concatenate([np.ravel(part) for part in parts])


def _record(name: str, use: Callable[..., Any], *cases: list[Any]) -> None:
    """`use` gets the function of that name, and the inputs."""
    SciPyRecord(
        f"scipy.linalg.{name}", lambda sp, *inputs: use(getattr(sp.linalg, name), *inputs), cases
    )


def _called(f: Callable[..., Any], *inputs: Any) -> Any:
    return f(*inputs)


def _eigh(eigh: Callable[..., Any], a: Any, b: Any) -> Any:
    values, vectors = eigh(a, b)
    return _joined([values, vectors**2])


def _eig(eig: Callable[..., Any], a: Any) -> Any:
    values, vectors = eig(a)
    return (vectors * values**2) @ np.conj(vectors).T


def _svd(svd: Callable[..., Any], a: Any) -> Any:
    u, s, vh = svd(a, full_matrices=False)
    return (u * s**2) @ vh


_record("expm", _called, [_DEFECTIVE])
_record("logm", _called, [_DEFECTIVE])
_record("sqrtm", _called, [_DEFECTIVE])
_record("sinm", _called, [_GENERAL])
_record("cosm", _called, [_GENERAL])

_record("cholesky", _called, [_DEFINITE])
_record("cho_factor", lambda f, a: np.tril(f(a, lower=True)[0]), [_DEFINITE])
_record("cho_solve", lambda f, c, b: f((c, False), b), [_DEFINITE, _VECTOR])
_record("lu", lambda f, a: _joined(f(a)), [_TALL])
_record("lu_factor", lambda f, a: f(a)[0], [_GENERAL])
_record("lu_solve", lambda f, lu, b: f((lu, np.array([1, 1])), b, trans=1), [_GENERAL, _VECTOR])

_record("solve", lambda f, a, b: f(a, b, assume_a="sym"), [_GENERAL, _VECTOR])
_record("solve_triangular", lambda f, a, b: f(a, b, trans="T"), [_GENERAL, _VECTOR])
_record("solve_banded", lambda f, ab, b: f((1, 1), ab, b), [_BAND, _BAND[0]])
_record("solveh_banded", _called, [_BAND[:2], _BAND[2]])
_record("solve_sylvester", _called, [_GENERAL, [[0.6]], [[0.8], [-1.1]]])
_record("solve_continuous_lyapunov", _called, [_DEFECTIVE, _GENERAL])
_record("solve_lyapunov", _called, [[[-0.7]], [[0.4]]])
_record("solve_discrete_lyapunov", _called, [_GENERAL, _DEFINITE])

_record("inv", _called, [_GENERAL])
_record("det", _called, [_GENERAL])
_record("norm", _called, [_VECTOR])
_record("pinv", _called, [_TALL])
_record("lstsq", lambda f, a, b: _joined(f(a, b)[:2]), [_TALL, _BAND[0]])
_record("eigh", _eigh, [_GENERAL, _DEFINITE])
_record("eigvalsh", lambda f, a: f(a, lower=False, subset_by_index=(1, 1)), [_GENERAL])
_record("eig", _eig, [_COMPLEX])
_record("eigvals", lambda f, a: np.sum(f(a) ** 3), [_GENERAL])
_record("svd", _svd, [_GENERAL])
_record("svdvals", _called, [_TALL])
_record("qr", lambda f, a: f(a, mode="r")[0], [_GENERAL])

_record("block_diag", _called, [_GENERAL, _VECTOR])
_record("toeplitz", _called, [_VECTOR, _BAND[0]])
_record("circulant", _called, [_BAND[0]])
