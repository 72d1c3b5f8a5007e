"""The three classes of the interface, on JAX."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any, ClassVar

import jax
import numpy as np

import unified as un
from unified._graph.graph import Node
from unified._graph.library import program_key
from unified._interface.context import Executable, Handles, next_serial
from unified._interface.definitions import (
    DEFINITIONS,
    Definition,
    Result,
    portable_operation,
)
from unified._interface.dtypes import Array, as_dtype
from unified._interface.frames import root_frame
from unified._interface.spec import NamedSpec, Shaped
from unified._primitives.custom import CustomOp
from unified._support.caching import BoundedCache, exact_key
from unified._support.source import user_source
from unified._tensor.composition import Composition
from unified._tensor.conversion import host_array

from .compiling import THOROUGH, compile_function, eager_options, on_device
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

    __slots__ = ("shape", "dtype", "context", "native")

    native: jax.Array

    @property
    def device(self) -> un.Device:  # type: ignore[override]
        return _device(next(iter(self.native.devices())))

    def numpy(self) -> Array:
        return np.asarray(self.native)

    def _alias(self) -> JaxHandle:
        return _handle(self.context, self.native, (self.shape, self.dtype))


def _handle(context: un.Context, array: jax.Array, result: Result) -> JaxHandle:
    handle = object.__new__(JaxHandle)
    handle.shape, handle.dtype = result  # quicker than asking the array
    handle.context, handle.native, handle._serial = context, array, next_serial()
    return handle


def _device(device: Any) -> un.Device:
    return un.Device(device.platform, device.id)


class JaxOperation(un.Operation):
    """Runs an executable, compiling it on the first use of each set of shapes and attributes."""

    __slots__ = ("name", "_context")

    def __init__(self, context: JaxContext, name: str) -> None:
        self.name = name
        self._context = context

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        context = self._context
        definition = DEFINITIONS[self.name]
        if type(definition) is CustomOp and context.name not in definition.kernels:
            return portable_operation(context, self.name).execute(*inputs, **attrs)
        key, arrays = _signature(definition, inputs, attrs), context.arrays(inputs)
        found = context.executables.get(key)
        if found is None:
            handles = self._without_compiling(key, inputs, arrays, attrs)
            if handles is not None:
                return handles
            found = context.executables.put(key, self._compile(inputs, attrs))
        return tuple(map(_handle, repeat(context), found[0](*arrays), found[1]))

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
        key, cache = _signature(DEFINITIONS[self.name], inputs, attrs), self._context.executables
        return (cache.get(key) or cache.put(key, self._compile(inputs, attrs)))[0]

    def _compile(self, inputs: Sequence[Shaped], attrs: Mapping[str, Any]) -> _Compiled:
        results = DEFINITIONS[self.name]._results(inputs, attrs)
        specs = tuple(NamedSpec(x.shape, x.dtype, f"x{i}") for i, x in enumerate(inputs))
        outputs = tuple(NamedSpec(*result, f"y{i}") for i, result in enumerate(results))
        node = Node(self.name, self.name, specs, outputs, attrs, user_source())
        graph = un.Graph(self.name, specs, [node], outputs)
        options = THOROUGH if self.name in CONTROL_FLOW else eager_options(specs + outputs)
        return GraphExecutable(graph, options), results


def _signature(op: Definition, inputs: Sequence[Shaped], attrs: Mapping[str, Any]) -> Hashable:
    if op._runs_subgraphs:  # eager code traces its bodies anew at each call
        attrs = {key: program_key(x) if type(x) is un.Graph else x for key, x in attrs.items()}
        settings: Hashable = (CustomOp.generation, *attrs.items())
    else:
        settings = exact_key(attrs) if attrs else None
    return op, settings, *[(x.shape, x.dtype) for x in inputs]


class _WindowOperation(JaxOperation):
    """Passes the start of a window as an operand, so that `x[i]` does not compile for each `i`."""

    __slots__ = ()

    KERNELS: ClassVar[dict[str, Any]] = {"slice": slice_from, "update_slice": update_slice_from}

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        context = self._context
        (result,) = DEFINITIONS[self.name]._results(inputs, attrs)
        span, step = spans(attrs["start"], attrs["stop"]), attrs["step"]
        start = np.array(attrs["start"], np.uint32)  # the widest that JAX passes on unchanged
        key = (self.name, span, step, inputs[0].shape, inputs[0].dtype)
        arrays, found = context.arrays(inputs), context.executables.get(key)
        if found is None:
            handles = self._without_compiling(key, inputs, arrays, attrs)
            if handles is not None:
                return handles
            kernel = partial(self.KERNELS[self.name], span=span, step=step)
            compiled = compile_function(
                lambda *xs: (kernel(*xs),), [*inputs, start], eager_options(inputs)
            )
            found = context.executables.put(key, (compiled, [result]))
        return (_handle(context, found[0](*arrays, start)[0], result),)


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
        return self._take(host_array("handle", array))

    def from_native(self, array: Any) -> JaxHandle:
        if not self._is_native(array):
            return self.handle(array)
        return _handle(self, array, (array.shape, as_dtype("from_native", array.dtype)))

    def compile(self, graph: un.Graph) -> Executable:
        key = GraphExecutable
        run = graph._derived.get(key) or graph._derived.put(key, GraphExecutable(graph))
        results = [(spec.shape, spec.dtype) for spec in graph.outputs]
        return lambda *xs: tuple(map(_handle, repeat(self), run(*self.arrays(xs)), results))

    def synchronize(self) -> None:
        jax.block_until_ready(jax.live_arrays())

    def devices(self) -> tuple[un.Device, ...]:
        return tuple(map(_device, jax.local_devices()))

    def arrays(self, handles: Sequence[un.TensorHandle]) -> list[jax.Array]:
        """Return the JAX array of each handle, adopting any that is another backend's."""
        return [(x if x.context is self else root_frame(self).adopt(x)).native for x in handles]

    def _take(self, array: Array) -> JaxHandle:
        return _handle(self, on_device(array), (array.shape, array.dtype))

    def _is_native(self, array: object) -> bool:
        # A weakly typed array would not match the executables, which are compiled for strong ones.
        is_concrete = isinstance(array, jax.Array) and not isinstance(array, jax.core.Tracer)
        return is_concrete and not getattr(array, "weak_type", False)
