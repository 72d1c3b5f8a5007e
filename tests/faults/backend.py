"""A plugin backend that delegates to the numpy backend, but for one kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import unified as un
from unified._interface.definitions import DEFINITIONS
from unified.backends.numpy.kernels import KERNELS

from .ops import Op


@dataclass(frozen=True)
class Call:
    """One call of a kernel. `inputs` are the very buffers of the handles."""

    op: Op
    inputs: list[np.ndarray]
    attrs: dict[str, Any]

    def run(self, inputs=None, **attrs) -> np.ndarray:
        """Return the right value of the op's output for this call, or for a changed one."""
        inputs = self.inputs if inputs is None else inputs
        return _on_numpy(self.op.name, inputs, self.attrs | attrs)[self.op.output]

    def operands(self) -> list[np.ndarray]:
        return [self.inputs[i] for i in self.op.operands if i < len(self.inputs)]

    def run_with(self, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return the right result for operands that went through `change`."""
        selectors = range(self.op.first_index or len(self.inputs), len(self.inputs))
        first = self.op.operands[0]
        return self.run(
            [x if i < first or i in selectors else change(x) for i, x in enumerate(self.inputs)]
        )


def _on_numpy(name, arrays, attrs) -> list[np.ndarray]:
    kernel = KERNELS.get(name) or DEFINITIONS[name].host_kernel("numpy")
    results = kernel(*map(np.asarray, arrays), **attrs)
    return [np.array(y) for y in (results if isinstance(results, tuple) else [results])]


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
            results = self._kernel([x.native for x in inputs], attrs)
            return tuple(Handle(self._context, result) for result in results)


class Delegating(un.Context):
    """Offers the primitives only, so that compositions are taken apart; and `op`, as `kernel`."""

    name = "delegating"

    def __init__(self, op: Op | None = None, kernel: Callable[[Call], np.ndarray] = Call.run):
        self._op, self._kernel = op, kernel

    def operation(self, name):
        if self._op is not None and name == self._op.name:
            return _Operation(self, name, self._mutated)
        if name not in un.primitives():
            raise un.UnsupportedOpError(name)
        return _Operation(self, name, lambda *call: _on_numpy(name, *call))

    def handle(self, array, device=None):
        return Handle(self, array)

    def _mutated(self, inputs, attrs):
        op = self._op
        results = _on_numpy(op.name, inputs, attrs) if op.outputs > 1 else [None]
        results[op.output] = self._kernel(Call(op, inputs, attrs))
        return results


class Viewing(Delegating):
    """Its views share memory, as NumPy's do, so that a kernel can be wrong for one."""

    def operation(self, name):
        operation = super().operation(name)
        return (
            _View(operation)
            if name in ("permute_dims", "slice", "flip", "broadcast_to")
            else operation
        )


class _View(un.Operation):
    def __init__(self, copying):
        self.name, self._copying = copying.name, copying

    def execute(self, x, /, **attrs):
        (handle,) = self._copying.execute(x, **attrs)
        view = np.asarray(KERNELS[self.name](x.native, **attrs))
        if view.tobytes() == handle.native.tobytes():  # or else the fault is in this op
            handle.native = view
        return (handle,)
