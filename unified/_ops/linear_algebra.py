"""Matrix products."""

from unified._errors import ShapeError
from unified._ops.manipulation import reshape
from unified._primitives.reductions import MATMUL, inner_size_error
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, promote
from unified._tensor.tensor import Tensor, TensorLike


def matmul(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 @ x2`. Leading axes are batches and broadcast; a vector is a row or a column."""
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
