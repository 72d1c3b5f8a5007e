"""Which ops pass a NaN on."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from operator import or_

import unified as un
from unified.extend import Node, ValueSpec

from .._shared.indices import Maker, makers_in
from .windows import added_to_window

_ALL = slice(None)
# The inputs in which each NaN gives one in the result, whatever the other inputs hold.
_KEPT = {
    **dict.fromkeys(
        """abs add astype broadcast_to concat cumulative_sum divide exp flip log matmul multiply
        negative permute_dims reshape scatter_add softmax sqrt subtract sum""".split(),  # noqa: SIM905
        _ALL,
    ),
    "update_slice": slice(1, 2),
}
# Each element of their results is a copy of one of their float inputs.
_CHOOSING = frozenset({"gather", "scatter", "slice", "update_slice", "where"})


def has_floats(spec: ValueSpec) -> bool:
    """Tell whether a value holds some floats."""
    return spec.dtype.kind in "fV" and prod(spec.shape) > 0


def keeps_nan_of(maker: Maker, node: Node) -> Sequence[ValueSpec]:
    """Return the inputs that hold no NaN if the result holds none."""
    kept = _ALL if added_to_window(maker, node) else _KEPT.get(node.op)
    if kept is None or not has_floats(node.outputs[0]):
        return ()
    return list(filter(has_floats, node.inputs[kept]))


def may_drop_nan(node: Node) -> bool:
    """Tell whether a NaN among the inputs either shows in the result, or has no effect on it."""
    return node.op in _CHOOSING


def lasting_state(body: un.Graph, carried: int) -> list[bool]:
    """Tell for each part of a loop's state whether it never loses a NaN, as a total does not."""
    sources = {spec.name: 1 << i for i, spec in enumerate(body.inputs[:carried])}
    maker = makers_in(body)
    for node in body.nodes:
        if kept := keeps_nan_of(maker, node):
            sources[node.outputs[0].name] = reduce(or_, [sources.get(x.name, 0) for x in kept])
    return [bool(sources.get(x.name, 0) >> i & 1) for i, x in enumerate(body.outputs[:carried])]
