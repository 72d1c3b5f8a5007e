"""Special functions. The rules keep their digits in the tails, and so do their own gradients."""

from math import pi, sqrt

import unified as un
from unified import Backward, ForwardOperation, Tensor, register_gradient
from unified.extend import apply, binary_backward, times_slope

from ._shared import over, times

# Below this, so many terms of Laplace's continued fraction for the normal tail fill a float64.
_TAIL, _TAIL_TERMS = -4.0, 40


@register_gradient("erf")
def erf(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times(g, 2 / sqrt(pi) * un.exp(-un.square(x)))]


@register_gradient("erfc")
def erfc(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times(g, -2 / sqrt(pi) * un.exp(-un.square(x)))]


@register_gradient("erfinv")
def erfinv(op: ForwardOperation) -> Backward:
    (x,) = op.outputs
    return lambda g: [times(g, sqrt(pi) / 2 * un.exp(un.square(x)))]


@register_gradient("ndtr")
def ndtr(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times(g, 1 / sqrt(2 * pi) * un.exp(-0.5 * un.square(x)))]


@register_gradient("log_ndtr")
def log_ndtr(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times(g, apply("log_ndtr_slope", x))]


@register_gradient("log_ndtr_slope")
def log_ndtr_slope(op: ForwardOperation) -> Backward:
    (x,), (slope,) = op.inputs, op.outputs

    def backward(g: Tensor) -> list[Tensor]:
        # In the lower tail the slope nears -x, and their sum cancels.
        tail = _variance_beyond(-x) - 1
        return [times(g, un.where(x < _TAIL, tail, -times(slope, x + slope)))]

    return backward


@register_gradient("gammaln")
def gammaln(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times(g, un.special.digamma(x))]


@register_gradient("digamma")
@register_gradient("polygamma")
def polygamma(op: ForwardOperation) -> Backward:
    (x,), order = op.inputs, op.attrs.get("order", 0)
    return lambda g: [times(g, apply("polygamma", x, order=order + 1))]


@register_gradient("logit")
def logit(op: ForwardOperation) -> Backward:
    (p,) = op.inputs
    # Two forms of one product: the gradient of the first would cancel near one half.
    return lambda g: [
        over(g, un.where(p < 0.25, p * (1 - p), apply("one_minus_square", 2 * p - 1) / 4))
    ]


@register_gradient("xlogy")
def xlogy(op: ForwardOperation) -> Backward:
    x, y = op.inputs
    return binary_backward(
        op, lambda g: times_slope(g, un.log(y)), lambda g: times_slope(g, over(x, y))
    )


def _variance_beyond(cut: Tensor) -> Tensor:
    """Return the variance of a standard normal variable, given that it is above a large `cut`."""
    rest = _TAIL_TERMS / cut
    for term in range(_TAIL_TERMS - 1, 1, -1):
        rest = term / (cut + rest)
    excess = 1 / (cut + rest)  # of its mean over the cut
    return excess * (rest - excess)
