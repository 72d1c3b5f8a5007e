"""Stopping a run of the model where a call of the graph would raise."""

from math import prod
from pathlib import PurePath

import numpy as np

from unified._interface.dim import Dim, Size, bounds
from unified._interface.dtypes import int64, uint8, uint64
from unified._interface.graph import Node
from unified._onnx.builder import Builder
from unified._onnx.value import Value, greatest, least
from unified._primitives.sizes import CHECK_SIZE, IOTA
from unified._support.source import Source

_PICKING = ("max", "min", "argmax", "argmin")
_SLIDING = ("conv", "max_pool", "sum_pool", "unfold")


def _place(source: Source) -> str:
    """The model may be shared, so it holds none of the user's folders."""
    return f" at {PurePath(source.file).name}:{source.line}"


def check_range(x: Value, source: Source, *, low: Size, high: Size, op: str, what: str) -> Value:
    """Return `x`, or stop the run if an element is outside `low <= element < high`."""
    first, last = x.builder.size(low), x.builder.size(high - 1)
    wide = (least(x, 2**63 - 1) if x.dtype == uint64 else x).cast(int64)
    is_bad = ((wide < first) | (wide > last)).cast(uint8).reshape(prod(x.shape))
    message = f"{op}: {what} out of range{_place(source)}"
    if what == "empty range":
        message = f"{op}: expected low < high{_place(source)}"
    zero = x.builder.fail_if(is_bad.apply("ReduceMax", keepdims=0), message)
    # With that zero added, whatever uses the result runs after the check.
    return (greatest(least(wide, last), first) + zero).cast(x.dtype)


def size_op(builder: Builder, node: Node) -> Value:
    """Return the result of an op on a named size."""
    size = node.attrs["size"]
    if node.op == CHECK_SIZE.name:
        _require(builder, size, 0, node.attrs["problem"].partition("\n")[0], node)
    return builder.count(size) if node.op == IOTA.name else builder.size(size)


def check_sizes(builder: Builder, node: Node) -> None:
    """Check what the node's shape rule could not while its sizes were names."""
    for size in [size for spec in node.outputs for size in spec.shape]:
        _require(builder, size, 0, f"{node.op}: the size {size} is negative", node)
    if node.op in _PICKING:
        for axis in np.atleast_1d(node.attrs["axis"]):
            size = node.inputs[0].shape[axis]
            _require(builder, size, 1, f"{node.op}: there is no element to pick", node)
    if node.op in _SLIDING:
        for size in node.outputs[0].shape[-len(node.attrs["stride"]) :]:
            _require(builder, size, 1, f"{node.op}: the window does not fit", node)


def _require(builder: Builder, size: Size, smallest: int, problem: str, node: Node) -> None:
    if isinstance(size, Dim) and bounds(size)[0] < smallest:
        builder.once(
            ("at least", size, smallest),
            lambda: builder.guard(builder.size(size) < smallest, problem + _place(node.source)),
        )
