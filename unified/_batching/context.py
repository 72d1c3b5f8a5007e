"""The wrapper of `vmap`, under which a value may stand for a whole batch.

A lane is one row of the batch. The mapped function is written for one lane, and sees its shapes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn

from unified._autodiff.registry import gradient_registry
from unified._errors import TraceError
from unified._graph.tracing import Flat, derived, replayed
from unified._interface.context import (
    Device,
    Handles,
    Operation,
    OperationFrom,
    TensorHandle,
    next_serial_number,
)
from unified._interface.definitions import DEFINITIONS, Definition
from unified._interface.ownership import may_consume, withholding
from unified._interface.spec import ValueSpec, describe
from unified._interface.stack import Stack, active_stack
from unified._interface.wrapper import WrapperContext
from unified._ops.manipulation import broadcast_to
from unified._support.source import at
from unified._tensor.access import read
from unified._tensor.composition import Composition
from unified._tensor.dispatch import apply_many
from unified._tensor.tensor import Tensor, box
from unified._tensor.updates import consuming

if TYPE_CHECKING:
    from unified._interface.graph import Graph


class Value(NamedTuple):
    """A tensor as the contexts below see it. If it is batched, its first axis is the batch."""

    tensor: Tensor
    is_batched: bool

    @property
    def ndim(self) -> int:
        """The number of axes that the mapped function sees."""
        return self.tensor.ndim - self.is_batched


class Call(NamedTuple):
    """An op with a batched input, as its batching rule sees it."""

    op: Definition
    inputs: list[Value]
    attrs: Mapping[str, Any]
    batch: Batch

    def whole(self) -> list[Tensor]:
        """Return the inputs, all with the batch axis."""
        return list(map(self.batch.spread, self.inputs))

    def run(self, *inputs: Tensor, **changed: Any) -> list[Tensor]:
        """Run the op on other inputs, and with some other attributes."""
        return apply_many(self.op, *inputs, **{**self.attrs, **changed})


# A batching rule. It runs below the wrapper, and returns the outputs. A plain tensor counts as
# batched.
Rule = Callable[[Call], Sequence[Tensor | Value]]


class BatchHandle(TensorHandle):
    """A batch, as the mapped function sees it: with the shape of `whole` less the first axis."""

    __slots__ = ("shape", "dtype", "context", "whole")

    def __init__(self, batch: Batch, whole: Tensor) -> None:
        self.shape, self.dtype = whole.shape[1:], whole.dtype
        self.context, self.whole = batch, whole

    @property
    def device(self) -> Device:  # type: ignore[override]
        return self.whole.device

    @property
    def native(self) -> NoReturn:
        self.numpy()

    def numpy(self) -> NoReturn:
        if self.context._is_within(active_stack()):
            advice = "so it has no one value. Choose with un.where or un.cond, or return it."
        else:
            advice = "and is used after that call has ended. Return it from the mapped function."
        raise TraceError(f"a tensor ({describe(self)}) stands for a batch of vmap, {advice}{at()}")


class Batch(WrapperContext):
    """Runs each op that has a batched input once for the whole batch, by the rule for that op."""

    is_trusted: ClassVar[bool] = True

    def __init__(self, size: Any, rule_for: Callable[[Definition], Rule | None]) -> None:
        super().__init__()
        self.name = active_stack().backend.name  # which is where its values are
        self.size = size
        self.rule_for = rule_for
        self._started = next_serial_number()
        self.is_open = False

    def lanes(self, value: Value) -> Tensor:
        """Return a value as the mapped function sees it."""
        handle = read(value.tensor, active_stack())
        return box(BatchHandle(self, box(handle)) if value.is_batched else handle)

    def value(self, handle: TensorHandle) -> Value:
        """Return a handle as the contexts below see it."""
        if isinstance(handle, BatchHandle) and handle.context is self:
            return Value(handle.whole, True)
        return Value(box(handle), False)

    def spread(self, value: Value) -> Tensor:
        """Return a value with the batch axis, repeating it if it has none."""
        x = value.tensor
        return x if value.is_batched else broadcast_to(x, (self.size, *x.shape))

    def call(self, fn: Flat, inputs: Sequence[Value]) -> list[Value]:
        """Call `fn` with this wrapper on top of the active contexts."""
        layer = active_stack().pushed(self)
        was_open, self.is_open = self.is_open, True
        try:
            outputs = layer.call(fn, list(map(self.lanes, inputs)))
        finally:
            self.is_open = was_open
        return [self.value(layer.call(read, x, layer)) for x in outputs]

    def replay(self, graph: Graph, inputs: Sequence[Value]) -> list[Value]:
        """Run a graph on batches of this size, in whichever trace is active."""
        return Batch(self.size, self.rule_for).call(partial(replayed, graph), inputs)

    def _is_within(self, stack: Stack) -> bool:
        return stack.find(self) is not None

    def _admit(self, replaced: TensorHandle) -> None:
        if replaced.serial_number < self._started:
            raise TraceError(
                f"vmap: a tensor from outside the mapped function ({describe(replaced)}) cannot be "
                f"updated in place with a batch of values. Return them, or update a copy.{at()}"
            )

    def _operation_over(self, below: Stack, name: str) -> Operation:
        return OperationFrom(name, partial(self._run_op, name, below, below.operation(name)))

    def _run_op(
        self, name: str, below: Stack, parent: Operation, inputs: Handles, attrs: dict[str, Any]
    ) -> Handles:
        if not any(handle.context is self for handle in inputs):
            return parent.execute(*inputs, **attrs)
        op = DEFINITIONS[name]
        rule = self.rule_for(op)
        if rule is None:
            assert isinstance(op, Composition)
            return op._expand(below.pushed(self), inputs, attrs)
        call = Call(op, list(map(self.value, inputs)), attrs, self)
        if op.updates_first and may_consume(inputs[0]) and call.inputs[0].is_batched:
            outputs = below.call(consuming, [call.inputs[0].tensor], rule, call)
        else:
            outputs = below.call(withholding, rule, call)
        values = [x if type(x) is Value else Value(x, True) for x in outputs]
        return tuple([BatchHandle(self, x) if flag else x._handle for x, flag in values])

    def _run_graph(self, layer: Stack, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        below, values = layer.below, list(map(self.value, inputs))
        flags = tuple([value.is_batched for value in values])
        if not any(flags):
            return below.run_graph(graph, inputs)
        key = (Batch, self.size, flags, gradient_registry._version)
        batched, is_batched = graph.cached(key, partial(self._batched, graph, flags))
        outputs = below.run_graph(batched, [read(value.tensor, below) for value in values])
        pairs = zip(outputs, is_batched, strict=True)
        return tuple([BatchHandle(self, box(x)) if flag else x for x, flag in pairs])

    def _batched(self, graph: Graph, flags: Sequence[bool]) -> tuple[Graph, list[bool]]:
        is_batched: list[bool] = []

        def mapped(inputs: Sequence[Tensor]) -> list[Tensor]:
            outputs = self.replay(graph, list(map(Value, inputs, flags)))
            is_batched.extend(x.is_batched for x in outputs)
            return [x.tensor for x in outputs]

        specs = [
            ValueSpec((self.size,) * flag + x.shape, x.dtype, x.name)
            for x, flag in zip(graph.inputs, flags, strict=True)
        ]
        return derived(graph.name, mapped, specs).graph, is_batched
