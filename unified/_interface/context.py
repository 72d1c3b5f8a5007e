"""The three classes that a backend implements: `TensorHandle`, `Operation` and `Context`."""

from __future__ import annotations

import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeAlias, cast

import numpy as np

import unified._upward as upward
from unified._interface.dtypes import Array, DType, all_dtypes, float32, float64
from unified._interface.resources import ResourceManager
from unified._interface.shapes import Shape

if TYPE_CHECKING:
    from unified._interface.graph import Graph
    from unified._interface.stack import Stack

Handles: TypeAlias = "tuple[TensorHandle, ...]"
Executable: TypeAlias = "Callable[..., tuple[TensorHandle, ...]]"

# Tapes know a value by its serial number: holding the handle would pin the value, and id() is
# reused. A copy on another backend is the same value, and has the same number. No value has 0.
serial_numbers = itertools.count(1)
next_serial_number = serial_numbers.__next__


class Device(NamedTuple):
    """A place where tensors live, such as `Device("cpu", 0)`."""

    kind: str
    index: int = 0  # type: ignore[assignment]  # hides tuple.index

    def __str__(self) -> str:
        return f"{self.kind}:{self.index}"


CPU = Device("cpu", 0)


class TensorHandle(ABC):
    """An immutable value held by a backend.

    A subclass provides `shape`, `dtype` (NumPy's), `context` and `native` (the backend's own
    array), as attributes or properties. `device` is the CPU unless it says otherwise.
    """

    __slots__ = ("serial_number", "_copies", "__weakref__")
    __module__ = "unified"

    shape: Shape
    dtype: DType
    context: Context
    native: Any
    device: Device = CPU

    serial_number: int
    _copies: dict[Stack, TensorHandle]  # unset until another backend adopts the value

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        handle = super().__new__(cls)
        object.__setattr__(handle, "serial_number", next_serial_number())  # it may be frozen
        return handle

    @abstractmethod
    def numpy(self) -> Array:
        """Return the value as a NumPy array, which the caller will not write to."""

    def new_alias(self) -> TensorHandle:
        """Return a handle on the same buffer with a new serial number: to tapes, a new value."""
        alias = TensorHandle.__new__(type(self))
        state = object.__getstate__(self)
        for attributes in state if isinstance(state, tuple) else (state,):
            for name, value in (attributes or {}).items():
                if name not in ("serial_number", "_copies"):
                    object.__setattr__(alias, name, value)
        return alias


class Operation(ABC):
    """One op, prepared for one context. It keeps no state, so it can run again and again."""

    __slots__ = ()
    __module__ = "unified"

    name: str

    @abstractmethod
    def execute(self, /, *inputs: TensorHandle, **attrs: Any) -> tuple[TensorHandle, ...]:
        """Run the op and return new handles, leaving the inputs as they are."""


class OperationFrom(Operation):
    """An operation that calls a function with its inputs and its attributes."""

    __slots__ = ("name", "_run")

    def __init__(self, name: str, run: Callable[[Handles, dict[str, Any]], Handles]) -> None:
        self.name = name
        self._run = run

    def execute(self, /, *inputs: TensorHandle, **attrs: Any) -> Handles:
        return self._run(inputs, attrs)


class _AllDTypes:
    """The default of `Context.dtypes`. It is lazy, because listing them all imports bfloat16."""

    def __get__(self, instance: object, owner: type | None = None) -> frozenset[DType]:
        return frozenset(all_dtypes())


