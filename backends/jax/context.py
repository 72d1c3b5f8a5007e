"""The context of the XLA backend."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from typing import Any, ClassVar

import jax

import unified as un
from unified.extend import (
    BoundedCache,
    Composition,
    CustomOp,
    adopt,
    as_device,
    as_dtype,
    fallback_operation,
    get_definition,
    host_array,
)

from .._shared.types import Array, Executable
from .calls import caller
from .devices import Place, default_place, device_names, local_devices, on_device, place_of
from .differences import KNOWN_DIFFERENCES
from .eager import Compiled, JaxOperation, WindowOperation
from .emitter import CONTROL_FLOW
from .handles import MIN_DONATED_BYTES, JaxHandle, Uncommitted, host_number, new_handle
from .inlining import inline
from .kernels import KERNELS
from .memory import reraise
from .new_shapes import NewShapes
from .settings import undisturbed

MAX_EAGER_EXECUTABLES = 2048
_DLPACK_CPU = 1


class JaxContext(un.Context):
    """The XLA backend. It computes in 64 bits where asked, and changes no global JAX setting."""

    name = "jax"
    known_differences = KNOWN_DIFFERENCES
    is_trusted: ClassVar[bool] = True
    compiles_in_parallel: ClassVar[bool] = True
    min_donated_bytes: ClassVar[int | None] = MIN_DONATED_BYTES

    def __init__(self) -> None:
        self.executables: BoundedCache[Compiled] = BoundedCache(MAX_EAGER_EXECUTABLES)
        self.new_shapes = NewShapes()

    def operation(self, name: str) -> un.Operation:
        if name in WindowOperation.KERNELS:
            return WindowOperation(self, name)
        try:
            definition = get_definition(name)
        except un.UnsupportedOpError:  # it may be a graph of `self.functions`
            return fallback_operation(self, name)
        if isinstance(definition, CustomOp):
            definition.host_kernel(self.name)  # one that has no kernel for us fails here
        if (
            name in KERNELS
            or name in CONTROL_FLOW
            or isinstance(definition, Composition | CustomOp)
        ):
            return JaxOperation(self, name)
        return fallback_operation(self, name)

    def handle(self, array: Array, device: un.Device | None = None) -> JaxHandle:
        values, place = host_array("handle", array), self._place("handle", device)
        return new_handle(self, on_device(values, place), (values.shape, values.dtype), place)

    def transfer(self, handle: un.TensorHandle, device: un.Device) -> JaxHandle:
        array, place = adopt(self, handle).native, self._place("transfer", device)
        return new_handle(self, on_device(array, place), (handle.shape, handle.dtype), place)

    def from_dlpack(self, x: Any) -> un.TensorHandle:
        if self.is_native_array(x):
            return self.from_native(x)
        if x.__dlpack_device__()[0] == _DLPACK_CPU:  # XLA shares what is aligned and compact
            return super().from_dlpack(x)
        return self.from_native(undisturbed(jax.dlpack.from_dlpack, x))

    def from_native(self, array: Any) -> JaxHandle:
        if not self.is_native_array(array):
            return self.handle(array)
        return new_handle(
            self, array, (array.shape, as_dtype("from_native", array.dtype)), place_of(array)
        )

    def compile(self, graph: un.Graph) -> Executable:
        return caller(self, graph)

    _inline = staticmethod(inline)  # for `as_jax`

    def profile(self, outdir: str | os.PathLike[str]) -> AbstractContextManager[Any]:
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0  # it would double the time of each op
        return jax.profiler.trace(os.fspath(outdir), profiler_options=options)

    def synchronize(self) -> None:
        try:
            jax.block_until_ready(jax.live_arrays())
        except jax.errors.JaxRuntimeError as error:
            reraise(error)

    def devices(self) -> tuple[un.Device, ...]:
        names, default = device_names(), default_place()
        return names if default is None else (default, *[x for x in names if x != default])

    def _place(self, op: str, device: un.Device | str | None) -> Place:
        chosen = self.devices()[0] if device is None else as_device(op, device, self)
        return chosen if chosen in device_names()[1:] else None

    def take_array(self, array: Array) -> JaxHandle:
        place = default_place()
        if not array.shape and array.dtype is un.float64 and place is None:
            return host_number(self, array)
        result = (array.shape, array.dtype)
        return new_handle(self, on_device(array, place), result, place, Uncommitted)

    def is_native_array(self, array: object) -> bool:
        # A weakly typed array would not match the executables, which are compiled for strong ones.
        is_concrete = isinstance(array, jax.Array) and not isinstance(array, jax.core.Tracer)
        if not is_concrete or getattr(array, "weak_type", False):
            return False
        devices = array.devices()  # type: ignore[attr-defined]
        return len(devices) == 1 and devices.issubset(local_devices().values())
