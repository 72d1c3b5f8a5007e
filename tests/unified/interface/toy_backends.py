"""Plugins that are written against the public interface alone."""

from dataclasses import dataclass

import numpy as np

import unified as un


def _window(start, stop, step):
    return tuple(map(slice, start, stop, step))


def _written(x, index, values):
    x = x.copy()
    x[index] = values
    return x


def _scatter_add(x, values, *indices):
    x = x.copy()
    np.add.at(x, indices, values)
    return x


# Every other primitive is NumPy's function of the same name.
KERNELS = {
    "astype": lambda x, dtype: x.astype(dtype),
    "concat": lambda *parts, axis: np.concat(parts, axis),
    "sum": lambda x, **attrs: x.sum(dtype=x.dtype, **attrs),
    "slice": lambda x, **window: x[_window(**window)],
    "update_slice": lambda x, values, **window: _written(x, _window(**window), values),
    "gather": lambda x, *indices: x[indices],
    "scatter": lambda x, values, *indices: _written(x, indices, values),
    "scatter_add": _scatter_add,
}


class Op(un.Operation):
    def __init__(self, name, run):
        self.name, self.run = name, run

    def execute(self, *inputs, **attrs):
        return self.run(*inputs, **attrs)


class Handle(un.TensorHandle):
    def __init__(self, native, shape, dtype, context):
        self.native, self.shape, self.dtype, self.context = native, shape, dtype, context

    def numpy(self):
        return self.native


class Minimal(un.Context):
    """The required primitives, and nothing else."""

    name = "minimal"
    handle_class = Handle

    def handle(self, array, device=None):
        array = np.array(array)
        return self.handle_class(array, array.shape, array.dtype, self)

    def operation(self, name):
        primitive = un.primitives().get(name)
        if primitive is None or not primitive.required:
            raise un.UnsupportedOpError(name)
        return Op(name, lambda *inputs, **attrs: self.run(name, inputs, attrs))

    def run(self, name, inputs, attrs):
        assert all(x.context is self for x in inputs)
        kernel = KERNELS.get(name) or getattr(np, name)
        with np.errstate(all="ignore"):
            return (self.handle(kernel(*[x.numpy() for x in inputs], **attrs)),)


@dataclass(frozen=True, slots=True)
class FrozenHandle(un.TensorHandle):
    """Has slots, cannot be changed, and can be neither compared nor hashed."""

    native: np.ndarray
    shape: tuple
    dtype: np.dtype
    context: un.Context

    def numpy(self):
        return self.native


class Frozen(Minimal):
    name = "frozen"
    handle_class = FrozenHandle


class PropertyHandle(un.TensorHandle):
    """Its own array is a list, and its other members are properties."""

    def __init__(self, array, shape, dtype, context):
        self._state = array.ravel().tolist(), shape, dtype, context

    native = property(lambda self: self._state[0])
    shape = property(lambda self: self._state[1])
    dtype = property(lambda self: self._state[2])
    context = property(lambda self: self._state[3])

    def numpy(self):
        return np.array(self.native, self.dtype).reshape(self.shape)


class Lists(Minimal):
    name = "lists"
    handle_class = PropertyHandle


class Thrifty(Frozen):
    """Has one handle per value, so an op may return its input or any older handle."""

    name = "thrifty"

    def __init__(self):
        self.known = {}

    def handle(self, array, device=None):
        new = super().handle(array)
        return self.known.setdefault((new.shape, new.dtype, new.native.tobytes()), new)


class Delegating(un.Context):
    """Returns the handles of another backend."""

    name = "delegating"

    def __init__(self, other="numpy"):
        self.other = un.get_backend(other)
        self.asked = []

    def handle(self, array, device=None):
        return self.other.handle(array, device)

    def operation(self, name):
        operation = self.other.operation(name)

        def run(*inputs, **attrs):
            self.asked.append(name)
            return operation.execute(*inputs, **attrs)

        return Op(name, run)


class Logging(un.WrapperContext):
    """Notes the name of each op that passes."""

    def __init__(self, parent=None):
        super().__init__(parent)
        self.log = []

    def wrap(self, operation):
        def run(*inputs, **attrs):
            self.log.append(operation.name)
            return operation.execute(*inputs, **attrs)

        return Op(operation.name, run)
