"""Diagonals, triangles, and products of vectors."""

from typing import Any

from unified._errors import DTypeError, ShapeError
from unified._interface.dim import Dim, minimum
from unified._interface.dtypes import bool_
from unified._interface.shapes import as_axis, as_int, broadcast
from unified._ops.comparison import where
from unified._ops.complex_numbers import adjoint, real
from unified._ops.creation import arange, eye
from unified._ops.grids import tril
from unified._ops.indexing import take
from unified._ops.manipulation import moveaxis, reshape, stack
from unified._ops.reductions import accumulator_dtype, sum
from unified._ops.sizes import between
from unified._primitives.linalg import check_matrices, shorter_side
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import cast, promoted_dtype, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def diagonal(x: TensorLike, /, *, offset: int = 0) -> Tensor:
    """Return the diagonal `offset` places above the main one; outside the matrix it is empty."""
    return _diagonal("diagonal", x, offset)


@planned
def trace(x: TensorLike, /, *, offset: int = 0, dtype: Any = None) -> Tensor:
    """Return the sum of each matrix's `diagonal`, in the dtype that `sum` would give."""
    elements = _diagonal("trace", x, offset)
    return sum(elements, -1, dtype=accumulator_dtype("trace", elements, dtype))


@planned
def outer(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return the matrix of all products of the elements of two vectors, neither conjugated."""
    a, b = as_tensor("outer", x1), as_tensor("outer", x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ShapeError(
            f"outer: expected two vectors; got the shapes {a.shape} and {b.shape}. Flatten them "
            "with reshape."
        )
    return a[:, None] * b


@planned
def cross(x1: TensorLike, x2: TensorLike, /, *, axis: int = -1) -> Tensor:
    """Return the cross products of the 3-vectors along `axis`; the other axes broadcast."""
    a, b = as_tensor("cross", x1), as_tensor("cross", x2)
    dtype = promoted_dtype(a, b)
    if dtype == bool_:
        raise DTypeError("cross: expected numbers; got bool. Convert it with astype.")
    a, b = (moveaxis(widened(cast(x, dtype)), as_axis("cross", axis, x.ndim), 0) for x in (a, b))
    if a.shape[0] != 3 or b.shape[0] != 3:
        raise ShapeError(
            f"cross: expected vectors of length 3 along axis {axis}; got {a.shape[0]} and "
            f"{b.shape[0]}. Pad shorter ones with zeros."
        )
    broadcast("cross", a.shape[1:], b.shape[1:])
    return cast(
        stack([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))], axis), dtype
    )


def on_diagonal(x: Tensor) -> Tensor:
    """Return the mask of the main diagonal of the matrices `x`."""
    return eye(x.shape[-2], x.shape[-1], dtype=bool_)


def diagonal_matrix(values: Tensor) -> Tensor:
    """Return the matrices that have `values` on their diagonals, and zeros elsewhere."""
    return where(eye(values.shape[-1], dtype=bool_), values[..., None], 0)


def mirrored(x: Tensor) -> Tensor:
    """Return the Hermitian matrices that the lower triangles of `x` stand for."""
    below = tril(x, -1)
    return where(on_diagonal(x), real(x), below + adjoint(below))


def _diagonal(op: str, x: TensorLike, offset: int) -> Tensor:
    x, offset = as_tensor(op, x), as_int(op, "offset", offset)
    check_matrices(op, x.shape)
    if offset:
        axis = x.ndim - (1 if offset > 0 else 2)
        x = between(x, axis, minimum(abs(offset), x.shape[axis]), x.shape[axis])
    *batch, rows, columns = x.shape
    step = columns + 1
    flat, count = reshape(x, (*batch, rows * columns)), shorter_side(x.shape)
    if Dim in (type(rows), type(columns)):  # the step of a slice must be a number
        return take(flat, arange(count) * step, -1)
    return flat[..., : count * step : step]
