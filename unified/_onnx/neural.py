"""Convolution and pooling by ONNX Runtime's own kernels, for the cases that those cover."""

from math import inf, nan

from unified._interface.dtypes import float32, uint8
from unified._interface.graph import Node
from unified._interface.shapes import Shape
from unified._onnx.value import Rule, Value, where
from unified._ops.windows import Ints, spans


def has_kernel(node: Node) -> bool:
    """Tell whether a node is in float32, with a batch, and numbers for channels and windows."""
    x, *weights = node.inputs
    sizes = [x.shape[1], *node.attrs.get("sizes", ()), *[n for w in weights for n in w.shape]]
    has_batch = "window" not in node.attrs or len(x.shape) == len(node.attrs["window"]) + 2
    return x.dtype == float32 and has_batch and all(type(n) is int and n > 0 for n in sizes)


def _conv(x: Value, weight: Value, *, stride: Ints, dilation: Ints, groups: int) -> Value:
    return x.apply("Conv", weight, strides=stride, dilations=dilation, group=groups).fenced()


def _conv_transpose(
    y: Value, weight: Value, *, sizes: Shape, stride: Ints, dilation: Ints, groups: int
) -> Value:
    reach = spans(weight.shape[2:], dilation)
    unused = [(size - span) % step for size, span, step in zip(sizes, reach, stride, strict=True)]
    settings = {"strides": stride, "dilations": dilation, "group": groups}
    return y.apply("ConvTranspose", weight, output_padding=unused, **settings)


def _max_pool(x: Value, *, window: Ints, stride: Ints, padding: Ints) -> Value:
    def pooled(image: Value) -> Value:
        return image.apply("MaxPool", kernel_shape=window, strides=stride, pads=padding * 2)

    # MaxPool passes over NaN, and never gives less than the least finite number.
    kinds = pooled(where(x.is_nan(), 2, (x > -inf).cast(uint8)).cast(float32))
    return where(kinds.equals(2), nan, where(kinds.equals(0), -inf, pooled(x)))


RULES: dict[str, Rule] = {"conv": _conv, "conv_transpose": _conv_transpose, "max_pool": _max_pool}
