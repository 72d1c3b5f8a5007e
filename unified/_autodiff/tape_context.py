"""The wrapper that records ops onto a tape."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from unified._autodiff import markers  # noqa: F401  # it gives the markers their rules
from unified._autodiff.pullback import Recorded, pull_back
from unified._autodiff.recording import Recording, SparseBackward
from unified._autodiff.registry import (
    Backward,
    ForwardOperation,
    GradientRegistry,
    Rule,
    not_differentiable,
)
from unified._errors import ArgumentError, GradientError
from unified._interface.annotations import GRADIENT_OF, annotated, annotation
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
from unified._primitives.markers import BARRIER, label_of
from unified._support.source import as_rule_of, is_ours, user_source
from unified._tensor.composition import Composition
from unified._tensor.dispatch import copy
from unified._tensor.tensor import Tensor

if TYPE_CHECKING:
    from unified._autodiff.tape import GradientTape
    from unified._interface.graph import Graph

Result = TypeVar("Result")

_new = object.__new__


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

    def _note_registry(self, stack: Stack) -> None:
        if stack.trace is not None:  # so that changing a rule retraces
            registry = self._recording.registry
            stack.trace.consulted[registry] = registry._version

    def _operation_over(self, below: Stack, name: str) -> Operation:
        op = DEFINITIONS.get(name)
        if type(self) is not TapeContext and not _is_control(op):  # a subclass may override `wrap`
            return super()._operation_over(below, name)
        parent = below.operations.get(name) or below.operation(name)
        recorded = self._recorded(parent, op, below.wants_sources)
        if op and op.updates_first and not is_ours(self._recording.registry._rule_of(name)):
            return without_consuming(recorded)  # the rule may keep the old value
        return recorded

    def _recorded(
        self, parent: Operation, op: Definition | None, locates: bool = False
    ) -> Operation:
        if op is None or not (op.is_marker or op.runs_subgraphs):
            rules = self._recording.registry._table_for(parent.name)
        elif _is_control(op):
            return OperationFrom(parent.name, partial(self._run_control, parent))
        else:
            assert op._own_gradient is not None
            rules = {op.name: op._own_gradient}
        return _TapeOperation(self, parent, rules, locates)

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


class _TapeOperation(Operation):
    __slots__ = ("name", "_context", "_recording", "_rules", "_parent", "_locates")

    def __init__(
        self, context: TapeContext, parent: Operation, rules: Mapping[str, Rule], locates: bool
    ) -> None:
        self.name = parent.name
        self._context = context
        self._recording = context._recording
        self._rules = rules
        self._parent = parent
        self._locates = locates

    def execute(self, /, *inputs: TensorHandle, **attrs: Any) -> Handles:
        recording, name = self._recording, self.name
        followed = recording.followed
        serials: Sequence[int]
        if len(inputs) == 2:  # for so few, a comprehension costs three times as much
            a, b = inputs[0].serial_number, inputs[1].serial_number
            serials = (a if a in followed else 0, b if b in followed else 0)
            is_followed = serials[0] or serials[1]
        elif len(inputs) == 1:
            serials = (inputs[0].serial_number,)
            is_followed = serials[0] in followed
        else:
            serials = recording.followed_among(inputs)
            is_followed = any(serials)
        is_paused = recording.is_spent or (recording.pauses and recording.is_paused())
        if not is_followed or is_paused or not self._context._is_open:
            return self._parent.execute(*inputs, **attrs)

        rule = self._rules.get(name)
        if rule is None and isinstance(definition := DEFINITIONS.get(name), Composition):
            return definition._expand(self._context._layer(), inputs, attrs)
        outputs = self._parent.execute(*inputs, **attrs) if attrs else self._parent.execute(*inputs)
        if rule is not_differentiable:
            return outputs
        backward = None
        if rule is not None:
            op = _new(ForwardOperation)
            op.name = name
            op.attrs = attrs
            op._inputs = inputs
            op._outputs = outputs
            op._followed = serials
            backward = _located(rule, op) if self._locates else rule(op)
            if not callable(backward):
                raise GradientError(
                    f"{name}: its gradient rule must return a backward function; got {backward!r}."
                )
        recording.add(name, backward, serials, outputs)
        return outputs


def _located(rule: Rule, op: ForwardOperation) -> Backward:
    """Apply a rule so that the ops of its backward pass have the user's line of the forward op."""
    source, label = user_source(), label_of(op.name, op.attrs)
    origin = annotation(GRADIENT_OF) or label  # at higher orders, the op that the user called
    is_users = not is_ours(rule)
    backward: Backward = as_rule_of(label, source, is_users, rule, op)

    def located(fn: Callable[..., Any], *gradients: Tensor) -> Any:
        with annotated((GRADIENT_OF, origin)):
            return as_rule_of(label, source, is_users, fn, *gradients)

    if type(backward) is SparseBackward:
        return SparseBackward(
            partial(located, backward.whole), partial(located, backward.add), len(op._inputs)
        )
    return partial(located, backward) if callable(backward) else backward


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
