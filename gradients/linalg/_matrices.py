"""What the rules of several factorisations need."""

from math import sqrt

import unified as un
from unified import Tensor
from unified._ops.complex_numbers import adjoint
from unified._ops.linalg.structure import on_diagonal


def half_lower(x: Tensor) -> Tensor:
    """Return the lower triangle with its diagonal halved."""
    return un.where(on_diagonal(x), x * 0.5, un.tril(x))


def onto_lower(g: Tensor) -> Tensor:
    """From the gradient of a Hermitian matrix, return that of the triangle that was read for it."""
    return half_lower(g + adjoint(g))


def skew(x: Tensor) -> Tensor:
    """Return the skew-Hermitian part."""
    return (x - adjoint(x)) * 0.5


def peak(x: Tensor, axis: int | tuple[int, int] = (-2, -1)) -> Tensor:
    """Return the largest magnitude of each matrix, or along one of its axes."""
    return un.max(un.abs(x), axis, keepdims=True)


def is_significant(x: Tensor, scale: Tensor) -> Tensor:
    """Tell where `x` is more than what rounding leaves when terms of size `scale` cancel."""
    return un.abs(x) > sqrt(un.finfo(scale.dtype).eps) * scale


def no_gradient(*cotangents: Tensor) -> list[None]:
    """The backward pass for an empty matrix."""
    return [None]
