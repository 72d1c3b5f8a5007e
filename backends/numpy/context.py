"""The three classes of the interface, on NumPy."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from operator import attrgetter
from typing import ClassVar

import numpy as np

import unified as un
from unified.extend import (
    HostContext,
    as_device,
    fallback_operation,
    get_definition,
    host_array,
    host_handle,
    host_operation,
)

from .._shared.types import Array, Executable, Kernel
from .kernels import KERNELS
from .kernels.specialized import LIKE_UFUNCS, SPECIALIZERS

_native = attrgetter("native")

# The core would run these too, in four times as long.
_PASSING_ON: dict[str, Kernel | None] = {
    "identity": np.asarray,
    "stop_gradient": np.asarray,
    "check_range": get_definition("check_range").host_kernel("numpy"),
}


class NumpyContext(HostContext):
    """The eager backend. It also lends its kernels to the others."""

    name = "numpy"
    is_trusted: ClassVar[bool] = True

    kernels: Mapping[str, Kernel] = KERNELS

    def operation(self, name: str) -> un.Operation:
        kernel = KERNELS.get(name) or _PASSING_ON.get(name)
        if kernel is None:
            return fallback_operation(self, name)
        return host_operation(
            self, name, kernel, specialize=SPECIALIZERS.get(name), like=LIKE_UFUNCS.get(name)
        )

    def handle(self, array: Array, device: un.Device | None = None) -> un.TensorHandle:
        if device is not None:
            as_device("handle", device, self)
        return host_handle(self, host_array("handle", array))

    def take_array(self, array: Array) -> un.TensorHandle:
        return host_handle(self, array)

    def compile(self, graph: un.Graph) -> Executable:
        program = self.program(graph, self.name)
        wrap = partial(host_handle, self)
        return lambda *inputs: tuple(map(wrap, program(*map(_native, inputs))))

    def kernel_for(self, op: str, backend: str) -> Kernel:
        kernel = KERNELS.get(op) or get_definition(op).host_kernel(backend)
        if kernel is not None:
            return kernel
        operation = self.operation(op)
        return lambda *arrays, **attrs: tuple(
            map(_native, operation.execute(*map(self.take_array, arrays), **attrs))
        )

    def program(self, graph: un.Graph, backend: str) -> Callable[..., tuple[Array, ...]]:
        from .program.writing import Program  # eager work loads nothing about graphs

        program: Program = graph.cached((Program, backend), lambda: Program(graph, backend))
        return program
