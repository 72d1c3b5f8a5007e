"""The NumPy kernel of each op: a table, with a function only where NumPy's differs.

A kernel that has a parameter `out` may be given an input's buffer there, to overwrite.
"""

from collections.abc import Callable
from math import isnan
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Ints = tuple[int, ...]


def _has_nan(x: Array) -> bool:
    # argmax stops at the first NaN, and takes a fifth of the time of isnan(x).any().
    flat = x if x.ndim == 1 else x.ravel("K")
    return len(flat) > 0 and isnan(flat.item(flat.argmax()))


def multiply_no_nan(a: Array, b: Array) -> Array:
    # Multiply first, and repair only if need be: nearly every backward product comes through here.
    product: Array = a * b
    return np.where((a == 0) | (b == 0), 0, product) if _has_nan(product) else product


def divide_keeping_zeros(a: Array, b: Array) -> Array:
    quotient: Array = a / b
    return np.where((a == 0) | np.isinf(b), 0, quotient) if _has_nan(quotient) else quotient


def tanh_slope(x: Array, out: Array | None = None) -> Array:
    slope: Array = np.cosh(x, out=np.empty_like(x) if out is None else out)
    np.divide(1, slope, out=slope)
    return np.square(slope, out=slope)


def relu(x: Array, out: Array | None = None) -> Array:
    result: Array = np.maximum(x, 0, out=out)
    return result


def power(x: Array, y: Array, out: Array | None = None) -> Array:
    # For one exponent of 0.5 NumPy takes the root, which differs at -0.0 and -inf.
    if y.size == 1 and y.dtype.kind == "f" and y.item() == 0.5:
        root: Array = np.where(x == -np.inf, np.inf, np.sqrt(x + np.zeros_like(y)))
        return root
    result: Array = np.power(x, y, out=out)
    return result


def _window(start: Ints, stop: Ints, step: Ints) -> tuple[slice, ...]:
    return tuple(map(slice, start, stop, step))


def update_slice(
    x: Array, values: Array, *, start: Ints, stop: Ints, step: Ints, out: Array | None = None
) -> Array:
    result = x if out is x else x.copy()
    result[_window(start, stop, step)] = values
    return result


def scatter(x: Array, values: Array, *indices: Array, out: Array | None = None) -> Array:
    result = x if out is x else x.copy()
    if any(index.size > 1 for index in indices):
        # NumPy assigns in memory order. Flat, that is the order in which the last value must stay.
        indices = tuple(index.ravel() for index in np.broadcast_arrays(*indices))
        values = np.ascontiguousarray(values).reshape(len(indices[0]), *x.shape[len(indices) :])
    result[indices] = values
    return result


def scatter_add(x: Array, values: Array, *indices: Array, out: Array | None = None) -> Array:
    if x.dtype == np.float16:  # sums accumulate in float32
        wide = scatter_add(x.astype(np.float32), values.astype(np.float32), *indices)
        return wide.astype(np.float16)
    result = x if out is x else x.copy()
    np.add.at(result, indices, values)
    return result


KERNELS: dict[str, Callable[..., Any]] = {
    "negative": np.negative,
    "abs": np.absolute,
    "sign": np.sign,
    "floor": np.floor,
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "bitwise_invert": np.invert,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "floor_divide": np.floor_divide,
    "remainder": np.remainder,
    "pow": power,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
    "equal": np.equal,
    "not_equal": np.not_equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "where": np.where,
    "astype": lambda x, *, dtype: x.astype(dtype),
    "sum": lambda x, *, axis, keepdims: np.add.reduce(x, axis, x.dtype, keepdims=keepdims),
    "max": lambda x, *, axis, keepdims: np.maximum.reduce(x, axis, keepdims=keepdims),
    "min": lambda x, *, axis, keepdims: np.minimum.reduce(x, axis, keepdims=keepdims),
    "argmax": lambda x, *, axis: x.argmax(axis),
    "argmin": lambda x, *, axis: x.argmin(axis),
    "matmul": np.matmul,
    "reshape": lambda x, *, shape: x.reshape(shape),
    "permute_dims": lambda x, *, axes: x.transpose(axes),
    "broadcast_to": lambda x, *, shape: np.broadcast_to(x, shape),
    "flip": lambda x, *, axis: np.flip(x, axis),
    "concat": lambda *parts, axis: np.concatenate(parts, axis),
    "slice": lambda x, *, start, stop, step: x[_window(start, stop, step)],
    "update_slice": update_slice,
    "gather": lambda x, *indices: x[indices],
    "scatter": scatter,
    "scatter_add": scatter_add,
    # Compositions, for speed
    "square": np.square,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "isnan": np.isnan,
    "isinf": np.isinf,
    "isfinite": np.isfinite,
    "any": lambda x, *, axis, keepdims: x.any(axis, keepdims=keepdims),
    "all": lambda x, *, axis, keepdims: x.all(axis, keepdims=keepdims),
    "multiply_no_nan": multiply_no_nan,
    "divide_keeping_zeros": divide_keeping_zeros,
    "tanh_slope": tanh_slope,
    "relu": relu,
}

# Their results may share memory with their first input.
VIEWS = frozenset({"reshape", "permute_dims", "broadcast_to", "flip", "slice", "gather"})
