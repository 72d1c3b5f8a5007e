"""Wrappers: contexts that intercept ops on their way to a backend, as tapes and `vmap` do."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, ClassVar, Self

import unified._upward as upward
from unified._errors import ArgumentError, UnsupportedOpError
from unified._interface.context import (
    Context,
    Device,
    Handles,
    Operation,
    OperationFrom,
    TensorHandle,
    next_serial_number,
)
from unified._interface.definitions import DEFINITIONS
from unified._interface.guard import all_new
from unified._interface.ownership import withholding
from unified._interface.replay import replay
from unified._interface.stack import Stack, active_stack, close_block, open_block, root_stack

if TYPE_CHECKING:
    from unified._interface.graph import Graph


def _of_backend(name: str) -> Any:
    """Return a method or a property that passes on to the backend under a wrapper."""

    def member(wrapper: WrapperContext) -> Any:
        return getattr(wrapper._layer().backend, name)

    if not callable(vars(Context)[name]):
        return property(member)
    return wraps(vars(Context)[name], updated=())(lambda self, *a, **k: member(self)(*a, **k))


class WrapperContext(Context):
    """The base of interceptors: override `wrap`, and stack one with `with wrapper:`.

    Ops that a wrapped operation runs itself go to the contexts below the wrapper. A compiled
    function reaches it op by op, unless it overrides `compile`.
    """

    __module__ = "unified"

    name = "wrapper"
    _is_tape: ClassVar[bool] = False
    _wants_sources: ClassVar[bool] = False
    _builder: upward.Trace | None = None  # the graph to which it adds nodes, if any
    _parent: Context | None = None

    def __init__(self, parent: Context | None = None) -> None:
        if parent is not None and not isinstance(parent, Context):
            raise ArgumentError(
                f"{type(self).__name__}: expected a Context or None as the parent; got "
                f"{parent!r}. un.get_backend(name) gives the context for a name."
            )
        self._parent = parent

    @property
    def parent(self) -> Context:
        """The context given at construction, or else whatever is below this one now."""
        return self._layer().below.top if self._parent is None else self._parent

    @parent.setter
    def parent(self, parent: Context | None) -> None:
        self._parent = parent

    def wrap(self, operation: Operation) -> Operation:
        """Return an operation to run in place of the parent's. By default, that one itself."""
        return operation

    def operation(self, name: str) -> Operation:
        """Return the wrapped operation, for use without a `with` block."""
        library = self._layer().below.backend._functions
        if library is not None and (call := library._operation(name, self._layer())):
            return call
        self._layer().below.operation(name)  # an unknown name fails here, not when it runs
        return self.wrap(OperationFrom(name, partial(self._run_below, name)))

    handle = _of_backend("handle")
    from_native = _of_backend("from_native")
    from_dlpack = _of_backend("from_dlpack")
    transfer = _of_backend("transfer")
    profile = _of_backend("profile")
    synchronize = _of_backend("synchronize")
    devices = _of_backend("devices")
    dtypes = _of_backend("dtypes")
    known_differences = _of_backend("known_differences")
    functions = _of_backend("functions")
    resources = _of_backend("resources")

    def __enter__(self) -> Self:
        open_block(self, stacked(active_stack(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        close_block(self)

    def _layer(self) -> Stack:
        """Return the stack with this wrapper on top, whether or not it has been entered."""
        stack = active_stack()
        layer = stack.find(self)
        if layer is None:
            layer = (stack if self._parent is None else stack_of(self._parent)).pushed(self)
        return layer

    def _run_below(self, name: str, inputs: Handles, attrs: Mapping[str, Any]) -> Handles:
        """Run the op of whatever is below this wrapper at this moment."""
        below = self._layer().below
        return below.operation(name).execute(*map(below.adopt, inputs), **attrs)

    def _allows_plans(self) -> bool:
        """Tell whether calls under this wrapper may follow plans, which skip ops on constants."""
        return False

    def _device_on(self, backend: Context) -> Device | None:
        """Return the device on which this wrapper has tensors made, if it chooses one."""
        return None

    def _note_gradients(self, handles: Iterable[TensorHandle]) -> None:
        """See the results of a backward pass. For this, a wrapper must set `_wants_sources`."""

    def _follows(self, tensor: upward.namespace.Tensor | None, handle: TensorHandle) -> bool | None:
        """Tell whether a derivative flows through `tensor`; None asks the wrappers below."""
        return None

    def _operation_over(self, below: Stack, name: str) -> Operation:
        """Return this wrapper's operation for a stack that has `below` under it."""
        inner = below.operation(name)
        definition = DEFINITIONS.get(name)
        if definition and definition.runs_subgraphs and not self.is_trusted and _has_values(below):
            return definition._interpreted(below.pushed(self))  # so that it sees the ops inside
        if type(self).operation is WrapperContext.operation:
            outer = self.wrap(inner)
        else:
            try:
                outer = below.call(self.operation, name)
            except UnsupportedOpError:  # the backend lacks the op, and `inner` is the fallback
                outer = inner
        if outer is inner:
            return outer
        if not self.is_trusted:
            outer = OperationFrom(name, partial(_run_users, below, outer.execute))
        # The wrapper may keep the input of an update, or read it afterwards.
        return without_consuming(outer) if definition and definition.updates_first else outer

    def _run_graph(self, layer: Stack, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        """Run a graph on `layer`, the stack that has this wrapper on top."""
        if type(self).compile is Context.compile:
            return replay(graph, layer, inputs)
        if graph not in layer.operations:
            layer.operations[graph] = layer.below.call(self.compile, graph)
        return _run_users(layer.below, layer.operations[graph], inputs, {})


def without_consuming(operation: Operation) -> Operation:
    """Return an operation that runs another, and does not let it write over an input."""
    return OperationFrom(
        operation.name,
        lambda inputs, attrs: withholding(partial(operation.execute, *inputs, **attrs)),
    )


def _run_users(
    below: Stack, run: Callable[..., Any], inputs: Sequence[TensorHandle], attrs: Mapping[str, Any]
) -> Handles:
    """Run a user's code with only the contexts below it active, so that it cannot recurse.

    Its results become new handles, since an old one would mislead a tape.
    """
    mark = next_serial_number()
    outputs = below.call(run, *inputs, **attrs)
    return all_new(outputs, mark, lambda handle: below.operation("identity").execute(handle)[0])


def _has_values(stack: Stack) -> bool:
    """Tell whether every handle on a stack is one of the backend's own, with values to read."""
    if stack.is_building or stack.wrapper is None:
        return not stack.is_building
    return not stack.wrapper._is_within(stack) and _has_values(stack.below)


def stack_of(context: Context) -> Stack:
    """Return the stack that has `context` on top."""
    return context._layer() if isinstance(context, WrapperContext) else root_stack(context)


def stacked(stack: Stack, context: Context) -> Stack:
    """Return what `stack` becomes inside `with backend(context):`."""
    if not isinstance(context, WrapperContext):
        return stack.moved_to(context)
    if context._parent is not None:
        stack = stacked(stack, context._parent)
    return stack if stack.find(context) else stack.pushed(context)
