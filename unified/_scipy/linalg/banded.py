"""Banded systems. They and their gradients take time and memory in proportion to the band."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg

import unified as un
from unified._autodiff.registry import Backward, ForwardOperation
from unified._errors import ShapeError
from unified._interface.dtypes import Array
from unified._interface.shapes import as_int
from unified._numpy.arguments import ranked
from unified._scipy.host import scipy_op
from unified._scipy.linalg.arguments import by_columns, stacked_alike
from unified._scipy.linalg.failures import (
    INDEFINITE,
    SINGULAR,
    checked,
    like_last,
    per_matrix,
    spared,
)
from unified._tensor.tensor import Tensor, TensorLike


def solve_banded(
    l_and_u: Sequence[int],
    ab: TensorLike,
    b: TensorLike,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve `a @ x = b`, where `ab[u + i - j, j]` is `a[i, j]`."""
    op = "solve_banded"
    widths, band = [as_int(op, "l_and_u", count) for count in l_and_u], ranked(op, ab, 2)
    if len(widths) != 2 or min(widths) < 0 or sum(widths) + 1 != band.shape[-2]:
        raise ShapeError(
            f"{op}: expected two counts of diagonals, and l + u + 1 rows in `ab`; got "
            f"{tuple(widths)} and the shape {band.shape}."
        )
    attrs = {"above": widths[1], "is_adjoint": False}
    x = by_columns(op, lambda *xs: _general(*stacked_alike(op, *xs), **attrs), band, b)
    return checked(op, x, SINGULAR, band, b, check_finite=check_finite)


def solveh_banded(
    ab: TensorLike,
    b: TensorLike,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    lower: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve `a @ x = b` for a positive definite `a`, from its upper or `lower` diagonals."""
    op = "solveh_banded"
    band = ranked(op, ab, 2)
    if band.shape[-2] == 0:
        raise ShapeError(f"{op}: expected at least the main diagonal in `ab`; got {band.shape}.")
    x = by_columns(op, lambda *xs: _hermitian(*stacked_alike(op, *xs), lower=bool(lower)), band, b)
    return checked(op, x, INDEFINITE, band, b, check_finite=check_finite)


def _band_of_product(left: Tensor, right: Tensor, above: int, count: int) -> Tensor:
    """Return `count` diagonals of `left @ rightᴴ`, from that many `above` the main one."""
    size = left.shape[-2]
    rows = un.arange(-above, count - above)[:, None] + un.arange(size)
    shifted = un.take(left, un.clip(rows, 0, size - 1), -2)
    band = un.sum(shifted * un.conj(right)[..., None, :, :], -1)
    return un.where((rows >= 0) & (rows < size), band, 0)


def _adjoint_band(band: Array, above: int) -> Array:
    rows = [np.roll(row, offset) for offset, row in enumerate(band, -above)]
    return np.conj(rows[::-1])


@per_matrix
def _general_kernel(band: Array, b: Array, *, above: int, is_adjoint: bool) -> Array:
    below = len(band) - 1 - above
    if is_adjoint:
        band, below, above = _adjoint_band(band, above), above, below
    if len(b) == 1:  # SciPy divides, and does not look
        return np.asarray(b / (band[above] if band[above, 0] else np.nan))
    return np.asarray(scipy.linalg.solve_banded((below, above), band, b, check_finite=False))


def _general_rule(op: ForwardOperation) -> Backward:
    (band, _), (x,), skipped = op.inputs, op.outputs, op.skip_input_indices
    above, is_adjoint = op.attrs["above"], op.attrs["is_adjoint"]

    def backward(g: Tensor) -> list[Tensor | None]:
        y = _general(band, g, above=above, is_adjoint=not is_adjoint)
        if 0 in skipped:
            return spared(g, None, y)
        left, right = (x, -y) if is_adjoint else (-y, x)
        return spared(g, _band_of_product(left, right, above, band.shape[-2]), y)

    return backward


@per_matrix
def _hermitian_kernel(band: Array, b: Array, *, lower: bool) -> Array:
    band = band[: len(b)] if lower else band[-len(b) :]  # SciPy's tridiagonal path needs 2 rows
    return np.asarray(scipy.linalg.solveh_banded(band, b, lower=lower, check_finite=False))


def _hermitian_rule(op: ForwardOperation) -> Backward:
    (band, _), (x,), skipped = op.inputs, op.outputs, op.skip_input_indices
    lower, count = op.attrs["lower"], band.shape[-2]
    above = 0 if lower else count - 1

    def backward(g: Tensor) -> list[Tensor | None]:
        y = _hermitian(band, g, lower=lower)
        if 0 in skipped:
            return spared(g, None, y)
        both = _band_of_product(-y, x, above, count) + _band_of_product(x, -y, above, count)
        return spared(g, un.where(un.arange(count)[:, None] == above, both / 2, both), y)

    return backward


_general = scipy_op(
    "linalg.solve_banded", _general_kernel, _general_rule, like_last, takes_batches=True
)
_hermitian = scipy_op(
    "linalg.solveh_banded", _hermitian_kernel, _hermitian_rule, like_last, takes_batches=True
)
