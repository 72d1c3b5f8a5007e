"""What depends on which singular values count as zero: the rank and the pseudo-inverse."""

from unified._errors import DTypeError, ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dim import maximum
from unified._interface.dtypes import float_info, int64, real_dtype
from unified._interface.promotion import FULL_FLOAT
from unified._interface.shapes import broadcasts_to
from unified._interface.spec import Shaped, describe
from unified._interface.traits import stacked
from unified._ops.comparison import where
from unified._ops.complex_numbers import adjoint
from unified._ops.linalg.arguments import narrowed
from unified._ops.linalg.factorisations import as_general
from unified._ops.reductions import any, count_nonzero
from unified._ops.sizes import leading
from unified._primitives.linalg import SVD, SVDVALS, check_matrices
from unified._primitives.primitive import common_dtype
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, apply_many, cast
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def matrix_rank(
    x: TensorLike, /, tol: TensorLike = None, hermitian: bool = False, *, rtol: TensorLike = None
) -> Tensor:
    """Count the singular values above `tol`, or as `pinv` does; a matrix with NaN has none."""
    x = as_tensor("matrix_rank", x)
    _check_one_tolerance("matrix_rank", "tol", tol, rtol)
    if x.ndim < 2:
        return cast(any(x), int64)
    x, _ = as_general("matrix_rank", x, hermitian)
    limit = _tolerance("matrix_rank", x, rtol if tol is None else tol)
    s = apply(SVDVALS, x)
    return count_nonzero(is_kept(s, limit) if tol is None else s > limit[..., None], -1)


@planned
def pinv(
    x: TensorLike, /, rcond: TensorLike = None, hermitian: bool = False, *, rtol: TensorLike = None
) -> Tensor:
    """Return the pseudo-inverse, without singular values up to `rtol` times the largest.

    `rtol`, or NumPy's `rcond`, is by default the longer side times the dtype's epsilon. The
    gradient is that among matrices which keep the same number of singular values.
    """
    x, dtype = as_general("pinv", x, hermitian)
    _check_one_tolerance("pinv", "rcond", rcond, rtol)
    return narrowed(apply(_pinv, x, _tolerance("pinv", x, rtol if rcond is None else rcond)), dtype)


def is_kept(s: Tensor, rtol: Tensor) -> Tensor:
    """Tell which of the descending singular values `s` count."""
    return s > rtol[..., None] * leading(s, (s.ndim - 1,))


def _check_one_tolerance(op: str, name: str, other: TensorLike, rtol: TensorLike) -> None:
    if other is not None and rtol is not None:
        raise ShapeError(f"{op}: expected `{name}` or `rtol`; got both. Give only one of them.")


def _tolerance(op: str, x: Tensor, given: TensorLike) -> Tensor:
    if given is None:
        given = maximum(*x.shape[-2:]) * float(float_info(x.dtype).eps)
    tolerance = as_tensor(op, given)
    if tolerance.dtype.kind == "c":
        raise DTypeError(f"{op}: expected a real tolerance; got {tolerance.dtype}. Take un.abs.")
    if not broadcasts_to(tolerance.shape, x.shape[:-2]):
        raise ShapeError(
            f"{op}: expected one tolerance, or one for each of {x.shape[:-2]} matrices; got the "
            f"shape {tolerance.shape}."
        )
    return cast(tolerance, real_dtype(x.dtype))


@stacked(arity=2)
def _pinv_rule(op: Definition, x: Shaped, rtol: Shaped) -> Result:
    check_matrices(op.name, x.shape)
    *batch, rows, columns = x.shape
    if rtol.dtype != real_dtype(x.dtype) or not broadcasts_to(rtol.shape, tuple(batch)):
        raise ShapeError(f"pinv: {describe(rtol)} is no tolerance for {describe(x)}.")
    return (*batch, columns, rows), common_dtype(op, x)


@composition(_pinv_rule, FULL_FLOAT)
def _pinv(x: Tensor, rtol: Tensor) -> Tensor:
    u, s, vh = apply_many(SVD, x)
    return adjoint(vh) @ (where(is_kept(s, rtol), 1 / s, 0)[..., None] * adjoint(u))
