"""Compiling a graph on a backend. Effects and moves between devices stay outside its code."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import unified._upward as upward
from unified._errors import UnifiedError
from unified._graph.lowering import lower
from unified._interface import guard
from unified._interface.annotations import CHECK_NUMERICS
from unified._interface.context import Context, Device, Executable, Handles, TensorHandle
from unified._interface.definitions import DEFINITIONS
from unified._interface.devices import TRACED, as_device, moved
from unified._interface.graph import Graph
from unified._interface.replay import replay
from unified._interface.stack import Stack
from unified._primitives.markers import TO_DEVICE
from unified._tensor.composition import Composition


def executable_for(graph: Graph, stack: Stack) -> Executable:
    """Return the function that runs a graph on a backend that is under no wrapper."""
    backend = stack.backend
    if _checks_numerics(graph):
        return partial(upward.run_checked, graph, stack)
    if graph.has_effects:
        return partial(_run_stages, graph, list(_stages(graph)), stack)
    run = backend.compile(graph) if backend.is_trusted else _guarded(backend, graph)
    if not any(node.op == TO_DEVICE.name for node in graph.nodes):
        return run
    return partial(_run_and_move, run, _destinations(graph, stack), stack)


def is_compiled_whole(graph: Graph) -> bool:
    """Tell whether a backend's `compile` gets all of a graph, so that Python runs no node."""
    return not _checks_numerics(graph) and not graph.has_effects


def _guarded(backend: Context, graph: Graph) -> Executable:
    """Compile a graph on an untrusted backend: lowered to the ops that it has, and under guard."""

    def has_kernel(name: str) -> bool:
        op = DEFINITIONS[name]
        if isinstance(op, Composition) and op._runs_on_host(backend):
            return True
        return not op.is_marker and guard.own_operation(backend, name) is not None

    lowered = lower(graph, has_kernel)
    _check_dtypes(backend, lowered)
    lowered.updates = graph.updates
    if _lacks_control_flow(backend, lowered):
        return guard.executable(backend, graph.name, lowered._replayer(backend))
    try:
        return guard.executable(backend, graph.name, backend.compile(lowered))
    except (UnifiedError, MemoryError):
        raise
    except Exception as error:
        raise guard.kernel_failure(backend.name, f"compiling {graph.name}", error) from error


def _check_dtypes(backend: Context, graph: Graph) -> None:
    """Refuse a dtype that the backend lacks, as running the ops one by one would."""
    available = backend.dtypes
    for node in graph.all_nodes():
        for spec in node.outputs:
            if spec.dtype not in available:
                raise node.blame(guard.missing_dtype(backend, spec.dtype))


def _lacks_control_flow(backend: Context, graph: Graph) -> bool:
    return any(
        guard.own_operation(backend, node.op) is None or _lacks_control_flow(backend, subgraph)
        for node in graph.nodes
        for subgraph in node.subgraphs().values()
    )


def _checks_numerics(graph: Graph) -> bool:
    return any((CHECK_NUMERICS, "on") in node.annotations for node in graph.all_nodes())


def _stages(graph: Graph) -> Iterator[Graph]:
    """Cut a graph at each op with effects, which Python then runs, once and in its turn."""
    groups = [
        part
        for is_effect, nodes in groupby(graph.nodes, lambda node: node.has_effects)
        for part in ([[node] for node in nodes] if is_effect else [list(nodes)])
    ]
    last_use = {x.name: index for index, part in enumerate(groups) for n in part for x in n.inputs}
    last_use.update((spec.name, len(groups)) for spec in graph.outputs)
    for index, part in enumerate(groups):
        made = {spec.name: spec for node in part for spec in node.outputs}
        taken = {x.name: x for node in part for x in node.inputs if x.name not in made}
        given = [spec for spec in made.values() if last_use.get(spec.name, 0) > index]
        yield Graph(graph.name, list(taken.values()), part, given)


def _run_stages(
    graph: Graph, stages: Sequence[Graph], stack: Stack, *inputs: TensorHandle
) -> Handles:
    values = dict(zip([spec.name for spec in graph.inputs], inputs, strict=True))
    for stage in stages:
        operands = [values[spec.name] for spec in stage.inputs]
        if stage.nodes[0].has_effects:
            results = stack.call(replay, stage, stack, operands)
        else:
            results = stack.run_graph(stage, operands)
        values.update(zip([spec.name for spec in stage.outputs], results, strict=True))
    return tuple([values[spec.name] for spec in graph.outputs])


def _destinations(graph: Graph, stack: Stack) -> list[Device | None]:
    """Return the device to which `to_device` leads each output, if any does."""
    placed: dict[str, Device] = {}
    for node in graph.nodes:
        if node.op == TO_DEVICE.name:
            device = as_device(node.op, node.attrs["device"], stack.backend)
        else:
            device = next((placed[x.name] for x in node.inputs if x.name in placed), TRACED)
        if device != TRACED:
            placed.update((spec.name, device) for spec in node.outputs)
    return [placed.get(spec.name) for spec in graph.outputs]


def _run_and_move(
    run: Executable, devices: Sequence[Device | None], stack: Stack, *inputs: TensorHandle
) -> Handles:
    pairs = zip(run(*inputs), devices, strict=True)
    return tuple([x if to is None else moved(stack.backend, [x], to)[0] for x, to in pairs])
