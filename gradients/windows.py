"""Ops on sliding windows: convolution and pooling."""

from typing import Any

import unified as un
from unified import Backward, ForwardOperation, Tensor, register_gradient
from unified._ops import convolution, windows
from unified._ops.complex_numbers import conjugated
from unified._ops.pooling import pooled_windows
from unified._ops.windows import Ints
from unified._tensor.dispatch import cast, widened

from ._shared import per_input


def _settings(op: ForwardOperation) -> dict[str, Any]:
    return {name: op.attrs[name] for name in ("stride", "dilation", "groups") if name in op.attrs}


@register_gradient("unfold")
def unfold(op: ForwardOperation) -> Backward:
    sizes, settings = op.inputs[0].shape[-len(op.attrs["window"]) :], _settings(op)
    return lambda g: [windows.fold(g, sizes, **settings)]


@register_gradient("fold")
def fold(op: ForwardOperation) -> Backward:
    window, settings = op.inputs[0].shape[: len(op.attrs["sizes"])], _settings(op)
    return lambda g: [windows.unfold(g, window, **settings)]


@register_gradient("conv")
def conv(op: ForwardOperation) -> Backward:
    (x, weight), settings = op.inputs, _settings(op)
    sizes, window = x.shape[2:], weight.shape[2:]
    return per_input(
        op,
        lambda g: convolution.conv_transpose(g, conjugated(weight), sizes=sizes, **settings),
        lambda g: convolution.conv_weight(conjugated(x), g, window=window, **settings),
    )


@register_gradient("conv_transpose")
def conv_transpose(op: ForwardOperation) -> Backward:
    (y, weight), settings = op.inputs, _settings(op)
    window = weight.shape[2:]
    return per_input(
        op,
        lambda g: un.nn.conv(g, conjugated(weight), **settings),
        lambda g: convolution.conv_weight(g, conjugated(y), window=window, **settings),
    )


@register_gradient("conv_weight")
def conv_weight(op: ForwardOperation) -> Backward:
    (x, y), settings = op.inputs, _settings(op)
    sizes = x.shape[2:]
    return per_input(
        op,
        lambda g: convolution.conv_transpose(conjugated(y), g, sizes=sizes, **settings),
        lambda g: un.nn.conv(conjugated(x), g, **settings),
    )


@register_gradient("max_pool")
def max_pool(op: ForwardOperation) -> Backward:
    (x,), (y,), settings = op.inputs, op.outputs, op.attrs
    padding = settings["padding"]
    ndim = len(padding)
    sizes = x.shape[-ndim:]

    def backward(g: Tensor) -> list[Tensor]:
        candidates = pooled_windows(un.stop_gradient(x), -un.inf, **settings)
        wins = (candidates == y) | un.isnan(candidates)
        if any(padding):  # it would tie with elements that are -inf
            inside = un.ones((1,) * (x.ndim - ndim) + sizes, un.bool)
            wins = wins & pooled_windows(inside, False, **settings)
        ties = un.sum(wins, range(ndim), dtype=un.int32)  # XLA adds floats far slower along these
        wide = widened(g)
        shares = un.where(wins, wide / cast(ties, wide.dtype), 0)
        return [cast(_unpooled(shares, sizes, settings["stride"], padding), g.dtype)]

    return backward


@register_gradient("sum_pool")
def sum_pool(op: ForwardOperation) -> Backward:
    window, stride, padding = op.attrs["window"], op.attrs["stride"], op.attrs["padding"]
    sizes = op.inputs[0].shape[-len(window) :]
    return lambda g: [_unpooled(un.broadcast_to(g, window + g.shape), sizes, stride, padding)]


def _unpooled(shares: Tensor, sizes: Ints, stride: Ints, padding: Ints) -> Tensor:
    """Add up what each element has in the windows that hold it, and drop the padding."""
    outer = tuple([size + 2 * width for size, width in zip(sizes, padding, strict=True)])
    total = windows.fold(shares, outer, stride, (1,) * len(sizes))
    return total[..., *[slice(width, -width or None) for width in padding]]
