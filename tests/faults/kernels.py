"""Mutators of kernels. Each is a function from a `Call` to its wrong result."""

from functools import partial

import numpy as np

import unified as un
from unified._interface.dtypes import kind

from . import mutator as m
from .mutator import Mutator, among, when


def spoiled(x):
    """Return an array of the same dtype that differs from `x` in every element."""
    if kind(x.dtype) in "fc":
        return np.where(np.abs(x) > 0.5, 0, 1).astype(x.dtype)
    return ~x if x.dtype.kind == "b" else x ^ x.dtype.type(1)


def spoil_one(x, position):
    """Change one element of `x` in place, if it has any, and return `x`."""
    if x.size:
        x.flat[position] = spoiled(np.asarray(x.flat[position]))
    return x


def scaled(dtypes, factor, call):
    result = call.run()
    return (result * factor).astype(result.dtype) if result.dtype in dtypes else result


def _one_off(kinds, call):
    result = call.run()
    return spoil_one(result, result.size // 2) if result.dtype.kind in kinds else result


def _other_dtype(call):
    result = call.run()
    pairs = {"f": (un.float64, un.float32), "c": (un.complex128, un.complex64)}
    wide, narrow = pairs.get(kind(result.dtype), (un.int64, un.int32))
    return result.astype(narrow if result.dtype == wide else wide)


def computed_in(dtype, instead_of, call):
    result = call.run_with(lambda x: x.astype(dtype) if x.dtype == instead_of else x)
    return result.astype(call.run().dtype)


def _rounded_to_floats(call):
    """Keep 53 bits of each integer, as a kernel that goes by way of float64 does."""

    def rounded(x):
        if x.dtype not in (un.int64, un.uint64):
            return x
        return np.where(np.abs(x.astype(float)) < 2**53, x, x >> 11 << 11)

    return call.run_with(rounded)


def _without_nan(x):
    return np.where(np.isnan(x), np.zeros_like(x), x) if kind(x.dtype) in "fc" else x


def _nan_becomes_zero(call):
    return _without_nan(call.run())


def _nan_read_as_zero(dtypes, call):
    return call.run_with(lambda x: _without_nan(x) if x.dtype in dtypes else x)


def _flags_flipped(call):
    return call.run(**{flag: not call.attrs[flag] for flag in call.op.flags})


def _transposed(call):
    x, *others = call.inputs
    return call.run([x.mT, *others]) if x.shape[-1] == x.shape[-2] else call.run()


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
    core = 2 if call.op.name.startswith("matmul") else 0
    parts = call.inputs[first:]
    shape = np.broadcast_shapes(*[x.shape[: x.ndim - core] for x in parts])
    tiled = [np.resize(x, shape + x.shape[x.ndim - core :]) for x in parts]
    return call.run(call.inputs[:first] + tiled)


def _broadcasts(op):
    several = op.is_elementwise and len(op.operands) > 1
    return (
        several
        or op.first_index is not None
        or op.name in ("matmul", "matmul_no_nan", "broadcast_to")
    )


def _overwrites(position, call):
    result = call.run()
    spoil_one(call.inputs[position], -1)
    return result


_COMMUTES = among(
    "add multiply multiply_no_nan equal not_equal bitwise_and bitwise_or bitwise_xor "
    "hypot logaddexp maximum minimum",  # NumPy does not say which zero the last two pick
    "it commutes",
)
_NAN_AS_ZERO = among("isinf", "it gives the same for NaN as for 0")
_OF_MATRICES = (
    "matmul matmul_no_nan cholesky eig eigh eigvalsh qr svd svdvals solve solve_triangular det "
    "slogdet"
)

MUTATORS = [
    *[
        Mutator("scale", f"{dtype} scaled", partial(scaled, [dtype], by), [m.never_gives(dtype)])
        for dtype, by in {un.float64: m.SCALE, un.float32: m.SCALE, **m.HALF_SCALES}.items()
    ],
    Mutator("scale", "one integer off by one", partial(_one_off, "iu"), [m.NO_INTEGER_RESULT]),
    Mutator("scale", "one bool flipped", partial(_one_off, "b"), [m.NO_BOOL_RESULT]),
    Mutator("dtype", "result in another dtype", _other_dtype),
    Mutator(
        "dtype",
        "float64 computed in float32",
        partial(computed_in, un.float32, un.float64),
        [m.NO_FLOAT_INPUT, m.ROUNDING_IS_UNSEEN],
    ),
    Mutator(
        "dtype",
        "integers rounded to 53 bits",
        _rounded_to_floats,
        [
            m.NO_INTEGER_INPUT,
            m.ROUNDING_IS_UNSEEN,
            among("sign isinf isfinite", "no digit of an integer counts"),
        ],
    ),
    Mutator("nan", "NaN result becomes 0", _nan_becomes_zero, [m.NO_INEXACT_RESULT]),
    Mutator(
        "nan",
        "NaN input read as 0",
        partial(_nan_read_as_zero, un.Context.dtypes),
        [m.NO_INEXACT_INPUT, _NAN_AS_ZERO],
    ),
    Mutator(
        "nan",
        "bfloat16 NaN input read as 0",
        partial(_nan_read_as_zero, [un.bfloat16]),
        [m.never_takes(un.bfloat16), _NAN_AS_ZERO, among("acosh", "it gives NaN for a real 0 too")],
    ),
    Mutator(
        "swap",
        "bool attribute flipped",
        _flags_flipped,
        [when(lambda op: not op.flags, "it has no bool attribute")],
    ),
    Mutator(
        "swap",
        "square matrix transposed",
        _transposed,
        [
            m.outside(_OF_MATRICES, "it takes no matrices"),
            among("det slogdet svdvals", "a transpose has the same result"),
            when(lambda op: (op.name, op.output) == ("svd", 1), "a transpose has the same result"),
        ],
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
