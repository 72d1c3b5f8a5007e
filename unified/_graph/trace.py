"""The context that turns ops into the nodes of a graph."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NoReturn, Protocol

import numpy as np

from unified._errors import TraceError
from unified._interface.annotations import active_annotations
from unified._interface.context import Context, Device, Handles, Operation, TensorHandle
from unified._interface.definitions import DEFINITIONS, Result, definition_of
from unified._interface.devices import TRACED
from unified._interface.dtypes import Array, as_dtype, int64
from unified._interface.graph import CONSTANT, Graph, Node
from unified._interface.scopes import Names, scope
from unified._interface.spec import NamedSpec, Shaped, describe
from unified._interface.stack import root_stack
from unified._primitives.checks import CHECK_RANGE, NOT_BOUNDS, limits_in_dtype
from unified._primitives.markers import CUSTOM_GRADIENT, TO_DEVICE
from unified._primitives.sizes import SIZE, SizeOp, has_named_size
from unified._support.source import Source, at, user_source


class Versioned(Protocol):
    """Something that a trace consults, and that counts its changes."""

    _version: int


class TracedHandle(TensorHandle):
    """A value of a graph that is being built. It has a shape and a dtype, and no elements."""

    __slots__ = ("shape", "dtype", "context", "spec", "source")

    context: Trace
    device = TRACED

    def __init__(self, trace: Trace, spec: NamedSpec, source: Source) -> None:
        self.shape, self.dtype = spec.shape, spec.dtype
        self.context, self.spec, self.source = trace, spec, source

    @property
    def native(self) -> NoReturn:
        self.numpy()

    def numpy(self) -> NoReturn:
        raise TraceError(
            f"a tensor ({describe(self)}) of {self.context.label}, "
            f"made at {self.source._quoted()}, "
            f"{self.context.why_no_value()}{at()}"
        )


class Trace(Context):
    """Builds one graph. It is the backend while a function is traced, whichever will run it."""

    name = "trace"
    is_trusted: ClassVar[bool] = True
    _is_trace: ClassVar[bool] = True

    def __init__(self, label: str, *, check_bounds: bool = True) -> None:
        self.label = label
        self.is_open = True
        self.consulted: dict[Versioned, int] = {}
        self.constants: dict[str, Array] = {}
        self.stack = root_stack(self)
        self.checks_bounds = check_bounds
        self.names = Names()
        self._outer_scope = scope.get()
        self._outer_annotations = len(active_annotations.get())
        self._inputs: list[NamedSpec] = []
        self._nodes: list[Node] = []
        self._makers: dict[str, Node] = {}
        self._handles: list[weakref.ref[TracedHandle]] = []

    def operation(self, name: str) -> Operation:
        definition_of(name, self.name)
        if name == CHECK_RANGE.name and not self.checks_bounds:
            return _Clamp(self)
        return _AddNode(self, name)

    def handle(self, array: Array, device: Device | None = None) -> TensorHandle:
        return self.take_array(np.array(array, as_dtype("handle", np.asarray(array).dtype)))

    def devices(self) -> tuple[Device, ...]:
        return (TRACED,)

    def transfer(self, handle: TensorHandle, device: Device) -> TensorHandle:
        return self.operation(TO_DEVICE.name).execute(handle, device=str(device))[0]

    def take_array(self, array: Array) -> TracedHandle:
        if array.flags.writeable:  # users can reach it through the node
            array = array.view()
            array.flags.writeable = False
        (handle,) = self.add_node(CONSTANT, (), {"value": array}, [(array.shape, array.dtype)])
        self.constants[handle.spec.name] = array
        return handle

    def add_input(self, like: Shaped, name: str = "input", weak: bool = False) -> TracedHandle:
        """Add an input to the graph, after those it has."""
        spec = NamedSpec(like.shape, like.dtype, self.names.fresh(name), weak)
        self._inputs.append(spec)
        return self._new_handle(spec, user_source())

    def add_node(
        self,
        op: str,
        inputs: Sequence[TensorHandle],
        attrs: Mapping[str, Any],
        results: Sequence[Result],
    ) -> tuple[TracedHandle, ...]:
        """Append a node, and return its outputs."""
        if not self.is_open:
            raise TraceError(f"{op}: it runs in {self.label}, whose trace has ended.{at()}")
        specs = tuple([self.spec_of(handle) for handle in inputs])
        fresh = self.names.fresh
        name, source = fresh(scope.get().removeprefix(self._outer_scope) + op), user_source()
        outputs = tuple(
            NamedSpec(shape, dtype, name if len(results) == 1 else fresh(f"{name}:{index}"))
            for index, (shape, dtype) in enumerate(results)
        )
        annotations = active_annotations.get()[self._outer_annotations :]
        self._nodes.append(Node(name, op, specs, outputs, attrs, source, annotations))
        self._makers.update((spec.name, self._nodes[-1]) for spec in outputs)
        return tuple([self._new_handle(spec, source) for spec in outputs])

    def maker(self, spec: NamedSpec) -> Node | None:
        """Return the node that makes a value, or None for an input."""
        return self._makers.get(spec.name)

    def spec_of(self, handle: TensorHandle) -> NamedSpec:
        """Return the graph's value for a handle; one from a backend becomes a constant."""
        if isinstance(handle, TracedHandle) and handle.context is self:
            return handle.spec
        return self.take_array(handle.numpy()).spec

    def frozen(self, handle: TensorHandle) -> TensorHandle:
        """Return a backend's handle as a constant, and a traced one as it is."""
        return handle if isinstance(handle, TracedHandle) else self.take_array(handle.numpy())

    def surviving(self) -> dict[int, NamedSpec]:
        """Return the values whose handles something still holds, by their serial numbers."""
        self.stack.scalars.clear()
        handles = [reference() for reference in self._handles]
        return {handle.serial_number: handle.spec for handle in handles if handle is not None}

    def graph(self, outputs: Sequence[NamedSpec]) -> Graph:
        """Return the graph so far, with these outputs."""
        graph = Graph(self.label, self._inputs, self._nodes, outputs)
        if any(node.op == CUSTOM_GRADIENT.name for node in self._nodes):
            graph._closed_over = {spec.name: serial for serial, spec in self.surviving().items()}
        return graph

    def why_no_value(self) -> str:
        """Return the end of the message for reading one of this trace's values."""
        if self.is_open:
            return "is being traced, so it has no value yet."
        return (
            "is used after its trace has ended. Return it from the function, or keep state in a "
            "Variable and assign to that."
        )

    def close(self) -> None:
        """End the trace, dropping all that a leaked handle would keep alive, and all cycles."""
        label = self.label
        vars(self).clear()
        self.label, self.is_open = label, False

    def _new_handle(self, spec: NamedSpec, source: Source) -> TracedHandle:
        handle = TracedHandle(self, spec, source)
        self._handles.append(weakref.ref(handle))
        return handle


