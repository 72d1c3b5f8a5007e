"""Mutators of kernels and rules that are wrong only for complex numbers."""

from functools import partial

import numpy as np

import unified as un

from . import mutator as m
from .kernels import computed_in, scaled
from .mutator import Mutator, among
from .rules import LINEAR, scaled_in


def _on_complex(change, call):
    return call.run_with(lambda x: change(x) if x.dtype.kind == "c" else x)


def _conjugated(call):
    result = call.run()
    return result.conj() if result.dtype.kind == "c" else result


def _real_part(x):
    return x.real.astype(x.dtype)


def _unsigned_zeros(x):
    return x + np.zeros_like(x)


def _nan_becomes_zero(call):
    result = call.run()
    return np.where(np.isnan(result), 0, result) if result.dtype.kind == "c" else result


def _parts_dropped(step):
    return step.run_for(lambda g: un.astype(un.real(g), g.dtype))


def _cut(step):
    return step.run_on(lambda x: un.stop_gradient(x) if x.dtype.kind == "c" else x)


_COMPLEX = (un.complex64, un.complex128)
_ONLY_REAL_PART = among("real", "it reads no imaginary part")
_READS_NOTHING = among(LINEAR, "its rule reads no operand's values")
_HAS_NO_CUT = m.outside(
    "sqrt log log2 log10 log1p pow asin acos atan asinh acosh atanh", "it has no branch cut"
)

OF_KERNELS = [
    Mutator("complex", name, mutate, reasons)
    for name, mutate, reasons in [
        *[
            (f"{dtype} scaled", partial(scaled, [dtype], m.SCALE), [m.NO_COMPLEX_RESULT])
            for dtype in _COMPLEX
        ],
        ("result conjugated", _conjugated, [m.NO_COMPLEX_RESULT]),
        ("complex NaN result becomes 0", _nan_becomes_zero, [m.NO_COMPLEX_RESULT]),
        (
            "imaginary parts read as 0",
            partial(_on_complex, _real_part),
            [m.NO_COMPLEX_INPUT, _ONLY_REAL_PART],
        ),
        (
            "complex128 computed in complex64",
            partial(computed_in, *_COMPLEX),
            [m.NO_COMPLEX_INPUT, m.ROUNDING_IS_UNSEEN],
        ),
        ("wrong side of a branch cut", partial(_on_complex, _unsigned_zeros), [_HAS_NO_CUT]),
    ]
]

OF_RULES = [
    Mutator("complex", name, mutate, reasons)
    for name, mutate, reasons in [
        *[
            (f"{dtype} gradient scaled", partial(scaled_in, dtype, m.SCALE), [m.NO_COMPLEX_INPUT])
            for dtype in _COMPLEX
        ],
        (
            "slope not conjugated",
            lambda step: step.run_on(un.conj),
            [m.NO_COMPLEX_INPUT, _READS_NOTHING],
        ),
        (
            "gradient conjugated",
            lambda step: step.changed(lambda gradient, x: un.conj(gradient)),
            [m.NO_COMPLEX_INPUT, _ONLY_REAL_PART],
        ),
        ("imaginary part of the cotangent dropped", _parts_dropped, [m.NO_COMPLEX_RESULT]),
        ("cut at the complex numbers that it keeps", _cut, [m.NO_COMPLEX_INPUT, _READS_NOTHING]),
    ]
]
