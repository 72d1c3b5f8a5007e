"""The kernel of each primitive: a table, with a function wherever PyTorch differs from NumPy."""

from itertools import accumulate
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor

import unified as un

from . import unsigned
from .unsigned import Kernel, comparing, locating, picking, with_unsigned

Ints = tuple[int, ...]

INTEGERS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
FLOATS, COMPLEX = ("bfloat16", "float16", "float32", "float64"), ("complex64", "complex128")
TORCH_DTYPES = {
    getattr(un, name): getattr(torch, name) for name in ("bool", *INTEGERS, *FLOATS, *COMPLEX)
}


def in_float32(kernel: Kernel) -> Kernel:
    """Compute half precision in float32 and round once, as NumPy does."""

    def widened(*inputs: Tensor, **attrs: Any) -> Tensor:
        if (dtype := inputs[0].dtype) not in (torch.float16, torch.bfloat16):
            return kernel(*inputs, **attrs)
        wide = [x.float() if x.is_floating_point() else x for x in inputs]
        return kernel(*wide, **attrs).to(dtype)

    return widened


def reducing(kernel: Kernel) -> Kernel:
    """Given no axes, PyTorch reduces all and NumPy none. PyTorch also widens a sum of integers."""
    return lambda x, *, axis, keepdims: kernel(x, axis, keepdims).to(x.dtype) if axis else x


def astype(x: Tensor, *, dtype: np.dtype) -> Tensor:
    if x.dtype == torch.float64 and dtype == np.float16:
        # PyTorch goes through float32. Ending an inexact float32 in 1 makes that round only once.
        bits, extra = x.view(torch.int64), (1 << 29) - 1
        x = ((bits | ((bits & extra) + extra)) & ~extra).view(torch.float64)
    return x.to(TORCH_DTYPES[dtype])


