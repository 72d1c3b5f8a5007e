"""Adding the nodes that compute gradients to a graph."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any

from unified._autodiff.pullback import Recorded, pull_back
from unified._autodiff.recording import Recording
from unified._autodiff.registry import gradient_registry
from unified._autodiff.tape_context import recorded
from unified._errors import AlreadyExistsError, ArgumentError, GradientError, NotFoundError
from unified._graph.edits import with_distinct_outputs, without_dead_code
from unified._graph.layout import flat_layout
from unified._graph.making import finished
from unified._graph.trace import Tracer
from unified._graph.tracing import replayed, trace
from unified._interface.context import Handles, TensorHandle
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.graph import Graph, Layout, Node
from unified._interface.replay import run_node
from unified._interface.scopes import Names, name_scope
from unified._interface.spec import TensorSpec, ValueSpec, describe
from unified._interface.stack import Stack, active_stack
from unified._ops.creation import zeros
from unified._support.suggest import did_you_mean
from unified._tensor.tensor import Tensor


def with_gradients(graph: Graph, of: Any, wrt: Any, prefix: str, *, is_default: bool) -> Graph:
    """Return `graph` with more nodes, and with the gradients after its outputs."""
    targets = _chosen(graph, "of", of, graph.outputs)
    sources = _chosen(graph, "wrt", wrt, graph.inputs)
    prefix = _free_prefix(graph, prefix, is_default)
    fn = partial(_outputs_and_gradients, graph, prefix, targets, sources)
    traced = trace(graph.name, fn, graph.inputs, check_bounds=True, copies_outputs=False)
    # The old nodes all stay, and make the checks.
    new = without_dead_code(traced.graph, keep_checks=False)
    whole = with_distinct_outputs(new.replace(nodes=graph.nodes + new.nodes))
    layout = Layout((graph._layout or flat_layout(graph)).arguments, flat_layout(whole).result)
    return finished("gradients", whole, traced.captured, layout)


def _outputs_and_gradients(
    graph: Graph,
    prefix: str,
    targets: Sequence[ValueSpec],
    sources: Sequence[ValueSpec],
    inputs: Sequence[Tensor],
) -> list[Tensor]:
    builder, recording = active_stack().trace, Recording(gradient_registry)
    assert builder is not None
    builder.names.taken |= graph._names()
    values: dict[str, Recorded] = {}
    watched = {spec.name for spec in sources}

    def note(specs: Sequence[ValueSpec], handles: Sequence[TensorHandle]) -> None:
        for spec, handle in zip(specs, handles, strict=True):
            assert isinstance(handle, Tracer)
            handle.spec = spec  # the graph has this value already, so its replay is dead code
            values[spec.name] = Recorded.of(handle)
            if spec.name in watched:
                recording.watch(handle)

    def run(node: Node, stack: Stack, handles: list[TensorHandle]) -> Handles:
        outputs = run_node(node, stack, handles)
        note(node.outputs, outputs)
        return outputs

    note(graph.inputs, [x._handle for x in inputs])
    with name_scope(prefix):
        outputs = recorded(recording, replayed, graph, inputs, run)
        serials = [values[spec.name].serial_number for spec in sources]
        found = pull_back(recording, [(values[spec.name], None) for spec in targets], serials)
        pairs = zip(sources, found, strict=True)
        return outputs + [zeros(x.shape, x.dtype) if g is None else g for x, g in pairs]


def _chosen(graph: Graph, what: str, choice: Any, ends: Sequence[ValueSpec]) -> list[ValueSpec]:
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


def _floats_of(node: Node) -> Sequence[ValueSpec]:
    return [spec for spec in node.outputs if spec.dtype in DIFFERENTIABLE] or node.outputs


def _value(graph: Graph, what: str, item: Any, ends: Sequence[ValueSpec]) -> ValueSpec:
    if isinstance(item, Integral) and not isinstance(item, bool):
        position = int(item)
        if not -len(ends) <= position < len(ends):
            raise NotFoundError(f"gradients: `{what}` has the position {item}, among {len(ends)}.")
        return ends[position]
    name = item.name if isinstance(item, TensorSpec) else item
    if not isinstance(name, str):
        raise ArgumentError(
            f"gradients: expected names, specs or positions as `{what}`; got {item!r:.60}."
        )
    values: dict[str, ValueSpec] = graph.cached(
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
        raise ArgumentError(f"gradients: expected a name as the prefix; got {prefix!r}.")
    prefix, names = str(prefix).strip("/"), graph._names()
    if is_default:
        return Names({name.partition("/")[0] for name in names}).fresh(prefix)
    if any(f"{name}/".startswith(f"{prefix}/") for name in names):
        raise AlreadyExistsError(
            f"gradients: the prefix {prefix!r} is taken in {graph.name}. Pick another, or leave it "
            "out."
        )
    return prefix
