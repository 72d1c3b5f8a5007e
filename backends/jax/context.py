"""The three classes of the interface, on JAX."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import repeat
from typing import Any, ClassVar

import jax
import numpy as np

import unified as un
from unified._graph.edits import holds_effects
from unified._graph.graph import Node
from unified._graph.library import program_key
from unified._interface.annotations import MATMUL_PRECISION, active_annotations, annotation
from unified._interface.context import Executable, Handles, next_serial
from unified._interface.definitions import (
    DEFINITIONS,
    Definition,
    Result,
    portable_operation,
)
from unified._interface.devices import TRACED, DeviceLike, as_device
from unified._interface.dlpack import HOST
from unified._interface.dtypes import Array, as_dtype
from unified._interface.frames import root_frame
from unified._interface.spec import NamedSpec, Shaped
from unified._primitives.custom import CustomOp
from unified._support.caching import BoundedCache, exact_key
from unified._support.source import user_source
from unified._tensor.composition import Composition
from unified._tensor.conversion import host_array

from .compiling import THOROUGH, compile_function, eager_options
from .devices import device_names, local_devices, on_device, place_of, sharding_for
from .differences import KNOWN_DIFFERENCES
from .emitter import CONTROL_FLOW
from .executable import GraphExecutable
from .kernels import KERNELS
from .kernels.layout import slice_from, spans, update_slice_from
from .new_shapes import NewShapes

MAX_EAGER_EXECUTABLES = 2048

_Compiled = tuple[Callable[..., Sequence[jax.Array]], Sequence[Result]]


class JaxHandle(un.TensorHandle):
    """A JAX array."""

    __slots__ = ("shape", "dtype", "context", "native", "place")

    native: jax.Array
    place: un.Device | None  # None is the default device

    @property
    def device(self) -> un.Device:  # type: ignore[override]
        return self.place or device_names()[0]

    def numpy(self) -> Array:
        return np.asarray(self.native)

    def _alias(self) -> JaxHandle:
        return _handle(self.context, self.native, (self.shape, self.dtype), self.place)


def _handle(
    context: un.Context, array: jax.Array, result: Result, place: un.Device | None = None
) -> JaxHandle:
    handle = object.__new__(JaxHandle)
    handle.shape, handle.dtype = result  # quicker than asking the array
    handle.context, handle.native, handle._serial = context, array, next_serial()
    handle.place = place
    return handle


class JaxOperation(un.Operation):
    """Runs an executable, compiling it on the first use of each set of shapes and attributes."""

    __slots__ = ("name", "_context")

    def __init__(self, context: JaxContext, name: str) -> None:
        self.name = name
        self._context = context

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        context = self._context
        definition = DEFINITIONS[self.name]
        if _runs_in_python(definition, attrs):
            return portable_operation(context, self.name).execute(*inputs, **attrs)
        arrays, place = context.operands(inputs)
        key = _signature(definition, inputs, attrs, place)
        found = context.executables.get(key)
        if found is None:
            handles = None if place else self._without_compiling(key, inputs, arrays, attrs)
            if handles is not None:
                return handles
            found = context.executables.put(key, self._compile(inputs, attrs, place))
        return tuple(map(_handle, repeat(context), found[0](*arrays), found[1], repeat(place)))

    def _without_compiling(
        self,
        key: Hashable,
        inputs: Sequence[Shaped],
        arrays: Sequence[jax.Array],
        attrs: Mapping[str, Any],
    ) -> Handles | None:
        context, definition = self._context, DEFINITIONS[self.name]
        if not context.new_shapes.serves(definition):
            return None
        (result,) = definition._results(inputs, attrs)
        array = context.new_shapes.run(key, definition, arrays, attrs, result, self._executable)
        return None if array is None else (_handle(context, array, result),)

    def _executable(
        self, inputs: Sequence[Shaped], attrs: Mapping[str, Any]
    ) -> Callable[..., Sequence[jax.Array]]:
        key, cache = (
            _signature(DEFINITIONS[self.name], inputs, attrs, None),
            self._context.executables,
        )
        return (cache.get(key) or cache.put(key, self._compile(inputs, attrs, None)))[0]

    def _compile(
        self, inputs: Sequence[Shaped], attrs: Mapping[str, Any], place: un.Device | None
    ) -> _Compiled:
        results = DEFINITIONS[self.name]._results(inputs, attrs)
        specs = tuple(NamedSpec(x.shape, x.dtype, f"x{i}") for i, x in enumerate(inputs))
        outputs = tuple(NamedSpec(*result, f"y{i}") for i, result in enumerate(results))
        node = Node(self.name, self.name, specs, outputs, attrs, user_source())
        graph = un.Graph(self.name, specs, [node], outputs)
        options = THOROUGH if self.name in CONTROL_FLOW else eager_options(specs + outputs)
        return GraphExecutable(graph, place, options), results


def _runs_in_python(op: Definition, attrs: Mapping[str, Any]) -> bool:
    if op._runs_subgraphs:
        return any(holds_effects(x) for x in attrs.values() if type(x) is un.Graph)
    return type(op) is CustomOp and (op._has_effects or JaxContext.name not in op.kernels)


def _signature(
    op: Definition, inputs: Sequence[Shaped], attrs: Mapping[str, Any], place: un.Device | None
) -> Hashable:
    if op._runs_subgraphs:  # eager code traces its bodies anew at each call
        attrs = {key: program_key(x) if type(x) is un.Graph else x for key, x in attrs.items()}
        settings: Hashable = (CustomOp.generation, *attrs.items())
    else:
        settings = exact_key(attrs) if attrs else None
    return op, settings, place, _precision(), *[(x.shape, x.dtype) for x in inputs]


def _precision() -> str | None:
    """Return what every key of an executable holds, beside its place."""
    annotations = active_annotations.get()
    return annotation(MATMUL_PRECISION, annotations) if annotations else None


class _WindowOperation(JaxOperation):
    """Passes the start of a window as an operand, so that `x[i]` does not compile for each `i`."""

    __slots__ = ()

    KERNELS: ClassVar[dict[str, Any]] = {"slice": slice_from, "update_slice": update_slice_from}

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        context = self._context
        (result,) = DEFINITIONS[self.name]._results(inputs, attrs)
        span, step = spans(attrs["start"], attrs["stop"]), attrs["step"]
        start = np.array(attrs["start"], np.uint32)  # the widest that JAX passes on unchanged
        arrays, place = context.operands(inputs)
        key = (self.name, span, step, inputs[0].shape, inputs[0].dtype, place)
        found = context.executables.get(key)
        if found is None:
            handles = None if place else self._without_compiling(key, inputs, arrays, attrs)
            if handles is not None:
                return handles
            kernel = partial(self.KERNELS[self.name], span=span, step=step)
            compiled = compile_function(
                lambda *xs: (kernel(*xs),),
                [*inputs, start],
                eager_options(inputs),
                sharding_for(place),
            )
            found = context.executables.put(key, (compiled, [result]))
        return (_handle(context, found[0](*arrays, start)[0], result, place),)


class JaxContext(un.Context):
    """The XLA backend. It computes in 64 bits where asked, and changes no global JAX setting."""

    name = "jax"
    known_differences = KNOWN_DIFFERENCES
    _built_in: ClassVar[bool] = True
    _compiles_in_parallel: ClassVar[bool] = True

    def __init__(self) -> None:
        self.executables: BoundedCache[_Compiled] = BoundedCache(MAX_EAGER_EXECUTABLES)
        self.new_shapes = NewShapes()

    def operation(self, name: str) -> un.Operation:
        if name in _WindowOperation.KERNELS:
            return _WindowOperation(self, name)
        definition = DEFINITIONS.get(name)
        if isinstance(definition, CustomOp):
            definition._host_kernel(self.name)  # one that has no kernel for us fails here
        if (
            name in KERNELS
            or name in CONTROL_FLOW
            or isinstance(definition, Composition | CustomOp)
        ):
            return JaxOperation(self, name)
        return portable_operation(self, name)

    def handle(self, array: Array, device: un.Device | None = None) -> JaxHandle:
        values, place = host_array("handle", array), self._place("handle", device)
        return _handle(self, on_device(values, place), (values.shape, values.dtype), place)

    def transfer(self, handle: un.TensorHandle, device: un.Device) -> JaxHandle:
        (array,), place = self.operands([handle])[0], self._place("transfer", device)
        return _handle(self, on_device(array, place), (handle.shape, handle.dtype), place)

    def from_dlpack(self, x: Any) -> un.TensorHandle:
        if self._is_native(x):
            return self.from_native(x)
        if x.__dlpack_device__()[0] == HOST[0]:  # XLA shares what is aligned and compact
            return super().from_dlpack(x)
        with jax.enable_x64(True):
            return self.from_native(jax.dlpack.from_dlpack(x))

    def from_native(self, array: Any) -> JaxHandle:
        if not self._is_native(array):
            return self.handle(array)
        return _handle(
            self, array, (array.shape, as_dtype("from_native", array.dtype)), place_of(array)
        )

    def compile(self, graph: un.Graph) -> Executable:
        results = [(spec.shape, spec.dtype) for spec in graph.outputs]
        executables: dict[Hashable, GraphExecutable] = {}
        twin = graph._with()  # the graph itself will hold this function, and would form a cycle

        def run(*inputs: un.TensorHandle) -> Handles:
            arrays, place = self.operands(inputs)
            key = place, _precision()
            found = executables.get(key) or executables.setdefault(
                key, GraphExecutable(twin, place)
            )
            return tuple(map(_handle, repeat(self), found(*arrays), results, repeat(place)))

        return run

    def profile(self, outdir: str | os.PathLike[str]) -> AbstractContextManager[Any]:
        return jax.profiler.trace(os.fspath(outdir))

    def synchronize(self) -> None:
        jax.block_until_ready(jax.live_arrays())

    def devices(self) -> tuple[un.Device, ...]:
        return device_names()

    def operands(self, handles: Sequence[Any]) -> tuple[list[jax.Array], un.Device | None]:
        """Return the JAX array of each handle, all on the device where their op runs; and that."""
        arrays = [x.native for x in handles if x.context is self and x.place is None]
        if len(arrays) == len(handles):
            return arrays, None
        own: list[Any] = [root_frame(self).adopt(x) for x in handles]
        place = next((x.place for x in own if x.place), None)
        return [x.native if x.place == place else on_device(x.native, place) for x in own], place

    def _place(self, op: str, device: DeviceLike) -> un.Device | None:
        chosen = device_names()[0] if device is None else as_device(op, device, self)
        return None if chosen in (device_names()[0], TRACED) else chosen

    def _take(self, array: Array) -> JaxHandle:
        return _handle(self, on_device(array), (array.shape, array.dtype))

    def _is_native(self, array: object) -> bool:
        # A weakly typed array would not match the executables, which are compiled for strong ones.
        is_concrete = isinstance(array, jax.Array) and not isinstance(array, jax.core.Tracer)
        if not is_concrete or getattr(array, "weak_type", False):
            return False
        devices = array.devices()  # type: ignore[attr-defined]
        return len(devices) == 1 and devices.issubset(local_devices().values())
