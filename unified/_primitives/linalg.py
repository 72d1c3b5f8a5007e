"""Factorisations and solvers, of stacks of matrices.

A kernel never raises and never hangs. Where a matrix holds an infinity or NaN, or cannot be
factorised, all the results for that matrix are NaN.
"""

from typing import Any

from unified._errors import ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dim import minimum
from unified._interface.dtypes import complex_dtype, real_dtype
from unified._interface.promotion import FULL_FLOAT
from unified._interface.shapes import Shape
from unified._interface.spec import Shaped
from unified._interface.traits import stacked
from unified._primitives.primitive import OptionalPrimitive, common_dtype


def check_matrices(op: str, shape: Shape, *, square: bool = False) -> None:
    """Refuse what is not a stack of matrices, or of square ones."""
    if len(shape) < 2:
        raise ShapeError(
            f"{op}: expected a matrix or a stack of matrices; got the shape {shape}. "
            "Add axes with expand_dims."
        )
    if square and shape[-1] != shape[-2]:
        raise ShapeError(
            f"{op}: expected square matrices; got the shape {shape}. "
            "The last two sizes must be equal."
        )


def shorter_side(shape: Shape) -> Any:
    """Return the lesser of the last two sizes."""
    return minimum(*shape[-2:])


@stacked()
def square_rule(op: Definition, x: Shaped) -> Result:
    check_matrices(op.name, x.shape, square=True)
    return x.shape, common_dtype(op, x)


@stacked(arity=2)
def _solve_rule(op: Definition, a: Shaped, b: Shaped) -> Result:
    check_matrices(op.name, a.shape, square=True)
    if a.shape[:-1] != b.shape[:-1]:
        raise ShapeError(
            f"{op.name}: an operation takes shapes that differ in the last size only; got "
            f"{a.shape} and {b.shape}."
        )
    return b.shape, common_dtype(op, a, b)


@stacked(arity=2)
def _triangular_rule(op: Definition, a: Shaped, b: Shaped, *, lower: bool) -> Result:
    return _solve_rule(op, a, b)


@stacked()
def _det_rule(op: Definition, x: Shaped) -> Result:
    shape, dtype = square_rule(op, x)
    return shape[:-2], dtype


@stacked(outputs=2)
def _slogdet_rule(op: Definition, x: Shaped) -> list[Result]:
    shape, dtype = _det_rule(op, x)
    return [(shape, dtype), (shape, real_dtype(dtype))]


@stacked()
def _eigvalsh_rule(op: Definition, x: Shaped) -> Result:
    shape, dtype = square_rule(op, x)
    return shape[:-1], real_dtype(dtype)


@stacked(outputs=2)
def _eigh_rule(op: Definition, x: Shaped) -> list[Result]:
    return [_eigvalsh_rule(op, x), (x.shape, x.dtype)]


@stacked(outputs=2)
def _eig_rule(op: Definition, x: Shaped) -> list[Result]:
    shape, dtype = square_rule(op, x)
    return [(shape[:-1], complex_dtype(dtype)), (shape, complex_dtype(dtype))]


@stacked(outputs=2)
def _qr_rule(op: Definition, x: Shaped, *, complete: bool) -> list[Result]:
    check_matrices(op.name, x.shape)
    (*batch, rows, columns), dtype = x.shape, common_dtype(op, x)
    inner = rows if complete else shorter_side(x.shape)
    return [((*batch, rows, inner), dtype), ((*batch, inner, columns), dtype)]


@stacked()
def _svdvals_rule(op: Definition, x: Shaped) -> Result:
    check_matrices(op.name, x.shape)
    return (*x.shape[:-2], shorter_side(x.shape)), real_dtype(common_dtype(op, x))


@stacked(outputs=3)
def _svd_rule(op: Definition, x: Shaped) -> list[Result]:
    left, right = _qr_rule(op, x, complete=False)
    return [left, _svdvals_rule(op, x), right]


# These three read the lower triangle only. Eigenvalues ascend.
CHOLESKY = OptionalPrimitive("cholesky", square_rule, FULL_FLOAT)
EIGH = OptionalPrimitive("eigh", _eigh_rule, FULL_FLOAT)
EIGVALSH = OptionalPrimitive("eigvalsh", _eigvalsh_rule, FULL_FLOAT)
# Each vector has length 1, and its largest component is real.
EIG = OptionalPrimitive("eig", _eig_rule, FULL_FLOAT)
# A column of the solution is either finite or all NaN.
SOLVE = OptionalPrimitive("solve", _solve_rule, FULL_FLOAT)
SOLVE_TRIANGULAR = OptionalPrimitive(
    "solve_triangular", _triangular_rule, FULL_FLOAT, {"lower": bool}
)
# For these two a singular matrix is no failure.
DET = OptionalPrimitive("det", _det_rule, FULL_FLOAT)
SLOGDET = OptionalPrimitive("slogdet", _slogdet_rule, FULL_FLOAT)
# By Householder reflections, with LAPACK's signs.
QR = OptionalPrimitive("qr", _qr_rule, FULL_FLOAT, {"complete": bool})
# The reduced form. Singular values descend.
SVD = OptionalPrimitive("svd", _svd_rule, FULL_FLOAT)
SVDVALS = OptionalPrimitive("svdvals", _svdvals_rule, FULL_FLOAT)
