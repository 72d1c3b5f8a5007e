"""Tracing a function that becomes a graph of its own: a branch, a loop body or a whole model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from unified._graph.capture import CapturingTrace
from unified._graph.sealing import sealed
from unified._interface.graph import Graph
from unified._interface.scopes import Names
from unified._interface.spec import NamedSpec, TensorSpec
from unified._interface.stack import active_stack
from unified._support.garbage import without_collections
from unified._tensor.access import read
from unified._tensor.tensor import Tensor, box
from unified._tensor.weak import weak_scalar

# From tensors to tensors, without trees.
Flat = Callable[[Sequence[Tensor]], Sequence[Tensor]]


class Body(NamedTuple):
    """A traced function, and the tensors from outside that it reads and updates.

    The graph's inputs end with `captured`, and its outputs with the new values of `updated`.
    """

    graph: Graph
    captured: list[Tensor]
    updated: list[Tensor]

    @property
    def parameters(self) -> tuple[NamedSpec, ...]:
        """The inputs that the function was given."""
        return self.graph.inputs[: len(self.graph.inputs) - len(self.captured)]

    @property
    def results(self) -> tuple[NamedSpec, ...]:
        """The outputs that the function returned."""
        return self.graph.outputs[: len(self.graph.outputs) - len(self.updated)]

    def ports(self, tensors: Sequence[Tensor]) -> tuple[list[NamedSpec], list[NamedSpec]]:
        """Return an input for each tensor, unused if it was not captured; and its final value."""
        graph, names = self.graph, Names(self.graph._names())
        before = dict(zip(map(id, self.captured[::-1]), graph.inputs[::-1], strict=False))
        after = dict(zip(map(id, self.updated[::-1]), graph.outputs[::-1], strict=False))
        inputs = [
            before.get(id(x)) or NamedSpec(x.shape, x.dtype, names.fresh("unused")) for x in tensors
        ]
        return inputs, [after.get(id(x), spec) for x, spec in zip(tensors, inputs, strict=True)]


@without_collections()
def trace_body(label: str, fn: Flat, parameters: Sequence[TensorSpec] = ()) -> Body:
    """Trace `fn` on a tensor for each spec."""
    stack = active_stack()
    outer = stack.trace
    trace = CapturingTrace(label, stack, check_bounds=outer is None or outer.checks_bounds)

    def results() -> list[NamedSpec]:
        handles = [trace.add_input(x, x.name or "input", x.weak) for x in parameters]
        tensors = fn([weak_scalar(x) if x.spec.weak else box(x) for x in handles])
        return [trace.spec_of(read(tensor, trace.stack)) for tensor in tensors]

    try:
        traced = trace.finish(trace.stack.call(results))
        captured = trace.captured
    finally:
        trace.close()
    if outer is not None:
        outer.consulted.update(traced.consulted)
    updated = [captured[position] for position in traced.written]
    return Body(*sealed(traced.graph, captured, stack), updated)


def spec_like(x: Tensor, name: str) -> NamedSpec:
    """Return the spec of a parameter that stands for `x`."""
    return NamedSpec(x.shape, x.dtype, name, x._is_weak)


def replayed(graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    """Run a graph node by node on the active context."""
    stack = active_stack()
    return [box(handle) for handle in graph._replay(stack, [read(x, stack) for x in inputs])]


def merged(*groups: Sequence[Tensor]) -> list[Tensor]:
    """Return the tensors of all groups, each once."""
    return list({id(x): x for group in groups for x in group}.values())
