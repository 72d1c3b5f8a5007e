"""QR, eigenvalue and singular value decompositions.

Vectors are free in their sign or phase, so they are compared through products that cancel it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array
from unified._ops.linalg.gaps import divide_by_gaps
from unified._tensor.dispatch import cast, widened

from ..elementwise import MATRIX, VECTOR
from ..record import Example, Source
from .matrices import (
    DENSE,
    NO_MATRICES,
    NO_MATRIX,
    NOT_SQUARE,
    ONE_SINGULAR,
    adjoint,
    per_matrix,
    record,
    regular,
    small,
)

_SQUARES = [Example(x) for x in (DENSE, ONE_SINGULAR, NO_MATRICES, np.stack([np.eye(3)] * 2))]
_ANY_SHAPES = [*_SQUARES, Example(DENSE[:, :2, :3] * 1e200), Example(DENSE[:, :3, :2] * 1e-200)]
_SPOILED_TALL = DENSE[:, :3, :2] + [[[0, np.nan]], [[-np.inf, 0]]]  # one part shows its U alone
_TIED = np.diag([2.0, 4.0, 2.0])
_SPAN = -1  # the part that projects on the vectors of its tied values, and so is smooth there
_BAD_HERMITIAN = [*NOT_SQUARE, (Example(np.eye(2), UPLO="both"), un.ShapeError)]


def _iterated(*_: Array) -> float:
    """Each sweep of an iteration rounds again, and so does the product of the vectors."""
    return 4


def _weighted(left: Any, right: Any) -> Any:
    """Sum the outer products of columns and rows, each with a weight of its own."""
    weights = np.arange(1, left.shape[-1] + 1, dtype=np.float32)
    if not isinstance(left, un.Tensor):
        return left * weights @ right
    return cast(widened(left) * weights @ widened(right), left.dtype)


def _or_summed(values: Callable[..., Any]) -> Callable[..., Any]:
    """The sum of the cubes of the values is smooth even where they tie."""

    def chosen(x: Any, summed: bool = False, **options: Any) -> Any:
        return (values(x, **options) ** 3).sum(-1) if summed else values(x, **options)

    return chosen


def _eigh_part(eigh: Callable[..., Any]) -> Callable[..., Any]:
    def chosen(x: Any, part: int = 0, **options: Any) -> Any:
        values, vectors = eigh(x, **options)
        if part == _SPAN:
            return vectors * (abs(values) < 3) @ adjoint(vectors)
        return _weighted(vectors, adjoint(vectors)) if part else values

    return chosen


def _eig_part(xp: Any) -> Callable[..., Any]:
    def chosen(x: Any, part: int = 0) -> Any:
        values, vectors = (y + 0j for y in xp.linalg.eig(x))
        if part == _SPAN:
            return vectors * (abs(values) < 3) @ xp.linalg.inv(vectors)
        order = _order(xp, values)
        if not part:
            return xp.take_along_axis(values, order, -1)
        vectors = xp.take_along_axis(vectors, order[..., None, :], -1)
        return _weighted(vectors, vectors.mT)  # not conjugated: only the sign is free

    return chosen


def _sorted_eigvals(xp: Any) -> Callable[..., Any]:
    def eigvals(x: Any) -> Any:
        values = xp.linalg.eigvals(x) + 0j
        return xp.take_along_axis(values, _order(xp, values), -1)

    return eigvals


def _order(xp: Any, values: Any) -> Any:
    """Sort along a slanted line, on which conjugate pairs do not tie."""
    return xp.argsort(xp.real(values) + xp.imag(values) / 7, axis=-1)


def _svd_part(svd: Callable[..., Any]) -> Callable[..., Any]:
    def chosen(x: Any, part: int = 0, **options: Any) -> Any:
        u, s, vh = svd(x, **options)
        if part == _SPAN:
            return u * (s < 3) @ vh
        size = s.shape[-1]
        if part < 2:
            return _weighted(u[..., :size], vh[..., :size, :]) if part else s
        longer = u if x.shape[-2] > size else adjoint(vh)
        # With the identity beside it, the projection on the rest has a scale to be compared at.
        return longer @ adjoint(longer) + longer[..., size:] @ adjoint(longer[..., size:])

    return chosen


def _read(x: Array, UPLO: str = "L", **_: Any) -> Array:
    return np.tril(x) if UPLO == "L" else np.triu(x)


def _hermitian_sample(source: Source, **options: Any) -> Example:
    return Example(regular(source), UPLO=source.choice(["L", "U", "L"]), **options)


def _hermitian_square(x: Array) -> Array:
    values, vectors = np.linalg.eigh(x / 2 + adjoint(x) / 2)
    return np.asarray(vectors * (values * values)[..., None, :] @ adjoint(vectors))


def _qr_part(xp: Any) -> Callable[..., Any]:
    """LAPACK's signs jump where a column is triangular already, as rounding can make it."""

    def chosen(x: Any, part: int = 0, **options: Any) -> Any:
        q, r = xp.linalg.qr(x, **options)
        if part == 2:
            return q
        signs = xp.sign(xp.real(xp.linalg.diagonal(r)))
        size = signs.shape[-1]
        return r[..., :size, :] * signs[..., None] if part else q[..., :size] * signs[..., None, :]

    return chosen


def _qr_sample(source: Source) -> Example:
    mode, part = source.choice(["reduced", "complete"]), source.choice([0, 1, 1, 0])
    return Example(regular(source, square=False), mode=mode, part=part)


def _smooth_qr_sample(source: Source) -> Example:
    mode, part = source.choice([("reduced", 0), ("complete", 2), ("reduced", 1), ("complete", 1)])
    return Example(np.roll(regular(source, square=False), 1, -2), mode=mode, part=part)


