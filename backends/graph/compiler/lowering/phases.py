"""Cutting a transposed convolution into plain ones, each for elements that are whole strides apart.

Each element then gathers all its terms in one long sum. To add each window to the result takes many
short sums, and threads can share those only by samples.
"""

from math import gcd, prod
from typing import Any, NamedTuple

from unified.extend import Node

_MAX_WASTE = 1.3  # the terms that are gathered, padding included, over those that count


class Phase(NamedTuple):
    """Along one axis: the result at `target` is the input at `source`, convolved with `taps`.

    The source may reach beyond the input, where it stands for zeros.
    """

    target: range
    source: range
    taps: range


def phases_worth_gathering(node: Node, reader: Node | None) -> list[list[Phase]] | None:
    """Return the phases along each axis. They cover as much as the result's only `reader` takes."""
    places: Any = node.inputs[0].shape[2:]
    window: Any = node.inputs[1].shape[2:]
    stride, dilation = node.attrs["stride"], node.attrs["dilation"]
    axes = list(zip(_wanted(node, reader), window, stride, dilation, strict=True))
    if any(size < step or gcd(step, gap) != 1 for _, size, step, gap in axes):
        return None  # some elements have no term
    if window == stride or any(type(size) is not int for size in places):
        return None
    phases = [_phases(*axis) for axis in axes]
    terms = prod([sum(len(x.target) * len(x.taps) for x in axis) for axis in phases])
    return phases if 0 < terms <= _MAX_WASTE * prod(places) * prod(window) else None


def _wanted(node: Node, reader: Node | None) -> list[range]:
    """The gradient of a padded input is sliced next, and its rim need not be computed."""
    if reader is not None and reader.op == "slice":
        start, stop, step = (reader.attrs[name][2:] for name in ("start", "stop", "step"))
        if set(step) == {1} and all(type(end) is int for end in (*start, *stop)):
            return list(map(range, start, stop))
    return list(map(range, node.outputs[0].shape[2:]))


def _phases(wanted: range, size: int, stride: int, dilation: int) -> list[Phase]:
    phases = []
    for first_tap in range(stride):
        taps = range(first_tap, size, stride)[::-1]
        target = wanted[(first_tap * dilation - wanted.start) % stride :: stride]
        if target:
            start = (target[0] - taps[0] * dilation) // stride
            stop = (target[-1] - taps[-1] * dilation) // stride + 1
            phases.append(Phase(target, range(start, stop), taps))
    return phases
