"""The ops of neural networks."""

import unified as un
from unified import Backward, ForwardOperation, Tensor, register_gradient
from unified.extend import apply

from ._shared import times, with_reduced_axes

Axes = tuple[int, ...]


@register_gradient("relu")
def relu(op: ForwardOperation) -> Backward:
    (y,) = op.outputs
    return lambda g: [un.where(y == 0, 0, g)]


@register_gradient("sigmoid")
def sigmoid(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times(g, apply("tanh_slope", x / 2) / 4)]


@register_gradient("softplus")
def softplus(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times(g, un.nn.sigmoid(x))]


@register_gradient("softmax")
def softmax(op: ForwardOperation) -> Backward:
    (p,), axes = op.outputs, op.attrs["axis"]

    def backward(g: Tensor) -> list[Tensor]:
        average = un.sum(times(g, p), axes, keepdims=True)
        return [_balanced(times(g - average, p), p, axes)]

    return backward


@register_gradient("log_softmax")
def log_softmax(op: ForwardOperation) -> Backward:
    (y,), axes = op.outputs, op.attrs["axis"]

    def backward(g: Tensor) -> list[Tensor]:
        p = un.exp(y)
        return [_balanced(g - times(un.sum(g, axes, keepdims=True), p), p, axes)]

    return backward


@register_gradient("logsumexp")
def logsumexp(op: ForwardOperation) -> Backward:
    (x,), (y,), axes = op.inputs, op.outputs, op.attrs["axis"]

    def backward(g: Tensor) -> list[Tensor]:
        # A softmax, since exp(x - y) fails where y is too large to hold the log of the sum.
        total = with_reduced_axes(y, x.shape, axes)
        logits = un.where(total == un.inf, un.where(x == un.inf, 0, x - un.inf), x)
        p = un.where(total == -un.inf, 0, un.nn.softmax(logits, axes))
        return [times(with_reduced_axes(g, x.shape, axes), p)]

    return backward


@register_gradient("cross_entropy")
def cross_entropy(op: ForwardOperation) -> Backward:
    logits, labels = op.inputs
    return lambda g: [apply("cross_entropy_backward", g, logits, labels), None]


@register_gradient("gelu")
def gelu(op: ForwardOperation) -> Backward:
    (x,), settings = op.inputs, op.attrs
    return lambda g: [times(g, apply("gelu_slope", x, **settings))]


@register_gradient("standardize")
def standardize(op: ForwardOperation) -> Backward:
    (x,), settings = op.inputs, op.attrs
    return lambda g: [apply("standardize_backward", g, x, **settings)]


def _balanced(gradient: Tensor, p: Tensor, axes: Axes) -> Tensor:
    """Recompute the element at a probability near 1 from the others, since they all sum to 0."""
    dominates = p > 0.75  # clear of one half, so that rounding cannot let two pass
    others = un.sum(un.where(dominates, 0, gradient), axes, keepdims=True)
    return un.where(dominates, -others, gradient)
