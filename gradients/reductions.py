"""Reductions and matrix products."""

from math import prod

import unified as un
from unified import Backward, ForwardOperation, Tensor, gradient_registry, register_gradient
from unified._ops.complex_numbers import adjoint
from unified._ops.statistics import divisor
from unified._primitives.layout import BROADCAST_TO
from unified._primitives.reductions import SUM
from unified._tensor.dispatch import apply_valid, cast, widened

from ._shared import each_followed, over, summing, times, with_reduced_axes

for _name in ("argmax", "argmin", "argsort", "searchsorted"):
    gradient_registry.register_not_differentiable(_name)


@register_gradient("sum")
def sum(op: ForwardOperation) -> Backward:
    shape, axes = op._inputs[0].shape, op.attrs["axis"]
    return lambda g: [apply_valid(BROADCAST_TO, with_reduced_axes(g, shape, axes), shape=shape)]


@register_gradient("mean")
def mean(op: ForwardOperation) -> Backward:
    shape, axes = op.inputs[0].shape, op.attrs["axis"]
    count = prod([shape[axis] for axis in axes])
    return lambda g: [un.broadcast_to(with_reduced_axes(_split(g, count), shape, axes), shape)]


@register_gradient("root_of_squares")
def root_of_squares(op: ForwardOperation) -> Backward:
    (x,), (root,), axes = op.inputs, op.outputs, op.attrs["axis"]
    count = divisor(x.shape, axes, op.attrs["correction"])

    def backward(g: Tensor) -> list[Tensor]:
        share = g if type(count) is int and count == 1 else over(g, count)
        direction = un.div_no_nan(x, with_reduced_axes(root, x.shape, axes))
        return [times(with_reduced_axes(share, x.shape, axes), direction)]

    return backward


@register_gradient("max")
@register_gradient("min")
def extremum(op: ForwardOperation) -> Backward:
    (x,), (y,), axes = op.inputs, op.outputs, op.attrs["axis"]

    shape = x.shape

    def backward(g: Tensor) -> list[Tensor]:
        wide = widened(with_reduced_axes(g, shape, axes))
        wins = un.bitwise_or(un.equal(x, with_reduced_axes(y, shape, axes)), un.isnan(x))
        weights = cast(wins, wide._handle.dtype)
        ties = apply_valid(SUM, weights, axis=axes, keepdims=True)
        return [cast(times(weights, wide / ties), g._handle.dtype)]

    return backward


def _split(g: Tensor, count: Tensor | int) -> Tensor:
    """Return `g / count`, also for a count that half precision cannot hold."""
    return un.astype(widened(g) / count, g.dtype, copy=False)


@register_gradient("matmul")
def matmul(op: ForwardOperation) -> Backward:
    a, b = op.inputs
    ranks = len(a._handle.shape), len(b._handle.shape)
    weights_are_shared = ranks[1] == 2 < ranks[0]

    def for_b(g: Tensor) -> Tensor:
        if weights_are_shared:  # one product, rather than one per batch and then their sum
            return adjoint(_as_matrix(a)) @ _as_matrix(g)
        return un.matmul(adjoint(a), g)

    def for_a(g: Tensor) -> Tensor:
        return un.matmul(g, adjoint(b))

    if ranks == (2, 2):
        return each_followed(op, for_a, for_b)
    return each_followed(op, summing(for_a, a.shape), summing(for_b, b.shape))


def _as_matrix(x: Tensor) -> Tensor:
    return un.reshape(x, (prod(x.shape[:-1]), x.shape[-1]))
