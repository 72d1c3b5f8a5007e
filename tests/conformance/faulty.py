"""Backends and ops with one fault each."""

import numpy as np

import unified as un


class Faulty(un.Context):
    """The NumPy backend's primitives, with `change(result, *inputs)` applied to one of them."""

    name = "faulty"

    def __init__(self, op, change):
        self.numpy = un.get_backend("numpy")
        self.op, self.change = op, change

    def handle(self, array, device=None):
        return self.numpy.handle(array)

    def operation(self, name):
        if name not in un.primitives():
            raise un.UnsupportedOpError(name)
        inner = self.numpy.operation(name)
        return _Changed(self, inner) if name == self.op else inner


class _Changed(un.Operation):
    def __init__(self, context, inner):
        self.name, self.context, self.inner = inner.name, context, inner

    def execute(self, *inputs, **attrs):
        (result,) = self.inner.execute(*inputs, **attrs)
        with np.errstate(all="ignore"):
            changed = self.context.change(result.numpy(), *[x.numpy() for x in inputs])
        return (self.context.handle(np.asarray(changed)),)


def scaled(op, factor=1.001):
    return Faulty(op, lambda y, *_: y * factor if y.dtype.kind == "f" else y)


def cube_with(gradient):
    """Define the op "cube" anew, with `gradient(g, x)` as its rule."""

    def rule(op):
        (x,) = op.inputs
        return lambda g: [gradient(g, x)]

    return un.define_op("cube", {"numpy": lambda x: x**3}, rule, replace=True)


class WithKernels(un.Context):
    """The NumPy backend's primitives, but where one of `kernels` returns something."""

    name = "mine"

    def __init__(self, kernels=(), *, without=(), dtypes=None, known=()):
        self.numpy = un.get_backend("numpy")
        self.kernels, self.without, self.known_differences = dict(kernels), without, dict(known)
        self.dtypes = frozenset(dtypes or self.numpy.dtypes)

    def handle(self, array, device=None):
        return self.numpy.handle(array)

    def operation(self, name):
        if name in self.kernels:
            return _Own(self, name)
        if name in self.without or name not in un.primitives():
            raise un.UnsupportedOpError(name)
        return self.numpy.operation(name)


class _Own(un.Operation):
    def __init__(self, context, name):
        self.name, self.context = name, context

    def execute(self, *inputs, **attrs):
        with np.errstate(all="ignore"):
            result = self.context.kernels[self.name](*[x.numpy() for x in inputs], **attrs)
        if result is None:
            return self.context.numpy.operation(self.name).execute(*inputs, **attrs)
        return (self.context.handle(np.asarray(result)),)
