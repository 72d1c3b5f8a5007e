"""What the rules of several factorisations need."""

from collections.abc import Callable
from functools import reduce, wraps
from math import sqrt
from operator import and_
from typing import Any

import unified as un
from unified import Backward, ForwardOperation, Tensor
from unified.extend import adjoint, apply, size_minimum

from .._shared import between, resized

Rule = Callable[[ForwardOperation], Backward]

_EDGE_CASE = "edge_case"  # see `looked_at`


def sparing_masked(rule: Rule) -> Rule:
    """Let zero beat NaN for whole matrices, so that a failed one of a batch can be masked out."""

    @wraps(rule)
    def sparing(op: ForwardOperation) -> Backward:
        backward, batch = rule(op), op.inputs[0].ndim - 2

        def spared(*cotangents: Tensor) -> list[Tensor | None]:
            gradients = backward(*cotangents)
            with un.name_scope(_EDGE_CASE):
                is_masked = reduce(and_, [_is_zero(g, batch) for g in cotangents])[..., None, None]
                spoilt = [x is not None and is_masked & un.isnan(_value(x)) for x in gradients]
            pairs = zip(gradients, spoilt, strict=True)
            return [None if x is None else un.where(mask, 0, x) for x, mask in pairs]

        return spared

    return sparing


def _is_zero(g: Tensor, batch: int) -> Tensor:
    return un.all(_value(g) == 0, tuple(range(batch, g.ndim)))


def _value(x: Tensor) -> Tensor:
    return apply("stop_gradient", x)


def half_lower(x: Tensor) -> Tensor:
    """Return the lower triangle with its diagonal halved."""
    return un.where(on_diagonal(x), x * 0.5, un.tril(x))


def onto_lower(g: Tensor) -> Tensor:
    """From the gradient of a Hermitian matrix, return that of the triangle that was read for it."""
    return half_lower(g + adjoint(g))


def skew(x: Tensor) -> Tensor:
    """Return the skew-Hermitian part."""
    return (x - adjoint(x)) * 0.5


def looked_at(tree: Any) -> Any:
    """Return cotangents from which to compute a mask that changes nothing but edge cases.

    Without the scope, `jvp` would refuse the rule as not linear.
    """
    with un.name_scope(_EDGE_CASE):
        return un.stop_gradient(tree)


def peak(x: Tensor, axis: int | tuple[int, int] = (-2, -1)) -> Tensor:
    """Return the largest magnitude of each matrix, or along one of its axes."""
    axes = axis if isinstance(axis, tuple) else (axis,)
    return un.max(never_empty(un.abs(looked_at(x)), axes), axes, keepdims=True)


def is_significant(x: Tensor, scale: Tensor) -> Tensor:
    """Tell where `x` is more than what rounding leaves when terms of size `scale` cancel."""
    return un.abs(looked_at(x)) > sqrt(un.finfo(scale.dtype).eps) * scale


def no_gradient(*cotangents: Tensor) -> list[None]:
    """The backward pass for an empty matrix."""
    return [None]


def on_diagonal(x: Tensor) -> Tensor:
    """Return the mask of the main diagonal of the matrices `x`."""
    return un.eye(x.shape[-2], x.shape[-1], dtype=un.bool)


def never_empty(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Return `x` with one zero along each of `axes` that is named and turns out empty."""
    for axis in [axis % x.ndim for axis in axes if type(x.shape[axis]) is un.Dim]:
        shape = resized(x.shape, axis, 1 - size_minimum(x.shape[axis], 1))
        x = apply("concat", x, apply("broadcast_to", un.zeros((), x.dtype), shape=shape), axis=axis)
    return x


def largest(s: Tensor) -> Tensor:
    """Return the first of the descending singular values `s`, on an axis that stays."""
    return never_empty(between(s, s.ndim - 1, 0, size_minimum(s.shape[-1], 1)), (-1,))


def is_negligible(x: Tensor, scale: Tensor, epsilons: int = 16) -> Tensor:
    """Tell where `x` is no more than the rounding in a factorisation of something of `scale`."""
    return abs(x) <= epsilons * float(un.finfo(scale.dtype).eps) * scale


def divide_by_gaps(x: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Solve `y @ right - left @ y = x` for diagonal matrices, with `y` being 0 at ties."""
    return apply("divide_by_gaps", x, left, right)
