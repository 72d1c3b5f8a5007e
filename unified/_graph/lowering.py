"""Reducing a graph to the ops that a backend has kernels for."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

from unified._graph.tracing import derived, replayed
from unified._interface.context import Handles, Operation, OperationFrom, TensorHandle
from unified._interface.definitions import DEFINITIONS
from unified._interface.graph import Graph
from unified._interface.stack import Stack, active_stack
from unified._interface.wrapper import WrapperContext
from unified._primitives.markers import Marker
from unified._tensor.composition import Composition
from unified._tensor.tensor import Tensor


def lower(graph: Graph, has_kernel: Callable[[str], bool]) -> Graph:
    """Return `graph` without markers, and with the compositions that lack a kernel taken apart.

    Checkpoints are inlined. The result has lost its gradient rules, and an output may be an input,
    a constant or a repeat.
    """

    def lowered(inputs: Sequence[Tensor]) -> list[Tensor]:
        return active_stack().pushed(_Lowering(has_kernel)).call(replayed, graph, inputs)

    return derived(graph.name, lowered, graph.inputs, copies_outputs=False).graph


class _Lowering(WrapperContext):
    name = "lowering"
    is_trusted: ClassVar[bool] = True

    def __init__(self, has_kernel: Callable[[str], bool]) -> None:
        super().__init__()
        self._has_kernel = has_kernel

    def _operation_over(self, below: Stack, name: str) -> Operation:
        op, parent = DEFINITIONS[name], below.operation(name)
        if op._is_inlined:
            return op._interpreted(below.pushed(self))
        if op.runs_subgraphs:
            return OperationFrom(name, partial(self._with_lowered_subgraphs, parent))
        if isinstance(op, Marker) and not self._has_kernel(name):
            return OperationFrom(name, lambda inputs, attrs: tuple(op.passed_on(inputs, attrs)))
        if isinstance(op, Composition) and not self._has_kernel(name):
            return OperationFrom(name, lambda *call: op._expand(self._layer(), *call))
        return parent

    def _with_lowered_subgraphs(
        self, parent: Operation, inputs: Sequence[TensorHandle], attrs: dict[str, Any]
    ) -> Handles:
        lowered = {k: lower(x, self._has_kernel) for k, x in attrs.items() if type(x) is Graph}
        return parent.execute(*inputs, **attrs | lowered)
