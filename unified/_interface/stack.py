"""The stack of contexts: one backend, and the wrappers on top of it.

A `Stack` is a linked list that is kept apart from the contexts. So one wrapper can be on several
stacks at once, and a nested `backend()` can move all wrappers to another backend.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextvars import ContextVar
from functools import cache, reduce
from itertools import zip_longest
from threading import get_ident
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, cast

import unified._upward as upward
from unified._errors import GradientError
from unified._interface import guard
from unified._interface.context import (
    Context,
    Device,
    Handles,
    Operation,
    TensorHandle,
    next_serial_number,
)
from unified._interface.direct import Memo, run_operation
from unified._interface.dtypes import Array
from unified._interface.plugins import default_backend
from unified._support.source import at, is_in_generator

if TYPE_CHECKING:
    from unified._interface.graph import Graph
    from unified._interface.wrapper import WrapperContext

Result = TypeVar("Result")


class Tape(Protocol):
    """A wrapper that takes derivatives, and so must hear of each variable that is read."""

    def _note_variable(self, variable: Any, handle: TensorHandle) -> None: ...


class Stack:
    """A backend under zero or more wrappers, with the operations prepared for that stack."""

    __slots__ = (
        "backend", "wrapper", "below", "tapes", "trace", "operations", "scalars", "handle_context",
        "builder", "device", "plans", "widest_float", "_root",
    )  # fmt: skip

    def __init__(self, backend: Context) -> None:
        self.backend = backend
        self.wrapper: WrapperContext | None = None
        self.below: Stack  # the stack under `wrapper`, if there is one
        self.tapes: tuple[Tape, ...] = ()
        self.trace: upward.Trace | None = None
        # Where ops may become nodes: the trace, or the `ManualTrace` of a graph built by hand.
        self.builder: upward.Trace | None = None
        self.operations: dict[Hashable, Any] = {}  # operations by name, executables by graph
        self.scalars: dict[Hashable, TensorHandle] = {}
        # The `context` of the backend's handles: another one, if the backend delegates to that.
        self.handle_context = backend if backend.is_trusted else guard.validate(backend)
        self.device: Device | None = None  # where tensors are made, if not on the default one
        self.widest_float = backend._widest_float()
        self._root: Stack | None = None
        # For `_tensor/plans/`. None in a trace, and under a wrapper that looks at each op.
        self.plans: dict[Hashable, Any] | None = None if backend._is_trace else {}

    def pushed(self, wrapper: WrapperContext) -> Stack:
        """Return this stack with `wrapper` on top."""
        stack = Stack.__new__(Stack)
        stack.backend, stack.handle_context = self.backend, self.handle_context
        stack.wrapper, stack.below, stack._root = wrapper, self, self.root
        stack.tapes = (*self.tapes, cast(Tape, wrapper)) if wrapper._is_tape else self.tapes
        stack.trace, stack.scalars, stack.operations = self.trace, self.scalars, {}
        stack.widest_float = self.widest_float
        stack.builder = wrapper._builder or self.builder
        stack.device = wrapper._device_on(self.backend) or self.device
        stack.plans = self.plans if wrapper._allows_plans() else None
        return stack

    def moved_to(self, backend: Context) -> Stack:
        """Return the same wrappers on another backend. Inside a trace, the stack stays as it is."""
        if backend is self.backend or self.trace is not None:
            return self
        if self.wrapper is None:
            return root_stack(backend)
        return self.below.moved_to(backend).pushed(self.wrapper)

    def over(self, wrapper: WrapperContext | None, without: type | None = None) -> Stack:
        """Return this stack with `wrapper` under all others, less those of the class `without`."""
        if self.wrapper is None:
            return self if wrapper is None else self.pushed(wrapper)
        below = self.below.over(wrapper, without)
        return below if type(self.wrapper) is without else below.pushed(self.wrapper)

    def find(self, wrapper: WrapperContext) -> Stack | None:
        """Return the part of this stack that has `wrapper` on top, if there is one."""
        stack = self
        while stack.wrapper is not wrapper and stack.wrapper is not None:
            stack = stack.below
        return None if stack.wrapper is None else stack

    @property
    def root(self) -> Stack:
        """The backend alone."""
        return self._root or self

    @property
    def is_building(self) -> bool:
        """Whether ops may become the nodes of a graph, so that tensors may have no values."""
        return self.builder is not None and self.builder.is_open

    @property
    def wants_sources(self) -> bool:
        """Whether anything here asks for the user's line of each op, which is slow to find."""
        if self.is_building or self.wrapper is None:
            return self.is_building
        return self.wrapper._wants_sources or self.below.wants_sources

    @property
    def top(self) -> Context:
        """The context that sees an op first."""
        return self.backend if self.wrapper is None else self.wrapper

    def note_gradients(self, handles: Collection[TensorHandle]) -> None:
        """Show each wrapper the results of a backward pass."""
        if self.wrapper is not None:
            self.wrapper._note_gradients(handles)
            self.below.note_gradients(handles)

    def operation(self, name: str) -> Operation:
        """Return the operation that takes `name` through every wrapper to the backend."""
        operation: Operation | None = self.operations.get(name)
        if operation is None:
            library = self.backend._functions
            if library is not None and (call := library._operation(name, self)):
                return call
            if self.wrapper is not None:
                operation = self.wrapper._operation_over(self.below, name)
            else:
                operation = guard.operation(self.backend, name)
            self.operations[name] = operation
        return operation

    def run_op(
        self, name: str, inputs: Handles, attrs: dict[str, Any], memo: Memo | None
    ) -> Handles:
        """Take inputs that have been checked through every wrapper to the backend."""
        operation = self.operations.get(name)
        if operation is None:
            operation = self.operation(name)
        return run_operation(operation, inputs, attrs, memo)

    def run_graph(self, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        """Run a graph as compiled by the top context. In a trace, its nodes are inlined."""
        if self.builder is not None and self.builder.is_open:
            return graph._replayed(self, inputs)
        if running_transforms and (foreign := foreign_transforms(inputs)):
            return joined(foreign, lambda: active_stack().run_graph(graph, inputs))
        if self.wrapper is not None:
            return self.wrapper._run_graph(self, graph, inputs)
        executable = graph._derived.get(self)
        if executable is None:
            executable = graph._derived.put(self, graph._executable(self))
        outputs: Handles = executable(*inputs)
        return outputs

    def constant(self, array: Array) -> TensorHandle:
        """Return a new handle for an array that nobody will change."""
        backend = self.backend
        if self.device is not None:
            return backend.transfer(self.root.constant(array), self.device)
        if backend.is_trusted:
            return backend.take_array(array)
        guard.check_dtype(backend, array.dtype)
        mark = next_serial_number()
        return guard.renewed(backend.take_array(array), mark)

    def adopt(self, handle: TensorHandle) -> TensorHandle:
        """Return the value of `handle` on this backend, copying it at most once."""
        if handle.context is self.handle_context or handle.context is self.backend:
            return handle
        if handle.context._is_within(self):
            return handle
        if self.trace is not None:
            return self.constant(handle.numpy())
        copies: dict[Stack, TensorHandle] = getattr(handle, "_copies", None) or {}
        adopted = copies.get(self.root)
        if adopted is None:
            adopted = copies[self.root] = self.root.constant(handle.numpy())
            object.__setattr__(adopted, "serial_number", handle.serial_number)
            object.__setattr__(handle, "_copies", copies)
        return adopted

    def call(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
        """Call `fn` with this as the active stack."""
        before, blocks = _active.get(), _blocks.get()
        try:
            _active.set(self)
            return fn(*args, **kwargs)
        finally:
            _active.set(before)
            if _blocks.get() is not blocks:  # a generator has left a block open, or has ended one
                pairs = zip_longest(blocks, _blocks.get()[: len(blocks)], fillvalue=_ENDED)
                _leave_ended(
                    [x if x.owner is y.owner else x._replace(owner=None) for x, y in pairs]
                )

    def transformed(self, wrapper: WrapperContext, fn: Callable[[], Result]) -> Result:
        """Call `fn` under the wrapper of a transform, such as `grad`. Other threads join that."""
        key = id(wrapper)
        try:
            running_transforms[key] = wrapper, get_ident()
            return _within([wrapper], self.pushed(wrapper), fn)
        finally:
            running_transforms.pop(key, None)


def foreign_transforms(handles: Iterable[TensorHandle]) -> list[WrapperContext]:
    """Return the running transforms of each other thread on which one follows a handle."""
    own = _own_transforms.get()
    if len(running_transforms) <= len(own):
        return []
    foreign = [x for key, x in running_transforms.copy().items() if key not in own]
    threads = {thread for y in handles for x, thread in foreign if x._follows(None, y)}
    return [x for x, thread in foreign if thread in threads]


def joined(foreign: Sequence[WrapperContext], fn: Callable[[], Result]) -> Result:
    """Call `fn` with the transforms of other threads under the wrappers of this one."""
    stack = active_stack()
    if stack.tapes:
        raise GradientError(
            "a transform on another thread is following this tensor, and cannot see into the "
            f"derivative that this thread takes. Take both on one thread.{at()}"
        )
    return _within(foreign, reduce(Stack.over, foreign[::-1], stack), fn)


def _within(transforms: Sequence[WrapperContext], stack: Stack, fn: Callable[[], Result]) -> Result:
    before = _own_transforms.get()
    try:
        _own_transforms.set((*before, *map(id, transforms)))
        return stack.call(fn)
    finally:
        _own_transforms.set(before)


def root_stack(backend: Context) -> Stack:
    """Return the stack that is `backend` alone."""
    root = backend._root
    if root is None or root.backend is not backend:  # a copied context has the original's
        root = vars(backend)["_root"] = Stack(backend)
    return root


class _Block(NamedTuple):
    """A `with` block. One that ends out of turn loses its owner, and is left with the next one."""

    owner: object
    outer: Stack | None
    inner: Stack | None


_ENDED = _Block(None, None, None)
# The wrappers of the transforms that are calling a function, with their threads, the oldest first.
running_transforms: dict[int, tuple[WrapperContext, int]] = {}
_running = running_transforms  # the same, for compiled code to read in C
# The ids of those that this thread or task is inside.
_own_transforms: ContextVar[tuple[int, ...]] = ContextVar("unified.transforms", default=())
_active: ContextVar[Stack | None] = ContextVar("unified.stack", default=None)

_blocks: ContextVar[tuple[_Block, ...]] = ContextVar("unified.blocks", default=())  # innermost last
_default: Stack | None = None

_entered_stack = _active.get


def active_stack() -> Stack:
    """Return the stack of this thread or task."""
    stack = _entered_stack()
    return default_stack() if stack is None else stack


def others_are_transforming() -> bool:
    """Tell whether a transform is running that this thread or task is not inside."""
    return len(_running) > 0 and len(_running) > len(_own_transforms.get())


def default_stack() -> Stack:
    """Return the stack outside any `with` block."""
    return set_default_stack(default_backend()) if _default is None else _default


def set_default_stack(backend: Context) -> Stack:
    """Make `backend` the one that runs ops outside any `with` block."""
    global _default
    active, old, new = _active.get(), _default, root_stack(backend)
    _default = new
    if active and active.wrapper and active.wrapper._builder and not _blocks.get():
        _active.set(active if old is new else None)  # a graph that was never finalized
    return new


def change_open_stacks(backend: Context, change: Callable[[Stack], Stack]) -> None:
    """Change the active stack, and those that `with` blocks will go back to, if on `backend`."""

    def changed(stack: Stack | None, is_outermost: bool) -> Stack | None:
        present = stack or default_stack()
        if present.backend is not backend:
            return stack
        new = change(present)
        return None if new is _default and is_outermost else new  # so that it follows the default

    # A stack that is in two places must stay one object, so that blocks know their own.
    blocks, known = _blocks.get(), cache(changed)
    _active.set(known(_active.get(), not blocks))
    _blocks.set(
        tuple(
            _Block(x.owner, known(x.outer, not i), known(x.inner, False))
            for i, x in enumerate(blocks)
        )
    )


def open_block(owner: object, stack: Stack) -> None:
    """Make `stack` active until `close_block(owner)`."""
    _blocks.set((*_blocks.get(), _Block(owner, _active.get(), stack)))
    _active.set(stack)


def close_block(owner: object) -> None:
    """Go back to the stack from before `open_block(owner)`, leaving the blocks opened since.

    But a generator ends its block while its caller is in others, and those must stay.
    """
    blocks = list(_blocks.get())
    for index in reversed(range(len(blocks))):
        if blocks[index].owner is owner:
            is_last = index == len(blocks) - 1 and blocks[index].inner is _active.get()
            if is_last or not is_in_generator():
                _active.set(blocks[index].outer)
                del blocks[index:]
            else:
                blocks[index] = blocks[index]._replace(owner=None)
            _leave_ended(blocks)
            return


def _leave_ended(blocks: list[_Block]) -> None:
    while blocks and blocks[-1].owner is None and blocks[-1].inner is _active.get():
        _active.set(blocks.pop().outer)
    _blocks.set(tuple(blocks))
