"""The three classes of the interface, on MLX's arrays."""

from collections.abc import Callable
from typing import Any

import mlx.core as mx
import numpy as np

import unified as un

from .arrays import MLX_DTYPES, NUMPY_DTYPES, to_mlx, to_numpy
from .compiling import compiled
from .differences import KNOWN_DIFFERENCES
from .kernels import KERNELS


class MlxHandle(un.TensorHandle):
    """An MLX array that nothing writes to."""

    def __init__(self, context: un.Context, native: mx.array) -> None:
        # MLX is lazy: left alone, a loop would keep its whole history, and fail at a later read.
        mx.eval(native)
        self.context = context
        self.native = native
        self.shape = tuple(native.shape)
        self.dtype = NUMPY_DTYPES[native.dtype]

    def numpy(self) -> np.ndarray:
        return to_numpy(self.native)


class MlxOperation(un.Operation):
    """Calls one kernel."""

    def __init__(self, context: un.Context, name: str) -> None:
        self.name = name
        self.context = context
        self.kernel = KERNELS[name]

    def execute(self, /, *inputs: un.TensorHandle, **attrs: Any) -> tuple[MlxHandle]:
        return (MlxHandle(self.context, self.kernel(*[x.native for x in inputs], **attrs)),)


class MlxContext(un.Context):
    """The backend. Compositions and gradients come from the library."""

    name = "mlx"
    dtypes = frozenset(MLX_DTYPES)
    known_differences = KNOWN_DIFFERENCES

    def operation(self, name: str) -> MlxOperation:
        if name not in KERNELS:
            raise un.UnsupportedOpError(f"{name}: the 'mlx' backend has no kernel for it.")
        return MlxOperation(self, name)

    def handle(self, array: np.ndarray, device: un.Device | None = None) -> MlxHandle:
        return MlxHandle(self, to_mlx(array))

    def from_native(self, array: Any) -> un.TensorHandle:
        if not isinstance(array, mx.array):
            return super().from_native(array)
        if array.dtype not in NUMPY_DTYPES:
            raise un.DTypeError(
                f"from_native: expected one of {', '.join(map(str, NUMPY_DTYPES))}; got "
                f"{array.dtype}. Convert it with .astype()."
            )
        # A new array object, since `array[i] = v` points the old one at other values.
        return MlxHandle(self, mx.array(array))

    def compile(self, graph: un.Graph) -> Callable[..., tuple[un.TensorHandle, ...]]:
        return compiled(self, graph)
