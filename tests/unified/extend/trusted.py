"""A trusted backend, written on public names only."""

import contextvars

import numpy as np

import unified as un
from unified import extend

_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")
_new, _quiet, _next_serial_number = object.__new__, _QUIET.copy, extend.next_serial_number


class Handle(un.TensorHandle):
    __slots__ = ("shape", "dtype", "context", "native")

    def numpy(self):
        return self.native


class Operation(un.Operation):
    __slots__ = ("name", "context", "kernel")

    def __init__(self, context, name):
        self.name, self.context, self.kernel = name, context, context.kernels[name]

    def execute(self, /, *inputs, **attrs):
        try:
            result = _quiet().run(self.kernel, *[x.native for x in inputs], **attrs)
        except Exception as error:
            raise extend.kernel_failure(self.context.name, self.name, error) from error
        results = result if type(result) is tuple else (result,)
        return tuple([self.context.take_array(np.asarray(y)) for y in results])


class BinaryOperation(Operation):
    """Saves the packing of arguments, and the call that makes a handle."""

    __slots__ = ()

    def execute(self, x, y, /):
        try:
            array = _quiet().run(self.kernel, x.native, y.native)
        except Exception as error:
            raise extend.kernel_failure(self.context.name, self.name, error) from error
        handle = _new(Handle)
        handle.shape = shape = array.shape
        handle.native = array if shape else np.asarray(array)
        handle.dtype = array.dtype
        handle.context = self.context
        handle.serial_number = _next_serial_number()
        return (handle,)


class Trusted(un.Context):
    name = "trusted"
    is_trusted = True

    def __init__(self, **more_kernels):
        self.kernels = {**extend.host_backend().kernels, **more_kernels}

    def operation(self, name):
        if name not in self.kernels:
            return extend.fallback_operation(self, name)
        op = extend.get_definition(name)
        is_binary = op.arity == 2 and op.output_count == 1 and not op.attrs
        return (BinaryOperation if is_binary else Operation)(self, name)

    def handle(self, array, device=None):
        return self.take_array(extend.host_array("handle", array))

    def take_array(self, array):
        handle = _new(Handle)
        handle.shape, handle.dtype, handle.native = array.shape, array.dtype, array
        handle.context, handle.serial_number = self, _next_serial_number()
        return handle

    def compile(self, graph):
        run = super().compile(extend.optimize(extend.lower(graph, self.kernels.__contains__)))
        return lambda *inputs: tuple([y.new_alias() for y in run(*inputs)])
