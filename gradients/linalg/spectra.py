"""Eigenvalue and singular value decompositions.

The vectors of a repeated value are taken not to turn among themselves. So the gradient is right for
whatever depends only on their span, and infinite or NaN for what depends on the choice of them.
"""

import unified as un
from unified import Backward, ForwardOperation, Tensor, register_gradient
from unified._ops.complex_numbers import adjoint
from unified._ops.linalg.gaps import divide_by_gaps, gaps_between
from unified._ops.linalg.structure import diagonal_matrix, mirrored, on_diagonal
from unified._primitives.linalg import EIGH, SVD
from unified._tensor.dispatch import apply_many

from .._shared import over
from ._matrices import is_significant, no_gradient, onto_lower, peak, skew


@register_gradient("eigvalsh")
def eigvalsh(op: ForwardOperation) -> Backward:
    (x,) = op.inputs

    def backward(g: Tensor) -> list[Tensor]:
        _, v = apply_many(EIGH, x)
        return [onto_lower(v * g[..., None, :] @ adjoint(v))]

    return backward


@register_gradient("eigh")
def eigh(op: ForwardOperation) -> Backward:
    (x,), (values, v) = op.inputs, op.outputs

    def backward(g_values: Tensor, gv: Tensor) -> list[Tensor]:
        vh = adjoint(v)
        core = _with_diagonal(vh @ mirrored(x) @ v, values)
        turning = _over_gaps(skew(vh @ gv), core, core, peak(gv))
        return [onto_lower(v @ _with_diagonal(turning, g_values) @ vh)]

    return backward if x.size else no_gradient


@register_gradient("eig")
def eig(op: ForwardOperation) -> Backward:
    (x,), (values, v) = op.inputs, op.outputs

    def backward(g_values: Tensor, gv: Tensor) -> list[Tensor]:
        vh = adjoint(v)
        core = adjoint(_with_diagonal(un.linalg.solve(v, x @ v), values))
        turning = _over_gaps(vh @ _before_normalising(v, gv), core, core, peak(gv))
        return [un.linalg.solve(vh, (turning + diagonal_matrix(g_values)) @ vh)]

    return backward if x.size else no_gradient


def _before_normalising(v: Tensor, g: Tensor) -> Tensor:
    """Pull `g` back through giving each vector a length of 1 and a real largest component."""
    is_largest = un.arange(v.shape[-2])[:, None] == un.argmax(abs(un.real(v)), -2, keepdims=True)
    along = un.sum(un.conj(v) * g, -2, keepdims=True)
    phase = un.where(is_largest, 1j * un.imag(along) / un.where(is_largest, un.real(v), 1), 0)
    return g - phase - v * un.real(along)


@register_gradient("svdvals")
def svdvals(op: ForwardOperation) -> Backward:
    (x,), (s,) = op.inputs, op.outputs

    def backward(g: Tensor) -> list[Tensor]:
        u, _, vh = apply_many(SVD, x)
        return [u * _off_kink(g, s)[..., None, :] @ vh]

    return backward


@register_gradient("svd")
def svd(op: ForwardOperation) -> Backward:
    (x,), (u, s, vh) = op.inputs, op.outputs

    def backward(gu: Tensor, gs: Tensor, gvh: Tensor) -> list[Tensor]:
        uh, v, gv = adjoint(u), adjoint(vh), adjoint(gvh)
        core, scale = _with_diagonal(uh @ x @ v, s), peak(gu) + peak(gv)
        left, right = skew(uh @ gu), skew(vh @ gv)
        together = _over_gaps(left + right, core, core, scale)
        apart = _over_gaps(left - right, -core, core, scale)
        gradient = u @ (together + apart + diagonal_matrix(_off_kink(gs, s))) @ vh
        if u.shape[-2] != u.shape[-1]:
            return [gradient + _out_of_span(u, gu, core) @ vh]
        if v.shape[-2] != v.shape[-1]:
            return [gradient + u @ adjoint(_out_of_span(v, gv, core))]
        return [gradient]

    return backward if x.size else no_gradient


def _off_kink(g: Tensor, s: Tensor) -> Tensor:
    """Drop the gradient of singular values of 0. A `g` of 0 stays, since its derivative counts."""
    return un.where((s == 0) & (g != 0), 0, g)


def _out_of_span(vectors: Tensor, g: Tensor, core: Tensor) -> Tensor:
    """Return the part of `g` that points away from all the vectors, over the singular values."""
    away, zeros = g - vectors @ (adjoint(vectors) @ g), un.zeros_like(core)
    inverse = divide_by_gaps(zeros + on_diagonal(core), zeros, core)
    s, is_zero = (x[..., :1, :] for x in gaps_between(zeros, core))
    return away @ inverse + over(un.where(is_zero & is_significant(away, peak(g)), away, 0), s)


def _with_diagonal(x: Tensor, values: Tensor) -> Tensor:
    return un.where(on_diagonal(x), values[..., None], x)


def _over_gaps(x: Tensor, left: Tensor, right: Tensor, scale: Tensor) -> Tensor:
    """At a tie, an `x` that is only the rounding of cotangents of `scale` beats the infinity."""
    gaps, is_tied = gaps_between(left, right)
    counts = is_tied & ~on_diagonal(x) & is_significant(x, scale)
    return divide_by_gaps(x, left, right) + over(un.where(counts, x, 0), gaps)


@register_gradient("divide_by_gaps")
def sylvester(op: ForwardOperation) -> Backward:
    (_, left, right), (y,) = op.inputs, op.outputs

    def backward(g: Tensor) -> list[Tensor]:
        for_x = divide_by_gaps(g, adjoint(left), adjoint(right))
        return [
            for_x,
            un.where(gaps_between(left, left)[1], for_x @ adjoint(y), 0),
            un.where(gaps_between(right, right)[1], -adjoint(y) @ for_x, 0),
        ]

    return backward
