"""The gradient of a compiled call, as a forward graph and backward graphs.

Both come from replaying the graph under a tape of their own. What the rules keep during that
replay becomes extra outputs of the forward graph, and inputs of the backward ones. Those outputs
are followed like any others, so higher orders need nothing more.
"""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from unified._autodiff.recording import MultiOutputBackward, Recorder, Recording
from unified._autodiff.registry import GradientRegistry
from unified._graph.capture import CapturingTrace, Traced
from unified._interface.context import Handles, TensorHandle
from unified._interface.graph import Graph
from unified._interface.stack import Stack, active_stack
from unified._support.caching import BoundedCache
from unified._tensor.rebinding import call_with_bindings
from unified._tensor.tensor import Tensor, box

_MAX_BACKWARD_GRAPHS = 16


def record_call(
    recording: Recording,
    recorder: Recorder,
    below: Stack,
    graph: Graph,
    inputs: Sequence[TensorHandle],
) -> Handles:
    """Run `graph` on `below`, and add the call to `recording` as one op."""
    serials = recording.followed_among(inputs)
    if recording.pauses or not any(serials):
        return below.run_graph(graph, inputs)
    followed = tuple(map(bool, serials))
    key = (followed, recording.registry._version)
    split: _Split | None = graph._derived.get(key)
    captured = None if split is None else split.forward.inputs_for([], below)
    if split is None or captured is None:
        split = graph._derived.put(key, _Split(graph, followed, recording.registry, recorder))
        captured = split.take_captured()
    outputs = split.forward.run(captured, below, *inputs)
    values = (*inputs, *outputs)
    backward = _CallBackward(split, [values[position] for position in split.saved])
    recording.add_multi_output(graph.name, backward, serials, outputs)
    return outputs[: len(graph.outputs)]


class _Split:
    """A graph taken apart for one choice of followed inputs, and one version of a registry."""

    def __init__(
        self,
        graph: Graph,
        followed: Sequence[bool],
        registry: GradientRegistry,
        recorder: Recorder,
    ) -> None:
        self._name = graph.name
        self._recording = Recording(registry)
        self._backward_graphs: BoundedCache[tuple[Traced, list[int]]]
        self._backward_graphs = BoundedCache(_MAX_BACKWARD_GRAPHS)
        self._reached: BoundedCache[list[bool]] = BoundedCache(_MAX_BACKWARD_GRAPHS)
        trace = CapturingTrace(graph.name, active_stack())
        try:
            self._trace_forward(trace, graph, followed, recorder)
        finally:
            trace.close()

    def _trace_forward(
        self, trace: CapturingTrace, graph: Graph, followed: Sequence[bool], recorder: Recorder
    ) -> None:
        def replayed() -> tuple[list[int], dict[int, Any]]:
            # In a function, so that afterwards only the rules' closures hold any handle.
            inputs = [trace.add_input(spec, spec.name) for spec in graph.inputs]
            for handle, is_followed in zip(inputs, followed, strict=True):
                if is_followed:
                    self._recording.watch(handle)
            stack = trace.stack.pushed(recorder(self._recording))
            outputs = stack.call(graph._replay, stack, inputs)
            return [x.serial_number for x in inputs], {
                x.serial_number: trace.spec_of(x) for x in outputs
            }

        self._inputs, outputs = replayed()
        kept = trace.surviving()
        self._constants = {
            serial: trace.constants[kept.pop(serial).name]
            for serial, spec in list(kept.items())
            if spec.name in trace.constants
        }
        inputs = set(self._inputs)
        outputs.update((serial, spec) for serial, spec in kept.items() if serial not in inputs)
        self._outputs = list(outputs)
        self._values = values = [*self._inputs, *self._outputs]
        self.saved = [position for position, serial in enumerate(values) if serial in kept]
        self._saved_serials = [values[position] for position in self.saved]
        self.forward = trace.finish(list(outputs.values()))
        self._captured = trace.captured

    def take_captured(self) -> list[Tensor]:
        """Return, once, the tensors that rules read from outside while the graph was replayed."""
        captured, self._captured = self._captured, []
        return captured

    def reached(self, flags: list[bool]) -> list[bool]:
        """Tell for each output whether it depends on a flagged input or output."""
        key = tuple(flags)
        found = self._reached.get(key)
        if found is None:
            serials = self._recording.reach(compress(self._values, flags))
            found = self._reached.put(key, [serial in serials for serial in self._outputs])
        return found

    def run_backward(
        self, saved: list[TensorHandle], gradients: list[TensorHandle | None], wanted: list[bool]
    ) -> list[Tensor | None]:
        """Run the graph from these outputs back to the wanted values, tracing it on first use."""
        stack = active_stack()
        given = [index for index, gradient in enumerate(gradients) if gradient is not None]
        arguments = [box(x) for x in (*saved, *gradients) if x is not None]
        key = (tuple(given), tuple(wanted))
        cached = self._backward_graphs.get(key)
        inputs = None if cached is None else cached[0].inputs_for(arguments, stack)
        if cached is None or inputs is None:
            trace = CapturingTrace(f"{self._name}_backward", stack)
            try:
                cached = self._trace_backward(trace, arguments, given, wanted)
                inputs = [*arguments, *trace.captured]
            finally:
                trace.close()
            self._backward_graphs.put(key, cached)
        traced, connected = cached
        results = dict(zip(connected, map(box, traced.run(inputs, stack)), strict=True))
        return [results.get(index) for index in range(len(wanted))]

    def _trace_backward(
        self, trace: CapturingTrace, arguments: list[Tensor], given: list[int], wanted: list[bool]
    ) -> tuple[Traced, list[int]]:
        handles = [trace.add_argument(tensor)._handle for tensor in arguments]
        count = len(self._saved_serials)
        bindings = dict(zip(self._saved_serials, handles[:count], strict=True))
        bindings.update(
            (serial, trace.take_array(array)) for serial, array in self._constants.items()
        )
        seeds = [(self._outputs[index], x) for index, x in zip(given, handles[count:], strict=True)]
        sources = {serial: index for index, serial in enumerate(self._values) if wanted[index]}
        found = trace.stack.call(
            call_with_bindings,
            bindings,
            lambda: self._recording.backpropagate(seeds, sources, keep=True),
        )
        traced = trace.finish([trace.spec_of(gradient) for gradient in found.values()])
        return traced, [sources[serial] for serial in found]


class _CallBackward(MultiOutputBackward):
    def __init__(self, split: _Split, saved: list[TensorHandle]) -> None:
        self._split = split
        self._saved = saved

    def reached(self, flags: list[bool], arity: int) -> Sequence[bool]:
        return self._split.reached(flags)

    def __call__(self, gradients: list[TensorHandle | None], flags: list[bool]) -> Sequence[Any]:
        return self._split.run_backward(self._saved, gradients, flags)
