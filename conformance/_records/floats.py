"""Ops on the make-up of numbers: their parts, signs, neighbours and whole numbers nearby."""

import numpy as np

import unified as un
from unified._ops.complex_numbers import from_parts

from .._dtypes import ORDERED
from .elementwise import VECTOR, elementwise, unsettled
from .record import Example

_HALVES = np.arange(-4, 5) / 2


def _joined(real: np.ndarray, imag: np.ndarray) -> np.ndarray:
    dtype = np.result_type(real, imag)
    part = np.result_type(dtype, np.float32) if dtype.kind == "f" else np.dtype(np.float64)
    pairs = np.stack(np.broadcast_arrays(real, imag), -1).astype(part)
    return pairs.view(f"c{2 * part.itemsize}")[..., 0]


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
elementwise(
    un.signbit, np.signbit, dtypes=ORDERED, smooth=None, always=[Example(-np.array(np.nan))]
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
elementwise(un.real, np.real, slopes=lambda x: [1])
elementwise(un.imag, np.imag, slopes=lambda x: [0])
elementwise(un.conj, np.conjugate, slopes=lambda x: [1])
elementwise(from_parts, _joined, arity=2, dtypes=ORDERED, name="complex")
