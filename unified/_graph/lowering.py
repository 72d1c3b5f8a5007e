"""Reducing a graph to the ops that a backend has kernels for."""

from collections.abc import Callable
from typing import Any

from unified._graph.capture import CapturingTrace
from unified._interface.context import Handles, Operation, TensorHandle
from unified._interface.definitions import DEFINITIONS
from unified._interface.graph import Graph
from unified._interface.stack import active_stack
from unified._primitives.markers import Marker
from unified._support.garbage import without_collections
from unified._tensor.composition import Composition


@without_collections()
def lower(graph: Graph, has_kernel: Callable[[str], bool]) -> Graph:
    """Return `graph` without markers, and with the compositions that lack a kernel taken apart.

    Checkpoints are inlined. The result has lost its gradient rules, and an output may be an input,
    a constant or a repeat.
    """
    trace = _Lowering(graph.name, has_kernel)
    try:
        inputs = [trace.add_input(spec, spec.name) for spec in graph.inputs]
        outputs = graph._replay(trace.stack, inputs)
        return trace.graph([trace.spec_of(handle) for handle in outputs])
    finally:
        trace.close()


class _Lowering(CapturingTrace):
    def __init__(self, label: str, has_kernel: Callable[[str], bool]) -> None:
        super().__init__(label, active_stack())
        self._has_kernel = has_kernel

    def operation(self, name: str) -> Operation:
        definition = DEFINITIONS.get(name)
        if isinstance(definition, Marker) and not self._has_kernel(name):
            return _PassOn(definition)
        if definition is not None and definition._is_inlined:
            return definition._interpreted(self.stack)
        if definition is not None and definition.runs_subgraphs:
            return _WithLoweredSubgraphs(super().operation(name), self._has_kernel)
        if isinstance(definition, Composition) and not self._has_kernel(name):
            return definition._portable(self)
        return super().operation(name)


class _WithLoweredSubgraphs(Operation):
    def __init__(self, operation: Operation, has_kernel: Callable[[str], bool]) -> None:
        self.name = operation.name
        self._operation = operation
        self._has_kernel = has_kernel

    def execute(self, /, *inputs: TensorHandle, **attrs: Any) -> Handles:
        lowered = {k: lower(x, self._has_kernel) for k, x in attrs.items() if type(x) is Graph}
        return self._operation.execute(*inputs, **attrs | lowered)


class _PassOn(Operation):
    __slots__ = ("name", "_marker")

    def __init__(self, marker: Marker) -> None:
        self.name = marker.name
        self._marker = marker

    def execute(self, /, *inputs: TensorHandle, **attrs: Any) -> Handles:
        return tuple(self._marker.passed_on(inputs, attrs))
