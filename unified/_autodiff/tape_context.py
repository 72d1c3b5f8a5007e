"""The wrapper that records ops onto a tape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from unified._autodiff import control
from unified._autodiff.compiled import record_call
from unified._autodiff.markers import MARKER_RULES
from unified._autodiff.recording import Recording
from unified._autodiff.registry import Backward, ForwardOperation, Rule, not_differentiable
from unified._errors import DTypeError, GradientError
from unified._interface.annotations import GRADIENT_OF, annotated
from unified._interface.context import Context, Executable, Handles, Operation, TensorHandle
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.frames import Frame, active_frame
from unified._interface.wrapper import WrapperContext
from unified._primitives.markers import label_of
from unified._support.source import on_behalf_of, user_source
from unified._tensor.composition import Composition
from unified._tensor.tensor import Tensor

if TYPE_CHECKING:
    from unified._autodiff.tape import GradientTape
    from unified._graph.graph import Graph

_new = object.__new__


class TapeContext(WrapperContext):
    """Runs its parent's ops, and records on `tape` those that have a followed input."""

    __module__ = "unified"

    name = "tape"
    _built_in: ClassVar[bool] = True
    _is_tape: ClassVar[bool] = True
    _is_open = True
    _watches_variables = True

    def __init__(self, tape: GradientTape, parent: Context | None = None) -> None:
        super().__init__(parent)
        if not isinstance(getattr(tape, "_recording", None), Recording):
            raise DTypeError(f"TapeContext: expected a GradientTape; got {tape!r}.")
        self._recording = tape._recording

    @classmethod
    def _onto(cls, recording: Recording) -> TapeContext:
        """Return a context for a recording whose sources are all known from the start."""
        context = cls.__new__(cls)
        context._recording, context._watches_variables = recording, False
        return context

    def wrap(self, operation: Operation) -> Operation:
        """Return an operation that runs `operation` and records it."""
        if operation.name in control.RULES:
            return _ControlOperation(self, operation)
        return _TapeOperation(self, operation)

    def compile(self, graph: Graph) -> Executable:
        """Return a function that records one call, whose two passes the parent compiles."""

        def run(*inputs: TensorHandle) -> Handles:
            layer = self._layer()
            return layer.run_graph(graph, [layer.adopt(handle) for handle in inputs])

        return run

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        trace = active_frame().trace
        if trace is not None:  # the trace now holds these rules
            registry = self._recording.registry
            trace.consulted[registry] = registry._version

    def _operation_over(self, below: Frame, name: str) -> Operation:
        if name in control.RULES:
            return _ControlOperation(self, below.operation(name))
        if type(self) is not TapeContext:  # a subclass may have a `wrap` of its own
            return super()._operation_over(below, name)
        return _TapeOperation(self, below.operation(name), locates=below.wants_sources)

    def _run_graph(self, layer: Frame, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        assert layer.below is not None
        if not self._is_open:
            return layer.below.run_graph(graph, inputs)
        self._recording.registry._table()  # loading the rules changes the version
        return record_call(self._recording, TapeContext._onto, layer.below, graph, inputs)

    def _note_variable(self, variable: Any, handle: TensorHandle) -> None:
        if self._watches(variable):
            self._recording.watch_tensor(variable, handle)

    def _watches(self, variable: Any) -> bool:
        recording = self._recording
        if not self._watches_variables or not self._is_open or recording.pauses:
            return False
        is_asked_for = variable.trainable or recording.watched_values(variable)
        return bool(is_asked_for) and variable.dtype in DIFFERENTIABLE

    def _follows(self, tensor: Tensor, handle: TensorHandle) -> bool | None:
        recording = self._recording
        if self._is_open and not recording.pauses and handle._serial in recording.followed:
            return True
        return (tensor._is_variable and self._watches(tensor)) or None


class _TapeOperation(Operation):
    __slots__ = ("name", "_context", "_recording", "_rules", "_parent", "_locates")

    def __init__(self, context: TapeContext, parent: Operation, locates: bool = False) -> None:
        self.name = parent.name
        self._context = context
        self._recording = context._recording
        is_marker = self.name in MARKER_RULES
        self._rules = MARKER_RULES if is_marker else self._recording.registry._table()
        self._parent = parent
        self._locates = locates

    def execute(self, /, *inputs: TensorHandle, **attrs: Any) -> Handles:
        recording, name = self._recording, self.name
        followed = recording.followed
        serials: tuple[int, ...] = ()
        for handle in inputs:  # a comprehension costs twice as much for so few
            serials += (handle._serial if handle._serial in followed else 0,)
        if not any(serials) or recording.pauses or not self._context._is_open:
            return self._parent.execute(*inputs, **attrs)

        rule = self._rules.get(name)
        if rule is None and isinstance(definition := DEFINITIONS.get(name), Composition):
            return definition.expand(self._context._layer(), inputs, attrs)
        outputs = self._parent.execute(*inputs, **attrs) if attrs else self._parent.execute(*inputs)
        if rule is not_differentiable:
            return outputs
        backward = None
        if rule is not None:
            op = _new(ForwardOperation)
            op.name, op.attrs = name, attrs
            op._inputs, op._outputs, op._followed = inputs, outputs, serials
            backward = _located(rule, op) if self._locates else rule(op)
            if not callable(backward):
                raise GradientError(
                    f"{name}: its gradient rule must return a backward function; got {backward!r}."
                )
        recording.add(name, backward, serials, outputs)
        return outputs


class _ControlOperation(Operation):
    __slots__ = ("name", "_context", "_parent")

    def __init__(self, context: TapeContext, parent: Operation) -> None:
        self.name = parent.name
        self._context = context
        self._parent = parent

    def execute(self, /, *inputs: TensorHandle, **attrs: Any) -> Handles:
        recording = self._context._recording
        if (
            recording.pauses
            or not self._context._is_open
            or not any(recording.followed_among(inputs))
        ):
            return self._parent.execute(*inputs, **attrs)
        return control.record(recording, TapeContext._onto, self._parent, inputs, attrs)


def _located(rule: Rule, op: ForwardOperation) -> Backward:
    """Apply a rule so that the ops of its backward pass have the user's line of the forward op."""
    source, label = user_source(), label_of(op.name, op.attrs)
    backward: Backward = on_behalf_of(source, label, rule, op)

    def located(*gradients: Tensor) -> Any:
        with annotated((GRADIENT_OF, label)):
            return on_behalf_of(source, label, backward, *gradients)

    return located if callable(backward) else backward
