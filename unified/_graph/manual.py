"""Building a graph by hand, from placeholders."""

from collections.abc import Sequence
from typing import Any, ClassVar

from unified._errors import TraceError
from unified._graph.edits import with_distinct_outputs, without_dead_code
from unified._graph.layout import with_slots
from unified._graph.making import finished
from unified._graph.trace import Trace, Tracer
from unified._graph.tracing import with_traced_backward
from unified._interface.context import Context, Handles, Operation, OperationFrom, TensorHandle
from unified._interface.dim import names_in
from unified._interface.graph import Graph, Layout
from unified._interface.spec import TensorSpec, ValueSpec
from unified._interface.stack import Stack, active_stack, change_open_stacks, root_stack
from unified._interface.wrapper import WrapperContext
from unified._primitives.markers import ASSIGN
from unified._primitives.sizes import CHECK_SIZE, has_named_size
from unified._support.source import at
from unified._tensor.tensor import Tensor, box


def placeholder(shape: Any, dtype: Any, name: str | None = None) -> Tensor:
    """Return an input of the graph that is being built under `backend("graph")`.

    It has no value, nor has anything made from it. The context's `finalize` gives the graph.
    """
    spec, stack = TensorSpec(shape, dtype, name), active_stack()
    if not hasattr(stack.backend, "finalize"):
        raise TraceError(
            f"placeholder: the {stack.backend.name!r} backend builds no graph by hand. Use "
            f"`with un.backend('graph'):`, or un.make_graph with a TensorSpec.{at()}"
        )
    builder = stack.builder
    if builder is None or not builder.is_open:
        builder = ManualTrace(stack)
        routing = _Routing(builder)
        change_open_stacks(stack.backend, lambda x: x.over(routing, without=_Routing))
    return box(builder.add_input(spec, name or "input"))


class ManualTrace(Trace):
    """The trace of a graph built by hand, open until `finalize`. Other tensors become constants."""

    _is_trace: ClassVar[bool] = False

    def __init__(self, caller: Stack) -> None:
        super().__init__("a graph built by hand", caller)
        self.name = caller.backend.name
        self._outer_scope = ""
        self._frozen: dict[int, ValueSpec] = {}

    def local(self, tensor: Tensor, stack: Stack) -> Tensor:
        return tensor

    def spec_of(self, handle: TensorHandle) -> ValueSpec:
        if isinstance(handle, Tracer):
            return super().spec_of(handle)
        if handle.serial_number not in self._frozen:
            self._frozen[handle.serial_number] = super().spec_of(handle)
        return self._frozen[handle.serial_number]

    def why_no_value(self) -> str:
        stack = active_stack()
        if self.is_open and (self._is_within(stack) or stack.trace is not None):
            return "depends on a placeholder, so it has no value. Finalize the graph, and call it."
        return "is used after that graph has ended. Call the graph, or make a new placeholder."

    def _is_within(self, stack: Stack) -> bool:
        return stack.builder is self and self.is_open


class _Routing(WrapperContext):
    """Sends an op to the `ManualTrace` if it uses a placeholder or a named size; else runs it."""

    name = "placeholders"
    is_trusted: ClassVar[bool] = True
    _builder: ManualTrace

    def __init__(self, builder: ManualTrace) -> None:
        super().__init__()
        self._builder = builder

    def _operation_over(self, below: Stack, name: str) -> Operation:
        builder, own = self._builder, below.operation(name)

        def run(inputs: Handles, attrs: dict[str, Any]) -> Handles:
            is_symbolic = any(x.context is builder for x in inputs) or has_named_size(attrs)
            if builder.is_open and is_symbolic and name != ASSIGN.name:
                return builder.stack.operation(name).execute(*inputs, **attrs)
            return own.execute(*inputs, **attrs)

        return OperationFrom(name, run)

    def _run_graph(self, layer: Stack, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        return layer.below.run_graph(graph, inputs)


def finalize(backend: Context, inputs: Any, outputs: Any, name: str) -> Graph:
    """Return the graph from some placeholders to some outputs, and end it.

    A backend that has a method `finalize`, which calls this, accepts `un.placeholder`.
    """
    arguments, placeholders = with_slots(
        tuple(inputs) if isinstance(inputs, list | tuple) else (inputs,)
    )
    result, tensors = with_slots(outputs)
    owners = [x._handle.context for x in (*placeholders, *tensors)]
    builder = next((x for x in owners if isinstance(x, ManualTrace)), None) or ManualTrace(
        root_stack(backend)
    )
    specs = [x._handle.spec for x in placeholders if x._handle.context is builder]  # type: ignore[attr-defined]
    if len({*specs} & {*builder.inputs}) < len(placeholders):
        raise TraceError(
            f"finalize: expected placeholders of one graph as the inputs, each once.{at()}"
        )

    was_open, builder.is_open = builder.is_open, True  # to add constants
    try:
        results = [builder.spec_of(x._handle) for x in tensors]
        graph = _computed_from(Graph(name, builder.inputs, builder.nodes, results), specs)
        graph = graph.replace(nodes=with_traced_backward(builder, graph.nodes, specs))
    finally:
        builder.is_open = was_open
    graph = with_distinct_outputs(without_dead_code(graph))
    graph = finished("finalize", graph, [], Layout(arguments, result))
    builder.is_open = False
    if active_stack().builder is builder:
        change_open_stacks(backend, lambda stack: stack.over(None, without=_Routing))
    return graph


def _computed_from(graph: Graph, inputs: list[ValueSpec]) -> Graph:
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
