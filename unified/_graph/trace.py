"""`Trace`, the context that turns ops into the nodes of a graph, and its handles, the tracers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NoReturn, Protocol

import numpy as np

from unified._errors import TraceError
from unified._interface.annotations import active_annotations
from unified._interface.context import (
    Context,
    Device,
    Handles,
    Operation,
    OperationFrom,
    TensorHandle,
)
from unified._interface.definitions import DEFINITIONS, Result, definition_of
from unified._interface.devices import TRACED
from unified._interface.dtypes import Array, as_dtype, int64
from unified._interface.graph import CONSTANT, Node
from unified._interface.resources import ResourceManager
from unified._interface.scopes import Names, scope
from unified._interface.spec import Shaped, ValueSpec, describe
from unified._interface.stack import Stack, root_stack
from unified._primitives.checks import CHECK_RANGE, NOT_BOUNDS, limits_in_dtype
from unified._primitives.markers import TO_DEVICE
from unified._primitives.sizes import SIZE, SizeOp, has_named_size
from unified._support.source import Source, at, user_source
from unified._tensor.access import local
from unified._tensor.idioms import as_array
from unified._tensor.tensor import Tensor


class Versioned(Protocol):
    """Something that a trace depends on, such as a registry of rules. It counts its changes."""

    _version: int


class Tracer(TensorHandle):
    """A value of a graph that is being built. It has a shape and a dtype, and no elements."""

    __slots__ = ("shape", "dtype", "context", "spec", "source")

    context: Trace
    device = TRACED

    def __init__(self, trace: Trace, spec: ValueSpec, source: Source) -> None:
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
    """Builds one graph. It is the backend while a function is traced, whichever will run it.

    A tensor from outside that the function uses is captured: it becomes an input of the graph, and
    gets a stand-in, a tensor that points at that input's tracer. Reads and updates go to the
    stand-in, so the real tensor stays as it is.
    """

    name = "trace"
    is_trusted: ClassVar[bool] = True
    _is_trace: ClassVar[bool] = True

    def __init__(self, label: str, caller: Stack, *, check_bounds: bool = True) -> None:
        self.label, self.is_open, self.checks_bounds = label, True, check_bounds
        self.stack = root_stack(self)
        self.stack.trace = self.stack.builder = self
        self.stack.widest_float = caller.widest_float
        self.names = Names()
        self.inputs: list[ValueSpec] = []
        self.nodes: list[Node] = []
        self.tracers: dict[str, Tracer] = {}  # by the name of their value
        # The real tensors behind the last inputs, arguments before captured ones; and their
        # stand-ins.
        self.outside: list[Tensor] = []
        self.stand_ins: list[Tensor] = []
        self.ties: list[tuple[int, Tensor]] = []  # captured tensors that are also arguments
        self.assigned_into: dict[int, Tensor] = {}  # stand-ins, by id
        self.consulted: dict[Versioned, int] = {}
        self._caller = caller
        self._outer_scope = scope.get()
        self._outer_annotations = len(active_annotations.get())
        self._makers: dict[str, Node] = {}
        # These go by the id of a tensor, which `outside` or `ties` keeps alive.
        self._arguments: dict[int, int] = {}
        self._stand_in_for: dict[int, Tensor] = {}

    @property
    def resources(self) -> ResourceManager:
        """The resources of the backend that asked for the trace."""
        return self._caller.backend.resources

    @property
    def captured(self) -> list[Tensor]:
        """The tensors from outside that are no arguments."""
        return self.outside[len(self._arguments) :]

    def operation(self, name: str) -> Operation:
        definition_of(name, self.name)
        is_clamp = name == CHECK_RANGE.name and not self.checks_bounds
        return OperationFrom(name, self._clamp if is_clamp else partial(self.add_op, name))

    def handle(self, array: Array, device: Device | None = None) -> TensorHandle:
        return self.take_array(np.array(array, as_dtype("handle", np.asarray(array).dtype)))

    def devices(self) -> tuple[Device, ...]:
        return (TRACED,)

    def transfer(self, handle: TensorHandle, device: Device) -> TensorHandle:
        return self.operation(TO_DEVICE.name).execute(handle, device=str(device))[0]

    def take_array(self, array: Array) -> Tracer:
        if array.flags.writeable:  # users can reach it through the node
            array = array.view()
            array.flags.writeable = False
        return self._add_node(CONSTANT, (), {"value": array}, [(array.shape, array.dtype)])[0]

    def add_input(self, like: Shaped, name: str = "input", weak: bool = False) -> Tracer:
        """Add an input to the graph, after those it has."""
        spec = ValueSpec(like.shape, like.dtype, self.names.fresh(name), weak)
        self.inputs.append(spec)
        return self._new_handle(spec, user_source())

    def add_argument(self, tensor: Tensor) -> Tensor:
        """Return the stand-in for the next argument. All of them come before any capture."""
        self._arguments[id(tensor)] = len(self.outside)
        return self._add_stand_in(tensor, "input", tensor._is_weak)

    def _add_stand_in(self, tensor: Tensor, name: str, weak: bool = False) -> Tensor:
        self.outside.append(tensor)
        self.stand_ins.append(tensor._standing_for(self.add_input(tensor, name, weak)))
        return self.stand_ins[-1]

    def local(self, tensor: Tensor, stack: Stack) -> Tensor:
        """Return the stand-in for an outside tensor, capturing it on first use; else `tensor`."""
        context = tensor._handle.context
        if context is self or context._is_within(stack):  # the latter for a lane of a vmap
            return tensor
        if isinstance(context, Trace) and not context.is_open:
            tensor._handle.numpy()  # raises, naming the trace that it leaked from
        if id(tensor) not in self._stand_in_for:
            self._stand_in_for[id(tensor)] = self._capture(tensor)
        return self._stand_in_for[id(tensor)]

    def _capture(self, tensor: Tensor) -> Tensor:
        as_array(tensor)  # it is known by its identity, which `+=` must keep
        position = self._arguments.get(id(local(tensor, self._caller))) if self._arguments else None
        if position is None:
            return self._add_stand_in(tensor, str(getattr(tensor, "name", None) or "captured"))
        self.ties.append((position, tensor))  # the two must share their updates
        return self.stand_ins[position]

    def note_item_assignment(self, stand_in: Tensor) -> None:
        """Remember that `stand_in[...] = v` ran, which a call must refuse if it is for a slice."""
        self.assigned_into[id(stand_in)] = stand_in

    def add_op(
        self, name: str, inputs: Sequence[TensorHandle], attrs: Mapping[str, Any]
    ) -> Handles:
        """Append the node of an op, and return its outputs."""
        op = DEFINITIONS[name]
        results = op.output_types(inputs, attrs)
        if type(op) is SizeOp and type(attrs["size"]) is int:
            return (self.take_array(op.value(**attrs)),)
        return self._add_node(name, inputs, attrs, results)

    def _clamp(self, inputs: Handles, attrs: Mapping[str, Any]) -> Handles:
        """Replace a bounds check under `check_bounds=False`, so that all backends still agree."""
        (x,), add = inputs, self.add_op
        if attrs["what"] in NOT_BOUNDS:
            return add(CHECK_RANGE.name, inputs, attrs)
        if not has_named_size(attrs):
            limits = [self.take_array(np.array(n, x.dtype)) for n in limits_in_dtype(x, attrs)]
            return add("clip", (x, *limits), {})
        ends = [add(SIZE.name, (), {"size": n})[0] for n in (attrs["low"], attrs["high"] - 1)]
        clamped = add("clip", (*add("astype", inputs, {"dtype": int64}), *ends), {})
        return add("astype", clamped, {"dtype": x.dtype})

    def _add_node(
        self,
        op: str,
        inputs: Sequence[TensorHandle],
        attrs: Mapping[str, Any],
        results: Sequence[Result],
    ) -> tuple[Tracer, ...]:
        """Append a node, and return its outputs."""
        if not self.is_open:
            raise TraceError(f"{op}: it runs in {self.label}, whose trace has ended.{at()}")
        fresh, source = self.names.fresh, user_source()
        specs = tuple(map(self.spec_of, inputs))
        name = fresh(scope.get().removeprefix(self._outer_scope) + op)
        annotations = active_annotations.get()[self._outer_annotations :]
        if len(results) == 1:  # as below, in two thirds of the time
            spec = ValueSpec(*results[0], name)
            node = self._makers[name] = Node(name, op, specs, (spec,), attrs, source, annotations)
            self.nodes.append(node)
            return (self._new_handle(spec, source),)
        outputs = tuple([ValueSpec(*x, fresh(f"{name}:{i}")) for i, x in enumerate(results)])
        self.nodes.append(Node(name, op, specs, outputs, attrs, source, annotations))
        self._makers.update((spec.name, self.nodes[-1]) for spec in outputs)
        return tuple([self._new_handle(spec, source) for spec in outputs])

    def maker(self, spec: ValueSpec) -> Node | None:
        """Return the node that makes a value, or None for an input."""
        return self._makers.get(spec.name)

    def spec_of(self, handle: TensorHandle) -> ValueSpec:
        """Return the graph's value for a handle; one from a backend becomes a constant."""
        if type(handle) is Tracer and handle.context is self:
            return handle.spec
        return self.take_array(handle.numpy()).spec

    def frozen(self, handle: TensorHandle) -> TensorHandle:
        """Return a backend's handle as a constant, and a traced one as it is."""
        return handle if isinstance(handle, Tracer) else self.take_array(handle.numpy())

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

    def _new_handle(self, spec: ValueSpec, source: Source) -> Tracer:
        tracer = self.tracers[spec.name] = Tracer(self, spec, source)
        return tracer
