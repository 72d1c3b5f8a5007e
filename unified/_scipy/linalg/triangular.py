"""Triangular systems, and Cholesky's factorisation."""

from functools import partial

import unified as un
from unified._interface.shapes import as_option
from unified._ops.complex_numbers import adjoint
from unified._ops.linalg.structure import on_diagonal
from unified._scipy.linalg.arguments import by_columns, square
from unified._scipy.linalg.failures import INDEFINITE, SINGULAR, checked
from unified._tensor.tensor import Tensor, TensorLike


def solve_triangular(
    a: TensorLike,
    b: TensorLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve with the upper or `lower` triangle of `a`, its transpose ("T") or its adjoint ("C")."""
    op = "solve_triangular"
    matrix, how = square(op, a), transposition(op, trans)
    matrix = transposed(with_unit_diagonal(matrix) if unit_diagonal else matrix, how)
    solve = partial(un.linalg.solve_triangular, lower=bool(lower) == (how == "N"))
    return checked(op, by_columns(op, solve, matrix, b), SINGULAR, a, b, check_finite=check_finite)


def cholesky(
    a: TensorLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Tensor:
    """Return the upper or `lower` Cholesky factor, from that triangle only."""
    return _factor("cholesky", a, lower, check_finite)


def cho_factor(
    a: TensorLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, bool]:
    """Return what `cho_solve` takes: the factor, over `a` in the other triangle, and `lower`."""
    matrix = square("cho_factor", a)
    rest = un.triu(matrix, k=1) if lower else un.tril(matrix, k=-1)
    return _factor("cho_factor", matrix, lower, check_finite) + rest, lower


def cho_solve(
    c_and_lower: tuple[TensorLike, bool],
    b: TensorLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve `a @ x = b` from the Cholesky factor of `a`, reading only its triangle."""
    c, lower = c_and_lower
    factor = square("cho_solve", c)
    x = by_columns("cho_solve", by_lower_factor, factor if lower else adjoint(factor), b)
    return checked("cho_solve", x, SINGULAR, c, b, check_finite=check_finite)


def by_lower_factor(factor: Tensor, b: Tensor) -> Tensor:
    """Solve `factor @ factorᴴ @ x = b`."""
    half = un.linalg.solve_triangular(factor, b, lower=True)
    return un.linalg.solve_triangular(adjoint(factor), half)


def transposition(op: str, trans: int | str) -> str:
    """Return "N", "T" or "C" for one of these, or for 0, 1 or 2."""
    letters: dict[int | str, str] = dict(enumerate("NTC"))
    return as_option(op, "trans", letters.get(trans, trans), ("N", "T", "C"))


def transposed(a: Tensor, how: str) -> Tensor:
    """Return `a`, its transpose or its adjoint, for "N", "T" or "C"."""
    return a if how == "N" else a.mT if how == "T" else adjoint(a)


def with_unit_diagonal(a: Tensor) -> Tensor:
    """Return `a` with ones on its diagonal."""
    return un.where(on_diagonal(a), 1, a)


def _factor(op: str, a: TensorLike, lower: bool, check_finite: bool) -> Tensor:
    factor = un.linalg.cholesky(square(op, a), upper=not lower)
    return checked(op, factor, INDEFINITE, a, check_finite=check_finite)
