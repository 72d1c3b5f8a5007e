"""Running a subgraph for only some lanes, when the condition of a branch or loop is batched.

All lanes run, and the results of those outside the mask are dropped. On their own inputs those
lanes might fail or never end, so they get the inputs of a lane inside the mask.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

from unified._batching.context import Batch, Value
from unified._graph.parts import accesses, writes_before
from unified._graph.tracing import replayed
from unified._interface.context import Handles, TensorHandle
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.graph import Graph, Node
from unified._interface.replay import run_node
from unified._interface.stack import Stack, active_stack
from unified._ops import reductions
from unified._ops.comparison import where
from unified._ops.manipulation import concat, reshape
from unified._primitives.custom import CustomOp
from unified._primitives.indexing import GATHER, SLICE, UPDATE_SLICE
from unified._primitives.markers import CUSTOM_GRADIENT, STOP_GRADIENT
from unified._tensor.dispatch import apply
from unified._tensor.tensor import Tensor, box


def chosen(mask: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Return the lanes of `a` that are in a mask, and the others of `b`."""
    return where(reshape(mask, mask.shape + (1,) * (a.ndim - 1)), a, b)


def updated_in_parts(yes: Graph, no: Graph) -> dict[int, list[int]]:
    """Return the large inputs that both branches use in small parts, and what outputs they are."""
    found = {}
    for position in range(len(yes.inputs)):
        a, b = accesses(yes, position), accesses(no, position)
        if a and b and a.outputs and a.outputs == b.outputs:
            ways = [[writes_before(graph, i) for i in a.outputs] for graph in (yes, no)]
            if all(x and y and x.writes == y.writes for way in ways for x, y in pairwise(way)):
                found[position] = a.outputs  # which all have one value
    return found


def run_for_lanes(
    batch: Batch,
    mask: Tensor,
    graph: Graph,
    inputs: Sequence[Value],
    updated: Mapping[int, list[int]],
) -> list[Tensor]:
    """Return the outputs of a branch, valid only in the lanes of `mask`, which is not all False.

    The inputs that are `updated` in parts stay as they were in the other lanes.
    """
    return _MaskedRun(batch, mask, graph, updated).outputs(inputs)


def step_for_lanes(
    batch: Batch, mask: Tensor, body: Graph, inputs: Sequence[Value]
) -> list[Tensor]:
    """Return a loop's state after one more step in the lanes of `mask`, which is not all False."""
    run = _MaskedRun(batch, mask, body, {i: [i] for i in range(len(body.outputs))})
    return [
        x if index in run.in_parts else chosen(mask, x, inputs[index].tensor)
        for index, x in enumerate(run.outputs(inputs))
    ]


class _MaskedRun:
    """One masked run of a graph. Of a large input, it masks only the parts that are used."""

    def __init__(
        self, batch: Batch, mask: Tensor, graph: Graph, updated: Mapping[int, list[int]]
    ) -> None:
        self._batch, self._mask, self._graph = Batch(batch.size, batch.rule_for), mask, graph
        self._below = active_stack()
        # A named size may turn out to be 0. This does not run then, but its shapes must be valid.
        self._lane = reductions.argmax(
            mask if type(batch.size) is int else concat([mask, [False]]), 0
        )
        self.in_parts, self._reads, self._writes = graph.cached(
            ("in parts", repr(updated)), lambda: _used_in_parts(graph, updated)
        )

    def outputs(self, inputs: Sequence[Value]) -> list[Tensor]:
        batch = self._batch
        if any(map(_has_users_rule, self._graph.all_nodes())):  # it may not map zeros to zeros
            inputs = [
                Value(batch.spread(x), True) if x.tensor.dtype in DIFFERENTIABLE else x
                for x in inputs
            ]
        safe = [x if index in self.in_parts else self._safe(x) for index, x in enumerate(inputs)]
        outputs = batch.call(lambda lanes: replayed(self._graph, lanes, self._run), safe)
        return list(map(batch.spread, outputs))

    def _safe(self, value: Value) -> Value:
        x = value.tensor
        if not value.is_batched:
            return value
        return Value(
            chosen(self._mask, x, apply(GATHER, apply(STOP_GRADIENT, x), self._lane)), True
        )

    def _run(self, node: Node, stack: Stack, inputs: list[TensorHandle]) -> Handles:
        batch = self._batch
        if node.name in self._writes:
            x, values, *indices = map(box, inputs)
            old: Any = 0  # for a sum
            if node.op == UPDATE_SLICE.name:
                old = apply(SLICE, x, **node.attrs)
            elif DEFINITIONS[node.op].only_copies:
                old = apply(GATHER, x, *indices)
            is_on = self._below.call(batch.lanes, Value(self._mask, True))
            inputs = [inputs[0], where(is_on, values, old)._handle, *inputs[2:]]
        outputs = run_node(node, stack, inputs)
        if node.name not in self._reads:
            return outputs
        part = self._below.call(lambda: batch.lanes(self._safe(batch.value(outputs[0]))))
        return (part._handle,)


def _used_in_parts(
    graph: Graph, updated: Mapping[int, list[int]]
) -> tuple[Collection[int], set[str], set[str]]:
    positions, reads, writes = set(), set[str](), set[str]()
    for position in range(len(graph.inputs)):
        found = accesses(graph, position)
        if found and found.outputs == updated.get(position, []):
            positions.add(position)
            reads, writes = reads | found.reads, writes | found.writes
    return positions, reads, writes


def _has_users_rule(node: Node) -> bool:
    return node.op == CUSTOM_GRADIENT.name or isinstance(DEFINITIONS.get(node.op), CustomOp)
