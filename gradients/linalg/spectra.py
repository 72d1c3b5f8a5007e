"""Eigenvalue and singular value decompositions.

The rules assume that the vectors of a repeated value do not rotate within their span. So the
gradient is right for whatever depends only on their span. If they are weighted by their values, as
in a matrix function, the gradient lacks the part that would split the value, since the cotangents
do not determine it. Other uses give infinity or NaN.
"""

import unified as un
from unified import Backward, ForwardOperation, Tensor, register_gradient
from unified.extend import adjoint, apply_many

from .._shared import over
from ._matrices import (
    divide_by_gaps,
    is_negligible,
    is_significant,
    largest,
    looked_at,
    never_empty,
    no_gradient,
    on_diagonal,
    onto_lower,
    peak,
    skew,
    sparing_masked,
)

_TIE_EPSILONS = 64  # as in the op `divide_by_gaps`, which gives 0 at just these ties


@register_gradient("eigvalsh")
def eigvalsh(op: ForwardOperation) -> Backward:
    (x,) = op.inputs

    def backward(g: Tensor) -> list[Tensor]:
        _, v = apply_many("eigh", x)
        return [onto_lower(v * g[..., None, :] @ adjoint(v))]

    return backward


@register_gradient("eigh")
@sparing_masked
def eigh(op: ForwardOperation) -> Backward:
    (x,), (values, v) = op.inputs, op.outputs

    def backward(g_values: Tensor, gv: Tensor) -> list[Tensor]:
        vh = adjoint(v)
        core = _with_diagonal(vh @ _mirrored(x) @ v, values)
        turning = _over_gaps(skew(vh @ gv), core, core, peak(gv))
        return [onto_lower(v @ _with_diagonal(turning, g_values) @ vh)]

    return backward if x.size else no_gradient


@register_gradient("eig")
@sparing_masked
def eig(op: ForwardOperation) -> Backward:
    (x,), (values, v) = op.inputs, op.outputs

    def backward(g_values: Tensor, gv: Tensor) -> list[Tensor]:
        vh = adjoint(v)
        core = adjoint(_with_diagonal(un.linalg.solve(v, x @ v), values))
        turning = _over_gaps(vh @ _before_normalising(v, gv), core, core, peak(gv))
        stretching = un.where(on_diagonal(x), g_values[..., None], 0)
        return [un.linalg.solve(vh, (turning + stretching) @ vh)]

    return backward if x.size else no_gradient


def _before_normalising(v: Tensor, g: Tensor) -> Tensor:
    """Pull `g` back through giving each vector a length of 1 and a real largest component."""
    sizes = never_empty(abs(un.real(v)), (-2,))
    is_largest = un.arange(v.shape[-2])[:, None] == un.argmax(sizes, -2, keepdims=True)
    along = un.sum(un.conj(v) * g, -2, keepdims=True)
    phase = un.where(is_largest, 1j * un.imag(along) / un.where(is_largest, un.real(v), 1), 0)
    return g - phase - v * un.real(along)


@register_gradient("svdvals")
def svdvals(op: ForwardOperation) -> Backward:
    (x,), (s,) = op.inputs, op.outputs

    def backward(g: Tensor) -> list[Tensor]:
        u, _, vh = apply_many("svd", x)
        return [u * _off_kink(g, s)[..., None, :] @ vh]

    return backward


@register_gradient("svd")
@sparing_masked
def svd(op: ForwardOperation) -> Backward:
    (x,), (u, s, vh) = op.inputs, op.outputs

    def backward(gu: Tensor, gs: Tensor, gvh: Tensor) -> list[Tensor]:
        v, gv = adjoint(vh), adjoint(gvh)
        if x.shape[-2] < x.shape[-1]:
            return [u @ adjoint(_of_tall(adjoint(x) @ u, v, s, gv, gs, adjoint(u) @ gu))]
        return [_of_tall(x @ v, u, s, gu, gs, vh @ gv) @ vh]

    return backward if x.size else no_gradient


