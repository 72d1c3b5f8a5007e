"""Comparisons, tests of elements, logic, and `where`."""

from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from .._dtypes import ALL, BITS, ORDERED
from .elementwise import MATRIX, VECTOR, elementwise, unbroadcast
from .record import Example, Record, Source

# No one integer dtype holds both sides of these.
_EXACT_ONLY = [
    Example(np.array([0, 200], np.uint8), -1),
    Example(np.array([-128, 127], np.int8), 1000),
    Example(
        np.array([-1, 2**62 + 1, 2**63 - 1], np.int64),
        np.array([2**64 - 1, 2**62, 2**63], np.uint64),
    ),
]

for _name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"):
    elementwise(
        getattr(un, _name),
        getattr(np, _name),
        arity=2,
        dtypes=ALL if _name in ("equal", "not_equal") else ORDERED,
        smooth=None,
        always=_EXACT_ONLY,
    )

elementwise(un.isnan, np.isnan, smooth=None)
elementwise(un.isinf, np.isinf, smooth=None)
elementwise(un.isfinite, np.isfinite, smooth=None)
elementwise(un.bitwise_and, np.bitwise_and, arity=2, dtypes=BITS, smooth=None)
elementwise(un.bitwise_or, np.bitwise_or, arity=2, dtypes=BITS, smooth=None)
elementwise(un.bitwise_xor, np.bitwise_xor, arity=2, dtypes=BITS, smooth=None)
elementwise(un.bitwise_invert, np.invert, dtypes=BITS, smooth=None)
for _shift in (un.bitwise_left_shift, un.bitwise_right_shift):
    elementwise(_shift, getattr(np, _shift.__name__), arity=2, dtypes=BITS, smooth=None)
elementwise(un.logical_xor, np.logical_xor, arity=2, smooth=None)
elementwise(un.logical_and, np.logical_and, arity=2, smooth=None)
elementwise(un.logical_or, np.logical_or, arity=2, smooth=None)
elementwise(un.logical_not, np.logical_not, smooth=None)


def _where_sample(source: Source) -> Example:
    first, second, third = source.broadcastable(source.shape(), 3)
    return Example(source.integers(third, 0, 2) > 0, source.array(first), source.array(second))


def _where_gradient(g: Array, condition: Array, x: Array, y: Array) -> list[Any]:
    return [None, unbroadcast(g * condition, x.shape), unbroadcast(g * ~condition, y.shape)]


Record(
    "where",
    un.where,
    np.where,
    _where_sample,
    gradient=_where_gradient,
    is_elementwise=True,
    always=[
        Example(VECTOR > 0, VECTOR.astype(np.float32), 0.1),
        Example(np.array([0, 2, -1], np.int8), 1, MATRIX),
    ],
    invalid=[(Example(np.array([True, False]), VECTOR, 0), un.ShapeError)],
)
