"""The kernel of each primitive: a table, with a function wherever MLX differs from NumPy."""

from collections.abc import Callable
from math import prod
from typing import Any

import mlx.core as mx
from mlx.core import array, where

from . import arithmetic
from .arrays import MLX_DTYPES

Kernel = Callable[..., array]
Ints = tuple[int, ...]

BLOCK = 1024  # terms of a sum


def in_float32(kernel: Kernel) -> Kernel:
    """Compute half precision in float32 and round once, as NumPy does."""

    def widened(*inputs: array, **attrs: Any) -> array:
        if (dtype := inputs[0].dtype) not in (mx.float16, mx.bfloat16):
            return kernel(*inputs, **attrs)
        wide = [x.astype(mx.float32) if x.dtype == dtype else x for x in inputs]
        return kernel(*wide, **attrs).astype(dtype)

    return widened


def through_complex(kernel: Kernel) -> Kernel:
    """MLX's real exp, sin and cos lose digits for large inputs, and its complex ones do not."""

    def exact(x: array) -> array:
        y = kernel(x.astype(mx.complex64))
        return y if x.dtype == mx.complex64 else mx.real(y).astype(x.dtype)

    return exact


def reducing(kernel: Kernel) -> Kernel:
    """MLX widens a sum of small integers."""
    return lambda x, **attrs: kernel(x, **attrs).astype(x.dtype)


def locating(kernel: Kernel) -> Kernel:
    """MLX gives positions in uint32."""
    return lambda x, *, axis: kernel(x, axis).astype(mx.int64)


def sum_in_blocks(x: array, *, axis: Ints, keepdims: bool) -> array:
    """MLX keeps one running total, so that its float32 sum of 2**26 ones is 2**24."""
    plain, count = mx.sum(x, axis, keepdims), prod(x.shape[index] for index in axis)
    if count <= BLOCK or not x.size:
        return plain
    kept = [index for index in range(x.ndim) if index not in axis]
    rows = mx.pad(x.transpose(*kept, *axis).reshape(-1, count), [(0, 0), (0, -count % BLOCK)])
    partial_sums = rows.reshape(len(rows), -1, BLOCK).sum(2)
    return sum_in_blocks(partial_sums, axis=(1,), keepdims=False).reshape(plain.shape)


def matmul(a: array, b: array) -> array:
    if mx.issubdtype(a.dtype, mx.inexact):
        return a @ b
    return (a[..., None] * b[..., None, :, :]).sum(-2).astype(a.dtype)  # MLX has none for integers


def update_slice(x: array, values: array, *, start: Ints, stop: Ints, step: Ints) -> array:
    result = array(x)
    result[tuple(map(slice, start, stop, step))] = values
    return result


def scatter(x: array, values: array, *indices: array) -> array:
    result = array(x)
    if values.size:  # MLX refuses to write nothing into nothing
        result[indices] = values
    return result


def scatter_add(x: array, values: array, *indices: array) -> array:
    return x.at[indices].add(values) if values.size else x


SAME_NAME = [
    "floor", "round", "log", "log1p", "log2", "log10", "sqrt", "tan", "sinh", "cosh",
    "tanh", "negative", "add", "subtract", "multiply", "divide", "abs", "maximum", "minimum",
    "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_invert", "equal", "not_equal", "less",
    "less_equal", "real", "imag", "where", "max", "min", "reshape", "broadcast_to", "permute_dims",
    "flip",
]  # fmt: skip
INVERSES = ["sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2"]

KERNELS: dict[str, Kernel] = {
    **{name: getattr(mx, name) for name in SAME_NAME},
    **{f"a{name}": getattr(mx, f"arc{name}") for name in INVERSES},
    **{name: through_complex(getattr(mx, name)) for name in ("exp", "sin", "cos")},
    "sign": lambda x: where(x != x, x, mx.sign(x)),  # MLX gives 0 for NaN
    "signbit": arithmetic.signbit,
    "nextafter": arithmetic.nextafter,
    "complex": arithmetic.as_complex,
    "hypot": in_float32(arithmetic.hypot),
    "expm1": arithmetic.expm1,
    "pow": arithmetic.power,
    "remainder": in_float32(arithmetic.remainder),
    "floor_divide": in_float32(arithmetic.floor_divide),
    "bitwise_left_shift": mx.left_shift,
    "bitwise_right_shift": mx.right_shift,
    "astype": lambda x, *, dtype: x.astype(MLX_DTYPES[dtype]),
    "sum": in_float32(reducing(sum_in_blocks)),
    "prod": reducing(mx.prod),
    "cumulative_sum": mx.cumsum,
    "cumulative_prod": mx.cumprod,
    "argmax": locating(mx.argmax),
    "argmin": locating(mx.argmin),
    "argsort": locating(mx.argsort),
    "matmul": in_float32(matmul),
    "concat": lambda *parts, axis: mx.concatenate(parts, axis),
    "slice": lambda x, *, start, stop, step: x[tuple(map(slice, start, stop, step))],
    "update_slice": update_slice,
    "gather": lambda x, *indices: x[indices],
    "scatter": scatter,
    "scatter_add": in_float32(scatter_add),
}
