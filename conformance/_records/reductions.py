"""Reductions and matrix products."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from .._dtypes import ORDERED
from .._tolerances import Rounding
from .elementwise import MATRIX, VECTOR
from .record import LONG, Example, Record, Source

BAD_AXES: list[tuple[Example, type[Exception]]] = [
    (Example(MATRIX, axis=2), un.BoundsError),
    (Example(MATRIX, axis=-3), un.BoundsError),
    (Example(MATRIX, axis=0.5), un.DTypeError),
]
_REPEATED_AXIS = (Example(MATRIX, axis=(0, -2)), un.ShapeError)
_NOTHING_TO_PICK = (Example(np.zeros((2, 0)), axis=1), un.ShapeError)


def reduction_sample(source: Source, *, empty: bool = True) -> Example:
    shape = source.shape(empty=empty)
    keepdims = source.choice([False, True, False])
    return Example(source.array(shape), axis=source.axes(len(shape)), keepdims=keepdims)


def _nonempty_sample(source: Source) -> Example:
    return reduction_sample(source, empty=False)


def _position_sample(source: Source) -> Example:
    shape = source.shape(empty=False)
    axis = source.choice([None, *range(-1, len(shape))]) if shape else None
    return Example(source.array(shape), axis=axis, keepdims=source.choice([False, True, False]))


def in_float32(reference: Callable[..., Any]) -> Callable[..., Any]:
    """Return `reference`, made to compute float16 in float32 and round once."""

    def widened(x: Array, *others: Array, **kwargs: Any) -> Any:
        if x.dtype != np.float16:
            return reference(x, *others, **kwargs)
        is_half = [getattr(y, "dtype", None) == np.float16 for y in (x, *others)]
        arrays = [
            y.astype("f4") if half else y for y, half in zip((x, *others), is_half, strict=True)
        ]
        return reference(*arrays, **kwargs).astype(np.float16)

    return widened


def kept(g: Array, x: Array, axis: Any) -> Array:
    """Return the gradient of a reduction's result with the reduced axes put back."""
    return g.reshape(np.sum(x, axis, keepdims=True).shape)


def _extremum_gradient(extremum: Callable[..., Any]) -> Callable[..., list[Any]]:
    def gradient(g: Array, x: Array, axis: Any = None, keepdims: bool = False) -> list[Any]:
        best = extremum(x, axis, keepdims=True)
        wins = x == best
        share = wins * kept(g, x, axis) / wins.sum(axis, keepdims=True)
        return [np.ma.array(share, mask=np.broadcast_to(np.isnan(best), x.shape))]

    return gradient


def _matmul_sample(source: Source) -> Example:
    *batch, rows, inner = source.shape(2)
    columns = source.choice([2, rows if rows < LONG else 3, 1])
    left, right = source.broadcastable(tuple(batch), 2)
    shapes = [(*left, rows, inner), (*right, inner, columns)]
    for side in source.choice([(), (), (0,), (), (1,), (0, 1), ()]):
        shapes[side] = (inner,)
    return Example(*map(source.array, shapes))


def _long_products(source: Source) -> Iterator[Example]:
    """Tails past a tile along each of the three axes, a size for BLAS, and many columns."""
    for rows, inner, columns in (17, 67, 33), (67, 33, 131), (131, 17, 7), (259, 263, 257):
        yield Example(source.array((rows, inner)), source.array((inner, columns)))
    yield Example(source.array((3, 7, 17)), source.array((17, 67)))
    yield Example(source.array((2, 3)), source.array((3, LONG)))


def _far_extremes(source: Source) -> Iterator[Example]:
    x = source.array((LONG, 2))
    x[-2:] = [[9, -9], [-9, 9]]
    yield Example(x, axis=0)


def _lone_exceptions(source: Source, usual: bool) -> Iterator[Example]:
    """One element decides each long row: the last, one in the middle, or none."""
    for length in (131, LONG):
        x = np.full((3, length), usual)
        x[0, -1] = x[1, length // 2] = not usual
        yield Example(x, axis=1)
        yield Example(x.T.copy(), axis=0)


_RISING = np.linspace(1, 2, 5000)

Record(
    "sum",
    un.sum,
    in_float32(np.sum),
    reduction_sample,
    Rounding.SUM,
    always=[
        Example(np.array([100, 100], np.int8), dtype=un.int8),
        Example(np.ones((3000, 2), np.float16), axis=0),
    ],
    invalid=[*BAD_AXES, _REPEATED_AXIS],
    keeps_zero_signs=False,
)
Record(
    "mean",
    un.mean,
    in_float32(np.mean),
    reduction_sample,
    Rounding.SUM,
    always=[Example(np.full(70_000, 1.5, np.float16))],
    invalid=[*BAD_AXES, _REPEATED_AXIS],
    keeps_zero_signs=False,
)
for _ours, _theirs in ((un.max, np.max), (un.min, np.min)):
    Record(
        _ours.__name__,
        _ours,
        _theirs,
        _nonempty_sample,
        dtypes=ORDERED,
        gradient=_extremum_gradient(_theirs),
        always=[
            Example(np.where(np.arange(5000) == 7, np.nan, _RISING)),
            Example(np.array([[-0.0, -1], [1, -0.0]]), axis=1),
            Example(np.zeros((0, 2)), axis=1),
        ],
        invalid=[*BAD_AXES, _REPEATED_AXIS, _NOTHING_TO_PICK],
        keeps_zero_signs="untied",
    )
for _name in ("argmax", "argmin"):
    Record(
        _name,
        getattr(un, _name),
        getattr(np, _name),
        _position_sample,
        dtypes=ORDERED,
        smooth=None,
        long_calls=_far_extremes,
        always=[
            Example(np.where(np.arange(5000) % 2000 == 7, np.nan, _RISING)),
            Example(np.ones(5000)),
            Example(np.zeros((0, 2)), axis=1),
        ],
        invalid=[*BAD_AXES, _NOTHING_TO_PICK],
    )
for _name in ("any", "all"):
    Record(
        _name,
        getattr(un, _name),
        getattr(np, _name),
        reduction_sample,
        smooth=None,
        long_calls=partial(_lone_exceptions, usual=_name == "all"),
        kernel_dtype=un.bool,
        invalid=BAD_AXES,
    )
Record(
    "matmul",
    un.matmul,
    in_float32(np.matmul),
    _matmul_sample,
    Rounding.SUM,
    long_calls=_long_products,
    always=[
        Example(MATRIX.astype(np.float32), VECTOR),
        Example(np.arange(12.0).reshape(2, 1, 2, 3), np.arange(18.0).reshape(3, 3, 2)),
        Example(np.ones((1, 3000), np.float16), np.ones((3000, 1), np.float16)),
        Example(np.array([[np.inf, 1.0], [np.nan, 0.0]]), np.array([[0.0, 1.0], [2.0, 3.0]])),
    ],
    invalid=[
        (Example(MATRIX, MATRIX), un.ShapeError),
        (Example(VECTOR, MATRIX), un.ShapeError),
        (Example(np.array(2.0), VECTOR), un.ShapeError),
        (Example(np.ones((2, 1, 3)), np.ones((3, 3, 1))), un.ShapeError),
    ],
    keeps_zero_signs=False,
    is_product=True,
)
