"""The three classes of the interface, on NumPy."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

import unified as un
from unified._interface.context import CPU, Executable, Handles, next_serial
from unified._interface.definitions import DEFINITIONS, portable_operation
from unified._interface.devices import as_device
from unified._interface.dtypes import Array
from unified._interface.guard import kernel_failure
from unified._primitives.primitive import OptionalPrimitive
from unified._support.quiet import quiet
from unified._tensor.conversion import host_array

from .kernels import KERNELS, VIEWS

_new = object.__new__


class NumpyHandle(un.TensorHandle):
    """A NumPy array that nothing writes to."""

    __slots__ = ("shape", "dtype", "context", "native")

    native: Array

    def numpy(self) -> Array:
        view = self.native.view()
        view.flags.writeable = False
        return view

    def _alias(self) -> NumpyHandle:
        return _handle(self.context, self.native)


def _handle(context: un.Context, array: Any) -> NumpyHandle:
    handle = _new(NumpyHandle)  # a constructor would add a tenth to the time of an op
    handle.shape = shape = array.shape
    handle.native = array if shape else np.asarray(array)  # kernels give scalars for 0-d arrays
    handle.dtype = array.dtype
    handle.context = context
    handle._serial = next_serial()
    return handle


class NumpyOperation(un.Operation):
    """Calls one kernel."""

    __slots__ = ("name", "_context", "_kernel")

    def __init__(self, context: NumpyContext, name: str) -> None:
        self.name = name
        self._context = context
        self._kernel = KERNELS[name]

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> Handles:
        try:
            result = quiet().run(self._kernel, *[x.native for x in inputs], **attrs)
        except Exception as error:
            raise self._diagnosis(error, inputs, attrs) from error
        if type(result) is tuple:
            return tuple([_handle(self._context, array) for array in result])
        return (_handle(self._context, result),)

    def _diagnosis(
        self, error: Exception, inputs: Sequence[un.TensorHandle], attrs: Mapping[str, Any]
    ) -> Exception:
        """Return the error to raise. For a caller who skipped the checks, the shape rule raises."""
        if isinstance(error, un.UnifiedError | MemoryError):
            raise error
        DEFINITIONS[self.name]._results(inputs, attrs)
        return kernel_failure(self._context.name, self.name, error)


# With a fixed number of inputs, these two save the packing of arguments: a fifth of a small op.


class _UnaryOperation(NumpyOperation):
    __slots__ = ()

    def execute(self, x: un.TensorHandle, /) -> Handles:  # type: ignore[override]
        try:
            result = quiet().run(self._kernel, x.native)
        except Exception as error:
            raise self._diagnosis(error, (x,), {}) from error
        return (_handle(self._context, result),)


class _BinaryOperation(NumpyOperation):
    __slots__ = ()

    def execute(self, x: un.TensorHandle, y: un.TensorHandle, /) -> Handles:  # type: ignore[override]
        try:
            result = quiet().run(self._kernel, x.native, y.native)
        except Exception as error:
            raise self._diagnosis(error, (x, y), {}) from error
        return (_handle(self._context, result),)


class NumpyContext(un.Context):
    """The eager backend. It also lends its kernels to the graph backend."""

    name = "numpy"
    _built_in: ClassVar[bool] = True

    kernels: ClassVar[Mapping[str, Callable[..., Any]]] = KERNELS
    view_kernels: ClassVar[frozenset[str]] = VIEWS

    def operation(self, name: str) -> un.Operation:
        if name not in KERNELS:
            return portable_operation(self, name)
        # The shape rule's parameters are the op, its inputs and its attributes.
        parameters = list(inspect.signature(DEFINITIONS[name]._rule).parameters.values())[1:]
        has_no_attrs = all(p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)
        if has_no_attrs and not isinstance(DEFINITIONS[name], OptionalPrimitive):  # one output
            fixed = {1: _UnaryOperation, 2: _BinaryOperation}
            return fixed.get(len(parameters), NumpyOperation)(self, name)
        return NumpyOperation(self, name)

    def handle(self, array: Array, device: un.Device | None = None) -> NumpyHandle:
        as_device("handle", device or CPU, self)
        return _handle(self, host_array("handle", array))

    def _take(self, array: Array) -> NumpyHandle:
        return _handle(self, array)

    def compile(self, graph: un.Graph) -> Executable:
        compiler: Any = un.get_backend("graph")
        program = compiler.program(graph, self.name)
        return lambda *inputs: tuple(
            [_handle(self, array) for array in program(*[x.native for x in inputs])]
        )
