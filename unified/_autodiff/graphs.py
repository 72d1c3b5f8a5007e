"""Adding the nodes that compute gradients to a graph."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from unified._autodiff.recording import Recording
from unified._autodiff.registry import gradient_registry
from unified._autodiff.tape import seed
from unified._autodiff.tape_context import TapeContext
from unified._errors import AlreadyExistsError, DTypeError, GradientError, NotFoundError
from unified._graph.capture import CapturingTrace
from unified._graph.edits import with_distinct_outputs, without_dead_code
from unified._graph.layout import flat_layout
from unified._graph.making import finished
from unified._graph.sealing import sealed
from unified._graph.trace import TracedHandle
from unified._interface.context import TensorHandle
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.graph import Graph, Layout, Node
from unified._interface.replay import replay
from unified._interface.scopes import Names, name_scope
from unified._interface.spec import NamedSpec, TensorSpec, describe
from unified._interface.stack import active_stack
from unified._ops.creation import zeros
from unified._support.suggest import did_you_mean
from unified._tensor.dispatch import copy
from unified._tensor.tensor import box


def with_gradients(graph: Graph, of: Any, wrt: Any, prefix: str, *, is_default: bool) -> Graph:
    """Return `graph` with more nodes, and with the gradients after its outputs."""
    targets = _chosen(graph, "of", of, graph.outputs)
    sources = _chosen(graph, "wrt", wrt, graph.inputs)
    prefix = _free_prefix(graph, prefix, is_default)
    trace = CapturingTrace(graph.name, active_stack())
    try:
        inputs = [trace.add_input(spec, spec.name, spec.weak) for spec in graph.inputs]
        trace.names.taken |= graph._names()
        with name_scope(prefix):
            gradients = trace.stack.call(_trace_gradients, trace, graph, inputs, targets, sources)
        added, captured = trace.graph([*graph.outputs, *gradients]), trace.captured
    finally:
        trace.close()
    whole = added.replace(nodes=graph.nodes + added.nodes)
    whole, captured = sealed(whole, captured, active_stack())
    whole._closed_over = graph._closed_over
    # The old nodes all stay, and make the checks.
    new = without_dead_code(whole.replace(nodes=whole.nodes[len(graph.nodes) :]), keep_checks=False)
    whole = with_distinct_outputs(whole.replace(nodes=graph.nodes + new.nodes))
    layout = Layout((graph._layout or flat_layout(graph)).arguments, flat_layout(whole).result)
    return finished("gradients", whole, captured, layout)


def _trace_gradients(
    trace: CapturingTrace,
    graph: Graph,
    inputs: Sequence[TensorHandle],
    targets: Sequence[NamedSpec],
    sources: Sequence[NamedSpec],
) -> list[NamedSpec]:
    recording, serials = Recording(gradient_registry), {}
    watched = {spec.name for spec in sources}

    def visit(spec: NamedSpec, handle: TensorHandle) -> None:
        assert isinstance(handle, TracedHandle)
        handle.spec = spec  # the graph has this value already, so its replay is dead code
        serials[spec.name] = handle.serial_number
        if spec.name in watched:
            recording.watch(handle)

    for spec, handle in zip(graph.inputs, inputs, strict=True):
        visit(spec, handle)
    stack = trace.stack.pushed(TapeContext._onto(recording))
    stack.call(replay, graph, stack, inputs, visit)
    seeds = [(serials[spec.name], seed("gradients", spec, None)) for spec in targets]
    found = recording.backpropagate(seeds, {serials[name] for name in watched}, keep=False)
    gradients = [
        copy(box(found[serials[x.name]])) if serials[x.name] in found else zeros(x.shape, x.dtype)
        for x in sources
    ]
    return [trace.spec_of(gradient._handle) for gradient in gradients]


def _chosen(graph: Graph, what: str, choice: Any, ends: Sequence[NamedSpec]) -> list[NamedSpec]:
    if choice is None:
        specs = [spec for spec in ends if spec.dtype in DIFFERENTIABLE]
    else:
        items = (
            choice
            if isinstance(choice, list | tuple | range) and type(choice) is not Node
            else [choice]
        )
        items = [x for item in items for x in (_floats_of(item) if type(item) is Node else [item])]
        specs = [_value(graph, what, item, ends) for item in items]
    if not specs:
        raise GradientError(f"gradients: there is no float among `{what}` in {graph!r}.")
    for spec in specs:
        if spec.dtype not in DIFFERENTIABLE:
            raise GradientError(
                f"gradients: {spec.name} in `{what}` is {describe(spec)}, and only floats have "
                "gradients."
            )
    return specs


def _floats_of(node: Node) -> Sequence[NamedSpec]:
    return [spec for spec in node.outputs if spec.dtype in DIFFERENTIABLE] or node.outputs


def _value(graph: Graph, what: str, item: Any, ends: Sequence[NamedSpec]) -> NamedSpec:
    if isinstance(item, Integral) and not isinstance(item, bool):
        position = int(item)
        if not -len(ends) <= position < len(ends):
            raise NotFoundError(f"gradients: `{what}` has the position {item}, among {len(ends)}.")
        return ends[position]
    name = item.name if isinstance(item, TensorSpec) else item
    if not isinstance(name, str):
        raise DTypeError(
            f"gradients: expected names, specs or positions as `{what}`; got {item!r:.60}."
        )
    values: dict[str, NamedSpec] = graph.cached(
        "values",
        lambda: {x.name: x for x in (*graph.inputs, *[y for n in graph.nodes for y in n.outputs])},
    )
    if name not in values:
        raise NotFoundError(
            f"gradients: {graph.name} has no value called {name!r}.{did_you_mean(name, values)}"
        )
    return values[name]


def _free_prefix(graph: Graph, prefix: str, is_default: bool) -> str:
    if not isinstance(prefix, str) or not prefix.strip("/"):
        raise DTypeError(f"gradients: expected a name as the prefix; got {prefix!r}.")
    prefix, names = str(prefix).strip("/"), graph._names()
    if is_default:
        return Names({name.partition("/")[0] for name in names}).fresh(prefix)
    if any(f"{name}/".startswith(f"{prefix}/") for name in names):
        raise AlreadyExistsError(
            f"gradients: the prefix {prefix!r} is taken in {graph.name}. Pick another, or leave it "
            "out."
        )
    return prefix
