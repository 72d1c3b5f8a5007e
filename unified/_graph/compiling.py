"""Getting an executable for a graph: the backend's own, and what must go around that."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from unified._graph.edits import has_effects, holds_effects
from unified._graph.graph import Graph
from unified._interface import guard
from unified._interface.annotations import CHECK_NUMERICS
from unified._interface.context import Device, Executable, Handles, TensorHandle
from unified._interface.devices import TRACED, as_device, moved
from unified._interface.frames import Frame
from unified._primitives.markers import TO_DEVICE
from unified._runtime.numerics import run_checked


def executable_for(graph: Graph, frame: Frame) -> Executable:
    """Return the function that runs a graph on a backend that is under no wrapper."""
    backend = frame.backend
    if _checks_numerics(graph):
        return partial(run_checked, graph, frame)
    if any(map(has_effects, graph.nodes)):
        return partial(_run_stages, graph, list(_stages(graph)), frame)
    run = backend.compile(graph) if backend._built_in else guard.compiled(backend, graph)
    if not any(node.op == TO_DEVICE.name for node in graph.nodes):
        return run
    return partial(_run_and_move, run, _destinations(graph, frame), frame)


def is_compiled_whole(graph: Graph) -> bool:
    """Tell whether a backend's `compile` gets all of a graph, so that Python runs no node."""
    return not _checks_numerics(graph) and not holds_effects(graph)


def _checks_numerics(graph: Graph) -> bool:
    return any((CHECK_NUMERICS, "on") in node.annotations for node in graph._all_nodes())


def _stages(graph: Graph) -> Iterator[Graph]:
    """Cut a graph at each op with effects, which Python then runs, once and in its turn."""
    groups = [
        part
        for is_effect, nodes in groupby(graph.nodes, has_effects)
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
    graph: Graph, stages: Sequence[Graph], frame: Frame, *inputs: TensorHandle
) -> Handles:
    values = dict(zip([spec.name for spec in graph.inputs], inputs, strict=True))
    for stage in stages:
        operands = [values[spec.name] for spec in stage.inputs]
        if has_effects(stage.nodes[0]):
            results = frame.call(stage._replay, frame, operands)
        else:
            results = frame.run_graph(stage, operands)
        values.update(zip([spec.name for spec in stage.outputs], results, strict=True))
    return tuple([values[spec.name] for spec in graph.outputs])


def _destinations(graph: Graph, frame: Frame) -> list[Device | None]:
    """Return the device to which `to_device` leads each output, if any does."""
    placed: dict[str, Device] = {}
    for node in graph.nodes:
        if node.op == TO_DEVICE.name:
            device = as_device(node.op, node.attrs["device"], frame.backend)
        else:
            device = next((placed[x.name] for x in node.inputs if x.name in placed), TRACED)
        if device != TRACED:
            placed.update((spec.name, device) for spec in node.outputs)
    return [placed.get(spec.name) for spec in graph.outputs]


def _run_and_move(
    run: Executable, devices: Sequence[Device | None], frame: Frame, *inputs: TensorHandle
) -> Handles:
    pairs = zip(run(*inputs), devices, strict=True)
    return tuple([x if to is None else moved(frame.backend, [x], to)[0] for x, to in pairs])
