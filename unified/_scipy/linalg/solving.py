"""Dense systems, inverses, determinants and least squares."""

from collections.abc import Callable
from functools import partial
from typing import Any

import unified as un
from unified._errors import DomainError, ShapeError
from unified._interface.dim import maximum
from unified._interface.shapes import as_option
from unified._numpy.arguments import ranked
from unified._ops.complex_numbers import adjoint, squared_magnitude
from unified._ops.linalg.structure import mirrored
from unified._scipy.linalg.arguments import by_columns, floats, square
from unified._scipy.linalg.failures import INDEFINITE, SINGULAR, checked, surely
from unified._scipy.linalg.triangular import by_lower_factor
from unified._tensor.tensor import Tensor, TensorLike

_SHORT_NAMES = {
    "gen": "general",
    "sym": "symmetric",
    "her": "hermitian",
    "pos": "positive definite",
}
_TRIANGULAR = ("lower triangular", "upper triangular")
_WIDTHS = {"diagonal": 0, "tridiagonal": 1}
_STRUCTURES = (*_SHORT_NAMES, *_SHORT_NAMES.values(), *_TRIANGULAR, *_WIDTHS, "banded")


def solve(
    a: TensorLike,
    b: TensorLike,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Tensor:
    """Solve `a @ x = b`, reading only the part of `a` that `assume_a` and `lower` name."""
    return _solution("solve", square("solve", a), b, assume_a, lower, transposed, check_finite)


def inv(
    a: TensorLike,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> Tensor:
    """Return the inverse, reading only the part of `a` that `assume_a` and `lower` name."""
    matrix = square("inv", a)
    if assume_a is None:
        return checked("inv", un.linalg.inv(matrix), SINGULAR, matrix, check_finite=check_finite)
    identity = un.eye(matrix.shape[-1], dtype=matrix.dtype)
    return _solution("inv", matrix, identity, assume_a, lower, False, check_finite)


def det(a: TensorLike, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """Return the determinant, in double precision."""
    matrix = square("det", a)
    return un.linalg.det(un.astype(matrix, un.result_type(matrix, un.asarray(0.0))))


def norm(
    a: TensorLike,
    ord: Any = None,
    axis: Any = None,
    keepdims: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Return a norm of vectors or of matrices."""
    return un.linalg.norm(a, ord, axis, keepdims)


def pinv(
    a: TensorLike,
    *,
    atol: TensorLike = None,
    rtol: TensorLike = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    """Return the pseudo-inverse, without singular values up to `atol + rtol * largest`."""
    (matrix,) = floats("pinv", ranked("pinv", a, 2))
    if any(isinstance(x, int | float) and x < 0 for x in (atol, rtol)):
        raise DomainError(f"pinv: expected tolerances of 0 or more; got {atol} and {rtol}.")
    if atol is not None and matrix.size:
        largest = un.linalg.svdvals(un.stop_gradient(matrix))[..., 0]
        rtol = maximum(*matrix.shape[-2:]) * float(un.finfo(matrix).eps) if rtol is None else rtol
        rtol = un.div_no_nan(atol, largest) + rtol
    inverse = un.linalg.pinv(matrix, rtol=rtol)
    inverse = checked("pinv", inverse, "the SVD failed", matrix, check_finite=check_finite)
    return (inverse, un.linalg.matrix_rank(matrix, rtol=rtol)) if return_rank else inverse


def lstsq(
    a: TensorLike,
    b: TensorLike,
    cond: float | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """Return x, residuals, rank and singular values; compiled, a tall `a` always has residuals."""
    op = "lstsq"
    driver = as_option(op, "lapack_driver", lapack_driver or "gelsd", ("gelsd", "gelss", "gelsy"))
    matrix, sides = floats(op, ranked(op, a, 2), ranked(op, b, 1))
    rows, columns = matrix.shape[-2:]
    if sides.shape[-2:][0] != rows:
        raise ShapeError(f"{op}: expected {rows} rows in `b`; got the shape {sides.shape}.")
    is_vector = sides.ndim == 1
    sides = sides[:, None] if is_vector else sides
    cond = float(un.finfo(matrix).eps) if cond is None or cond < 0 else cond
    x = un.linalg.pinv(matrix, rtol=cond) @ sides
    x = checked(op, x, "the SVD failed", matrix, sides, check_finite=check_finite)
    rank = un.linalg.matrix_rank(matrix, rtol=cond)
    residuals = un.sum(squared_magnitude(matrix @ x - sides), -2)
    if driver == "gelsy" or rows <= columns or surely(lambda: un.all(rank < columns)):
        residuals = residuals[..., :0]
    elif is_vector:
        residuals = residuals[..., 0]
    values = None if driver == "gelsy" else un.linalg.svdvals(matrix)
    return x[..., 0] if is_vector else x, residuals, rank, values


def _solution(
    op: str,
    a: Tensor,
    b: TensorLike,
    assume_a: str | None,
    lower: bool,
    transposed: bool,
    check_finite: bool,
) -> Tensor:
    structure = as_option(op, "assume_a", "gen" if assume_a is None else assume_a, _STRUCTURES)
    structure = _SHORT_NAMES.get(structure, structure)
    matrix = _part_read(a, structure, lower)
    solver: Callable[[Tensor, Tensor], Tensor] = un.linalg.solve
    if structure == "positive definite":
        solver = _by_cholesky
    elif structure in _TRIANGULAR:
        is_lower = (structure == "lower triangular") != bool(transposed)
        solver = partial(un.linalg.solve_triangular, lower=is_lower)
    x = by_columns(op, solver, matrix.mT if transposed else matrix, b)
    failure = INDEFINITE if solver is _by_cholesky else SINGULAR
    return checked(op, x, failure, a, b, check_finite=check_finite)


def _by_cholesky(a: Tensor, b: Tensor) -> Tensor:
    return by_lower_factor(un.linalg.cholesky(a), b)


def _part_read(a: Tensor, structure: str, lower: bool) -> Tensor:
    """Return the whole matrix that a part of `a` stands for."""
    if structure in _WIDTHS:
        return un.triu(un.tril(a, k=_WIDTHS[structure]), k=-_WIDTHS[structure])
    if structure == "symmetric":
        half = un.tril(a if lower else a.mT)
        return half + un.triu(half.mT, k=1)
    if structure in ("hermitian", "positive definite"):
        return mirrored(a if lower else adjoint(a))
    return a
