"""Linear systems, inverses and powers."""

from math import prod
from typing import Any

from unified._errors import ShapeError
from unified._interface.definitions import Definition
from unified._interface.dtypes import promote_types
from unified._interface.promotion import FULL_FLOAT
from unified._interface.shapes import Shape, as_int, broadcast
from unified._ops.creation import eye
from unified._ops.linalg.arguments import as_floats, as_matrices, narrowed
from unified._ops.manipulation import broadcast_to, moveaxis, reshape
from unified._primitives.linalg import SOLVE, SOLVE_TRIANGULAR, check_matrices, square_rule
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, copy, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def solve(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Solve `x1 @ x = x2`, where only a 1-D `x2` is a vector; a singular matrix gives NaN."""
    return _solution(SOLVE, x1, x2)


@planned
def solve_triangular(a: TensorLike, b: TensorLike, *, lower: bool = False) -> Tensor:
    """Like `solve`, reading only the upper or `lower` triangle of `a`; a zero pivot gives NaN."""
    return _solution(SOLVE_TRIANGULAR, a, b, lower=bool(lower))


@planned
def inv(x: TensorLike, /) -> Tensor:
    """Return the inverse of each matrix, and NaN for a singular one."""
    x, dtype = as_matrices("inv", x, square=True)
    return narrowed(apply(_inv, x), dtype)


@planned
def matrix_power(x: TensorLike, n: int, /) -> Tensor:
    """Return the product of `n` copies of `x`, or for a negative `n`, of its inverse."""
    x, n = as_tensor("matrix_power", x), as_int("matrix_power", "n", n)
    check_matrices("matrix_power", x.shape, square=True)
    if n == 0:
        return _identity_like(x)
    if n == 1:
        return copy(x)
    power = base = widened(x) if n > 0 else inv(widened(x))
    for bit in f"{abs(n):b}"[1:]:
        power = power @ power @ base if bit == "1" else power @ power
    return narrowed(power, x.dtype)


@composition(square_rule, FULL_FLOAT)
def _inv(x: Tensor) -> Tensor:
    return apply(SOLVE, x, _identity_like(x))


def _identity_like(x: Tensor) -> Tensor:
    return broadcast_to(eye(x.shape[-1], dtype=x.dtype), x.shape)


def _solution(op: Definition, a: TensorLike, b: TensorLike, **attrs: Any) -> Tensor:
    (a, of_a), (b, of_b) = as_matrices(op.name, a, square=True), as_floats(op.name, b)
    size, dtype = a.shape[-1], promote_types(of_a, of_b)
    if b.shape[-2:][:1] != (size,):
        raise ShapeError(
            f"{op.name}: for matrices of the shape {a.shape}, expected a right-hand side of the "
            f"shape ({size},) or (..., {size}, k); got {b.shape}. For a stack of vectors, pass "
            "b[..., None]."
        )
    a, b = cast(a, FULL_FLOAT[dtype]), cast(b, FULL_FLOAT[dtype])
    if a.ndim == 2 and b.ndim > 2:  # one factorisation serves the whole stack
        moved = moveaxis(b, -2, 0)
        solution = apply(op, a, reshape(moved, (size, prod(moved.shape[1:]))), **attrs)
        return narrowed(moveaxis(reshape(solution, moved.shape), 0, -2), dtype)
    columns = b[:, None] if b.ndim == 1 else b
    batch = broadcast(op.name, a.shape[:-2], columns.shape[:-2])
    solution = apply(op, _stacked(a, batch), _stacked(columns, batch), **attrs)
    return narrowed(solution[..., 0] if b.ndim == 1 else solution, dtype)


def _stacked(x: Tensor, batch: Shape) -> Tensor:
    return x if x.shape[:-2] == batch else broadcast_to(x, batch + x.shape[-2:])
