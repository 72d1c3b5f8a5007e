"""Tensors laid out by position: coordinate grids, and triangles of matrices."""

from unified._errors import ShapeError
from unified._interface.shapes import as_option, as_size, resized
from unified._ops.comparison import where
from unified._ops.creation import arange, zeros
from unified._ops.manipulation import broadcast_to, reshape
from unified._tensor.conversion import as_tensor
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def meshgrid(*arrays: TensorLike, indexing: str = "xy") -> tuple[Tensor, ...]:
    """Return each vector repeated over the grid of all; "xy" swaps the first two axes."""
    is_swapped = as_option("meshgrid", "indexing", indexing, ("xy", "ij")) == "xy"
    vectors = [as_tensor("meshgrid", x) for x in arrays]
    axes = list(range(len(vectors)))
    if is_swapped:
        axes[:2] = axes[:2][::-1]
    shape = tuple([vectors[axis].size for axis in axes])
    return tuple(
        broadcast_to(reshape(x, resized((1,) * len(shape), axis, x.size)), shape)
        for x, axis in zip(vectors, axes, strict=True)
    )


@planned
def tril(x: TensorLike, /, k: int = 0) -> Tensor:
    """Return each matrix with zeros above the diagonal `k`; a vector stands for equal rows."""
    x, offsets, k = _diagonals("tril", x, k)
    return where(offsets <= k, x, zeros((), x.dtype))


@planned
def triu(x: TensorLike, /, k: int = 0) -> Tensor:
    """Return each matrix with zeros below the diagonal `k`; a vector stands for equal rows."""
    x, offsets, k = _diagonals("triu", x, k)
    return where(offsets >= k, x, zeros((), x.dtype))


def _diagonals(op: str, x: TensorLike, k: int) -> tuple[Tensor, Tensor, int]:
    """Return the tensor, the number of the diagonal of each place in a matrix, and `k`."""
    x = as_tensor(op, x)
    if not x.ndim:
        raise ShapeError(f"{op}: expected a matrix or a stack of matrices; got a scalar.")
    rows, columns = (x.shape * 2)[-2:]
    return x, arange(columns) - arange(rows)[:, None], as_size(op, "k", k)
