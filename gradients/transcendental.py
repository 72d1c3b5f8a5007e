"""Elementwise functions of floats. No rule overflows or cancels where its result does not."""

import math

import unified as un
from unified import Backward, ForwardOperation, Tensor, register_gradient
from unified.extend import apply, binary_backward, times_slope

from ._shared import over, over_length, over_slope, times


@register_gradient("exp")
def exp(op: ForwardOperation) -> Backward:
    (y,) = op.outputs
    return lambda g: [times_slope(g, y)]


@register_gradient("expm1")
def expm1(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times_slope(g, un.exp(x))]


@register_gradient("log")
def log(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [over_slope(g, x)]


@register_gradient("log1p")
def log1p(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [over_slope(g, 1 + x)]


@register_gradient("log2")
def log2(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [over_slope(g / math.log(2), x)]


@register_gradient("log10")
def log10(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [over_slope(g / math.log(10), x)]


@register_gradient("sqrt")
def sqrt(op: ForwardOperation) -> Backward:
    (y,) = op.outputs
    return lambda g: [times_slope(g, 0.5 / y)]  # a root is never so small that this overflows


@register_gradient("sin")
def sin(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times_slope(g, un.cos(x))]


@register_gradient("cos")
def cos(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [-times_slope(g, un.sin(x))]


@register_gradient("tan")
def tan(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [_over_twice(g, un.cos(x))]


@register_gradient("asin")
def asin(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [over_slope(g, _cosine_of_asin(x))]


@register_gradient("acos")
def acos(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [-over_slope(g, _cosine_of_asin(x))]


@register_gradient("atan")
def atan(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [_over_one_plus_square(g, x)]


@register_gradient("sinh")
def sinh(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times_slope(g, un.cosh(x))]


@register_gradient("cosh")
def cosh(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times_slope(g, un.sinh(x))]


@register_gradient("tanh")
def tanh(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    if x.dtype.kind == "c":
        return lambda g: [_over_twice(g, un.cosh(x))]
    return lambda g: [times(g, apply("tanh_slope", x))]


@register_gradient("asinh")
def asinh(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    if x.dtype.kind == "c":
        return lambda g: [over_slope(g, _cosine_of_asin(x * 1j))]
    return lambda g: [over(g, un.hypot(x, 1))]


@register_gradient("acosh")
def acosh(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [over_slope(g, un.sqrt(x - 1) * un.sqrt(x + 1))]


@register_gradient("atanh")
def atanh(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [over_slope(g, apply("one_minus_square", x))]


@register_gradient("atan2")
def atan2(op: ForwardOperation) -> Backward:
    y, x = op.inputs

    def turning(g: Tensor, side: Tensor, other: Tensor) -> Tensor:
        return times(over_length(g, x, y), apply("direction_cosine", side, other))

    return binary_backward(op, lambda g: turning(g, x, y), lambda g: -turning(g, y, x))


@register_gradient("logaddexp")
def logaddexp(op: ForwardOperation) -> Backward:
    x, y = op.inputs

    def share(own: Tensor, other: Tensor) -> Tensor:
        lead = un.where((own == other) & un.isinf(own), un.where(own > 0, 0, own), own - other)
        return un.nn.sigmoid(lead)

    return binary_backward(op, lambda g: times(g, share(x, y)), lambda g: times(g, share(y, x)))


@register_gradient("tanh_slope")
def tanh_slope(op: ForwardOperation) -> Backward:
    (x,), (slope,) = op.inputs, op.outputs
    return lambda g: [times(g, -2 * un.tanh(x) * slope)]


@register_gradient("one_minus_square")
def one_minus_square(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [-2 * times_slope(g, x)]


def _over_twice(g: Tensor, root: Tensor) -> Tensor:
    return over_slope(over_slope(g, root), root)


def _cosine_of_asin(x: Tensor) -> Tensor:
    if x.dtype.kind == "c":  # the square of a complex number may overflow within the domain
        return un.sqrt(1 - x) * un.sqrt(1 + x)
    return un.sqrt(apply("one_minus_square", x))


def _over_one_plus_square(g: Tensor, x: Tensor) -> Tensor:
    scale = un.maximum(un.abs(un.stop_gradient(x)), 1)
    return over_slope(over(g, scale), 1 / scale + x * (x / scale))
