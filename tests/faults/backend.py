"""A plugin backend that delegates to the numpy backend, but for one kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import unified as un

from .ops import Op


@dataclass(frozen=True)
class Call:
    """One call of a kernel. `inputs` are the very buffers of the handles."""

    op: Op
    inputs: list[np.ndarray]
    attrs: dict[str, Any]

    def run(self, inputs=None) -> np.ndarray:
        """Return the right result for these inputs, or for others."""
        return _on_numpy(self.op.name, self.inputs if inputs is None else inputs, self.attrs)

    def operands(self) -> list[np.ndarray]:
        return [self.inputs[i] for i in self.op.operands if i < len(self.inputs)]

    def run_with(self, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return the right result for operands that went through `change`."""
        selectors = range(self.op.first_index or len(self.inputs), len(self.inputs))
        first = self.op.operands[0]
        return self.run(
            [x if i < first or i in selectors else change(x) for i, x in enumerate(self.inputs)]
        )


def _on_numpy(name, arrays, attrs) -> np.ndarray:
    numpy = un.get_backend("numpy")
    handles = [numpy.handle(np.asarray(array)) for array in arrays]
    return np.array(numpy.operation(name).execute(*handles, **attrs)[0].numpy())


class Handle(un.TensorHandle):
    """It owns its buffer, so that a fault that writes there cannot outlast its backend."""

    def __init__(self, context, array):
        self.native = np.array(array)
        self.context, self.shape, self.dtype = context, self.native.shape, self.native.dtype

    def numpy(self):
        return self.native.copy()


class _Operation(un.Operation):
    def __init__(self, context, name, kernel):
        self.name, self._context, self._kernel = name, context, kernel

    def execute(self, /, *inputs, **attrs):
        with np.errstate(all="ignore"):
            return (Handle(self._context, self._kernel([x.native for x in inputs], attrs)),)


class Delegating(un.Context):
    """Offers the primitives only, so that compositions are taken apart; and `op`, as `kernel`."""

    name = "delegating"

    def __init__(self, op: Op | None = None, kernel: Callable[[Call], np.ndarray] = Call.run):
        self._op, self._kernel = op, kernel

    def operation(self, name):
        if self._op is not None and name == self._op.name:
            return _Operation(self, name, lambda *call: self._kernel(Call(self._op, *call)))
        if name not in un.primitives():
            raise un.UnsupportedOpError(name)
        return _Operation(self, name, lambda *call: _on_numpy(name, *call))

    def handle(self, array, device=None):
        return Handle(self, array)
