"""A backend that lacks float64 and complex128, and fails a test if it is asked for them."""

import numpy as np

import unified as un
from tests.unified.interface.toy_backends import Handle, Op
from unified.extend import get_definition

DOUBLES = {un.float64, un.complex128}


def narrowed(array):
    """Return an array with its floats in 32 bits at most."""
    with np.errstate(all="ignore"):
        return array.astype({"d": "f", "D": "F"}.get(array.dtype.char, array.dtype))


class WithoutFloat64(un.Context):
    """NumPy's kernels of the required primitives, so that results can be compared bit for bit."""

    name = "narrow"
    dtypes = un.get_backend("numpy").dtypes - DOUBLES

    def handle(self, array, device=None):
        assert array.dtype not in DOUBLES
        return Handle(np.array(array), array.shape, array.dtype, self)

    def operation(self, name):
        if not getattr(get_definition(name), "required", False):
            raise un.UnsupportedOpError(name)
        kernel = un.get_backend("numpy").kernels[name]

        def run(*inputs, **attrs):
            with np.errstate(all="ignore"):
                return (self.handle(np.asarray(kernel(*[x.native for x in inputs], **attrs))),)

        return Op(name, run)

    def compile(self, graph):
        specs = [*graph.inputs, *[x for node in graph.all_nodes() for x in node.outputs]]
        assert DOUBLES.isdisjoint(spec.dtype for spec in specs)
        return super().compile(graph)
