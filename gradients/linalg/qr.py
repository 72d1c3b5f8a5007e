"""The QR decomposition, of any shape."""

import unified as un
from unified import Backward, ForwardOperation, Tensor, register_gradient
from unified.extend import adjoint

from ._matrices import (
    half_lower,
    is_negligible,
    is_significant,
    no_gradient,
    on_diagonal,
    peak,
    skew,
    sparing_masked,
)


@register_gradient("qr")
@sparing_masked
def qr(op: ForwardOperation) -> Backward:
    (x,), (q, r) = op.inputs, op.outputs

    def backward(gq: Tensor, gr: Tensor) -> list[Tensor]:
        size, first = min(x.shape[-2:]), q
        if q.shape[-1] > size:
            first, gr = q[..., :size], gr[..., :size, :]
            gq = gq[..., :size] + _of_completion(first, q[..., size:], gq[..., size:])
        # R is `adjoint(Q) @ x`, and Q depends on the first columns of `x` only.
        through_q = _of_basis(first, r[..., :size, :size], gq + x @ adjoint(gr))
        if x.shape[-1] > size:
            through_q = un.concat([through_q, un.zeros_like(x[..., size:])], -1)
        return [first @ gr + through_q]

    return backward if x.size else no_gradient


def _of_basis(q: Tensor, r: Tensor, g: Tensor) -> Tensor:
    along = adjoint(q) @ g
    pull = q @ half_lower(along - adjoint(along))
    if q.shape != r.shape:
        pull = pull + (g - q @ along)

    # Where a column depends on earlier ones, nothing fixes its column of Q. That does no harm
    # unless the result depends on it.
    is_loose = is_negligible(un.linalg.diagonal(r)[..., None, :], peak(r, -2))
    is_idle = is_loose & ~is_significant(peak(pull, -2), peak(g))
    r, pull = un.where(is_idle.mT, on_diagonal(r), r), un.where(is_idle, 0, pull)
    return adjoint(un.linalg.solve_triangular(r, adjoint(pull)))


def _of_completion(first: Tensor, rest: Tensor, g: Tensor) -> Tensor:
    """Pass the gradient of the columns that complete Q to the first ones, which determine them.

    Q is a product of k reflections, so `I - Q` has rank k: its last columns are its first times
    some matrix, the `weights`.
    """
    size = first.shape[-1]
    identity = un.eye(size, dtype=first.dtype)
    top = identity - first[..., :size, :]
    # LAPACK skips the reflection of a column that is triangular already, and Q jumps there.
    jumps = (un.linalg.slogdet(top).sign == 0)[..., None, None]
    weights = un.linalg.solve(un.where(jumps, identity, top), rest[..., :size, :])
    turning = skew(adjoint(rest) @ g) @ adjoint(weights)
    return -(rest @ (adjoint(g) @ first + 2 * turning) + first @ (weights @ turning))
