"""Norms of vectors and matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from ..._tolerances import Rounding
from ..elementwise import MATRIX, VECTOR
from ..record import Example, Record, Source
from ..reductions import BAD_AXES, kept, reduction_sample
from .matrices import DENSE, DTYPES, NO_MATRIX, per_matrix, record, regular

_VECTOR_ORDERS = [2, 3, 1, np.inf, 4, 0.5, -1, -np.inf, 1.5, 0]
_MATRIX_ORDERS = ["fro", "nuc", 2, 1, -2, np.inf, -1, -np.inf]
_WITH_ZEROS = np.array([[0.0, 0.0, 0.0], [5.0, 0.0, -12.0], [2.0, -2.0, 1.0]])


def _vector_sample(source: Source) -> Example:
    ord = source.choice(_VECTOR_ORDERS)
    example = reduction_sample(source, empty=ord != -np.inf)
    return Example(*example.args, **example.kwargs, ord=ord)


def _matrix_sample(source: Source) -> Example:
    x, ord = regular(source, square=False), source.choice(_MATRIX_ORDERS)
    ord = "fro" if 0 in x.shape[-2:] and ord in (-1, -2, -np.inf) else ord
    return Example(x, ord=ord, keepdims=source.choice([False, False, True]))


def _norm_sample(source: Source) -> Example:
    options = [
        (None, None),
        (3, -1),
        (1, (-1, -2)),
        (None, (-2, -1)),
        (np.inf, 0),
        ("fro", (0, -1)),
    ]
    ord, axis = source.choice(options)
    return Example(regular(source, square=False), ord, axis, source.choice([False, False, True]))


def _widely(reference: Callable[..., Any]) -> Callable[..., Any]:
    """Compute in the widest float, in which no power overflows, and round once."""

    def rounded(x: Array, *args: Any, **options: Any) -> Any:
        dtype = x.real.dtype if x.dtype.kind in "fc" else np.float64
        return reference(abs(x.astype(np.result_type(x, np.longdouble))), *args, **options).astype(
            dtype
        )

    return rounded


def _matrix_norm(x: Array, ord: Any = "fro", keepdims: bool = False) -> Any:
    if ord in ("nuc", 2, -2):
        return per_matrix(np.linalg.matrix_norm)(x, ord=ord, keepdims=keepdims)
    return _widely(np.linalg.matrix_norm)(x, ord=ord, keepdims=keepdims)


def _vector_gradient(g: Array, x: Array, axis: Any = None, ord: float = 2, **_: Any) -> list[Any]:
    wide = x.astype(np.longdouble)
    norm = np.linalg.vector_norm(wide, axis=axis, keepdims=True, ord=ord)
    if abs(ord) == np.inf:
        ties = abs(wide) == norm
        slope = ties / ties.sum(axis, keepdims=True)
    else:
        slope = np.where((x == 0) | (norm == 0) | (ord == 0), 0, (abs(wide) / norm) ** (ord - 1))
    is_unsettled = ~np.isfinite(x).all(axis, keepdims=True)
    return [np.ma.array(kept(g, x, axis) * np.sign(x) * slope, mask=is_unsettled | (x != x))]


Record(
    "vector_norm",
    un.linalg.vector_norm,
    _widely(np.linalg.vector_norm),
    _vector_sample,
    Rounding.RATIO_OF_SUMS,
    DTYPES,
    gradient=_vector_gradient,
    condition=lambda x: 4,  # a power of 2, for ord=0.5, doubles the rounding of the terms
    always=[Example(_WITH_ZEROS, axis=1, ord=ord) for ord in _VECTOR_ORDERS],
    invalid=[
        *BAD_AXES,
        (Example(VECTOR, ord="fro"), un.ShapeError),
        (Example(np.zeros(0), ord=-np.inf), un.ShapeError),
    ],
)
record(
    "matrix_norm",
    un.linalg.matrix_norm,
    _matrix_norm,
    _matrix_sample,
    always=[
        Example(DENSE * 1e200),
        Example(DENSE * 1e-200, ord=2),
        Example(np.zeros((0, 2)), ord=2),
    ],
    invalid=[
        *NO_MATRIX,
        (Example(MATRIX, ord=3), un.ShapeError),
        (Example(np.zeros((0, 2)), ord=-2), un.ShapeError),
    ],
    condition=lambda x: 4,  # the least singular value has the rounding of the largest
)
record(
    "norm",
    un.linalg.norm,
    _widely(np.linalg.norm),
    _norm_sample,
    rounding=Rounding.RATIO_OF_SUMS,
    always=[Example(VECTOR, 1), Example(MATRIX, 1), Example(np.array(-2.0))],
    invalid=[
        *BAD_AXES,
        (Example(DENSE, 2), un.ShapeError),
        (Example(VECTOR, "nuc"), un.ShapeError),
        (Example(MATRIX, axis=(0, 0)), un.ShapeError),
    ],
)
