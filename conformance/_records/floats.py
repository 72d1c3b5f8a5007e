"""Ops on the representation of numbers: their parts, signs, neighbours and rounding."""

import numpy as np

import unified as un
from unified._ops.complex_numbers import from_parts
from unified._ops.floats import round_integers

from .._dtypes import FLOATS, INTEGERS, ORDERED
from .elementwise import VECTOR, elementwise, unsettled
from .record import Example, Record, Source

_HALVES = np.arange(-4, 5) / 2


def _joined(real: np.ndarray, imag: np.ndarray) -> np.ndarray:
    dtype = np.result_type(real, imag)
    part = np.result_type(dtype, np.float32) if dtype.kind == "f" else np.dtype(np.float64)
    pairs = np.stack(np.broadcast_arrays(real, imag), -1).astype(part)
    return pairs.view(f"c{2 * part.itemsize}")[..., 0]


def _part_sample(source: Source) -> Example:
    """The dtypes that the plan tries most become complex: no kernel runs for a real one."""
    shape = source.shape()
    if source.dtype in (un.float32, un.float64):
        return Example(_joined(source.array(shape), source.array(shape)))
    return Example(source.array(shape))


for _op in (un.floor, un.ceil, un.trunc):
    elementwise(_op, getattr(np, _op.__name__), dtypes=ORDERED, slopes=lambda x: [0])
elementwise(
    un.round,
    np.round,
    smooth=lambda x: [np.floor(x) + 0.25],
    slopes=lambda x: [0],
    always=[
        Example(_HALVES),
        Example(VECTOR * 12.345, 1),
        Example(VECTOR * 123, -1),
        Example(np.array([14, 25, -35]), -1),
    ],
    invalid=[(Example(VECTOR, 0.5), un.DTypeError)],
)
Record(
    "round_integers",
    round_integers,
    np.round,
    # Halved, since NumPy leaves open what a result that overflows comes to.
    lambda source: Example(np.asarray(source.array(source.shape()) // 2), source.choice([-1, -2])),
    dtypes=INTEGERS,
    invalid=[(Example(VECTOR, -1), un.DTypeError)],
    smooth=None,
    is_elementwise=True,
)
elementwise(
    un.signbit,
    np.signbit,
    dtypes=ORDERED,
    smooth=None,
    always=[Example(np.full((21, 21), -np.nan).astype(dtype)) for dtype in FLOATS],
)
elementwise(
    un.copysign,
    np.copysign,
    arity=2,
    dtypes=ORDERED,
    slopes=lambda x, y: [*unsettled(np.isnan(x), np.sign(x) * np.copysign(1, y)), 0],
)
elementwise(
    un.nextafter,
    np.nextafter,
    arity=2,
    dtypes=ORDERED,
    slopes=lambda x, y: [1, 0],
    knows_bfloat16=True,
    keeps_zero_signs=False,
)
elementwise(un.real, np.real, sample=_part_sample, slopes=lambda x: [1], always=[Example(VECTOR)])
elementwise(
    un.imag,
    np.imag,
    sample=_part_sample,
    slopes=lambda x: [1j if x.dtype.kind == "c" else 0],
    always=[Example(VECTOR)],
)
elementwise(un.conj, np.conjugate, slopes=lambda x: [1])
elementwise(from_parts, _joined, arity=2, dtypes=ORDERED, name="complex")
