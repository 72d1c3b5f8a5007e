"""Reductions and matrix products."""

from math import prod

import unified as un
from unified import Backward, ForwardOperation, Tensor, gradient_registry, register_gradient
from unified._ops.reductions import widened

from ._shared import broadcasting, with_reduced_axes

gradient_registry.register_not_differentiable("argmax")
gradient_registry.register_not_differentiable("argmin")


@register_gradient("sum")
def sum(op: ForwardOperation) -> Backward:
    shape, axes = op.inputs[0].shape, op.attrs["axis"]
    return lambda g: [un.broadcast_to(with_reduced_axes(g, shape, axes), shape)]


@register_gradient("mean")
def mean(op: ForwardOperation) -> Backward:
    shape, axes = op.inputs[0].shape, op.attrs["axis"]
    count = prod([shape[axis] for axis in axes])
    return lambda g: [un.broadcast_to(with_reduced_axes(_split(g, count), shape, axes), shape)]


@register_gradient("max")
@register_gradient("min")
def extremum(op: ForwardOperation) -> Backward:
    (x,), (y,), axes = op.inputs, op.outputs, op.attrs["axis"]

    def backward(g: Tensor) -> list[Tensor]:
        wins = (x == with_reduced_axes(y, x.shape, axes)) | un.isnan(x)
        g = with_reduced_axes(g, x.shape, axes)
        ties = un.sum(wins, axes, dtype=widened(g).dtype, keepdims=True)
        return [un.where(wins, _split(g, ties), 0)]

    return backward


def _split(g: Tensor, count: Tensor | int) -> Tensor:
    """Return `g / count`, also for a count that float16 cannot hold."""
    return un.astype(widened(g) / count, g.dtype, copy=False)


@register_gradient("matmul")
def matmul(op: ForwardOperation) -> Backward:
    a, b = op.inputs
    weights_are_shared = b.ndim == 2 and a.ndim > 2

    def for_b(g: Tensor) -> Tensor:
        if weights_are_shared:  # one product, rather than one per batch and then their sum
            return _as_matrix(a).mT @ _as_matrix(g)
        return a.mT @ g

    return broadcasting(op, lambda g: g @ b.mT, for_b)


def _as_matrix(x: Tensor) -> Tensor:
    return un.reshape(x, (prod(x.shape[:-1]), x.shape[-1]))
