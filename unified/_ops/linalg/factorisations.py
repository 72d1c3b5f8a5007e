"""Cholesky, QR, eigenvalue and singular value decompositions.

Each gives NaN for a matrix that holds an infinity or NaN where it is read.
"""

from typing import Any, Literal, NamedTuple, overload

from unified._interface.dtypes import DType
from unified._interface.shapes import as_option
from unified._ops.arithmetic import sign
from unified._ops.complex_numbers import adjoint, conj
from unified._ops.indexing import gather_along
from unified._ops.linalg.arguments import as_matrices, narrowed
from unified._ops.linalg.structure import mirrored
from unified._ops.manipulation import concat
from unified._ops.reductions import argmax, max
from unified._ops.sizes import between, never_empty
from unified._primitives.linalg import CHOLESKY, EIG, EIGH, EIGVALSH, QR, SVD, SVDVALS
from unified._tensor.dispatch import apply, apply_many
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike

# The first component with this share of the largest one's magnitude sets a vector's phase. The
# largest itself would not do: in symmetric problems, rounding would choose among equal ones.
_ANCHOR_SHARE = 0.3


class EigResult(NamedTuple):
    """Eigenvalues, and their vectors as columns."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class QRResult(NamedTuple):
    """A matrix as `Q @ R`."""

    Q: Tensor
    R: Tensor


class SVDResult(NamedTuple):
    """A matrix as `U @ diag(S) @ Vh`."""

    U: Tensor
    S: Tensor
    Vh: Tensor


@planned
def cholesky(x: TensorLike, /, *, upper: bool = False) -> Tensor:
    """Return the lower or `upper` factor, from that triangle only; NaN unless positive definite."""
    x, dtype = as_matrices("cholesky", x, square=True)
    return narrowed(apply(CHOLESKY, x.mT).mT if upper else apply(CHOLESKY, x), dtype)


@overload
def qr(x: TensorLike, /, mode: Literal["reduced", "complete"] = ...) -> QRResult: ...
@overload
def qr(x: TensorLike, /, mode: str) -> Any: ...
@planned
def qr(x: TensorLike, /, mode: str = "reduced") -> QRResult | Tensor:
    """Return an orthonormal Q, square if "complete", and a triangular R; for "r", only R."""
    x, dtype = as_matrices("qr", x)
    mode = as_option("qr", "mode", mode, ("reduced", "complete", "r"))
    q, r = (narrowed(part, dtype) for part in apply_many(QR, x, complete=mode == "complete"))
    return r if mode == "r" else QRResult(q, r)


@planned
def eigh(x: TensorLike, /, UPLO: str = "L") -> EigResult:
    """Return ascending eigenvalues and their vectors, from the "L"ower or "U"pper triangle only."""
    x, dtype = _lower_triangle("eigh", x, UPLO)
    values, vectors = apply_many(EIGH, x)
    if x.dtype.kind == "c" and x.size:
        vectors = vectors * conj(_phases(vectors))
    return EigResult(narrowed(values, dtype), narrowed(vectors, dtype))


@planned
def eigvalsh(x: TensorLike, /, UPLO: str = "L") -> Tensor:
    """Return the ascending eigenvalues, from the "L"ower or "U"pper triangle only."""
    x, dtype = _lower_triangle("eigvalsh", x, UPLO)
    return narrowed(apply(EIGVALSH, x), dtype)


@planned
def eig(x: TensorLike, /) -> EigResult:
    """Return eigenvalues, in no set order, and vectors of length 1; both are always complex."""
    return EigResult(*apply_many(EIG, as_matrices("eig", x, square=True)[0]))


@planned
def eigvals(x: TensorLike, /) -> Tensor:
    """Return the eigenvalues of `eig`, in the same order; they are always complex."""
    return apply_many(EIG, as_matrices("eigvals", x, square=True)[0])[0]


@overload
def svd(
    x: TensorLike,
    /,
    full_matrices: bool = ...,
    compute_uv: Literal[True] = ...,
    hermitian: bool = ...,
) -> SVDResult: ...
@overload
def svd(
    x: TensorLike, /, full_matrices: bool = ..., compute_uv: bool = ..., hermitian: bool = ...
) -> Any: ...
@planned
def svd(
    x: TensorLike, /, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> SVDResult | Tensor:
    """Return U, the descending S, and Vh, or S alone; `hermitian` reads the lower triangle only."""
    x, dtype = as_general("svd", x, hermitian)
    if not compute_uv:
        return narrowed(apply(SVDVALS, x), dtype)
    u, s, vh = apply_many(SVD, x)
    if x.dtype.kind == "c" and x.size:
        phases = _phases(u)
        u, vh = u * conj(phases), vh * phases.mT
    if full_matrices and u.shape[-1] != u.shape[-2]:
        u = _completed(u)
    if full_matrices and vh.shape[-1] != vh.shape[-2]:
        vh = _completed(vh.mT).mT
    return SVDResult(*[narrowed(part, dtype) for part in (u, s, vh)])


@planned
def svdvals(x: TensorLike, /) -> Tensor:
    """Return the descending singular values; one that is 0 has a gradient of 0."""
    x, dtype = as_matrices("svdvals", x)
    return narrowed(apply(SVDVALS, x), dtype)


def as_general(op: str, x: TensorLike, hermitian: bool) -> tuple[Tensor, DType]:
    """Like `as_matrices`, for the functions that have NumPy's argument `hermitian`."""
    x, dtype = as_matrices(op, x, square=hermitian)
    return mirrored(x) if hermitian else x, dtype


def _lower_triangle(op: str, x: TensorLike, triangle: str) -> tuple[Tensor, DType]:
    x, dtype = as_matrices(op, x, square=True)
    is_upper = as_option(op, "UPLO", triangle, ("L", "U", "l", "u")) in "Uu"
    return adjoint(x) if is_upper else x, dtype


# A kernel may give a complex vector any phase, and complete a basis in any way, and no rule could
# know how its choice moves with the input. So both choices are made here, in differentiable ops.


def _phases(vectors: Tensor) -> Tensor:
    vectors = never_empty(vectors, (-2,), 0)
    sizes = abs(vectors)
    is_large = sizes >= _ANCHOR_SHARE * max(sizes, -2, keepdims=True)
    return sign(gather_along(vectors, argmax(is_large, -2, keepdims=True), vectors.ndim - 2))


def _completed(columns: Tensor) -> Tensor:
    basis, _ = apply_many(QR, columns, complete=True)
    return concat([columns, between(basis, basis.ndim - 1, columns.shape[-1], basis.shape[-1])], -1)
