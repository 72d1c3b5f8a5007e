"""The tangent of any op, by transposing its backward function.

A backward function is linear in its cotangents: it multiplies them by the transposed Jacobian. So
differentiating it in reverse mode, with a tangent as the seed, multiplies that by the Jacobian.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from unified._autodiff.linearity import as_linear
from unified._autodiff.pullback import Recorded, pull_back
from unified._autodiff.recording import Recording
from unified._autodiff.registry import gradient_registry
from unified._autodiff.tangent_table import Pushed, Tangent, Undefined, defined
from unified._autodiff.tape_context import gradients_of, recorded
from unified._graph.edits import without_dead_code
from unified._graph.tracing import derived, replayed, trace
from unified._interface.context import Handles, TensorHandle
from unified._interface.definitions import Definition
from unified._interface.graph import Graph, Node
from unified._interface.replay import replay, run_node
from unified._interface.spec import ValueSpec
from unified._interface.stack import Stack, active_stack
from unified._ops.creation import zeros
from unified._support.caching import BoundedCache, exact_key
from unified._support.source import on_behalf_of, user_source
from unified._tensor.tensor import Tensor, box

Tangents: TypeAlias = Sequence[TensorHandle | None]

_graphs: BoundedCache[tuple[Graph, list[bool]]] = BoundedCache(256)


def by_transposing(
    name: str, inputs: Sequence[TensorHandle], attrs: Mapping[str, Any], tangents: Tangents
) -> Pushed:
    """Run an op under a tape on the active context, and differentiate its backward pass."""
    recording = Recording(gradient_registry)
    directions = {x.serial_number: box(t) for x, t in zip(inputs, tangents, strict=True) if t}
    for x in inputs:
        if x.serial_number in directions:
            recording.watch(x)
    outputs = recorded(recording, lambda: active_stack().operation(name).execute(*inputs, **attrs))
    targets = [Recorded.of(y) for y in outputs if y.serial_number in recording.followed]
    found: dict[Recorded, Tangent]
    try:
        found = dict(zip(targets, _transposed(recording, targets, directions), strict=True))
    except Exception as error:  # raise only if a result needs this tangent, as in reverse mode
        found = dict.fromkeys(targets, Undefined(error))
    return outputs, [found.get(Recorded.of(y)) for y in outputs]


def _transposed(
    recording: Recording, targets: Sequence[Recorded], directions: Mapping[int, Tensor]
) -> list[TensorHandle]:
    connected: list[Tensor] = []

    def backward(cotangents: Sequence[Tensor]) -> list[Tensor]:
        found = pull_back(recording, zip(targets, cotangents, strict=True), list(directions))
        connected.extend(
            t for t, g in zip(directions.values(), found, strict=True) if g is not None
        )
        return [g for g in found if g is not None]

    def transposed(_: Sequence[Tensor]) -> list[Tensor]:
        origin = [zeros(x.shape, x.dtype) for x in targets]
        fn, sources = partial(replayed, checked), range(len(targets))
        inputs, seeds = origin + linear.captured, dict(enumerate(connected))
        return list(gradients_of(gradient_registry, fn, inputs, sources, seeds).values())

    linear = trace("jvp", backward, [ValueSpec(x.shape, x.dtype, "cotangent") for x in targets])
    checked = as_linear(linear.graph, len(targets))
    # Traced, so that the run on zeros, whose results nothing needs, can be left out.
    traced = trace("jvp", transposed)
    graph = without_dead_code(traced.graph, keep_checks=False)
    return [x._handle for x in replayed(graph, traced.captured)]


def by_cached_transposing(
    op: Definition, inputs: Handles, attrs: Mapping[str, Any], tangents: Tangents
) -> Pushed:
    """Like `by_transposing`, for a rule of ours, which gives the same graph for the same shapes."""
    signature = [(x.shape, x.dtype, t is None) for x, t in zip(inputs, tangents, strict=True)]
    stack = active_stack()
    locates = stack.wants_sources
    key = (op, exact_key(attrs), gradient_registry._version, locates, *signature)
    graph, flags = _graphs.get(key) or _graphs.put(
        key, _tangent_graph(op, inputs, attrs, tangents, locates)
    )
    run = partial(_run_at, user_source()) if locates else run_node
    values = iter(replay(graph, stack, [*inputs, *filter(None, tangents)], run))
    outputs = tuple([next(values) for _ in flags])
    return outputs, [next(values) if flag else None for flag in flags]


def _tangent_graph(
    op: Definition, inputs: Handles, attrs: Mapping[str, Any], tangents: Tangents, locates: bool
) -> tuple[Graph, list[bool]]:
    flags: list[bool] = []

    def both(values: Sequence[Tensor]) -> list[Tensor]:
        primals, given = [x._handle for x in values[: len(inputs)]], iter(values[len(inputs) :])
        outputs, found = by_transposing(
            op.name, primals, attrs, [t and next(given)._handle for t in tangents]
        )
        flags.extend(t is not None for t in found)
        return [*map(box, outputs), *[box(defined(t)) for t in found if t is not None]]

    specs = [ValueSpec(x.shape, x.dtype, "input") for x in (*inputs, *filter(None, tangents))]
    graph = derived(op.name, both, specs).graph.optimize()
    if not locates:  # nothing will read the annotations, and they would double the time of a node
        graph = graph.replace(nodes=[node._replace(annotations=()) for node in graph.nodes])
    return graph, flags


def _run_at(source: Any, node: Node, stack: Stack, inputs: list[TensorHandle]) -> Handles:
    return on_behalf_of(source, run_node, node._replace(source=source), stack, inputs)
