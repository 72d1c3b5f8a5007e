"""Splitting the gradient of a graph into a forward pass and backward passes.

The graph is replayed under a tape in one trace, and the backward pass runs in a second trace inside
the first. The values that the second trace captures from the first are the residuals. The caller
chooses which values to keep from the forward pass; other residuals are computed again.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

from unified._autodiff.pullback import Recorded, pull_back
from unified._autodiff.recording import Recording
from unified._autodiff.registry import GradientRegistry
from unified._autodiff.tape_context import recorded
from unified._graph.calling import CallPlan
from unified._graph.edits import computing, rewired, with_distinct_outputs, without_dead_code
from unified._graph.trace import Trace, Tracer
from unified._graph.tracing import Traced, derived, replayed
from unified._interface.dtypes import float32, is_half
from unified._interface.graph import Graph, Node
from unified._interface.spec import ValueSpec
from unified._interface.stack import active_stack
from unified._support.caching import BoundedCache
from unified._tensor.access import read
from unified._tensor.tensor import Tensor, box

_MAX_BACKWARD_PASSES = 16


class Request(NamedTuple):
    """The names of the values that get a cotangent, and of those whose gradients are wanted.

    The last `totals` cotangents are running totals, to which their values' gradients are added.
    """

    given: tuple[str, ...]
    wanted: tuple[str, ...]
    totals: int = 0


class Passes:
    """The passes of a graph, for one choice of followed inputs and one version of a registry.

    `forward` has the graph's inputs and outputs. Values are known by their names in it, which are
    the same each time that it is traced. With `looks_ahead`, the backward pass from all outputs to
    all followed inputs is traced at once, as `usual`.
    """

    def __init__(
        self,
        graph: Graph,
        followed: Sequence[bool],
        registry: GradientRegistry,
        *,
        looks_ahead: bool,
    ) -> None:
        self._graph, self._followed, self._registry = graph.replace(), followed, registry
        self._backward_passes: BoundedCache[BackwardPass] = BoundedCache(_MAX_BACKWARD_PASSES)
        self.usual: BackwardPass | None = None
        self.forward, self._recording, self._serials = self._trace(looks_ahead, None)[:3]

    def reached(self, names: Collection[str]) -> set[str]:
        """Return the names of the values that depend, differentiably, on any of these."""
        serials = self._recording.reach([self._serials[name] for name in names])
        return {name for name, serial in self._serials.items() if serial in serials}

    def with_outputs(self, names: Sequence[str]) -> Traced:
        """Return the forward pass with further outputs, ahead of any updates."""
        graph, count = self.forward.graph, len(self.forward.results)
        values = graph.inputs + tuple([spec for node in graph.nodes for spec in node.outputs])
        specs = {spec.name: spec for spec in values}
        outputs = [*graph.outputs[:count], *map(specs.__getitem__, names), *graph.outputs[count:]]
        return self.forward._replace(graph=with_distinct_outputs(graph.replace(outputs=outputs)))

    def backward(self, request: Request) -> BackwardPass:
        """Return the backward pass for a request, tracing it on first use."""
        found = self._backward_passes.get(request)
        if found is None or not found.is_current():
            found = self._trace(True, request)[3]
        assert found is not None
        return found

    def _trace(
        self, with_backward: bool, request: Request | None
    ) -> tuple[Traced, Recording, dict[str, int], BackwardPass | None]:
        recording, serials, found = Recording(self._registry), dict[str, int](), []

        def both_passes(inputs: Sequence[Tensor]) -> list[Tensor]:
            builder = active_stack().trace
            assert builder is not None
            for x, is_followed in zip(inputs, self._followed, strict=True):
                if is_followed:
                    recording.watch(x._handle)
            outputs = recorded(recording, replayed, self._graph, inputs)
            serials.update((name, x.serial_number) for name, x in builder.tracers.items())
            if request is not None:
                found.append(self._trace_backward(builder, recording, request))
            elif with_backward:
                ends = (_followed_names(recording, end) for end in (outputs, inputs))
                with suppress(Exception):  # it raises again if the gradient is ever asked for
                    self.usual = self._trace_backward(
                        builder, recording, Request(next(ends), next(ends))
                    )
            return outputs

        traced = derived(self._graph.name, both_passes, self._graph.inputs, copies_outputs=False)
        return traced, recording, serials, found[0] if found else None

    def _trace_backward(
        self, forward: Trace, recording: Recording, request: Request
    ) -> BackwardPass:
        given, wanted = ([forward.tracers[name] for name in names] for names in request[:2])
        count = len(given) - request.totals
        connected: list[str] = []

        def backward(cotangents: Sequence[Tensor]) -> list[Tensor]:
            pairs = list(zip(map(Recorded.of, given), cotangents, strict=True))
            totals = [(x.serial_number, total) for x, total in pairs[count:]]
            sources = [x.serial_number for x in wanted]
            found = pull_back(recording, pairs[:count], sources, keep=True, totals=totals)
            connected.extend(n for n, g in zip(request.wanted, found, strict=True) if g is not None)
            return [g for g in found if g is not None]

        specs = [
            ValueSpec(x.shape, float32 if i >= count and is_half(x.dtype) else x.dtype, "cotangent")
            for i, x in enumerate(given)
        ]
        traced = derived(f"{self._graph.name}_backward", backward, specs)
        return self._backward_passes.put(request, BackwardPass(traced, forward, connected))


def _followed_names(recording: Recording, tensors: Sequence[Tensor]) -> tuple[str, ...]:
    handles = [x._handle for x in tensors if x._handle.serial_number in recording.followed]
    return tuple(dict.fromkeys(x.spec.name for x in handles if isinstance(x, Tracer)))


class BackwardPass:
    """A graph from cotangents and `residuals` to the gradients of the values in `connected`."""

    def __init__(self, traced: Traced, forward: Trace, connected: Sequence[str]) -> None:
        self.connected = connected
        self._forward_nodes = tuple(forward.nodes)
        traced, self.residuals = _with_residuals_as_arguments(traced, forward)
        self._plan = CallPlan(traced)
        self._recomputations: dict[frozenset[str], Graph] = {}

    def is_current(self) -> bool:
        """Tell whether the tensors from outside that it reads, and the rules, are the same."""
        return self._plan.is_current()

    def recomputation(self, kept: frozenset[str]) -> Graph:
        """Return the graph that computes the residuals from those kept values that it needs."""
        if kept not in self._recomputations:
            graph = computing(self.residuals, self._forward_nodes, kept)
            self._recomputations[kept] = with_distinct_outputs(graph)
        return self._recomputations[kept]

    def run(self, residuals: Sequence[Tensor], cotangents: Sequence[Tensor]) -> dict[str, Tensor]:
        """Run it on the active context, and return the gradients by name."""
        stack = active_stack()
        inputs = self._plan.inputs_for([box(read(x, stack)) for x in residuals], stack)
        assert inputs is not None
        outputs = self._plan.run(inputs, stack, *[read(g, stack) for g in cotangents])
        return dict(zip(self.connected, map(box, outputs), strict=True))

    def run_from(
        self, kept: Mapping[str, Tensor], cotangents: Sequence[Tensor]
    ) -> dict[str, Tensor]:
        """Like `run`, computing again the residuals that were not kept."""
        if all(spec.name in kept for spec in self.residuals):
            return self.run([kept[spec.name] for spec in self.residuals], cotangents)
        graph, stack = self.recomputation(frozenset(kept)), active_stack()
        residuals = stack.run_graph(graph, [read(kept[x.name], stack) for x in graph.inputs])
        return self.run(list(map(box, residuals)), cotangents)


def _with_residuals_as_arguments(traced: Traced, forward: Trace) -> tuple[Traced, list[ValueSpec]]:
    """Turn the tracers that a backward pass captured into arguments. Return those residuals too."""
    graph, first = without_dead_code(traced.graph), len(traced.parameters)
    used = {x.name for node in graph.nodes for x in node.inputs} | {x.name for x in graph.outputs}
    constants: list[Node] = []
    ports: dict[ValueSpec, tuple[ValueSpec, Tensor]] = {}  # by residual
    outside, twins = [], {}
    for tensor, port in zip(traced.captured, graph.inputs[first:], strict=True):
        tracer = tensor._handle
        if not isinstance(tracer, Tracer) or tracer.context is not forward:
            outside.append((port, tensor))
        elif (maker := forward.maker(tracer.spec)) and maker.is_constant:
            constants.append(maker._replace(name=port.name, outputs=(port,)))
        elif port.name in used:
            twins[port.name] = ports.setdefault(tracer.spec, (port, tensor))[0]
    kept = [*ports.values(), *outside]
    # A residual that a rule updates in place is a copy for this run, so nothing is written back.
    is_written = [any(x is tensor for _, tensor in outside) for x in traced.updated]
    updates = graph.outputs[len(traced.results) :]
    graph = graph.replace(
        inputs=[*graph.inputs[:first], *[port for port, _ in kept]],
        nodes=[*constants, *[rewired(node, twins) for node in graph.nodes]],
        outputs=[*traced.results, *compress(updates, is_written)],
    )
    return traced._replace(
        graph=graph,
        arguments=[tensor for _, tensor in ports.values()],
        captured=[tensor for _, tensor in outside],
        updated=list(compress(traced.updated, is_written)),
        assigned_into=[],
    ), list(ports)
