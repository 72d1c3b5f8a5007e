"""Diagonals, and products of vectors."""

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from ..._tolerances import Rounding
from ..elementwise import MATRIX, VECTOR
from ..record import Example, Record, Source
from ..reductions import in_float32
from .matrices import DTYPES, NO_MATRIX, Invalid, matrix_shape, small

_BAD_DIAGONALS: Invalid = [*NO_MATRIX, (Example(MATRIX, offset=0.5), un.DTypeError)]


def _diagonal_sample(source: Source) -> Example:
    return Example(source.array(source.shape(2)), offset=source.choice([0, 1, -1, 30, -30]))


def _outer_sample(source: Source) -> Example:
    rows, columns = source.shape(2)[-2:]
    return Example(source.array((rows,)), source.array((columns,)))


def _cross_sample(source: Source) -> Example:
    shapes = source.broadcastable(matrix_shape(source, square=True)[:-2], 2)
    return Example(*[small(source, (*shape, 3)) for shape in shapes])


def _cancellation(a: Array, b: Array) -> float:
    """The two products that make an element can be far larger than any element."""
    sizes = [np.max(abs(x), where=np.isfinite(x), initial=0) for x in (a, b)]
    axis = -1 if a.shape[-1] == b.shape[-1] == 3 else 0
    result = abs(np.linalg.cross(a, b, axis=axis))
    return float(sizes[0] * sizes[1] / np.max(result, where=np.isfinite(result), initial=0))


Record("diagonal", un.linalg.diagonal, np.linalg.diagonal, _diagonal_sample, invalid=_BAD_DIAGONALS)
Record(
    "trace",
    un.linalg.trace,
    in_float32(np.linalg.trace),
    _diagonal_sample,
    Rounding.SUM,
    always=[Example(np.eye(3, dtype=np.int8) * 100, dtype=un.int8)],
    invalid=_BAD_DIAGONALS,
    keeps_zero_signs=False,
)
Record(
    "outer",
    un.linalg.outer,
    np.linalg.outer,
    _outer_sample,
    Rounding.SUM,
    invalid=[(Example(MATRIX, VECTOR), un.ShapeError)],
    keeps_zero_signs=False,
    zero_beats_nan=False,
)
Record(
    "cross",
    un.linalg.cross,
    in_float32(np.linalg.cross),
    _cross_sample,
    Rounding.NORMWISE,
    (un.uint8, *DTYPES),
    invalid=[
        (Example(VECTOR, VECTOR[:2]), un.ShapeError),
        (Example(MATRIX, np.ones((3, 3))), un.ShapeError),
        (Example(VECTOR, VECTOR, axis=1), un.BoundsError),
        (Example(VECTOR > 0, VECTOR > 0), un.DTypeError),
    ],
    always=[Example(MATRIX.T, VECTOR[:, None] ** 2, axis=0)],
    condition=_cancellation,
    keeps_zero_signs=False,
    zero_beats_nan=False,
)