def sqrt(x: Tensor) -> Tensor:
    """PyTorch's may be off in the last bit, where IEEE 754 asks for the nearest value."""
    if x.is_complex():
        return x.sqrt()
    if x.dtype != torch.float64:
        return x.double().sqrt().to(x.dtype)
    fraction, exponent = x.frexp()
    scaled = fraction * (4 - 2 * (exponent & 1))  # from 1 to 4, with an even exponent left over
    square, root = (scaled * 2**52).long(), (scaled.sqrt() * 2**52).long()
    error = (square << 52) - root * root  # both terms wrap, but their difference is small and exact
    root = root + (error > root).long() - (error <= -root).long()
    nearest = root.double().ldexp((exponent - 1) // 2 - 52)
    return torch.where((x > 0) & x.isfinite(), nearest, x.sqrt())


def floor_divide(x: Tensor, y: Tensor) -> Tensor:
    if x.is_floating_point():
        return x // y
    return torch.where(y == 0, 0, x // torch.where(y == 0, 1, y))  # PyTorch raises for a zero


def remainder(x: Tensor, y: Tensor) -> Tensor:
    if not x.is_floating_point():
        return x % torch.where(y == 0, 1, y)
    # PyTorch gives NaN if x / y overflows, so take off huge multiples of y first, which is exact.
    scale = torch.finfo(x.dtype).tiny ** -0.5
    for multiple in reversed(list(accumulate([y, scale, scale, scale], torch.mul))):
        x = x.fmod(multiple)
    return (x % y).copysign(y)  # PyTorch gives a zero the sign of x


def product(x: Tensor, axis: Ints, keepdims: bool) -> Tensor:
    for index in reversed(axis):  # PyTorch takes one axis at a time
        x = x.prod(index, keepdims)
    return x


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a.long() @ b.long() > 0 if a.dtype == torch.bool else a @ b


def update_slice(x: Tensor, values: Tensor, *, start: Ints, stop: Ints, step: Ints) -> Tensor:
    result = x.clone()
    result[tuple(map(slice, start, stop, step))] = values
    return result


def as_rows(x: Tensor, values: Tensor, indices: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Restate a scatter with one flat index: return the rows of `x`, the index and its values."""
    index = torch.zeros_like(indices[0])
    for size, part in zip(x.shape, indices, strict=False):
        index = index * size + part
    count, width = prod(x.shape[: len(indices)]), prod(x.shape[len(indices) :])
    return x.reshape(count, width), index.flatten(), values.reshape(index.numel(), width)


def scatter(x: Tensor, values: Tensor, *indices: Tensor) -> Tensor:
    rows, index, values = as_rows(x, values, indices)
    # PyTorch does not say which write stays where an index repeats, so all write the last value.
    turns = torch.arange(len(index), device=x.device)
    last = index.new_zeros(len(rows)).scatter_reduce(0, index, turns, "amax")
    return rows.index_copy(0, index, values[last[index]]).reshape(x.shape)


def scatter_add(x: Tensor, values: Tensor, *indices: Tensor) -> Tensor:
    rows, index, values = as_rows(x, values, indices)
    return rows.index_add(0, index, values).reshape(x.shape)


# These give the same bits for signed and unsigned integers.
SIGN_BLIND: dict[str, Kernel] = {
    "negative": torch.neg,
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "bitwise_invert": torch.bitwise_not,
    "bitwise_and": torch.bitwise_and,
    "bitwise_or": torch.bitwise_or,
    "bitwise_xor": torch.bitwise_xor,
    "equal": torch.eq,
    "not_equal": torch.ne,
    "where": torch.where,
    "sum": in_float32(reducing(torch.sum)),
    "prod": reducing(product),
    "cumulative_sum": lambda x, *, axis: x.cumsum(axis, dtype=x.dtype),
    "cumulative_prod": lambda x, *, axis: x.cumprod(axis, dtype=x.dtype),
    "bitwise_left_shift": torch.bitwise_left_shift,
    "matmul": in_float32(matmul),
    "reshape": lambda x, *, shape: x.reshape(shape),
    "permute_dims": lambda x, *, axes: x.permute(axes),
    "broadcast_to": lambda x, *, shape: x.expand(shape),
    "flip": lambda x, *, axis: x.flip(axis),
    "concat": lambda *parts, axis: torch.cat(parts, axis),
    "slice": lambda x, *, start, stop, step: x[tuple(map(slice, start, stop, step))],
    "update_slice": update_slice,
    "gather": lambda x, *indices: x[indices],
    "scatter": scatter,
    "scatter_add": in_float32(scatter_add),
}

SAME_NAME = [
    "floor", "round", "signbit", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos",
    "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "atan2",
    "hypot", "nextafter", "real", "imag", "complex",
]  # fmt: skip

KERNELS: dict[str, Kernel] = {
    **{name: with_unsigned(kernel, kernel) for name, kernel in SIGN_BLIND.items()},
    **{name: getattr(torch, name) for name in SAME_NAME},
    "astype": astype,
    "sqrt": sqrt,
    "bitwise_right_shift": with_unsigned(torch.bitwise_right_shift, unsigned.right_shift),
    "divide": torch.div,
    "abs": lambda x: x.abs() if x.is_signed() else x,
    "sign": lambda x: torch.where(x != x, x, x.sign()) if x.is_signed() else x.bool().to(x.dtype),
    "floor_divide": with_unsigned(in_float32(floor_divide), unsigned.floor_divide),
    "remainder": with_unsigned(in_float32(remainder), unsigned.remainder),
    "pow": with_unsigned(
        lambda x, y: torch.where(y == 0, torch.ones_like(x), x**y), unsigned.power
    ),
    "less": comparing(torch.lt),
    "less_equal": comparing(torch.le),
    "maximum": picking(torch.maximum),
    "minimum": picking(torch.minimum),
    "max": picking(reducing(torch.amax)),
    "min": picking(reducing(torch.amin)),
    "argmax": locating(torch.argmax),
    "argmin": locating(torch.argmin),
    "argsort": locating(lambda x, axis: x.argsort(dim=axis, stable=True)),
}
