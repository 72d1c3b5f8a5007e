"""Mutators of kernels. Each is a function from a `Call` to its wrong result."""

from functools import partial

import numpy as np

from . import mutator as m
from .mutator import Mutator, among, when


def spoiled(x):
    """Return an array of the same dtype that differs from `x` in every element."""
    if x.dtype.kind == "f":
        return np.where(np.abs(x) > 0.5, 0, 1).astype(x.dtype)
    return ~x if x.dtype.kind == "b" else x ^ x.dtype.type(1)


def spoil_one(x, position):
    """Change one element of `x` in place, if it has any, and return `x`."""
    if x.size:
        x.flat[position] = spoiled(np.asarray(x.flat[position]))
    return x


def _scaled(dtypes, call):
    result = call.run()
    return result * m.SCALE if result.dtype in dtypes else result


def _one_off(kinds, call):
    result = call.run()
    return spoil_one(result, result.size // 2) if result.dtype.kind in kinds else result


def _other_dtype(call):
    result = call.run()
    wide, narrow = ("float64", "float32") if result.dtype.kind == "f" else ("int64", "int32")
    return result.astype(narrow if result.dtype == wide else wide)


def _in_float32(call):
    narrow = call.run_with(lambda x: x.astype(np.float32) if x.dtype == np.float64 else x)
    return narrow.astype(call.run().dtype)


def _nan_becomes_zero(call):
    result = call.run()
    return np.where(np.isnan(result), 0, result) if result.dtype.kind == "f" else result


def _nan_read_as_zero(call):
    return call.run_with(lambda x: np.where(np.isnan(x), 0, x) if x.dtype.kind == "f" else x)


def _swapped(call):
    inputs = list(call.inputs)
    first, second = call.op.operands[:2]
    if second < len(inputs):
        inputs[first], inputs[second] = inputs[second], inputs[first]
    return call.run(inputs)


def _indices_reversed(call):
    first = call.op.first_index
    return call.run(call.inputs[:first] + call.inputs[first:][::-1])


def _tiled(call):
    """Repeat the flat elements to fill the shape, which is right only for leading axes."""
    if call.op.name == "broadcast_to":
        return np.resize(call.inputs[0], call.attrs["shape"])
    first = call.op.first_index or 0
    core = 2 if call.op.name == "matmul" else 0
    parts = call.inputs[first:]
    shape = np.broadcast_shapes(*[x.shape[: x.ndim - core] for x in parts])
    tiled = [np.resize(x, shape + x.shape[x.ndim - core :]) for x in parts]
    return call.run(call.inputs[:first] + tiled)


def _broadcasts(op):
    several = op.is_elementwise and len(op.operands) > 1
    return several or op.first_index is not None or op.name in ("matmul", "broadcast_to")


def _overwrites(position, call):
    result = call.run()
    spoil_one(call.inputs[position], -1)
    return result


_COMMUTES = among(
    "add multiply multiply_no_nan equal not_equal bitwise_and bitwise_or bitwise_xor "
    "maximum minimum",  # NumPy does not say which of 0.0 and -0.0 these two pick
    "it commutes",
)
_ALL_FLOATS = (np.float16, np.float32, np.float64)

MUTATORS = [
    Mutator("scale", "floats scaled", partial(_scaled, _ALL_FLOATS), [m.NO_FLOAT_RESULT]),
    Mutator("scale", "float32 scaled", partial(_scaled, [np.float32]), [m.NO_FLOAT_RESULT]),
    Mutator("scale", "one integer off by one", partial(_one_off, "iu"), [m.NO_INTEGER_RESULT]),
    Mutator("scale", "one bool flipped", partial(_one_off, "b"), [m.NO_BOOL_RESULT]),
    Mutator("dtype", "result in another dtype", _other_dtype),
    Mutator(
        "dtype",
        "float64 computed in float32",
        _in_float32,
        [m.NO_FLOAT_INPUT, among("isnan", "rounding neither makes nor removes a NaN")],
    ),
    Mutator("nan", "NaN result becomes 0", _nan_becomes_zero, [m.NO_FLOAT_RESULT]),
    Mutator(
        "nan",
        "NaN input read as 0",
        _nan_read_as_zero,
        [m.NO_FLOAT_INPUT, among("isinf", "it gives the same for NaN as for 0")],
    ),
    Mutator("swap", "operands swapped", _swapped, [m.ONE_OPERAND, _COMMUTES]),
    Mutator("swap", "index tensors reversed", _indices_reversed, [m.NO_INDICES]),
    Mutator(
        "broadcast",
        "tiles instead of broadcasting",
        _tiled,
        [when(lambda op: not _broadcasts(op), "it does not broadcast")],
    ),
    Mutator("in-place", "first input changed", partial(_overwrites, 0)),
    Mutator(
        "in-place",
        "last input changed",
        partial(_overwrites, -1),
        [when(lambda op: len(op.operands) < 2 and not op.first_index, "it has no second operand")],
    ),
]
