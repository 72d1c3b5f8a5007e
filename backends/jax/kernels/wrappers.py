"""What the kernels of several families need."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import Array, lax

from unified.extend import annotation

from ..._shared.kernels import is_half

Ints = tuple[int, ...]
Kernel = Callable[..., Any]

_PRECISIONS = {
    "highest": lax.Precision.HIGHEST,
    "tensorfloat32": lax.Precision.HIGH,
    "bfloat16": lax.Precision.DEFAULT,
}


def is_float(x: Array) -> bool:
    return bool(x.dtype.kind in "fV")


def broadcasting(kernel: Kernel) -> Kernel:
    """Broadcast explicitly, which works whatever the user has set `jax_numpy_rank_promotion` to."""

    def broadcast(*inputs: Array) -> Any:
        shapes = {x.shape for x in inputs}
        if len(shapes) == 1:
            return kernel(*inputs)
        shape = np.broadcast_shapes(*shapes)
        return kernel(*[x if x.shape == shape else _spread(x, shape) for x in inputs])

    return broadcast


def _spread(x: Array, shape: Ints) -> Array:
    return lax.broadcast_in_dim(x, shape, range(len(shape) - x.ndim, len(shape)))


def in_float32(kernel: Kernel) -> Kernel:
    """Compute half precision in float32 and round once, as NumPy does."""

    def widened(x: Array, *others: Array, **attrs: Any) -> Any:
        if not is_half(x.dtype):
            return kernel(x, *others, **attrs)
        inputs = [y.astype(np.float32) if is_float(y) else y for y in (x, *others)]
        return kernel(*inputs, **attrs).astype(x.dtype)

    return widened


def accumulator(x: Array) -> np.dtype[Any]:
    """Return the dtype in which products of `x` are added up. An accelerator is quick at halves."""
    return np.dtype(np.float32) if is_half(x.dtype) else x.dtype


def precision() -> lax.Precision:
    """Return how exact a product must be. Unless it is told, a GPU takes TensorFloat-32."""
    return _PRECISIONS[annotation("matmul_precision") or "highest"]


def opaque(x: Array) -> Array:
    """Hide from XLA's algebra where `x` came from. On a CPU this costs nothing at run time."""
    hidden: Array = lax.optimization_barrier(x)
    return hidden