def _of_tall(xv: Tensor, u: Tensor, s: Tensor, gu: Tensor, gs: Tensor, gv: Tensor) -> Tensor:
    """Return the gradient of a tall matrix. It, the matrix and `gv` are in the basis of V."""
    uh, scale = adjoint(u), peak(gu) + peak(gv)
    core = uh @ xv
    core = un.where(on_diagonal(core) & (s[..., None] != 0), s[..., None], core - skew(core))

    def through_vectors(gu: Tensor, gv: Tensor) -> Tensor:
        along = uh @ gu
        together = _over_gaps(skew(along + gv), core, core, scale)
        apart = _over_gaps(skew(along - gv), -core, core, scale)
        within = u @ (together + apart)
        return within if u.shape == core.shape else within + _over_s(gu - u @ along, core, scale)

    # This is 0, but where singular values vanish its derivative is not, and second order needs it.
    rest = un.where(is_negligible(s, largest(s))[..., None, :], xv - u @ core, 0)
    rest = rest - un.stop_gradient(rest)
    first = through_vectors(gu, gv)
    second = through_vectors(rest @ (adjoint(first) @ u), adjoint(rest) @ first)
    return first + second + u * _off_kink(gs, s)[..., None, :]


def _off_kink(g: Tensor, s: Tensor) -> Tensor:
    """Drop the gradient of singular values of 0. A `g` of 0 stays, since its derivative counts."""
    return un.where((s == 0) & (looked_at(g) != 0), 0, g)


def _over_s(x: Tensor, core: Tensor, scale: Tensor) -> Tensor:
    """Like `_over_gaps`, for the gap between each column's singular value and 0."""
    zeros = un.zeros_like(core)
    inverse = divide_by_gaps(zeros + on_diagonal(core), zeros, core)
    s, is_zero = (part[..., :1, :] for part in _gaps_between(zeros, core))
    return x @ inverse + over(un.where(is_zero & is_significant(x, scale), x, 0), s)


def _with_diagonal(x: Tensor, values: Tensor) -> Tensor:
    return un.where(on_diagonal(x), values[..., None], x)


def _over_gaps(x: Tensor, left: Tensor, right: Tensor, scale: Tensor) -> Tensor:
    """Divide by the gaps. At a tie, an `x` that is only rounding error at `scale` counts as 0."""
    gaps, is_tied = _gaps_between(left, right)
    counts = is_tied & ~on_diagonal(x) & is_significant(x, scale)
    return divide_by_gaps(x, left, right) + over(un.where(counts, x, 0), gaps)


@register_gradient("divide_by_gaps")
def sylvester(op: ForwardOperation) -> Backward:
    (_, left, right), (y,) = op.inputs, op.outputs

    def backward(g: Tensor) -> list[Tensor]:
        for_x = divide_by_gaps(g, adjoint(left), adjoint(right))
        return [
            for_x,
            un.where(_gaps_between(left, left)[1] | on_diagonal(left), for_x @ adjoint(y), 0),
            un.where(_gaps_between(right, right)[1] | on_diagonal(right), -adjoint(y) @ for_x, 0),
        ]

    return backward


def _mirrored(x: Tensor) -> Tensor:
    """Return the Hermitian matrices that the lower triangles of `x` stand for."""
    below = un.tril(x, -1)
    return un.where(on_diagonal(x), un.real(x), below + adjoint(below))


def _gaps_between(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """Return `right[j, j] - left[i, i]` for each i and j, and whether that is a tie."""
    p, q = un.linalg.diagonal(left)[..., :, None], un.linalg.diagonal(right)[..., None, :]
    gaps = q - p
    if not gaps.size:
        return gaps, gaps == 0
    return gaps, is_negligible(gaps, peak(un.maximum(abs(p), abs(q))), _TIE_EPSILONS)
