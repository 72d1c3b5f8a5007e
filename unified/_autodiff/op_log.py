"""A log of the ops that a tape follows, to compute a function again without calling it.

`jacobian` knows the cheaper mode only once the function has run, and must not call it twice,
because of its side effects. For forward mode it replays this log with tangents.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, ClassVar, NamedTuple

from unified._autodiff.recording import Recording
from unified._interface.annotations import Annotations, active_annotations, annotated
from unified._interface.context import Context, Handles, Operation, OperationFrom, TensorHandle
from unified._interface.definitions import DEFINITIONS, Definition
from unified._interface.graph import Graph
from unified._interface.ownership import withholding
from unified._interface.stack import Stack, active_stack
from unified._interface.wrapper import WrapperContext
from unified._support.source import Source, on_behalf_of, user_source
from unified._tensor.access import read
from unified._tensor.tensor import Tensor, box
from unified._tensor.updates import consuming


class _Step(NamedTuple):
    """An op or a compiled call. Its values go by their serial numbers."""

    what: str | Graph
    attrs: Mapping[str, Any]
    inputs: list[int]
    outputs: list[int]
    annotations: Annotations
    source: Source | None
    backend: Context

    def run(self, values: Mapping[int, Tensor]) -> Handles:
        stack = active_stack().moved_to(self.backend)
        inputs = [read(values[serial], stack) for serial in self.inputs]
        if isinstance(self.what, Graph):
            return stack.call(stack.run_graph, self.what, inputs)
        return stack.call(stack.operation(self.what).execute, *inputs, **self.attrs)


class OpLog(WrapperContext):
    """A wrapper above a tape that logs what the tape follows. `given` holds the log's inputs."""

    name = "log"
    is_trusted: ClassVar[bool] = True

    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self.has_effects = False
        self.elements: Any = 0  # in all the results of its ops
        self.given: dict[int, TensorHandle] = {}
        self._followed = recording.followed
        self._steps: list[_Step] = []
        self._made: set[int] = set()
        self._outer_annotations = len(active_annotations.get())

    def count(self, op: str) -> int:
        """Return how many of the logged ops have a name."""
        return sum(step.what == op for step in self._steps)

    def replay(self, changed: Mapping[int, Tensor], outputs: Sequence[Tensor]) -> list[Tensor]:
        """Compute `outputs` again, with the tensors of `changed` in place of some given values."""
        values = {serial: box(x) for serial, x in self.given.items()} | dict(changed)
        wanted = [y._handle.serial_number for y in outputs]
        needed, chosen = set(wanted), []
        for step in reversed(self._steps):
            if not needed.isdisjoint(step.outputs):
                chosen.append((step, set(step.inputs) - needed))
                needed.update(step.inputs)
        for step, finished in reversed(chosen):
            first = step.inputs[0]
            is_update = isinstance(step.what, str) and DEFINITIONS[step.what].updates_first
            dying = [values[first]] if is_update and first in finished & self._made else []
            with annotated(*step.annotations):
                made = on_behalf_of(step.source, consuming, dying, step.run, values)
            values.update(zip(step.outputs, map(box, made), strict=True))
            del made
            for serial in finished:
                del values[serial]
        return [values.get(serial, y) for serial, y in zip(wanted, outputs, strict=True)]

    def _operation_over(self, below: Stack, name: str) -> Operation:
        parent = below.operation(name)

        def run(inputs: Handles, attrs: dict[str, Any]) -> Handles:
            execute = partial(parent.execute, *inputs, **attrs)
            may_die = inputs and inputs[0].serial_number in self._made  # else the log keeps it
            return self._note(
                name, attrs, inputs, execute() if may_die else withholding(execute), below
            )

        return OperationFrom(name, run)

    def _run_graph(self, layer: Stack, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        return self._note(graph, {}, inputs, layer.below.run_graph(graph, inputs), layer.below)

    def _note(
        self,
        what: str | Graph,
        attrs: Mapping[str, Any],
        inputs: Sequence[TensorHandle],
        outputs: Handles,
        below: Stack,
    ) -> Handles:
        made = [y.serial_number for y in outputs]
        if self._followed.keys().isdisjoint(made):
            return outputs
        parts = [DEFINITIONS[what] if isinstance(what, str) else what, *attrs.values()]
        self.has_effects |= any(x.has_effects for x in parts if isinstance(x, Graph | Definition))
        self.given.update((x.serial_number, x) for x in inputs if x.serial_number not in self._made)
        self._made.update(made)
        self.elements += sum(prod(y.shape) for y in outputs)
        annotations = active_annotations.get()[self._outer_annotations :]
        source = user_source() if below.wants_sources else None
        taken = [x.serial_number for x in inputs]
        self._steps.append(_Step(what, attrs, taken, made, annotations, source, below.backend))
        return outputs
