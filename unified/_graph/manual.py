"""Building a graph by hand, from placeholders."""

from typing import Any, ClassVar

from unified._errors import TraceError
from unified._graph.edits import with_distinct_outputs, without_dead_code
from unified._graph.layout import with_slots
from unified._graph.making import finished
from unified._graph.sealing import sealed
from unified._graph.trace import Trace, TracedHandle
from unified._interface.context import Context, TensorHandle
from unified._interface.dim import names_in
from unified._interface.graph import Graph, Layout
from unified._interface.spec import NamedSpec, TensorSpec
from unified._interface.stack import Stack, active_stack
from unified._primitives.sizes import CHECK_SIZE
from unified._support.source import at
from unified._tensor.tensor import Tensor, box


def placeholder(shape: Any, dtype: Any, name: str | None = None) -> Tensor:
    """Return an input of the graph that is being built under `backend("graph")`.

    It has no value, nor has anything made from it. The context's `finalize` gives the graph.
    """
    spec, backend = TensorSpec(shape, dtype, name), active_stack().backend
    sketch = backend._start_sketch()
    if sketch is None:
        raise TraceError(
            f"placeholder: the {backend.name!r} backend builds no graph by hand. Use "
            f"`with un.backend('graph'):`, or un.make_graph with a TensorSpec.{at()}"
        )
    return box(sketch.add_input(spec, name or "input"))


class ManualTrace(Trace):
    """Takes the ops of a backend that depend on a placeholder, until `finalize`."""

    _is_trace: ClassVar[bool] = False

    def __init__(self, backend: Context) -> None:
        super().__init__("a graph built by hand")
        self.name = backend.name
        self._outer_scope = ""
        self._frozen: dict[int, NamedSpec] = {}

    def spec_of(self, handle: TensorHandle) -> NamedSpec:
        if handle.context is self or isinstance(handle, TracedHandle):
            return super().spec_of(handle)
        if handle.serial_number not in self._frozen:
            self._frozen[handle.serial_number] = super().spec_of(handle)
        return self._frozen[handle.serial_number]

    def why_no_value(self) -> str:
        if self.is_open:
            return "depends on a placeholder, so it has no value. Finalize the graph, and call it."
        return "is used after that graph has ended. Call the graph, or make a new placeholder."

    def _is_within(self, stack: Stack) -> bool:
        return stack.backend._sketch is self


def finalized(backend: Context, inputs: Any, outputs: Any, name: str) -> Graph:
    """Return the graph from some placeholders to some outputs. No op can be added afterwards."""
    arguments, placeholders = with_slots(
        tuple(inputs) if isinstance(inputs, list | tuple) else (inputs,)
    )
    result, tensors = with_slots(outputs)
    owners = [x._handle.context for x in (*placeholders, *tensors)]
    sketch = next((x for x in owners if isinstance(x, ManualTrace)), None) or ManualTrace(backend)
    specs = [x._handle.spec for x in placeholders if x._handle.context is sketch]  # type: ignore[attr-defined]
    if len({*specs} & {*sketch._inputs}) < len(placeholders):
        raise TraceError(
            f"finalize: expected placeholders of one graph as the inputs, each once.{at()}"
        )

    was_open, sketch.is_open = sketch.is_open, True  # for outputs that are constants
    try:
        whole = sketch.graph([sketch.spec_of(x._handle) for x in tensors])
    finally:
        sketch.is_open = was_open
    graph, captured = sealed(_computed_from(whole, specs), [], active_stack())
    graph = with_distinct_outputs(without_dead_code(graph))
    graph.name = name
    graph = finished("finalize", graph, captured, Layout(arguments, result))
    sketch.is_open = False
    return graph


def _computed_from(graph: Graph, inputs: list[NamedSpec]) -> Graph:
    """Return the part of a graph that needs no other placeholder."""
    lacking = {spec.name: spec.name for spec in graph.inputs if spec not in inputs}
    sizes = {name for spec in inputs for size in spec.shape for name in names_in(size)}
    nodes = []
    for node in graph.nodes:
        needs = next((lacking[x.name] for x in node.inputs if x.name in lacking), None)
        if needs is not None:
            lacking.update((spec.name, needs) for spec in node.outputs)
        elif node.op != CHECK_SIZE.name or names_in(node.attrs["size"]) <= sizes:
            nodes.append(node)
    for spec in graph.outputs:
        if spec.name in lacking:
            raise TraceError(
                f"finalize: the output {spec.name} depends on the placeholder "
                f"{lacking[spec.name]!r}, which is not among the inputs.{at()}"
            )
    return graph.replace(inputs=inputs, nodes=nodes)
