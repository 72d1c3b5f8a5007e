"""Reductions and matrix products."""

from math import prod

import unified as un
from unified import Backward, ForwardOperation, Tensor, gradient_registry, register_gradient
from unified._ops.complex_numbers import adjoint
from unified._ops.statistics import divisor
from unified._tensor.dispatch import widened

from ._shared import broadcasting, over, times, with_reduced_axes

for _name in ("argmax", "argmin", "argsort", "searchsorted"):
    gradient_registry.register_not_differentiable(_name)


@register_gradient("sum")
def sum(op: ForwardOperation) -> Backward:
    shape, axes = op.inputs[0].shape, op.attrs["axis"]
    return lambda g: [un.broadcast_to(with_reduced_axes(g, shape, axes), shape)]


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

    def backward(g: Tensor) -> list[Tensor]:
        wins = (x == with_reduced_axes(y, x.shape, axes)) | un.isnan(x)
        g = with_reduced_axes(g, x.shape, axes)
        ties = un.sum(wins, axes, dtype=widened(g).dtype, keepdims=True)
        return [un.where(wins, _split(g, ties), 0)]

    return backward


def _split(g: Tensor, count: Tensor | int) -> Tensor:
    """Return `g / count`, also for a count that half precision cannot hold."""
    return un.astype(widened(g) / count, g.dtype, copy=False)


@register_gradient("matmul")
def matmul(op: ForwardOperation) -> Backward:
    a, b = op.inputs
    weights_are_shared = b.ndim == 2 and a.ndim > 2

    def for_b(g: Tensor) -> Tensor:
        if weights_are_shared:  # one product, rather than one per batch and then their sum
            return adjoint(_as_matrix(a)) @ _as_matrix(g)
        return adjoint(a) @ g

    return broadcasting(op, lambda g: g @ adjoint(b), for_b)


def _as_matrix(x: Tensor) -> Tensor:
    return un.reshape(x, (prod(x.shape[:-1]), x.shape[-1]))
