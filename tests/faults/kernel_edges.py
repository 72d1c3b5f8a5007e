"""Mutators of kernels that are wrong only at an edge."""

from functools import partial

import numpy as np

from unified._interface.dtypes import kind

from . import mutator as m
from .kernels import spoil_one, spoiled
from .mutator import Mutator, among, when


def _wrong_at(is_edge, operand, call):
    """Spoil the results at one operand's edge values; or, if it mixes elements, misread those."""
    position = call.op.operands[operand]
    if position >= len(call.inputs):
        return call.run()
    x = call.inputs[position]
    if call.op.is_elementwise:
        result = call.run()
        return np.where(is_edge(x), spoiled(result), result)
    inputs = list(call.inputs)
    inputs[position] = np.where(is_edge(x), _misread(x), x)
    return call.run(inputs)


def _misread(x):
    """Return other values, far enough away to change an order too."""
    return spoiled(x) if x.dtype.kind == "b" else np.where(x == 0, 3, 0).astype(x.dtype)


def _is_negative_zero(x):
    return kind(x.dtype) == "f" and (x == 0) & np.signbit(x)


def _is_greatest(x):
    return x.dtype.kind in "iu" and x == np.iinfo(x.dtype).max


def _is_least(x):
    return x.dtype.kind == "i" and x == np.iinfo(x.dtype).min


def _sign_of_zero_lost(call):
    result = call.run()
    return result + np.zeros_like(result) if kind(result.dtype) == "f" else result


def _tied_operands(call):
    result, (x, y) = call.run(), call.operands()
    return np.where(x == y, spoiled(result), result)


def _last_of_ties(call):
    (x,), axis = call.inputs, call.attrs["axis"]
    return x.shape[axis] - 1 - call.run([np.flip(x, axis)])


def _tied_extremes(call):
    result, (x,), axes = call.run(), call.inputs, call.attrs["axis"]
    kept = result.reshape([1 if axis in axes else size for axis, size in enumerate(x.shape)])
    return np.where((x == kept).sum(axes).reshape(result.shape) > 1, spoiled(result), result)


def _first_write_stays(call):
    x, values, *indices = call.inputs
    indices = np.broadcast_arrays(*indices)
    axes = tuple(range(indices[0].ndim))
    return call.run([x, *[np.flip(array, axes) for array in (values, *indices)]])


def _repeats_add_once(call):
    x, values, *indices = call.inputs
    result = x.copy()
    result[tuple(indices)] += values
    return result


def _unstable_sort(call):
    """It shows only in the order of 0.0 and -0.0."""
    return call.run([np.flip(call.inputs[0], call.attrs["axis"])])


def _other_side(call):
    return call.run(right=not call.attrs["right"])


def _halves_away_from_zero(call):
    result, (x,) = call.run(), call.inputs
    return np.where(x % 1 == 0.5, np.trunc(x) + np.sign(x), result).astype(result.dtype)


def _repeated_values(call):
    result, (x,) = call.run(), call.inputs
    return spoiled(result) if m.has_repeated_values(call.op, x) else result


_AT_TIES = {
    **dict.fromkeys(m.SPECTRA, _repeated_values),
    "argsort": _last_of_ties,
    "sort": _unstable_sort,
    "searchsorted": _other_side,
    "round": _halves_away_from_zero,
    "argmax": _last_of_ties,
    "argmin": _last_of_ties,
    "max": _tied_extremes,
    "min": _tied_extremes,
    "scatter": _first_write_stays,
    "scatter_add": _repeats_add_once,
}


def _wrong_at_ties(call):
    if call.op.is_elementwise and len(call.op.operands) == 2:
        return _tied_operands(call)
    return _AT_TIES[call.op.name](call) if call.op.name in _AT_TIES else call.run()


def _has_no_ties(op):
    return op.name not in _AT_TIES and not (op.is_elementwise and len(op.operands) == 2)


def _wrong_if_empty(call):
    result = call.run()
    if all(x.size for x in (result, *call.inputs)):
        return result
    return spoiled(result) if result.size else result[..., None]


def _wrong_if_large(call):
    result = call.run()
    is_large = max(x.size for x in (result, *call.inputs)) >= m.LARGE
    return spoil_one(result, -1) if is_large else result


_EDGES = [
    ("0", lambda x: x == 0, []),
    ("-0.0", _is_negative_zero, [m.NO_FLOAT_INPUT]),
    ("inf", lambda x: x == np.inf, [m.NO_INEXACT_INPUT]),
    ("-inf", lambda x: x == -np.inf, [m.NO_FLOAT_INPUT]),
    ("the greatest integer", _is_greatest, [m.NO_INTEGER_INPUT]),
    ("the least integer", _is_least, [m.NO_INTEGER_INPUT]),
]

_NO_NEGATIVE_EXPONENT = among(
    "pow", "a negative integer exponent is refused before the kernel runs"
)


def _at_edges():
    for edge, is_edge, reasons in _EDGES:
        yield Mutator("edge", f"wrong at {edge}", partial(_wrong_at, is_edge, 0), reasons)
        yield Mutator(
            "edge",
            f"wrong at {edge} in the second operand",
            partial(_wrong_at, is_edge, 1),
            [m.ONE_OPERAND, *reasons, *([_NO_NEGATIVE_EXPONENT] if is_edge is _is_least else [])],
        )


MUTATORS = [
    *_at_edges(),
    Mutator(
        "edge",
        "-0.0 result becomes 0.0",
        _sign_of_zero_lost,
        [
            m.NO_FLOAT_RESULT,
            among(
                "abs acos acosh cos cosh erfc exp hypot log log2 log10 log_ndtr_slope ndtr sign "
                "square svdvals tanh_slope",
                "it never gives -0.0",
            ),
            among("sum", "it starts from 0.0, and 0.0 + -0.0 is 0.0"),
        ],
    ),
    Mutator("edge", "wrong at ties", _wrong_at_ties, [when(_has_no_ties, "nothing in it can tie")]),
    Mutator("edge", "wrong for empty input", _wrong_if_empty),
    Mutator("edge", "wrong from 4,096 elements up", _wrong_if_large),
]
