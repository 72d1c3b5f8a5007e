"""The gradients of slices, which are sums of windows that are padded with zeros."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

import unified as un
from unified.extend import Node, Rewriter, ValueSpec, rewrite

from .._shared.compiling import is_backward
from .._shared.indices import Maker
from .._shared.types import Array, Shape
from .in_place import STORED

_MAX_TINY = 64  # elements
_MIN_FRAMED = 1 << 10

Scaling = tuple[str, list[ValueSpec]]  # an op, and its other operands


def added_to_window(maker: Maker, node: Node) -> ValueSpec | None:
    """Return `g` if a node does `x[window] += g`, as the gradient of a small slice does."""
    total = maker(node.inputs[1]) if node.op == "update_slice" else None
    read = maker(total.inputs[0]) if total is not None and total.op == "add" else None
    if total is None or read is None or read.op != "slice" or read.attrs != node.attrs:
        return None
    is_same = read.inputs[0].name == node.inputs[0].name
    return total.inputs[1] if is_same and total.inputs[1].shape == total.outputs[0].shape else None


def sum_with_padding(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """A rule for `rewrite`: add a padded window in place of `x[window] += g`.

    An update is a kernel of its own. That does not pay for a tiny array, or for one just summed.
    """
    part = added_to_window(rewriter.maker, node)
    if part is None or not _is_plain_gradient(node):
        return None
    x, source = node.inputs[0], rewriter.maker(node.inputs[0])
    if prod(x.shape) > _MAX_TINY and (source is None or source.op != "add"):
        return None
    zeros = _zeros(rewriter, node, x.shape)
    padded = rewriter.make(node, "update_slice", zeros, part, **node.attrs)
    return [rewriter.make(node, "add", x, padded)]


def with_shared_frames(graph: un.Graph) -> un.Graph:
    """Where an array is padded in several ways, as in a stencil's gradient, slice one wider frame.

    XLA tests each element against each padding, and with several axes it then cannot vectorise.
    """
    if sum(map(_may_be_framed, graph.nodes)) < 2:
        return graph
    frames = _Frames()
    return rewrite(rewrite(graph, frames.note), frames.replace)


class _Frames:
    """Two rules for `rewrite`. The first must have seen all nodes before the second gets any."""

    def __init__(self) -> None:
        self._keys: dict[str, tuple[str, Shape]] = {}  # by node: what it pads, and to which shape
        self._starts: dict[tuple[str, Shape], set[Shape]] = {}
        self._frames: dict[tuple[str, Shape], ValueSpec] = {}

    def note(self, rewriter: Rewriter, node: Node) -> None:
        if _may_be_framed(node) and rewriter.uniform_value(node.inputs[0]) == 0:
            source = _unscaled(rewriter, node.inputs[1])[0]
            key = self._keys[node.name] = source.name, node.outputs[0].shape
            self._starts.setdefault(key, set()).add(node.attrs["start"])

    def replace(self, rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
        key = self._keys.get(node.name)
        if key is None or len(self._starts[key]) < 2:
            return None
        starts, shape = np.array(list(self._starts[key])), node.outputs[0].shape
        (source, scalings), corner = _unscaled(rewriter, node.inputs[1]), starts.max(0)
        if key not in self._frames:
            zeros = _zeros(rewriter, node, tuple((corner - starts.min(0) + shape).tolist()))
            stored = node._replace(annotations=(*node.annotations, STORED))
            window = _window(corner, source.shape)
            self._frames[key] = rewriter.make(stored, "update_slice", zeros, source, **window)
        window = _window(corner - node.attrs["start"], shape)
        x = rewriter.make(node, "slice", self._frames[key], **window)
        for op, factors in reversed(scalings):
            x = rewriter.make(node, op, x, *factors)
        return [x]


def _is_plain_gradient(update: Node) -> bool:
    """In a gradient, the sign of the zeros around a window has no meaning."""
    return is_backward(update) and max(update.attrs["step"], default=1) == 1


def _may_be_framed(node: Node) -> bool:
    if node.op != "update_slice" or not _is_plain_gradient(node):
        return False
    whole, part = node.inputs
    is_fit = len(whole.shape) > 1 and whole.dtype.kind == "f"
    return is_fit and _MIN_FRAMED <= prod(whole.shape) <= 2 * prod(part.shape)


def _unscaled(rewriter: Rewriter, x: ValueSpec) -> tuple[ValueSpec, list[Scaling]]:
    """Return what a value is a finite multiple of, and the ops that made it, the last one first."""
    scalings: list[Scaling] = []
    while (node := rewriter.maker(x)) is not None and node.op in ("negative", "multiply"):
        factors = [y for y in node.inputs if _is_finite_number(rewriter, y)]
        if len(factors) != len(node.inputs) - 1:
            break
        x = next(y for y in node.inputs if y not in factors)
        scalings.append((node.op, factors))
    return x, scalings


def _is_finite_number(rewriter: Rewriter, x: ValueSpec) -> bool:
    number = None if x.shape else rewriter.uniform_value(x)
    return number is not None and bool(np.isfinite(number))


def _zeros(rewriter: Rewriter, like: Node, shape: Shape) -> ValueSpec:
    zero = rewriter.constant(like, np.zeros((), like.outputs[0].dtype))
    return rewriter.make(like, "broadcast_to", zero, shape=shape)


def _window(start: Array, shape: Shape) -> dict[str, Any]:
    stop, step = tuple((start + shape).tolist()), (1,) * len(shape)
    return {"start": tuple(start.tolist()), "stop": stop, "step": step}
