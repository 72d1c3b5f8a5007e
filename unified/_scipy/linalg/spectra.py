"""Eigenvalue, singular value and QR decompositions, with SciPy's signatures."""

from collections.abc import Sequence
from typing import Any

import unified as un
from unified._errors import BoundsError, ShapeError
from unified._interface.shapes import as_int, as_option
from unified._numpy.arguments import ranked
from unified._ops.complex_numbers import adjoint
from unified._ops.linalg.structure import mirrored
from unified._scipy.linalg.arguments import floats, square
from unified._scipy.linalg.failures import checked, surely
from unified._scipy.options import refuse_options
from unified._tensor.tensor import Tensor, TensorLike

_DIVERGED = "the iteration did not converge"


def eigh(
    a: TensorLike,
    b: TensorLike = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
) -> Any:
    """Return the ascending eigenvalues and the vectors of a Hermitian `a`, or of `a` and `b`."""
    refuse_options("eigh", subset_by_value=subset_by_value)
    if type not in (1, 2, 3):
        raise ShapeError(f"eigh: expected 1, 2 or 3 as `type`; got {type!r}.")
    matrix = _hermitian(a, lower)
    chosen = _subset(subset_by_index, matrix.shape[-1])
    if b is not None:
        factor = un.linalg.cholesky(floats("eigh", _hermitian(b, lower), matrix)[0])
        if factor.shape[-1] != matrix.shape[-1]:
            raise ShapeError(f"eigh: expected `b` like `a`, {matrix.shape}; got {factor.shape}.")
        checked("eigh", factor, "`b` is not positive definite", b, check_finite=check_finite)
        matrix = _standard_form(matrix, factor, type)
    values, vectors = (un.linalg.eigvalsh(matrix), None) if eigvals_only else un.linalg.eigh(matrix)
    values = checked("eigh", values, _DIVERGED, matrix, check_finite=check_finite)[..., chosen]
    if vectors is None:
        return values
    vectors = vectors[..., chosen]
    if b is None:
        return values, vectors
    if type == 3:
        return values, factor @ vectors
    return values, un.linalg.solve_triangular(adjoint(factor), vectors)


def eigvalsh(
    a: TensorLike,
    b: TensorLike = None,
    *,
    lower: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
) -> Tensor:
    """Return the eigenvalues of `eigh`."""
    values: Tensor = eigh(
        a,
        b,
        lower=lower,
        eigvals_only=True,
        type=type,
        check_finite=check_finite,
        subset_by_index=subset_by_index,
        subset_by_value=subset_by_value,
    )
    return values


def eig(
    a: TensorLike,
    b: TensorLike = None,
    left: bool = False,
    right: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
) -> Any:
    """Return complex eigenvalues and their right vectors; compiled, those too are complex."""
    refuse_options("eig", b=b, left=bool(left), homogeneous_eigvals=bool(homogeneous_eigvals))
    matrix = square("eig", a)
    values, vectors = un.linalg.eig(matrix)
    checked("eig", values, _DIVERGED, matrix, check_finite=check_finite)
    if not right:
        return values
    is_real = matrix.dtype.kind == "f" and surely(lambda: un.all(un.imag(values) == 0))
    return values, un.real(vectors) if is_real else vectors


def eigvals(
    a: TensorLike,
    b: TensorLike = None,
    overwrite_a: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
) -> Tensor:
    """Return the eigenvalues of `eig`."""
    values: Tensor = eig(
        a, b, right=False, check_finite=check_finite, homogeneous_eigvals=homogeneous_eigvals
    )
    return values


def svd(
    a: TensorLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    """Return U, the descending singular values, and Vh; or those values alone."""
    as_option("svd", "lapack_driver", lapack_driver, ("gesdd", "gesvd"))
    if not compute_uv:
        return svdvals(a, check_finite=check_finite)
    u, s, vh = un.linalg.svd(floats("svd", a)[0], full_matrices)
    return u, checked("svd", s, _DIVERGED, a, check_finite=check_finite), vh


def svdvals(a: TensorLike, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """Return the descending singular values."""
    values = un.linalg.svdvals(*floats("svdvals", a))
    return checked("svdvals", values, _DIVERGED, a, check_finite=check_finite)


def qr(
    a: TensorLike,
    overwrite_a: bool = False,
    lwork: int | None = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> tuple[Tensor, ...]:
    """Return Q, square unless "economic", and R; for "r", a tuple of R alone."""
    refuse_options("qr", pivoting=bool(pivoting), **{"mode='raw'": mode == "raw"})
    as_option("qr", "mode", mode, ("full", "economic", "r", "qr"))
    (matrix,) = floats("qr", ranked("qr", a, 2))
    q, r = un.linalg.qr(matrix, "reduced" if mode == "economic" else "complete")
    checked("qr", r, "the factorisation overflowed", matrix, check_finite=check_finite)
    return (r,) if mode == "r" else (q, r)


def _hermitian(a: TensorLike, lower: bool) -> Tensor:
    """Return matrices that have, in their lower triangle, what is to be read."""
    matrix = square("eigh", a)
    return matrix if lower else adjoint(matrix)


def _standard_form(a: Tensor, factor: Tensor, kind: int) -> Tensor:
    """Return the matrix with the eigenvalues of a generalised problem, from the factor of `b`."""
    if kind != 1:
        return adjoint(factor) @ mirrored(a) @ factor
    half = un.linalg.solve_triangular(factor, mirrored(a), lower=True)
    return un.linalg.solve_triangular(factor, adjoint(half), lower=True)


def _subset(ends: Sequence[int] | None, size: int) -> slice:
    if ends is None:
        return slice(None)
    first, last = (as_int("eigh", "subset_by_index", end) for end in ends)
    if not 0 <= first <= last < size:
        raise BoundsError(
            f"eigh: expected `subset_by_index` in order, from 0 to {size - 1}; got {first, last}."
        )
    return slice(first, last + 1)