class _AddNode(Operation):
    __slots__ = ("name", "_trace")

    def __init__(self, trace: Trace, name: str) -> None:
        self.name = name
        self._trace = trace

    def execute(self, /, *inputs: TensorHandle, **attrs: Any) -> Handles:
        op = DEFINITIONS[self.name]
        results = op.output_types(inputs, attrs)
        if type(op) is SizeOp and type(attrs["size"]) is int:
            return (self._trace.take_array(op.value(**attrs)),)
        return self._trace.add_node(self.name, inputs, attrs, results)


class _Clamp(Operation):
    """Takes the place of a check that was opted out of, so that all backends still agree."""

    __slots__ = ("_trace",)

    name = CHECK_RANGE.name

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def execute(self, /, *inputs: TensorHandle, **attrs: Any) -> Handles:
        (x,) = inputs
        if attrs["what"] in NOT_BOUNDS:
            return _AddNode(self._trace, self.name).execute(x, **attrs)
        if not has_named_size(attrs):
            limits = [
                self._trace.take_array(np.array(n, x.dtype)) for n in limits_in_dtype(x, attrs)
            ]
            return self._add("clip", x, *limits)
        ends = [self._add(SIZE.name, size=n)[0] for n in (attrs["low"], attrs["high"] - 1)]
        (clamped,) = self._add("clip", *self._add("astype", x, dtype=int64), *ends)
        return self._add("astype", clamped, dtype=x.dtype)

    def _add(self, op: str, *inputs: TensorHandle, **attrs: Any) -> Handles:
        return _AddNode(self._trace, op).execute(*inputs, **attrs)