def _svd_sample(source: Source) -> Example:
    full, part = source.choice([(False, 1), (False, 1), (True, 2), (True, 0), (True, 1)])
    return Example(regular(source, square=False), full_matrices=full, part=part)


def _rank_sample(source: Source) -> Example:
    x = regular(source, square=False)
    x[..., : source.choice([0, 1])] = 0
    return Example(x, **source.choice([{}, {}, {"rtol": 0.42}, {"tol": 12}]))


def _rank(x: Array, **options: Any) -> Any:
    if not x.size:
        return np.zeros(x.shape[:-2], np.int64)
    x = x.astype(np.float32) if x.dtype == np.float16 else x
    finite = np.where(np.isfinite(x).all((-2, -1), keepdims=True), x, 0) if x.ndim > 1 else x
    return np.int64(np.linalg.matrix_rank(finite, **options))


def _gaps_sample(source: Source) -> Example:
    right = np.nan_to_num(regular(source), posinf=1, neginf=-1)
    return Example(np.nan_to_num(small(source, right.shape), posinf=1, neginf=-1), -right, right)


def _over_gaps(x: Array, left: Array, right: Array) -> Array:
    gaps = np.linalg.diagonal(right)[..., None, :] - np.linalg.diagonal(left)[..., None]
    return np.where(gaps == 0, 0, x / gaps)


def _eig_invariants(values: Array, vectors: Array) -> list[Array]:
    ordered = np.take_along_axis(values, _order(np, values), -1)
    return [ordered, np.linalg.vector_norm(vectors, axis=-2)]


record(
    "qr",
    _qr_part(un),
    per_matrix(_qr_part(np)),
    _qr_sample,
    smooth_sample=_smooth_qr_sample,
    always=[
        Example(DENSE, part=1),
        Example(DENSE[..., :3], mode="complete", part=2),
        Example(NO_MATRICES),
    ],
    invalid=[*NO_MATRIX, (Example(MATRIX, mode="raw"), un.ShapeError)],
    condition=_iterated,
    invariants=lambda q, r: [q @ r, adjoint(q) @ q, np.tril(r, -1)],
)
record(
    "eigh",
    _eigh_part(un.linalg.eigh),
    per_matrix(_eigh_part(np.linalg.eigh), _read),
    lambda source: _hermitian_sample(source, part=source.choice([1, 1, 1, 0])),
    also_smooth=[Example(_TIED, part=_SPAN)],
    always=_SQUARES,
    invalid=_BAD_HERMITIAN,
    condition=_iterated,
    invariants=lambda w, v: [w, v * w[..., None, :] @ adjoint(v), adjoint(v) @ v],
)
record(
    "eigvalsh",
    _or_summed(un.linalg.eigvalsh),
    per_matrix(_or_summed(np.linalg.eigvalsh), _read),
    _hermitian_sample,
    also_smooth=[Example(_TIED, summed=True)],
    always=_SQUARES,
    invalid=_BAD_HERMITIAN,
    condition=_iterated,
)
record(
    "matrix_function",
    lambda x: un.linalg.matrix_function(un.square, x),
    per_matrix(_hermitian_square),
    lambda source: Example(regular(source)),
    also_smooth=[Example(_TIED)],
    always=_SQUARES,
    condition=_iterated,
)
record(
    "eig",
    _eig_part(un),
    per_matrix(_eig_part(np)),
    lambda source: Example(regular(source), part=source.choice([1, 1, 0])),
    also_smooth=[Example(_TIED, part=_SPAN)],
    always=_SQUARES,
    condition=_iterated,
    invariants=_eig_invariants,
)
record(
    "eigvals",
    _sorted_eigvals(un),
    per_matrix(_sorted_eigvals(np)),
    lambda source: Example(regular(source)),
    always=_SQUARES,
    condition=_iterated,
)
record(
    "svd",
    _svd_part(un.linalg.svd),
    per_matrix(_svd_part(np.linalg.svd)),
    _svd_sample,
    also_smooth=[Example(_TIED, part=_SPAN)],
    always=[*_ANY_SHAPES, Example(_SPOILED_TALL), Example(_SPOILED_TALL + 1j)],
    invalid=[*NO_MATRIX, (Example(MATRIX, hermitian=True), un.ShapeError)],
    condition=_iterated,
    invariants=lambda u, s, vh: [s, u * s[..., None, :] @ vh, adjoint(u) @ u, vh @ adjoint(vh)],
)
record(
    "svdvals",
    _or_summed(un.linalg.svdvals),
    per_matrix(_or_summed(np.linalg.svdvals)),
    lambda source: Example(regular(source, square=False)),
    also_smooth=[Example(_TIED, summed=True)],
    always=_ANY_SHAPES,
    invalid=NO_MATRIX,
    condition=_iterated,
)
record(
    "matrix_rank",
    un.linalg.matrix_rank,
    _rank,
    _rank_sample,
    always=[*_ANY_SHAPES, Example(VECTOR), Example(DENSE[..., :3] @ DENSE[:, :3])],
    invalid=[(Example(MATRIX, tol=1, rtol=1), un.ShapeError), (Example(MATRIX, 1j), un.DTypeError)],
    smooth=None,
)
record(
    "divide_by_gaps",
    divide_by_gaps,
    _over_gaps,
    _gaps_sample,
    smooth=lambda x, left, right: [x, -right, right],  # no two values of `left` may tie
    dtypes=(un.float32, un.float64, un.complex64, un.complex128),
    always=[Example(DENSE[0, :3, :3], *[np.diag([1.0, 1.0, 5.0])] * 2)],
    invalid=[(Example(np.eye(2), np.eye(2), np.eye(3)), un.ShapeError)],
)
