"""The QR decomposition, of any shape."""

import unified as un
from unified import Backward, ForwardOperation, Tensor, register_gradient
from unified._ops.complex_numbers import adjoint
from unified._ops.linalg.gaps import is_negligible
from unified._ops.linalg.structure import on_diagonal

from ._matrices import half_lower, is_significant, no_gradient, peak, skew


@register_gradient("qr")
def qr(op: ForwardOperation) -> Backward:
    q, r = op.outputs
    if not r.size:
        return no_gradient
    size = min(r.shape[-2:])

    def backward(gq: Tensor, gr: Tensor) -> list[Tensor]:
        if q.shape[-1] == size:
            return [_of_reduced(q, r, gq, gr)]
        first = q[..., :size]
        gq = gq[..., :size] + _of_completion(first, q[..., size:], gq[..., size:])
        return [_of_reduced(first, r[..., :size, :], gq, gr[..., :size, :])]

    return backward


def _of_reduced(q: Tensor, r: Tensor, gq: Tensor, gr: Tensor) -> Tensor:
    (rows, size), columns = q.shape[-2:], r.shape[-1]
    along = adjoint(q) @ gq
    turning = along - gr @ adjoint(r)
    pull = q @ half_lower(turning - adjoint(turning))
    if rows > size:
        pull = pull + (gq - q @ along)

    # Where a column depends on earlier ones, nothing fixes its column of Q. That does no harm
    # unless the result depends on it.
    square = r[..., :size]
    is_loose = is_negligible(un.linalg.diagonal(square)[..., None, :], peak(square, -2))
    is_needed = is_significant(peak(pull, -2), peak(gq, -2) + peak(turning, -2))
    is_idle = is_loose & ~is_needed
    solved = un.linalg.solve_triangular(
        un.where(is_idle.mT, on_diagonal(square), square), adjoint(un.where(is_idle, 0, pull))
    )
    if columns > size:
        solved = un.concat([solved, un.zeros((*r.shape[:-2], columns - size, rows), r.dtype)], -2)
    return q @ gr + adjoint(solved)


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
