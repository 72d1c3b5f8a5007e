"""The LU factorisation with partial pivoting."""

from typing import Any

import numpy as np
import scipy.linalg

import unified as un
from unified._autodiff.registry import Backward, ForwardOperation
from unified._errors import BoundsError, DTypeError, ShapeError
from unified._interface.dim import minimum
from unified._interface.dtypes import Array, real_dtype
from unified._interface.shapes import broadcast
from unified._interface.spec import TensorSpec
from unified._numpy.arguments import ranked
from unified._ops.complex_numbers import adjoint
from unified._scipy.host import scipy_op
from unified._scipy.linalg.arguments import by_columns, floats, square
from unified._scipy.linalg.failures import SINGULAR, checked, spared
from unified._scipy.linalg.triangular import transposed, transposition, with_unit_diagonal
from unified._tensor.tensor import Tensor, TensorLike


def lu_factor(
    a: TensorLike, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, Tensor]:
    """Return L and U in one matrix, and the row that each row was swapped with."""
    packed, pivots = _factor(*floats("lu_factor", ranked("lu_factor", a, 2)))
    return packed, pivots


def lu(
    a: TensorLike,
    permute_l: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    p_indices: bool = False,
) -> tuple[Tensor, ...]:
    """Return P, L and U whose product is `a`; or `P @ L` and U; or P as indices of rows of L."""
    packed, pivots = lu_factor(ranked("lu", a, 2))
    lower, upper = _unpacked(packed)
    places = _row_order(pivots, packed, inverse=True)
    if permute_l:
        return _rows(lower, places), upper
    if p_indices:
        return places, lower, upper
    is_one = places[..., None] == un.arange(packed.shape[-2])
    return un.astype(is_one, real_dtype(packed.dtype)), lower, upper


def lu_solve(
    lu_and_piv: tuple[TensorLike, TensorLike],
    b: TensorLike,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve with the matrix that `lu_factor` took, its transpose (1) or its adjoint (2)."""
    op = "lu_solve"
    factors, pivots = square(op, lu_and_piv[0]), un.asarray(lu_and_piv[1])
    if pivots.dtype.kind not in "iu":
        raise DTypeError(f"{op}: expected the pivots as integers; got {pivots.dtype}.")
    if pivots.shape != factors.shape[:-1]:
        raise ShapeError(f"{op}: expected {factors.shape[:-1]} pivots; got {pivots.shape}.")
    how = transposition(op, trans)
    order = _row_order(pivots, factors, inverse=how != "N")

    def solve(packed: Tensor, sides: Tensor) -> Tensor:
        unit, packed = transposed(with_unit_diagonal(packed), how), transposed(packed, how)
        if how == "N":
            half = un.linalg.solve_triangular(unit, _rows(sides, order), lower=True)
            return un.linalg.solve_triangular(packed, half)
        half = un.linalg.solve_triangular(packed, sides, lower=True)
        return _rows(un.linalg.solve_triangular(unit, half), order)

    x = by_columns(op, solve, factors, b)
    return checked(op, x, SINGULAR, factors, b, check_finite=check_finite)


def _rows(x: Tensor, order: Tensor) -> Tensor:
    shape = broadcast("lu_solve", x.shape, (*order.shape, 1))
    indices = un.broadcast_to(order[..., None], (*shape[:-1], 1))
    return un.take_along_axis(un.broadcast_to(x, shape), indices, -2)


def _unpacked(packed: Tensor) -> tuple[Tensor, Tensor]:
    size = minimum(*packed.shape[-2:])
    return with_unit_diagonal(un.tril(packed[..., :size])), un.triu(packed[..., :size, :])


def _row_order(pivots: Tensor, packed: Tensor, *, inverse: bool) -> Tensor:
    """Return the row of the matrix for each row of `L @ U`, or the other way round."""
    rows = un.arange(packed.shape[-2], dtype=un.int32)
    start = un.broadcast_to(rows, packed.shape[:-1])
    order: Tensor = _swapped(start, pivots, inverse=inverse)
    return order


def _swapped_kernel(start: Array, pivots: Array, *, inverse: bool) -> Array:
    if np.any((pivots < 0) | (pivots >= start.shape[-1])):
        raise BoundsError(f"lu_solve: expected pivots from 0 to {start.shape[-1] - 1}.")
    result = start.copy()
    for index in np.ndindex(start.shape[:-1]):
        order, swaps = start[index].tolist(), list(enumerate(pivots[index].tolist()))
        for i, j in swaps[::-1] if inverse else swaps:
            order[i], order[j] = order[j], order[i]
        result[index] = order
    return result


def _factor_specs(a: TensorSpec) -> tuple[TensorSpec, TensorSpec]:
    return a, TensorSpec((*a.shape[:-2], minimum(*a.shape[-2:])), un.int32)


def _factor_kernel(a: Array) -> tuple[Array, Array]:
    packed, pivots = a.copy(), np.zeros((*a.shape[:-2], min(a.shape[-2:])), np.int32)
    getrf: Any = scipy.linalg.get_lapack_funcs("getrf", dtype=a.dtype)
    for index in np.ndindex(a.shape[:-2]) if a.size else ():
        packed[index], pivots[index], _ = getrf(a[index])
    return packed, pivots


def _factor_rule(op: ForwardOperation) -> Backward:
    packed, pivots = op.outputs
    rows, columns = packed.shape[-2:]
    size = minimum(rows, columns)

    def backward(g: Tensor, _: Tensor) -> list[Tensor | None]:
        lower, upper = _unpacked(packed)
        core = packed[..., :size, :size]
        by_lower = adjoint(lower) @ un.tril(g[..., :size], k=-1)
        by_upper = un.triu(g[..., :size, :]) @ adjoint(upper)

        def over_lower(x: Tensor) -> Tensor:
            return un.linalg.solve_triangular(adjoint(with_unit_diagonal(core)), x)

        def over_upper(x: Tensor) -> Tensor:
            return adjoint(un.linalg.solve_triangular(core, adjoint(x)))

        # What lies outside the leading square follows from it by one triangular solve.
        beside, below = g[..., :size, size:], g[..., size:, :size]
        inner = un.tril(by_lower, k=-1) + un.triu(by_upper)
        if columns != size:
            inner = inner - beside @ adjoint(upper[..., size:])
        if rows != size:
            inner = inner - adjoint(lower[..., size:, :]) @ below
        found = over_upper(over_lower(inner))
        if columns != size:
            found = un.concat([found, over_lower(beside)], -1)
        if rows != size:
            rest = un.concat([over_upper(below), un.zeros_like(g[..., size:, size:])], -1)
            found = un.concat([found, rest], -2)
        return spared(g, _rows(found, _row_order(pivots, packed, inverse=True)))

    return backward


_swapped = scipy_op("linalg.swapped_rows", _swapped_kernel, None, takes_batches=True)
_factor = scipy_op(
    "linalg.lu_factor", _factor_kernel, _factor_rule, _factor_specs, takes_batches=True
)
