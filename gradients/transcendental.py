"""Elementwise functions of floats."""

import unified as un
from unified import Backward, ForwardOperation, register_gradient
from unified._ops import transcendental

from ._shared import over, times


@register_gradient("exp")
def exp(op: ForwardOperation) -> Backward:
    (y,) = op.outputs
    return lambda g: [times(g, y)]


@register_gradient("log")
def log(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [over(g, x)]


@register_gradient("log1p")
def log1p(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [over(g, 1 + x)]


@register_gradient("sqrt")
def sqrt(op: ForwardOperation) -> Backward:
    (y,) = op.outputs
    return lambda g: [over(g, 2 * y)]


@register_gradient("sin")
def sin(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times(g, un.cos(x))]


@register_gradient("cos")
def cos(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [-times(g, un.sin(x))]


@register_gradient("tanh")
def tanh(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times(g, transcendental.tanh_slope(x))]


@register_gradient("tanh_slope")
def tanh_slope(op: ForwardOperation) -> Backward:
    (x,), (slope,) = op.inputs, op.outputs
    return lambda g: [times(g, -2 * un.tanh(x) * slope)]
