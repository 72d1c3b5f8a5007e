"""Factorisations and solvers. Where NumPy's would raise or hang, these give NaN."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..._shared.types import Array
from .quick import is_finite
from .wrappers import Kernel


def or_nan(kernel: Kernel) -> Kernel:
    """Give NaN for each matrix that is not finite, or for which `kernel` raises."""

    def guarded(a: Array, *others: Array, **attrs: Any) -> Any:
        def attempt(is_good: Array) -> Any:
            if is_good.all():
                return kernel(a, *others, **attrs)
            identity = np.eye(*a.shape[-2:], dtype=a.dtype)
            results = kernel(np.where(is_good[..., None, None], a, identity), *others, **attrs)
            if isinstance(results, tuple):
                return tuple(_only_where(is_good, result) for result in results)
            return _only_where(is_good, results)

        if a.ndim == 2 and is_finite(a):
            with suppress(np.linalg.LinAlgError):
                return kernel(a, *others, **attrs)
        is_good = np.array(np.isfinite(a).all((-2, -1)))
        try:
            return attempt(is_good)
        except np.linalg.LinAlgError:  # it does not say for which matrix
            for index in map(tuple, np.argwhere(is_good)):
                try:
                    kernel(a[index], *[x[index] for x in others], **attrs)
                except np.linalg.LinAlgError:
                    is_good[index] = False
            return attempt(is_good)

    return guarded


def _only_where(is_good: Array, result: Array) -> Array:
    mask = is_good.reshape(is_good.shape + (1,) * (result.ndim - is_good.ndim))
    return np.where(mask, result, result.dtype.type(np.nan))


def _finite_columns(x: Array) -> Array:
    """How an infinity spreads through a substitution depends on the library."""
    return x if is_finite(x) else np.where(np.isfinite(x).all(-2, keepdims=True), x, np.nan)


def from_lower_triangle(kernel: Kernel) -> Kernel:
    guarded = or_nan(kernel)
    return lambda a: guarded(a if is_finite(a) else np.tril(a))


def solve_triangular(a: Array, b: Array, *, lower: bool) -> Any:
    if not is_finite(a):
        a = np.tril(a) if lower else np.triu(a)
    return _substitute(a, b, lower=lower)


@or_nan
def _substitute(a: Array, b: Array, *, lower: bool) -> Array:
    if not np.diagonal(a, 0, -2, -1).all():
        raise np.linalg.LinAlgError
    size = a.shape[-1]
    x = b.copy()
    if np.prod(a.shape[:-2]) > size:  # many small systems: a step per row beats a call for each
        for row in range(size) if lower else reversed(range(size)):
            known = slice(row) if lower else slice(row + 1, None)
            x[..., row, :] -= (a[..., row, None, known] @ x[..., known, :])[..., 0, :]
            x[..., row, :] /= a[..., row, row, None]
    elif x.size:
        from scipy import linalg

        for index in np.ndindex(a.shape[:-2]):
            x[index] = linalg.solve_triangular(a[index], b[index], lower=lower, check_finite=False)
    return _finite_columns(x)


def eig(a: Array) -> tuple[Array, ...]:
    dtype = np.promote_types(a.dtype, np.complex64)
    return tuple(x.astype(dtype, copy=False) for x in np.linalg.eig(a))


def qr(a: Array, *, complete: bool) -> tuple[Array, ...]:
    return tuple(np.linalg.qr(a, "complete" if complete else "reduced"))


KERNELS: dict[str, Kernel] = {
    "cholesky": from_lower_triangle(np.linalg.cholesky),
    "eigh": from_lower_triangle(lambda a: tuple(np.linalg.eigh(a))),
    "eigvalsh": from_lower_triangle(np.linalg.eigvalsh),
    "eig": or_nan(eig),
    "solve": or_nan(lambda a, b: _finite_columns(np.linalg.solve(a, b))),
    "solve_triangular": solve_triangular,
    "det": or_nan(np.linalg.det),
    "slogdet": or_nan(lambda a: tuple(np.linalg.slogdet(a))),
    "qr": or_nan(qr),
    "svd": or_nan(lambda a: tuple(np.linalg.svd(a, full_matrices=False))),
    "svdvals": or_nan(np.linalg.svdvals),
}
