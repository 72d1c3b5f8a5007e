"""Elementwise arithmetic, choices and conversions."""

import unified as un
from unified import Backward, ForwardOperation, Tensor, gradient_registry, register_gradient
from unified.extend import apply, binary_backward, times_slope

from ._shared import cast, conjugated, is_out_of_range, over_length, over_slope, per_input, times

# These ops are piecewise constant, so they pass no gradient.
for _name in (
    "sign", "signbit", "floor", "ceil", "trunc", "round", "floor_divide", "equal", "not_equal",
    "less", "less_equal", "greater", "greater_equal", "isnan", "isinf", "isfinite",
):  # fmt: skip
    gradient_registry.register_not_differentiable(_name)


def _same(g: Tensor) -> Tensor:
    return g


register_gradient("add")(binary_backward)


@register_gradient("subtract")
def subtract(op: ForwardOperation) -> Backward:
    return binary_backward(op, _same, un.negative)


@register_gradient("negative")
def negative(op: ForwardOperation) -> Backward:
    return lambda g: [-g]


@register_gradient("multiply")
@register_gradient("multiply_no_nan")
def multiply(op: ForwardOperation) -> Backward:
    x, y = op.inputs
    return binary_backward(op, lambda g: times_slope(g, y), lambda g: times_slope(g, x))


@register_gradient("divide")
@register_gradient("divide_keeping_zeros")
def divide(op: ForwardOperation) -> Backward:
    (_, y), (quotient,) = op.inputs, op.outputs
    return binary_backward(
        op, lambda g: over_slope(g, y), lambda g: -times_slope(over_slope(g, y), quotient)
    )


@register_gradient("reciprocal")
def reciprocal(op: ForwardOperation) -> Backward:
    (y,) = op.outputs
    return lambda g: [-times_slope(times_slope(g, y), y)]


@register_gradient("remainder")
def remainder(op: ForwardOperation) -> Backward:
    x, y = op.inputs
    return binary_backward(op, _same, lambda g: -times(g, x // y))


@register_gradient("square")
def square(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [2 * times_slope(g, x)]


@register_gradient("pow")
def pow(op: ForwardOperation) -> Backward:
    (x, y), (power,) = op.inputs, op.outputs

    def for_base(g: Tensor) -> Tensor:
        lower = x ** (y - 1)
        # x ** (y - 1) may overflow or underflow where x ** y and the gradient do not.
        is_lost = is_out_of_range(lower) & (x != 0) & un.isfinite(power)
        by_quotient = over_slope(times_slope(g, times(y, power)), x)
        return un.where(is_lost, by_quotient, times_slope(g, times(y, lower)))

    return binary_backward(
        op, for_base, lambda g: times_slope(g, times(power, un.log(un.where(x == 0, 1, x))))
    )


@register_gradient("abs")
def abs(op: ForwardOperation) -> Backward:
    (x,) = op.inputs
    return lambda g: [times(g, un.sign(x))]


def _cosine(x: Tensor, y: Tensor) -> Tensor:
    """Return `x / hypot(x, y)`, or 0 at the origin."""
    return apply("direction_cosine", x, y)


@register_gradient("hypot")
def hypot(op: ForwardOperation) -> Backward:
    x, y = op.inputs
    return binary_backward(op, lambda g: times(g, _cosine(x, y)), lambda g: times(g, _cosine(y, x)))


@register_gradient("direction_cosine")
def direction_cosine(op: ForwardOperation) -> Backward:
    (x, y), (along,) = op.inputs, op.outputs

    def turning(g: Tensor) -> Tensor:
        return over_length(times(g, _cosine(y, x)), x, y)

    return binary_backward(
        op, lambda g: times(turning(g), _cosine(y, x)), lambda g: -times(turning(g), along)
    )


@register_gradient("nextafter")
def nextafter(op: ForwardOperation) -> Backward:
    return per_input(op, _same)


def _share(g: Tensor, loses: Tensor, ties: Tensor) -> Tensor:
    return un.where(loses, 0, un.where(ties, g * 0.5, g))


@register_gradient("maximum")
def maximum(op: ForwardOperation) -> Backward:
    x, y = op.inputs
    return binary_backward(
        op, lambda g: _share(g, x < y, x == y), lambda g: _share(g, y < x, x == y)
    )


@register_gradient("minimum")
def minimum(op: ForwardOperation) -> Backward:
    x, y = op.inputs
    return binary_backward(
        op, lambda g: _share(g, y < x, x == y), lambda g: _share(g, x < y, x == y)
    )


@register_gradient("where")
def where(op: ForwardOperation) -> Backward:
    condition = op.inputs[0]
    return per_input(
        op, None, lambda g: un.where(condition, g, 0), lambda g: un.where(condition, 0, g)
    )


@register_gradient("astype")
def astype(op: ForwardOperation) -> Backward:
    dtype = op.inputs[0].dtype  # a real value cannot move in an imaginary direction
    return lambda g: [cast(un.real(g) if g.dtype.kind == "c" != dtype.kind else g, dtype)]


@register_gradient("conj")
def conj(op: ForwardOperation) -> Backward:
    return lambda g: [conjugated(g)]


@register_gradient("real")
def real(op: ForwardOperation) -> Backward:
    return lambda g: [apply("complex", g, 0)]


@register_gradient("imag")
def imag(op: ForwardOperation) -> Backward:
    return lambda g: [apply("complex", 0, g)]


@register_gradient("complex")
def complex(op: ForwardOperation) -> Backward:
    return binary_backward(op, un.real, un.imag)
