"""Matrix products, and sums of products over chosen axes."""

from math import prod
from typing import Any

from unified._errors import ShapeError
from unified._interface.shapes import as_axes, as_axis, as_int, broadcast
from unified._ops.complex_numbers import conjugated
from unified._ops.manipulation import moveaxis, permute_dims, reshape
from unified._primitives.reductions import MATMUL, inner_size_error
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, promote
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def matmul(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 @ x2`. Leading axes are batches and broadcast; a vector is a row or a column."""
    if isinstance(x1, Tensor) and isinstance(x2, Tensor):
        left, right = x1._handle, x2._handle
        are_matrices = len(left.shape) == 2 == len(right.shape) and left.dtype is right.dtype
        if are_matrices and left.shape[1] == right.shape[0]:
            return apply(MATMUL, x1, x2)
    a, b = as_tensor("matmul", x1), as_tensor("matmul", x2)
    if a.dtype is not b.dtype:
        a, b = promote(MATMUL, a, b)
    if a.ndim > 1 and b.ndim > 1:
        return apply(MATMUL, a, b)
    if not a.ndim or not b.ndim:
        raise ShapeError(
            f"matmul: expected one axis or more; got {a.shape} @ {b.shape}. Use * for a scalar."
        )
    if a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise inner_size_error(a, b)
    row = a if a.ndim > 1 else reshape(a, (1, *a.shape))
    column = b if b.ndim > 1 else reshape(b, (*b.shape, 1))
    product = apply(MATMUL, row, column)
    *batch, rows, columns = product.shape
    return reshape(product, [*batch, *[rows] * (a.ndim > 1), *[columns] * (b.ndim > 1)])


@planned
def tensordot(x1: TensorLike, x2: TensorLike, /, axes: Any = 2) -> Tensor:
    """Sum products over the last `axes` axes of `x1` and the first of `x2`, or over two lists."""
    a, b = as_tensor("tensordot", x1), as_tensor("tensordot", x2)
    if not isinstance(axes, tuple | list):
        count = as_int("tensordot", "axes", axes)
        axes = (range(-count, 0), range(count)) if count >= 0 else ()
    if len(axes) != 2:
        raise ShapeError("tensordot: expected a count of 0 or more, or a pair of lists, as axes.")
    inner_a = as_axes("tensordot", axes[0], a.ndim, keep_order=True)
    inner_b = as_axes("tensordot", axes[1], b.ndim, keep_order=True)
    inner = [a.shape[axis] for axis in inner_a]
    if inner != [b.shape[axis] for axis in inner_b]:
        raise ShapeError(
            f"tensordot: the axes {inner_a} of {a.shape} and {inner_b} of {b.shape} must have "
            "equal sizes."
        )
    a = permute_dims(a, [*[axis for axis in range(a.ndim) if axis not in inner_a], *inner_a])
    b = permute_dims(b, [*inner_b, *[axis for axis in range(b.ndim) if axis not in inner_b]])
    rows, columns = a.shape[: a.ndim - len(inner)], b.shape[len(inner) :]
    product = reshape(a, (prod(rows), prod(inner))) @ reshape(b, (prod(inner), prod(columns)))
    return reshape(product, rows + columns)


@planned
def vecdot(x1: TensorLike, x2: TensorLike, /, *, axis: int = -1) -> Tensor:
    """Return the sum of `conj(x1) * x2` along `axis`; the other axes broadcast."""
    a, b = as_tensor("vecdot", x1), as_tensor("vecdot", x2)
    a, b = (moveaxis(x, as_axis("vecdot", axis, x.ndim), -1) for x in (a, b))
    if a.shape[-1] != b.shape[-1]:
        raise ShapeError(
            f"vecdot: expected vectors of one length; got {a.shape[-1]} and {b.shape[-1]}."
        )
    shape = broadcast("vecdot", a.shape[:-1], b.shape[:-1])
    return reshape(conjugated(a)[..., None, :] @ b[..., None], shape)
