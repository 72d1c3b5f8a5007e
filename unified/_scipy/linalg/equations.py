"""Sylvester's and Lyapunov's equations. The gradient of each solves another of its kind."""

from typing import Any

import numpy as np
import scipy.linalg

from unified._autodiff.registry import Backward, ForwardOperation
from unified._errors import ShapeError
from unified._interface.dtypes import Array
from unified._interface.shapes import as_option
from unified._numpy.arguments import with_rank
from unified._ops.complex_numbers import adjoint
from unified._scipy.host import scipy_op
from unified._scipy.linalg.arguments import floats, square, stacked_alike
from unified._scipy.linalg.failures import checked, like_last, per_matrix, require_finite, spared
from unified._tensor.tensor import Tensor, TensorLike

_NO_SOLUTION = "the equation is singular"
# LAPACK perturbs a singular equation and solves that. Its answer then misses by about as much as
# the right-hand side is large.
_MAX_RESIDUAL = 0.01


def solve_sylvester(a: TensorLike, b: TensorLike, q: TensorLike) -> Tensor:
    """Solve `a @ x + x @ b = q`."""
    op = "solve_sylvester"
    inputs = _equation(op, square(op, a), square(op, b), q)
    return checked(op, sylvester(*inputs), _NO_SOLUTION, *inputs)


def solve_continuous_lyapunov(a: TensorLike, q: TensorLike) -> Tensor:
    """Solve `a @ x + x @ aᴴ = q`."""
    op = "solve_continuous_lyapunov"
    left, sides = _equation(op, square(op, a), q)
    return checked(op, sylvester(left, adjoint(left), sides), _NO_SOLUTION, left, sides)


def solve_discrete_lyapunov(a: TensorLike, q: TensorLike, method: str | None = None) -> Tensor:
    """Solve `x = a @ x @ aᴴ + q`."""
    op = "solve_discrete_lyapunov"
    if method is not None:
        method = as_option(op, "method", str(method).lower(), ("direct", "bilinear"))
    inputs = _equation(op, square(op, a), q)
    return checked(op, _stein(*inputs, method=method), _NO_SOLUTION, *inputs)


def _equation(op: str, *inputs: TensorLike) -> list[Tensor]:
    *matrices, q = floats(op, *inputs)
    q, expected = with_rank(q, 2), (matrices[0].shape[-1], matrices[-1].shape[-1])
    if q.shape[-2:] != expected:
        raise ShapeError(f"{op}: expected `q` with matrices of {expected}; got {q.shape}.")
    return stacked_alike(op, *matrices, q)


def _verified(x: Array, left_side: Array, q: Array) -> Array:
    if not abs(left_side - q).max() <= _MAX_RESIDUAL * abs(q).max():
        raise np.linalg.LinAlgError
    return x


@per_matrix
def _sylvester_kernel(a: Array, b: Array, q: Array) -> Array:
    require_finite(a, b, q)
    x = scipy.linalg.solve_sylvester(a, b, q)
    return _verified(x, a @ x + x @ b, q)


def _sylvester_rule(op: ForwardOperation) -> Backward:
    (a, b, _), (x,), skipped = op.inputs, op.outputs, op.skip_input_indices

    def backward(g: Tensor) -> list[Tensor | None]:
        y = sylvester(adjoint(a), adjoint(b), g)
        for_a = None if 0 in skipped else -y @ adjoint(x)
        return spared(g, for_a, None if 1 in skipped else -adjoint(x) @ y, y)

    return backward


@per_matrix
def _stein_kernel(a: Array, q: Array, *, method: Any) -> Array:
    require_finite(a, q)
    x = scipy.linalg.solve_discrete_lyapunov(a, q, method)
    return _verified(x, x - a @ x @ a.conj().T, q)


def _stein_rule(op: ForwardOperation) -> Backward:
    (a, _), (x,), attrs = op.inputs, op.outputs, op.attrs

    def backward(g: Tensor) -> list[Tensor | None]:
        y = _stein(adjoint(a), g, **attrs)
        return spared(g, y @ a @ adjoint(x) + adjoint(y) @ a @ x, y)

    return backward


sylvester = scipy_op(
    "linalg.solve_sylvester", _sylvester_kernel, _sylvester_rule, like_last, takes_batches=True
)
_stein = scipy_op(
    "linalg.solve_discrete_lyapunov", _stein_kernel, _stein_rule, like_last, takes_batches=True
)
