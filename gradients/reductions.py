"""Reductions and matrix products."""

from math import prod
from typing import Any

import unified as un
from unified import Backward, ForwardOperation, Tensor, gradient_registry, register_gradient
from unified.extend import adjoint, apply, broadcast_reduced

from ._shared import cast, over, per_input, times, widened, with_reduced_axes

for _name in ("argmax", "argmin", "argsort", "searchsorted", "top_indices"):
    gradient_registry.register_not_differentiable(_name)


@register_gradient("sum")
def sum(op: ForwardOperation) -> Backward:
    shape, axes = op.inputs[0].shape, op.attrs["axis"]
    return lambda g: [broadcast_reduced(g, shape, axes)]


@register_gradient("mean")
def mean(op: ForwardOperation) -> Backward:
    shape, axes = op.inputs[0].shape, op.attrs["axis"]
    count = prod([shape[axis] for axis in axes])
    return lambda g: [broadcast_reduced(_split(g, count), shape, axes)]


@register_gradient("root_of_squares")
def root_of_squares(op: ForwardOperation) -> Backward:
    (x,), (root,), axes = op.inputs, op.outputs, op.attrs["axis"]
    count = _degrees_of_freedom(x.shape, axes, op.attrs["correction"])

    def backward(g: Tensor) -> list[Tensor]:
        share = g if type(count) is int and count == 1 else over(g, count)
        direction = un.div_no_nan(x, with_reduced_axes(root, x.shape, axes))
        return [times(with_reduced_axes(share, x.shape, axes), direction)]

    return backward


def _degrees_of_freedom(shape: tuple[int, ...], axes: tuple[int, ...], correction: Any) -> Any:
    """Return what the sum of squares was divided by. For a norm, whose correction is None, 1."""
    if correction is None:
        return 1
    count = prod([shape[axis] for axis in axes]) - correction
    if isinstance(count, Tensor):  # from a named size. In this form it stays weak
        return (count + abs(count)) / 2
    return count if count > 0 else 0


@register_gradient("max")
@register_gradient("min")
def extremum(op: ForwardOperation) -> Backward:
    (x,), (y,), axes = op.inputs, op.outputs, op.attrs["axis"]

    shape = x.shape

    def backward(g: Tensor) -> list[Tensor]:
        wide = widened(with_reduced_axes(g, shape, axes))
        wins = un.bitwise_or(un.equal(x, with_reduced_axes(y, shape, axes)), un.isnan(x))
        weights = cast(wins, wide.dtype)
        ties = apply("sum", weights, axis=axes, keepdims=True)
        return [cast(times(weights, wide / ties), g.dtype)]

    return backward


def _split(g: Tensor, count: Tensor | int) -> Tensor:
    """Return `g / count`, also for a count that half precision cannot hold."""
    return un.astype(widened(g) / count, g.dtype, copy=False)


@register_gradient("matmul")
@register_gradient("matmul_no_nan")
def matmul(op: ForwardOperation) -> Backward:
    a, b = op.inputs
    weights_are_shared = b.ndim == 2 < a.ndim

    def for_b(g: Tensor) -> Tensor:
        if weights_are_shared:  # one product, rather than one per batch and then their sum
            return apply("matmul_no_nan", adjoint(_as_matrix(a)), _as_matrix(g))
        return apply("matmul_no_nan", adjoint(a), g)

    def for_a(g: Tensor) -> Tensor:
        return apply("matmul_no_nan", g, adjoint(b))

    return per_input(op, for_a, for_b)


def _as_matrix(x: Tensor) -> Tensor:
    return un.reshape(x, (prod(x.shape[:-1]), x.shape[-1]))
