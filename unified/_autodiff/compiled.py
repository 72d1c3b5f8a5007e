"""A compiled call as one op of a tape. Both of its passes are compiled too, and cached.

The residuals (the values that the backward pass reads) become further outputs of the call. A tape
follows those like any other output, so higher orders need nothing more.
"""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from unified._autodiff.passes import Passes, Request
from unified._autodiff.recording import Cotangents, Gradients, MultiOutputBackward, Recording
from unified._graph.calling import CallPlan
from unified._interface.context import Handles, TensorHandle
from unified._interface.graph import Graph
from unified._interface.stack import Stack
from unified._support.caching import BoundedCache
from unified._tensor.tensor import box

_MAX_QUESTIONS = 16


def record_call(
    recording: Recording, below: Stack, graph: Graph, inputs: Sequence[TensorHandle]
) -> Handles:
    """Run `graph` on `below`, and add the call to `recording` as one op."""
    serials = recording.followed_among(inputs)
    if recording.is_paused() or not any(serials):
        return below.run_graph(graph, inputs)
    followed = tuple(map(bool, serials))
    key = (followed, recording.registry._version, recording.is_persistent)
    call: _TapedCall | None = graph._derived.get(key)
    captured = None if call is None else call.plan.inputs_for([], below)
    if call is None or captured is None:
        passes = Passes(graph, followed, recording.registry, looks_ahead=True)
        call = graph._derived.put(key, _TapedCall(passes, recording.is_persistent))
        captured = passes.forward.captured
    outputs = call.plan.run(captured, below, *inputs)
    recording.add_multi_output(graph.name, _Backward(call, (*inputs, *outputs)), serials, outputs)
    return outputs[: len(graph.outputs)]


class _TapedCall:
    """The forward pass, with its residuals as outputs. `names` lists its inputs, then outputs."""

    def __init__(self, passes: Passes, is_persistent: bool) -> None:
        forward, usual = passes.forward, passes.usual
        kept = [] if usual is None else list(usual.residuals)
        # A persistent tape may ask for the gradient of a residual, which needs other values.
        if usual is None or is_persistent:
            effects = [x for node in forward.graph.nodes if node.has_effects for x in node.outputs]
            kept += [*forward.parameters, *effects]
        self.passes = passes
        self.arity = len(forward.parameters)
        own = [spec.name for spec in (*forward.parameters, *forward.results)]
        self.kept = dict.fromkeys(spec.name for spec in kept)
        at_hand = set(own)
        extra = [name for name in self.kept if name not in at_hand]
        self.names = own + extra
        self.plan = CallPlan(passes.with_outputs(extra))
        self._reached: BoundedCache[list[bool]] = BoundedCache(_MAX_QUESTIONS)

    def reached(self, flags: list[bool]) -> list[bool]:
        """Tell for each output whether it depends on a flagged input or output."""
        key = tuple(flags)
        found = self._reached.get(key)
        if found is None:
            names = self.passes.reached(list(compress(self.names, flags)))
            found = self._reached.put(key, [name in names for name in self.names[self.arity :]])
        return found


class _Backward(MultiOutputBackward):
    def __init__(self, call: _TapedCall, values: Sequence[TensorHandle]) -> None:
        self._call = call
        self._kept = {n: box(x) for n, x in zip(call.names, values, strict=True) if n in call.kept}

    def reached(self, flags: list[bool], arity: int) -> Sequence[bool]:
        return self._call.reached(flags)

    def __call__(self, given: Cotangents, flags: list[bool], totals: Gradients) -> Sequence[Any]:
        call, outputs = self._call, self._call.names[self._call.arity :]
        seeds = [(name, g) for name, g in zip(outputs, given, strict=True) if g is not None]
        request = Request(tuple([name for name, _ in seeds]), tuple(compress(call.names, flags)))
        found = call.passes.backward(request).run_from(self._kept, [g for _, g in seeds])
        return list(map(found.get, call.names))
