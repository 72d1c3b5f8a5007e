"""MLX's dtypes, and copying arrays between NumPy and MLX."""

import mlx.core as mx
import numpy as np

import unified as un

# No float64 or complex128: MLX has the first only on a CPU, and the second nowhere.
INTEGERS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
MLX_DTYPES = {un.bool: mx.bool_} | {
    getattr(un, name): getattr(mx, name)
    for name in (*INTEGERS, "bfloat16", "float16", "float32", "complex64")
}
NUMPY_DTYPES = {theirs: ours for ours, theirs in MLX_DTYPES.items()}


def to_mlx(array: np.ndarray) -> mx.array:
    if array.dtype == un.bfloat16:  # MLX does not know NumPy's
        return to_mlx(array.view(np.uint16)).view(mx.bfloat16)
    return mx.array(np.asarray(array, order="C"), MLX_DTYPES[array.dtype])


def to_numpy(x: mx.array) -> np.ndarray:
    if x.dtype == mx.bfloat16:
        return to_numpy(x.view(mx.uint16)).view(un.bfloat16)
    return np.array(x)
