"""The stack of contexts: one backend, and the wrappers on top of it.

The stack lives in frames rather than in the contexts, so one wrapper can be on several stacks at
once, and a nested `backend()` can move all wrappers to another backend without touching them.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar, cast

from unified._interface import guard
from unified._interface.context import (
    Context,
    Device,
    Handles,
    Operation,
    TensorHandle,
    next_serial,
)
from unified._interface.dtypes import Array
from unified._interface.plugins import default_backend

if TYPE_CHECKING:
    from unified._autodiff.tape_context import TapeContext
    from unified._graph.capture import CapturingTrace
    from unified._graph.graph import Graph
    from unified._interface.wrapper import WrapperContext

Result = TypeVar("Result")


class Frame:
    """A backend under zero or more wrappers, with the operations prepared for that stack."""

    __slots__ = (
        "backend", "wrapper", "below", "tapes", "trace", "operations", "scalars", "home", "device",
        "_root",
    )  # fmt: skip

    def __init__(self, backend: Context) -> None:
        self.backend = backend
        self.wrapper: WrapperContext | None = None
        self.below: Frame | None = None
        self.tapes: tuple[TapeContext, ...] = ()
        self.trace: CapturingTrace | None = None
        self.operations: dict[Hashable, Any] = {}  # by name, and executables by graph
        self.scalars: dict[Hashable, TensorHandle] = {}
        # The context that the backend's handles name: another one, if the backend delegates.
        self.home = backend if backend._built_in else guard.validate(backend)
        self.device: Device | None = None  # where tensors are made, if not on the default one
        self._root: Frame | None = None

    def pushed(self, wrapper: WrapperContext) -> Frame:
        """Return this stack with `wrapper` on top."""
        frame = object.__new__(Frame)
        frame.backend, frame.home, frame._root = self.backend, self.home, self.root
        frame.wrapper, frame.below = wrapper, self
        frame.tapes = (
            (*self.tapes, cast("TapeContext", wrapper)) if wrapper._is_tape else self.tapes
        )
        frame.trace, frame.scalars, frame.operations = self.trace, self.scalars, {}
        frame.device = wrapper._device_on(self.backend) or self.device
        return frame

    def moved_to(self, backend: Context) -> Frame:
        """Return the same wrappers on another backend. A trace goes on, whatever the backend."""
        if backend is self.backend or self.trace is not None:
            return self
        if self.below is None or self.wrapper is None:
            return root_frame(backend)
        return self.below.moved_to(backend).pushed(self.wrapper)

    def find(self, wrapper: WrapperContext) -> Frame | None:
        """Return the part of this stack that has `wrapper` on top, if there is one."""
        frame: Frame | None = self
        while frame is not None and frame.wrapper is not wrapper:
            frame = frame.below
        return frame

    @property
    def root(self) -> Frame:
        """The backend alone."""
        return self._root or self

    @property
    def is_building(self) -> bool:
        """Whether ops may become the nodes of a graph, so that values cannot be counted on."""
        return self.trace is not None or self.backend._sketch is not None

    @property
    def has_values(self) -> bool:
        """Whether every handle here is one of the backend's own, with values to read."""
        if self.wrapper is None or self.below is None:
            return not self.is_building
        return not self.wrapper._is_within(self) and self.below.has_values

    @property
    def wants_sources(self) -> bool:
        """Whether anything here asks for the user's line of each op, which is slow to find."""
        if self.wrapper is None or self.below is None:
            return self.is_building
        return self.wrapper._wants_sources or self.below.wants_sources

    @property
    def top(self) -> Context:
        """The context that sees an op first."""
        return self.backend if self.wrapper is None else self.wrapper

    def note_gradients(self, handles: Collection[TensorHandle]) -> None:
        """Show each wrapper the results of a backward pass."""
        if self.wrapper is not None and self.below is not None:
            self.wrapper._note_gradients(handles)
            self.below.note_gradients(handles)

    def operation(self, name: str) -> Operation:
        """Return the operation that takes `name` through every wrapper to the backend."""
        operation: Operation | None = self.operations.get(name)
        if operation is None:
            library = self.backend._functions
            if library is not None and (call := library._operation(name, self)):
                return call
            if self.wrapper is not None and self.below is not None:
                operation = self.wrapper._operation_over(self.below, name)
            elif self.backend._built_in:
                operation = self.backend.operation(name)
            else:
                operation = guard.operation(self.backend, name)
            self.operations[name] = operation
        return operation

    def run_graph(self, graph: Graph, inputs: Sequence[TensorHandle]) -> Handles:
        """Run a graph as compiled by the top context. A trace takes in its nodes."""
        if self.trace is not None or self.backend._sketch is not None:
            return graph._replay(self, inputs)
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
        if backend._built_in:
            return backend._take(array)
        guard.check_dtype(backend, array.dtype)
        mark = next_serial()
        return guard.renewed(backend._take(array), mark)

    def adopt(self, handle: TensorHandle) -> TensorHandle:
        """Return the value of `handle` on this backend, copying it at most once."""
        if handle.context is self.home or handle.context is self.backend:
            return handle
        if handle.context._is_within(self):
            return handle
        if self.trace is not None:
            return self.constant(handle.numpy())
        copies: dict[Frame, TensorHandle] = getattr(handle, "_copies", {})
        adopted = copies.get(self.root)
        if adopted is None:
            adopted = copies[self.root] = self.root.constant(handle.numpy())
            object.__setattr__(adopted, "_serial", handle._serial)
            object.__setattr__(handle, "_copies", copies)
        return adopted

    def call(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
        """Call `fn` with this as the active stack."""
        token = _active.set(self)
        try:
            return fn(*args, **kwargs)
        finally:
            _active.reset(token)


def root_frame(backend: Context) -> Frame:
    """Return the stack that is `backend` alone."""
    root = backend._root
    if root is None or root.backend is not backend:  # the latter in a copy of a context
        root = vars(backend)["_root"] = Frame(backend)
    return root


_active: ContextVar[Frame | None] = ContextVar("unified.frame", default=None)

# The open `with` blocks, innermost first: who opened each, and the stack to go back to.
_Scope = tuple[object, Frame | None, Any]
_scopes: ContextVar[_Scope | None] = ContextVar("unified.scopes", default=None)

_default: Frame | None = None

# For the hottest paths, which spell out `active_frame` to save a call.
entered_frame = _active.get


def active_frame() -> Frame:
    """Return the stack of this thread or task."""
    return _active.get() or _default or default_frame()


def default_frame() -> Frame:
    """Return the stack outside any `with` block."""
    return _default or set_default_frame(default_backend())


def set_default_frame(backend: Context) -> Frame:
    """Make `backend` the one that runs ops outside any `with` block."""
    global _default
    _default = root_frame(backend)
    return _default


def is_entered(backend: Context) -> bool:
    """Tell whether a `with` block that is still open, or the default, has chosen `backend`."""
    frames, scope = [_active.get()], _scopes.get()
    while scope is not None:
        frames.append(scope[1])
        scope = scope[2]
    return any(frame is not None and frame.backend is backend for frame in (*frames, _default))


def open_scope(owner: object, frame: Frame) -> None:
    """Make `frame` active until `close_scope(owner)`."""
    _scopes.set((owner, _active.get(), _scopes.get()))
    _active.set(frame)


def close_scope(owner: object) -> None:
    """Go back to the stack from before `open_scope(owner)`, closing any scope left open since."""
    scope = _scopes.get()
    while scope is not None and scope[0] is not owner:
        scope = scope[2]
    if scope is not None:
        _active.set(scope[1])
        _scopes.set(scope[2])
