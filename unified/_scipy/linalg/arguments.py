"""Reading matrices and right-hand sides."""

from collections.abc import Callable

import unified as un
from unified._errors import ShapeError
from unified._interface.shapes import broadcast
from unified._numpy.arguments import promoted, with_rank
from unified._ops.linalg.arguments import as_floats
from unified._primitives.linalg import check_matrices
from unified._tensor.tensor import Tensor, TensorLike


def floats(op: str, *values: TensorLike) -> list[Tensor]:
    """Return the values in one dtype that LAPACK has."""
    return promoted(op, *[as_floats(op, x)[0] for x in values])


def square(op: str, a: TensorLike) -> Tensor:
    """Return a stack of square matrices of floats. A single number counts as one."""
    (x,) = floats(op, a)
    x = with_rank(x, 2) if x.ndim < 2 and x.size == 1 else x
    check_matrices(op, x.shape, square=True)
    return x


def stacked_alike(op: str, *matrices: Tensor) -> list[Tensor]:
    """Return stacks of matrices with the same leading axes."""
    for x in matrices:
        check_matrices(op, x.shape)
    batch = broadcast(op, *[x.shape[:-2] for x in matrices])
    return [un.broadcast_to(x, batch + x.shape[-2:]) for x in matrices]


def by_columns(
    op: str, solve: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: TensorLike
) -> Tensor:
    """Return `solve(a, b)` in a common dtype. Only a 1-D `b` is a vector, and goes as a column."""
    a, sides = floats(op, a, with_rank(b, 1))
    size = a.shape[-1]
    if sides.shape[-2:][0] != size:
        raise ShapeError(
            f"{op}: for {size} unknowns, expected `b` of the shape ({size},) or (..., {size}, k); "
            f"got {sides.shape}. For a stack of vectors, pass b[..., None]."
        )
    return solve(a, sides[:, None])[..., 0] if sides.ndim == 1 else solve(a, sides)
