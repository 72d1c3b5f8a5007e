"""Tracing Python code that closes over tensors and updates them in place."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from unified._graph.donation import donating_twin, signals_deferred
from unified._graph.edits import with_distinct_outputs
from unified._graph.trace import Trace, TracedHandle, Versioned
from unified._interface.context import Handles, TensorHandle
from unified._interface.graph import Graph
from unified._interface.spec import NamedSpec
from unified._interface.stack import Stack
from unified._tensor.access import local, read
from unified._tensor.rebinding import rebound
from unified._tensor.tensor import Tensor
from unified._tensor.updates import point, refuse_slice

if TYPE_CHECKING:
    from unified._interface.resources import ResourceManager


class CapturingTrace(Trace):
    """A trace in which each tensor from outside is an input, played by a stand-in.

    Reads and updates go to the stand-in, so tracing leaves the real tensors as they are.
    """

    def __init__(self, label: str, caller: Stack, *, check_bounds: bool = True) -> None:
        super().__init__(label, check_bounds=check_bounds)
        self.stack.trace = self
        self.stand_ins: list[Tensor] = []  # one per input
        self.captured: list[Tensor] = []
        self._caller = caller
        self._ties: dict[int, Tensor] = {}
        # These go by the id of a tensor, and keep the tensor so that the id stays its own.
        self._arguments: dict[int, tuple[Tensor, int]] = {}
        self._stand_in_for: dict[tuple[int, int], tuple[Tensor, Tensor]] = {}
        self._assigned_into: dict[int, Tensor] = {}

    @property
    def resources(self) -> ResourceManager:
        """Those of the backend that asked for the trace."""
        return self._caller.backend.resources

    def add_argument(self, tensor: Tensor, name: str = "input") -> Tensor:
        """Return the stand-in for the next argument. All of them come before any capture."""
        self._arguments[id(tensor)] = (tensor, len(self.stand_ins))
        self.stand_ins.append(tensor._standing_for(self.add_input(tensor, name, tensor._is_weak)))
        return self.stand_ins[-1]

    def local(self, tensor: Tensor, stack: Stack) -> Tensor:
        """Return the tensor that holds the state of `tensor` on a stack of this trace."""
        if tensor._handle.context is self:
            return tensor
        handle = rebound(tensor._handle)
        if handle.context._is_within(stack):  # a batch of a vmap that runs inside the trace
            return tensor
        # What a backward function closes over is bound to another of our values at each call.
        key = (id(tensor), handle.serial_number if handle.context is self else 0)
        if key not in self._stand_in_for:
            self._stand_in_for[key] = (tensor, self._capture(tensor, handle))
        return self._stand_in_for[key][1]

    def note_item_assignment(self, stand_in: Tensor) -> None:
        """Remember that `stand_in[...] = v` ran, which a call must refuse if it is for a slice."""
        self._assigned_into[id(stand_in)] = stand_in

    def _capture(self, tensor: Tensor, handle: TensorHandle) -> Tensor:
        if handle.context is self:
            return tensor._standing_for(handle)
        if isinstance(handle, TracedHandle) and not handle.context.is_open:
            handle.numpy()  # raises, naming the trace that it leaked from
        _, position = self._arguments.get(id(local(tensor, self._caller)), (None, None))
        if position is not None:  # it is also an argument, so the two must share updates
            self._ties[position] = tensor
            return self.stand_ins[position]
        self.captured.append(tensor)
        name = getattr(tensor, "name", None)
        self.stand_ins.append(tensor._standing_for(self.add_input(tensor, str(name or "captured"))))
        return self.stand_ins[-1]

    def finish(self, results: Sequence[NamedSpec]) -> Traced:
        """Return the graph whose outputs are `results`, and then the updated inputs."""
        inputs = self._inputs[len(self._inputs) - len(self.stand_ins) :]
        written = [
            position
            for position, (stand_in, spec) in enumerate(zip(self.stand_ins, inputs, strict=True))
            if self.spec_of(stand_in._handle) is not spec
        ]
        updates = [self.spec_of(self.stand_ins[position]._handle) for position in written]
        return Traced(
            with_distinct_outputs(self.graph([*results, *updates])),
            tuple(map(weakref.ref, self.captured)),
            tuple((position, weakref.ref(tensor)) for position, tensor in self._ties.items()),
            tuple(written),
            tuple(i for i, x in enumerate(self.stand_ins) if id(x) in self._assigned_into),
            tuple(self.consulted.items()),
        )


class Traced(NamedTuple):
    """A graph, and what it takes to run it in place of the Python code that it came from."""

    graph: Graph
    # Held weakly: once one has died, the code would close over something else.
    captured: tuple[weakref.ref[Tensor], ...]
    ties: tuple[tuple[int, weakref.ref[Tensor]], ...]  # arguments that were also closed over
    written: tuple[int, ...]
    assigned_into: tuple[int, ...]
    consulted: tuple[tuple[Versioned, int], ...]

    def inputs_for(self, arguments: list[Tensor], stack: Stack) -> list[Tensor] | None:
        """Return the arguments and the captured tensors, or None if this trace does not fit."""
        for thing, version in self.consulted:
            if thing._version != version:
                return None
        for position, reference in self.ties:
            tensor = reference()
            if tensor is None or local(tensor, stack) is not arguments[position]:
                return None
        if not self.captured:
            return arguments
        inputs = list(arguments)
        for reference in self.captured:
            tensor = reference()
            if tensor is None:
                return None
            inputs.append(local(tensor, stack))
        return inputs if len(set(map(id, inputs))) == len(inputs) else None

    def run(self, inputs: Sequence[Tensor], stack: Stack, *leading: TensorHandle) -> Handles:
        """Run the graph, write all updates back or none, and return the other outputs.

        `leading` are the values of the inputs that were added with `add_input`, ahead of the rest.
        """
        for position in self.assigned_into:
            refuse_slice(inputs[position])
        if stack.trace is not None:
            stack.trace.consulted.update(self.consulted)
        if self.written and stack.backend._takes_donations and not leading:
            twin = donating_twin(self.graph, self.written, inputs, stack)
            if twin is not None:
                with signals_deferred():
                    return self._run(twin, inputs, stack)
        return self._run(self.graph, inputs, stack, *leading)

    def _run(
        self, graph: Graph, inputs: Sequence[Tensor], stack: Stack, *leading: TensorHandle
    ) -> Handles:
        outputs = stack.run_graph(graph, [*leading, *[read(x, stack) for x in inputs]])
        if not self.written:
            return outputs
        count = len(outputs) - len(self.written)
        point([inputs[position] for position in self.written], outputs[count:], stack)
        return outputs[:count]
