"""Ops on sliding windows: convolution and pooling."""

from typing import Any

import unified as un
from unified import Backward, ForwardOperation, Tensor, register_gradient
from unified.extend import apply

from ._shared import conjugated, per_input

Ints = tuple[int, ...]


def _settings(op: ForwardOperation) -> dict[str, Any]:
    return {name: op.attrs[name] for name in ("stride", "dilation", "groups") if name in op.attrs}


@register_gradient("unfold")
def unfold(op: ForwardOperation) -> Backward:
    sizes, settings = op.inputs[0].shape[-len(op.attrs["window"]) :], _settings(op)
    return lambda g: [apply("fold", g, sizes=sizes, **settings)]


@register_gradient("fold")
def fold(op: ForwardOperation) -> Backward:
    window, settings = op.inputs[0].shape[: len(op.attrs["sizes"])], _settings(op)
    return lambda g: [apply("unfold", g, window=window, **settings)]


@register_gradient("conv")
@register_gradient("conv_no_nan")
def conv(op: ForwardOperation) -> Backward:
    (x, weight), settings = op.inputs, _settings(op)
    sizes, window = x.shape[2:], weight.shape[2:]
    return per_input(
        op,
        lambda g: apply("conv_transpose_no_nan", g, conjugated(weight), sizes=sizes, **settings),
        lambda g: apply("conv_weight_no_nan", conjugated(x), g, window=window, **settings),
    )


@register_gradient("conv_transpose")
@register_gradient("conv_transpose_no_nan")
def conv_transpose(op: ForwardOperation) -> Backward:
    (y, weight), settings = op.inputs, _settings(op)
    window = weight.shape[2:]
    return per_input(
        op,
        lambda g: apply("conv_no_nan", g, conjugated(weight), **settings),
        lambda g: apply("conv_weight_no_nan", g, conjugated(y), window=window, **settings),
    )


@register_gradient("conv_weight")
@register_gradient("conv_weight_no_nan")
def conv_weight(op: ForwardOperation) -> Backward:
    (x, y), settings = op.inputs, _settings(op)
    sizes = x.shape[2:]
    return per_input(
        op,
        lambda g: apply("conv_transpose_no_nan", conjugated(y), g, sizes=sizes, **settings),
        lambda g: apply("conv_no_nan", conjugated(x), g, **settings),
    )


@register_gradient("max_pool")
def max_pool(op: ForwardOperation) -> Backward:
    (x,), settings = op.inputs, op.attrs
    return lambda g: [apply("max_pool_backward", g, x, **settings)]


@register_gradient("sum_pool")
def sum_pool(op: ForwardOperation) -> Backward:
    window, stride, padding = op.attrs["window"], op.attrs["stride"], op.attrs["padding"]
    sizes = op.inputs[0].shape[-len(window) :]
    return lambda g: [_unpooled(un.broadcast_to(g, window + g.shape), sizes, stride, padding)]


def _unpooled(shares: Tensor, sizes: Ints, stride: Ints, padding: Ints) -> Tensor:
    """Add up what each element has in the windows that hold it, and drop the padding."""
    outer = tuple([size + 2 * width for size, width in zip(sizes, padding, strict=True)])
    total = apply("fold", shares, sizes=outer, stride=stride, dilation=(1,) * len(sizes))
    return total[..., *[slice(width, -width or None) for width in padding]]
