"""Determinants."""

from typing import NamedTuple

from unified._ops.linalg.arguments import as_matrices, narrowed
from unified._primitives.linalg import DET, SLOGDET
from unified._tensor.dispatch import apply, apply_many
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


class SlogdetResult(NamedTuple):
    """A determinant as `sign * exp(logabsdet)`."""

    sign: Tensor
    logabsdet: Tensor


@planned
def det(x: TensorLike, /) -> Tensor:
    """Return the determinant; its derivatives of every order hold for singular matrices too."""
    x, dtype = as_matrices("det", x, square=True)
    return narrowed(apply(DET, x), dtype)


@planned
def slogdet(x: TensorLike, /) -> SlogdetResult:
    """Return the determinant's sign and the log of its magnitude: 0 and -inf if it is singular."""
    x, dtype = as_matrices("slogdet", x, square=True)
    return SlogdetResult(*[narrowed(part, dtype) for part in apply_many(SLOGDET, x)])