class Context(ABC):
    """A backend: it turns arrays into handles, and names into operations."""

    __module__ = "unified"

    name: str
    dtypes: frozenset[DType] = cast(frozenset[DType], _AllDTypes())
    # For the conformance suite: why the backend fails "op", "op:property" or "op:property:dtype".
    known_differences: Mapping[str, str] = MappingProxyType({})

    # A trusted backend runs without the checks of `guard.py`, which saves half the time of a small
    # op. It must return new handles, raise `UnifiedError`s, and `compile` graphs that are not
    # lowered.
    is_trusted: ClassVar[bool] = False
    _is_trace: ClassVar[bool] = False
    # It computes a value when `native` is read. So an update in place reads that first, and a
    # kernel that fails leaves the old value.
    is_lazy: ClassVar[bool] = False
    compiles_in_parallel: ClassVar[bool] = False  # `compile` releases the GIL while it works
    # For a backend whose ops delete the inputs that they consume, as XLA's donation does: the size
    # from which that pays. None for any other backend.
    min_donated_bytes: ClassVar[int | None] = None
    compiles_named_sizes: ClassVar[bool] = False  # else `compile` gets a graph for each size
    _root: Stack | None = None
    _functions: upward.FunctionLibrary | None = None

    @property
    def functions(self) -> upward.FunctionLibrary:
        """The graphs that this context knows by name, and runs as ops."""
        from unified._interface.stack import root_stack  # here, to avoid a cycle

        root_stack(self)  # make sure that the stack on which its graphs run exists
        library: upward.FunctionLibrary = vars(self).setdefault(
            "_functions", upward.FunctionLibrary()
        )
        return library

    @property
    def resources(self) -> ResourceManager:
        """The objects that this context keeps by name, for stateful ops and backends."""
        own = vars(self)
        manager: ResourceManager = own.get("_resources") or own.setdefault(
            "_resources", ResourceManager()
        )
        return manager

    @abstractmethod
    def operation(self, name: str) -> Operation:
        """Return the operation called `name`, or raise `UnsupportedOpError`."""

    @abstractmethod
    def handle(self, array: Array, device: Device | None = None) -> TensorHandle:
        """Return a new handle that holds the values of a NumPy array."""

    def compile(self, graph: Graph) -> Callable[..., tuple[TensorHandle, ...]]:
        """Return a function from input handles to output handles. By default it replays."""
        return graph._replayer(self)

    def from_native(self, array: Any) -> TensorHandle:
        """Return a handle for one of this backend's own arrays. By default, through NumPy."""
        return self.handle(np.asarray(array).copy())

    def from_dlpack(self, x: Any) -> TensorHandle:
        """Return a handle for another library's array, in the same memory if that can be."""
        from unified._interface.dlpack import array_from

        return self.take_array(array_from(x))

    def transfer(self, handle: TensorHandle, device: Device) -> TensorHandle:
        """Return a new handle with the same values on a device. By default, through NumPy."""
        return self.handle(handle.numpy(), device)

    def profile(self, outdir: str | os.PathLike[str]) -> AbstractContextManager[Any]:
        """Return a block that writes the backend's own trace under a folder. By default, none."""
        return nullcontext()

    def synchronize(self) -> None:  # noqa: B027  # optional
        """Wait until all work that was started has ended. By default there is none."""

    def devices(self) -> tuple[Device, ...]:
        """Return the devices of this backend, the default one first. By default, one CPU."""
        return (CPU,)

    def take_array(self, array: Array) -> TensorHandle:
        """Return a handle for an array that nobody will change, without a copy if possible."""
        return self.handle(np.require(array, requirements=("C", "W")))

    def is_native_array(self, array: object) -> bool:
        """Tell whether `array` is an immutable array that `from_native` can take as it is."""
        return False

    def _widest_float(self) -> DType:
        """Return float64 if this backend has it, and else float32."""
        stated = next(vars(x)["dtypes"] for x in (self, *type(self).__mro__) if "dtypes" in vars(x))
        return float64 if isinstance(stated, _AllDTypes) or float64 in self.dtypes else float32

    def _is_within(self, stack: Stack) -> bool:
        """Tell whether this context's handles are valid on `stack`, as those of a `vmap` are."""
        return False

    def _admit(self, replaced: TensorHandle) -> None:  # noqa: B027  # optional
        """Raise if an update in place may not replace `replaced` by a handle of this context."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {getattr(self, 'name', '?')!r}>"
