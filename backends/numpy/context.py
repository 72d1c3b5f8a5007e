"""The three classes of the interface, on NumPy."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np

import unified as un
from unified.extend import (
    HostContext,
    as_device,
    fallback_operation,
    get_definition,
    host_array,
    is_sole_holder,
    kernel_failure,
    may_consume,
    next_serial_number,
)

from .._shared.kernels import owns_memory, quiet
from .._shared.types import Array, Executable, Handles, Kernel
from .handles import NumpyHandle, new_handle
from .kernels import KERNELS

_new = object.__new__
_native = attrgetter("native")


class NumpyOperation(un.Operation):
    """Calls one kernel."""

    __slots__ = ("name", "_context", "_kernel")

    def __init__(self, context: NumpyContext, name: str) -> None:
        self.name = name
        self._context = context
        self._kernel = KERNELS[name]

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        try:
            result = quiet().run(self._kernel, *map(_native, inputs), **attrs)
        except Exception as error:
            raise self._diagnosis(error, inputs, attrs) from error
        if type(result) is tuple:
            return tuple([new_handle(self._context, array) for array in result])
        return (new_handle(self._context, result),)

    def _diagnosis(
        self, error: Exception, inputs: Sequence[un.TensorHandle], attrs: Mapping[str, Any]
    ) -> Exception:
        """Return the error to raise. For a caller who skipped the checks, the shape rule raises."""
        if isinstance(error, un.UnifiedError | MemoryError):
            raise error
        get_definition(self.name).output_types(
            inputs, {k: x for k, x in attrs.items() if k != "out"}
        )
        return kernel_failure(self._context.name, self.name, error)


# For one result and a fixed number of inputs, these two save the packing of arguments, and spell
# out `new_handle`. Together that is a quarter of a small op.


class _UnaryOperation(NumpyOperation):
    __slots__ = ()

    def execute(self, x: un.TensorHandle, /, **attrs: Any) -> Handles:  # type: ignore[override]
        try:
            run = quiet().run
            array = run(self._kernel, x.native, **attrs) if attrs else run(self._kernel, x.native)
        except Exception as error:
            raise self._diagnosis(error, (x,), attrs) from error
        handle = _new(NumpyHandle)
        handle.shape = shape = array.shape
        handle.native = array if shape else np.asarray(array)
        handle.dtype = array.dtype
        handle.context = self._context
        handle.serial_number = next_serial_number()
        return (handle,)


class _BinaryOperation(NumpyOperation):
    __slots__ = ()

    def execute(self, x: un.TensorHandle, y: un.TensorHandle, /) -> Handles:  # type: ignore[override]
        try:
            array = quiet().run(self._kernel, x.native, y.native)
        except Exception as error:
            raise self._diagnosis(error, (x, y), {}) from error
        handle = _new(NumpyHandle)
        handle.shape = shape = array.shape
        handle.native = array if shape else np.asarray(array)
        handle.dtype = array.dtype
        handle.context = self._context
        handle.serial_number = next_serial_number()
        return (handle,)


class _UpdateOperation(NumpyOperation):
    """Writes into an input that it may consume, so that a loop of these takes linear time."""

    __slots__ = ()

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        x = inputs[0]
        is_free = may_consume(x) and not any(x is other for other in inputs[1:])
        if is_free and is_sole_holder(x, "native") and owns_memory(x.native):
            attrs["out"] = x.native
        return super().execute(*inputs, **attrs)


class NumpyContext(HostContext):
    """The eager backend. It also lends its kernels to the others."""

    name = "numpy"
    is_trusted: ClassVar[bool] = True

    kernels: Mapping[str, Kernel] = KERNELS

    def operation(self, name: str) -> un.Operation:
        if name not in KERNELS:
            return fallback_operation(self, name)
        definition = get_definition(name)
        if definition.updates_first:
            return _UpdateOperation(self, name)
        if definition.output_count != 1:
            return NumpyOperation(self, name)
        if definition.arity == 1:
            return _UnaryOperation(self, name)
        is_binary = definition.arity == 2 and not definition.attrs
        return (_BinaryOperation if is_binary else NumpyOperation)(self, name)

    def handle(self, array: Array, device: un.Device | None = None) -> NumpyHandle:
        if device is not None:
            as_device("handle", device, self)
        return new_handle(self, host_array("handle", array))

    def take_array(self, array: Array) -> NumpyHandle:
        return new_handle(self, array)

    def compile(self, graph: un.Graph) -> Executable:
        program = self.program(graph, self.name)
        wrap = partial(new_handle, self)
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
