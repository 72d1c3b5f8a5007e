"""`numpy.linalg`. As everywhere, a factorisation that fails gives NaN, where NumPy raises."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

import unified as un
from unified._errors import ShapeError
from unified._interface.dim import maximum, minimum
from unified._interface.shapes import as_axes
from unified._numpy.arguments import flat, inexact, is_tracing, promoted, ranked
from unified._numpy.table import Lacking, implements
from unified._ops.complex_numbers import squared_magnitude
from unified._ops.linalg.factorisations import EigResult
from unified._ops.sizes import between
from unified._tensor.tensor import Tensor, TensorLike

_TYPICAL_SIZE = 128  # stands in for a named one, where only the cost depends on it
_EIG_MAY_BE_REAL = np.linalg.eigvals(np.eye(1)).dtype.kind == "f"  # until NumPy 2.5

implements(np.linalg.cholesky)(un.linalg.cholesky)
implements(np.linalg.cross)(un.linalg.cross)
implements(np.linalg.diagonal)(un.linalg.diagonal)
implements(np.linalg.matmul)(un.linalg.matmul)
implements(np.linalg.matrix_norm)(un.linalg.matrix_norm)
implements(np.linalg.outer)(un.linalg.outer)
implements(np.linalg.svdvals)(un.linalg.svdvals)
implements(np.linalg.tensordot)(un.linalg.tensordot)
implements(np.linalg.trace)(un.linalg.trace)
implements(np.linalg.vecdot)(un.linalg.vecdot)
implements(np.linalg.vector_norm)(un.linalg.vector_norm)


@implements(np.linalg.norm)
def norm(x: TensorLike, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    return un.linalg.norm(x, ord, axis, keepdims)


@implements(np.linalg.det)
def det(a: TensorLike) -> Tensor:
    return un.linalg.det(a)


@implements(np.linalg.slogdet)
def slogdet(a: TensorLike) -> tuple[Tensor, Tensor]:
    return un.linalg.slogdet(a)


@implements(np.linalg.inv)
def inv(a: TensorLike) -> Tensor:
    return un.linalg.inv(a)


@implements(np.linalg.solve)
def solve(a: TensorLike, b: TensorLike) -> Tensor:
    return un.linalg.solve(a, b)


@implements(np.linalg.matrix_power)
def matrix_power(a: TensorLike, n: int) -> Tensor:
    return un.linalg.matrix_power(a, n)


@implements(np.linalg.matrix_rank)
def matrix_rank(
    A: TensorLike, tol: TensorLike = None, hermitian: bool = False, *, rtol: TensorLike = None
) -> Tensor:
    return un.linalg.matrix_rank(A, tol, hermitian, rtol=rtol)


@implements(np.linalg.pinv)
def pinv(
    a: TensorLike, rcond: TensorLike = None, hermitian: bool = False, **rtol: TensorLike
) -> Tensor:
    if rcond is None and not rtol and inexact(a).dtype in (un.float64, un.complex128):
        rcond = 1e-15  # NumPy's default, which would count the rounding of lesser dtypes
    return un.linalg.pinv(a, rcond, hermitian, **rtol)


@implements(np.linalg.qr)
def qr(a: TensorLike, mode: str = "reduced") -> Any:
    if mode == "raw":
        raise Lacking("the mode 'raw'")
    return un.linalg.qr(a, mode)


@implements(np.linalg.svd)
def svd(
    a: TensorLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    return un.linalg.svd(a, full_matrices, compute_uv, hermitian)


@implements(np.linalg.eigh)
def eigh(a: TensorLike, UPLO: str = "L") -> tuple[Tensor, Tensor]:
    return un.linalg.eigh(a, UPLO)


@implements(np.linalg.eigvalsh)
def eigvalsh(a: TensorLike, UPLO: str = "L") -> Tensor:
    return un.linalg.eigvalsh(a, UPLO)


@implements(np.linalg.eig)
def eig(a: TensorLike) -> tuple[Tensor, Tensor]:
    result = un.linalg.eig(a)
    return EigResult(*map(un.real, result)) if _is_real(a, result.eigenvalues) else result


@implements(np.linalg.eigvals)
def eigvals(a: TensorLike) -> Tensor:
    values = un.linalg.eigvals(a)
    return un.real(values) if _is_real(a, values) else values


@implements(np.linalg.cond)
def cond(x: TensorLike, p: Any = None) -> Tensor:
    if p in (None, 2, -2):
        s = un.linalg.svdvals(x)
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    else:
        ratio = un.linalg.matrix_norm(x, ord=p) * un.linalg.matrix_norm(inv(x), ord=p)
    return un.where(un.isnan(ratio) & ~un.any(un.isnan(x), (-2, -1)), math.inf, ratio)


@implements(np.linalg.lstsq)
def lstsq(
    a: TensorLike, b: TensorLike, rcond: float | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """NumPy gives no residuals if `a` lacks full rank; while tracing, that is not known."""
    a, b = promoted("lstsq", inexact(ranked("lstsq", a, 2, 2)), inexact(ranked("lstsq", b, 1, 2)))
    rows, columns = a.shape
    if rcond is not None and rcond < 0:
        rcond = un.finfo(a).eps / 2
    x = least_squares(a, b, rcond)
    rank = un.astype(un.linalg.matrix_rank(a, rtol=rcond), un.int32)
    residuals = flat(un.sum(squared_magnitude(a @ x - b), 0))
    if un.Dim in (type(rows), type(columns)):
        is_tall = minimum(maximum(rows - columns, 0), 1)
        residuals = between(residuals, 0, 0, is_tall * residuals.size)
    elif rows <= columns or not (is_tracing() or rank == columns):
        residuals = un.zeros(0, residuals.dtype)
    return x, residuals, rank, un.linalg.svdvals(a)


def least_squares(a: Tensor, b: Tensor, rcond: float | None) -> Tensor:
    """Return the shortest `x` that brings `a @ x` nearest to `b`."""
    if a.shape[0] != b.shape[0]:
        raise ShapeError(f"expected as many rows on each side; got {a.shape} and {b.shape}.")
    return un.linalg.pinv(a, rtol=rcond) @ b


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Sequence[TensorLike], *, out: None = None) -> Tensor:
    if len(arrays) < 2:
        raise ShapeError(f"multi_dot: expected two tensors or more; got {len(arrays)}.")
    ends = (0, len(arrays) - 1)
    chain = [ranked("multi_dot", x, 1 if i in ends else 2, 2) for i, x in enumerate(arrays)]
    sizes = [math.prod(chain[0].shape[:-1]), *[x.shape[0] for x in chain[1:]]]
    sizes.append(math.prod(chain[-1].shape[1:]))
    sizes = [n if type(n) is int else _TYPICAL_SIZE for n in sizes]

    @cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """Return the least number of multiplications for part of the chain, and where to cut it."""
        outer = sizes[start] * sizes[stop]
        costs = [
            (cheapest(start, cut)[0] + cheapest(cut, stop)[0] + outer * sizes[cut], cut)
            for cut in range(start + 1, stop)
        ]
        return min(costs, default=(0, start))

    def product(start: int, stop: int) -> Tensor:
        _, cut = cheapest(start, stop)
        return chain[start] if cut == start else product(start, cut) @ product(cut, stop)

    return product(0, len(chain))


@implements(np.linalg.tensorinv)
def tensorinv(a: TensorLike, ind: int = 2) -> Tensor:
    x = un.asarray(a)
    if ind < 1:
        raise ShapeError(f"tensorinv: expected 1 or more as ind; got {ind}.")
    inverse = inv(un.reshape(x, (math.prod(x.shape[:ind]), -1)))
    return un.reshape(inverse, x.shape[ind:] + x.shape[:ind])


@implements(np.linalg.tensorsolve)
def tensorsolve(a: TensorLike, b: TensorLike, axes: Sequence[int] | None = None) -> Tensor:
    x, y = un.asarray(a), un.asarray(b)
    if axes is not None:
        moved = as_axes("tensorsolve", axes, x.ndim, keep_order=True)
        x = un.moveaxis(x, moved, range(-len(moved), 0))
    return un.reshape(solve(un.reshape(x, (y.size, -1)), flat(y)), x.shape[y.ndim :])


def _is_real(a: TensorLike, eigenvalues: Tensor) -> bool:
    """Tell whether NumPy would give real results. A trace cannot know, so keeps them complex."""
    if not _EIG_MAY_BE_REAL or un.asarray(a).dtype.kind == "c" or is_tracing():
        return False
    return not un.any(un.imag(eigenvalues))
