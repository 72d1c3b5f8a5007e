"""The wrapper that records ops onto a tape."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

from unified._autodiff import markers  # noqa: F401  # it gives the markers their rules
from unified._autodiff.pullback import Recorded, pull_back
from unified._autodiff.recording import Recording
from unified._autodiff.registry import GradientRegistry, gradient_registry
from unified._autodiff.tape_operation import TapeOperation
from unified._errors import ArgumentError
from unified._interface.context import (
    Context,
    Executable,
    Handles,
    Operation,
    OperationFrom,
    TensorHandle,
)
from unified._interface.definitions import DEFINITIONS, Definition
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.stack import Stack, active_stack
from unified._interface.wrapper import WrapperContext, without_consuming
from unified._ops.creation import zeros_like
from unified._primitives.markers import BARRIER
from unified._support.source import is_ours
from unified._tensor.dispatch import copy
from unified._tensor.tensor import Tensor

if TYPE_CHECKING:
    from unified._autodiff.tape import GradientTape
    from unified._interface.graph import Graph

Result = TypeVar("Result")


class TapeContext(WrapperContext):
    """Runs its parent's ops, and records on `tape` those that have a followed input."""

    __module__ = "unified"

    name = "tape"
    is_trusted: ClassVar[bool] = True
    _is_tape: ClassVar[bool] = True
    _is_open = True
    _watches_variables = True

    def __init__(self, tape: GradientTape, parent: Context | None = None) -> None:
        super().__init__(parent)
        if not isinstance(getattr(tape, "_recording", None), Recording):
            raise ArgumentError(f"TapeContext: expected a GradientTape; got {tape!r}.")
        self._recording = tape._recording

    def wrap(self, operation: Operation) -> Operation:
        """Return an operation that runs `operation` and records it."""
        return self._recorded(operation, DEFINITIONS.get(operation.name))

    def compile(self, graph: Graph) -> Executable:
        """Return a function that records one call, whose two passes the parent compiles."""

        def run(*inputs: TensorHandle) -> Handles:
            layer = self._layer()
            return layer.run_graph(graph, [layer.adopt(handle) for handle in inputs])

        return run

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        self._note_registry(active_stack())

    def _allows_plans(self) -> bool:
        return type(self) is TapeContext  # a subclass may override `wrap`

    def _note_registry(self, stack: Stack) -> None:
        if stack.trace is not None:  # so that changing a rule retraces
            registry = self._recording.registry
            stack.trace.consulted[registry] = registry._version

    def _operation_over(self, below: Stack, name: str) -> Operation:
        # Each gradient has a tape of its own, so the stack below keeps what they share.
        is_usual = type(self) is TapeContext and self._recording.registry is gradient_registry
        if not is_usual or below.wrapper is not None or below.plans is None:
            return self._new_operation(below, name)
        common = below.operations.get((TapeContext, name))
        if common is not None:
            return common.for_tape(self)  # type: ignore[no-any-return]
        operation: Any = self._new_operation(below, name)
        op = DEFINITIONS.get(name)
        if type(operation) is TapeOperation and op and not op.updates_first:
            below.operations[TapeContext, name] = operation.for_tape(None)
        return cast(Operation, operation)

    def _new_operation(self, below: Stack, name: str) -> Operation:
        op = DEFINITIONS.get(name)
        if type(self) is not TapeContext and not _is_control(op):  # a subclass may override `wrap`
            return super()._operation_over(below, name)
        parent = below.operations.get(name) or below.operation(name)
        recorded = self._recorded(parent, op, below)
        if op and op.updates_first and not is_ours(self._recording.registry._rule_of(name)):
            return without_consuming(recorded)  # the rule may keep the old value
        return recorded

    def _recorded(
        self, parent: Operation, op: Definition | None, below: Stack | None = None
    ) -> Operation:
        if op is None or not (op.is_marker or op.runs_subgraphs):
            rules = self._recording.registry._table_for(parent.name)
        elif _is_control(op):
            return OperationFrom(parent.name, partial(self._run_control, parent))
        else:
            assert op._own_gradient is not None
            rules = {op.name: op._own_gradient}
        return cast(Operation, TapeOperation(self, parent, rules, below))

    def _run_control(self, parent: Operation, inputs: Handles, attrs: dict[str, Any]) -> Handles:
        recording = self._recording
        if recording.is_paused() or not self._is_open or not any(recording.followed_among(inputs)):
            return parent.execute(*inputs, **attrs)
        from unified._autodiff import control

        return control.record(recording, parent, inputs, attrs)

    def _run_graph(self, layer: Stack, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        if not self._is_open:
            return layer.below.run_graph(graph, inputs)
        from unified._autodiff.compiled import record_call  # here, for a quick start

        return record_call(self._recording, layer.below, graph, inputs)

    def _note_variable(self, variable: Any, handle: TensorHandle) -> None:
        if self._watches(variable):
            self._recording.watch_tensor(variable, handle)

    def _watches(self, variable: Any) -> bool:
        recording = self._recording
        if not self._watches_variables or not self._is_open or recording.is_paused():
            return False
        is_asked_for = variable.trainable or recording.watched_values(variable)
        return bool(is_asked_for) and variable.dtype in DIFFERENTIABLE

    def _follows(self, tensor: Tensor | None, handle: TensorHandle) -> bool | None:
        recording = self._recording
        is_followed = handle.serial_number in recording.followed
        if is_followed and self._is_open and not recording.is_paused():
            return True
        return (tensor is not None and tensor._is_variable and self._watches(tensor)) or None


def _is_control(op: Definition | None) -> bool:
    """Tell whether `control.py` records an op: each of its outputs has its own dependencies."""
    return op is not None and (op.runs_subgraphs or op is BARRIER)


def recorded(
    recording: Recording, fn: Callable[..., Result], /, *args: Any, **kwargs: Any
) -> Result:
    """Call `fn` under a tape of its own, which does not watch variables unasked."""
    context = TapeContext.__new__(TapeContext)
    context._recording, context._watches_variables = recording, False
    stack = active_stack()
    try:
        return stack.transformed(context, partial(fn, *args, **kwargs))
    finally:
        context._is_open = False  # asyncio tasks that began in the call still have it
        context._note_registry(stack)


def gradients_of(
    registry: GradientRegistry,
    fn: Callable[[Sequence[Tensor]], Sequence[Tensor]],
    inputs: Sequence[Tensor],
    sources: Collection[int],
    cotangents: Mapping[int, Tensor],
) -> dict[int, Tensor]:
    """Run `fn`, and return the gradients of some inputs given those of some outputs."""
    recording = Recording(registry)
    given = [copy(x) if index in sources else x for index, x in enumerate(inputs)]
    serials = [given[index]._handle.serial_number for index in sources]
    for index in sources:
        recording.watch(given[index]._handle)
    targets = [Recorded.of(x._handle) for x in recorded(recording, fn, given)]
    found = pull_back(recording, [(targets[i], g) for i, g in cotangents.items()], serials)
    return {
        i: zeros_like(inputs[i]) if g is None else g for i, g in zip(sources, found, strict=True)
    }
