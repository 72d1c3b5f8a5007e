"""Call plans: running a traced graph in place of the Python function that it came from."""

import weakref
from collections.abc import Sequence
from math import prod

from unified._graph.tracing import Traced
from unified._interface.context import Handles, TensorHandle
from unified._interface.stack import Stack
from unified._primitives.markers import TO_DEVICE
from unified._tensor.access import local, read
from unified._tensor.tensor import Tensor
from unified._tensor.updates import awaited, overwrite, point, refuse_slice, watch_view


class CallPlan:
    """A graph, and how its inputs and its updates relate to the tensors of a call."""

    def __init__(self, traced: Traced) -> None:
        tensors = [*traced.arguments, *traced.captured]
        positions = {id(x): position for position, x in enumerate(tensors)}
        # Weak references: if a tensor is freed, the function must now close over another one.
        self.captured = [weakref.ref(x) for x in traced.captured]
        self.ties = [(position, weakref.ref(x)) for position, x in traced.ties]
        self.written = [positions[id(x)] for x in traced.updated]
        self.assigned_into = [positions[id(x)] for x in traced.assigned_into]
        self.consulted = dict(traced.consulted)
        self.graph = graph = traced.graph
        first = len(graph.inputs) - len(tensors)
        graph.updates = tuple([first + position for position in self.written])
        sizes = [prod(x.shape) * x.dtype.itemsize for x in traced.updated]
        # An effect, or a move to another device, may fail when the old values would be gone.
        is_whole = not graph.has_effects and all(x.op != TO_DEVICE.name for x in graph.nodes)
        self._donatable_bytes = is_whole * sum(n for n in sizes if type(n) is int)

    def is_current(self) -> bool:
        """Tell whether the captured tensors are alive, and the gradient rules are unchanged."""
        is_alive = all(reference() is not None for reference in self.captured)
        return is_alive and all(x._version == version for x, version in self.consulted.items())

    def inputs_for(self, arguments: list[Tensor], stack: Stack) -> list[Tensor] | None:
        """Return the arguments and the captured tensors, or None if this trace does not fit."""
        for thing, version in self.consulted.items():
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

    def donates_on(self, stack: Stack) -> bool:
        """Tell whether the backend would write the updates over the old values."""
        least = stack.backend.min_donated_bytes
        return least is not None and self._donatable_bytes >= least and stack.wrapper is None

    def run(self, inputs: Sequence[Tensor], stack: Stack, *leading: TensorHandle) -> Handles:
        """Run the graph, write all updates back or none, and return the other outputs.

        `leading` are the values of the parameters that were traced as specs.
        """
        for position in self.assigned_into:
            refuse_slice(inputs[position])
        if stack.trace is not None:
            stack.trace.consulted.update(self.consulted)
        updated = [inputs[position] for position in self.written]
        if self.donates_on(stack) and all(
            x.context is stack.handle_context for x in awaited(updated)
        ):
            written = set(self.written)
            handles = {i: read(x, stack) for i, x in enumerate(inputs) if i not in written}

            def compute(old: Sequence[Tensor]) -> Handles:
                given = handles | {i: x._handle for i, x in zip(self.written, old, strict=True)}
                return stack.run_graph(
                    self.graph, [*leading, *map(given.__getitem__, range(len(inputs)))]
                )

            results = overwrite(updated, compute, stack)
        else:
            results = self._run_and_point(inputs, updated, stack, leading)
        for tensor in updated:
            watch_view(tensor)
        return results

    def _run_and_point(
        self, inputs: Sequence[Tensor], updated: Sequence[Tensor], stack: Stack, leading: Handles
    ) -> Handles:
        while True:  # until no other thread has got in between, but effects happen only once
            old = awaited(updated) if updated and not self.graph.has_effects else None
            outputs = stack.run_graph(self.graph, [*leading, *[read(x, stack) for x in inputs]])
            count = len(outputs) - len(updated)
            if not updated or point(updated, outputs[count:], stack, old):
                return outputs[:count]
