"""Sorting, searching and sets."""

from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array
from unified._ops.sorting import top_indices

from .._dtypes import ORDERED
from .elementwise import MATRIX, VECTOR
from .record import Example, Record, Source, picking
from .reductions import BAD_AXES

_REPEATS = np.array([[2.0, np.nan, -0.0], [0.0, 2.0, np.nan]])


def _sort_sample(source: Source) -> Example:
    shape = source.shape(1)
    descending = source.choice([False, False, True])
    return Example(source.array(shape), axis=source.axis(len(shape)), descending=descending)


def _argsort(x: Array, axis: Any = -1, descending: bool = False) -> Any:
    if not descending:
        return np.argsort(x, axis, kind="stable")
    ranks = np.searchsorted(np.sort(x, None), x)  # equal for ties, and they can be negated
    return np.argsort(-ranks, axis, kind="stable")


def _sort(x: Array, axis: Any = -1, descending: bool = False) -> Any:
    return np.take_along_axis(x, _argsort(x, axis, descending), axis)


def _returned(g: Array, x: Array, order: Array, axis: int) -> list[Any]:
    gradient = np.zeros_like(x)
    np.put_along_axis(gradient, order, g, axis)
    return [gradient]


def _top_sample(source: Source, parts: list[int]) -> Example:
    shape = source.shape(1)
    axis = source.axis(len(shape))
    k = min(source.choice([2, 1, shape[axis], 0]), shape[axis])
    return Example(source.array(shape), k, axis=axis, part=source.choice(parts))


def _top_indices_sample(source: Source) -> Example:
    example = _top_sample(source, [1])
    x, k = example.args
    return Example(x, k, example.kwargs["axis"] % x.ndim)


def _top_k(x: Array, k: int, axis: int = -1) -> Any:
    indices = np.take(_argsort(x, axis, descending=True), np.arange(k), axis)
    return np.take_along_axis(x, indices, axis), indices


def _top_gradient(g: Array, x: Array, k: int, axis: int = -1, part: int = 0) -> list[Any]:
    return [None] if part else _returned(g, x, _top_k(x, k, axis)[1], axis)


def _search_sample(source: Source) -> Example:
    values = source.array(source.shape())
    table = source.array((source.choice([441, 5, 1, 0]),))
    order = np.argsort(table.astype(np.float32) if table.dtype == un.bfloat16 else table)
    return Example(table[order], values, side=source.choice(["left", "right"]))


def _isin_sample(source: Source) -> Example:
    x, candidates = source.array(source.shape()), source.array(source.choice([(17,), (2, 2), (0,)]))
    return Example(x, candidates, invert=source.choice([False, False, True]))


def _one_of(source: Source, parts: int, min_ndim: int = 0) -> Example:
    return Example(source.array(source.shape(min_ndim)), part=source.choice(range(parts)))


def _unique_all(x: Array) -> Any:
    return np.unique(x, True, True, True, equal_nan=False)


Record(
    "sort",
    un.sort,
    _sort,
    _sort_sample,
    gradient=lambda g, x, axis=-1, **how: _returned(g, x, _argsort(x, axis, **how), axis),
    always=[Example(_REPEATS, axis=0)],
    invalid=BAD_AXES,
)
Record(
    "argsort",
    un.argsort,
    _argsort,
    _sort_sample,
    smooth=None,
    always=[Example(_REPEATS, axis=None), Example(np.arange(5000.0) % 3)],
    invalid=BAD_AXES,
)
Record(
    "top_k",
    picking(un.top_k),
    picking(_top_k),
    lambda source: _top_sample(source, [0, 1, 0]),
    smooth_sample=lambda source: _top_sample(source, [0]),
    gradient=_top_gradient,
    invalid=[(Example(VECTOR, 4), un.BoundsError), (Example(VECTOR, 1.5), un.DTypeError)],
)
Record(
    "top_indices",
    top_indices,
    lambda x, k, axis: _top_k(x, k, axis)[1],
    _top_indices_sample,
    dtypes=ORDERED,
    smooth=None,
    always=[
        Example(_REPEATS, 2, 1),
        Example(np.arange(5000.0) % 3, 50, 0),
        Example(1 + np.arange(9.0) % 4 * 2.0**-52, 3, 0),
    ],
    invalid=[(Example(VECTOR, 4, 0), un.BoundsError)],
)
Record(
    "searchsorted",
    un.searchsorted,
    np.searchsorted,
    _search_sample,
    dtypes=ORDERED,
    smooth=None,
    always=[Example(VECTOR, MATRIX / 4, "right", np.array([1, 2, 0])), Example(MATRIX[1], 4)],
    invalid=[
        (Example(MATRIX, VECTOR), un.ShapeError),
        (Example(VECTOR, VECTOR, side="up"), un.ShapeError),
        (Example(VECTOR, VECTOR, "left", np.array([0, 1, 3])), un.BoundsError),
    ],
)
Record(
    "isin",
    un.isin,
    np.isin,
    _isin_sample,
    smooth=None,
    always=[Example(VECTOR, -2), Example(-2, VECTOR)],
    invalid=[(Example(VECTOR, "text"), un.DTypeError)],
)
Record(
    "nonzero",
    picking(un.nonzero),
    picking(np.nonzero),
    lambda source: Example(source.array(source.shape(1)), part=source.choice([0, -1])),
    smooth=None,
    invalid=[(Example(np.array(1.0)), un.ShapeError)],
    can_trace=False,
)
_UNIQUE: dict[str, list[int]] = {"all": [0, 1, 2, 3], "counts": [0, 3], "inverse": [0, 2]}
for _name, _parts in _UNIQUE.items():
    Record(
        f"unique_{_name}",
        picking(getattr(un, f"unique_{_name}")),
        lambda x, part=0, parts=_parts: _unique_all(x)[parts[part]],
        lambda source, parts=_parts: _one_of(source, len(parts)),  # type: ignore[misc]
        smooth=None,
        always=[Example(_REPEATS, part=part) for part in range(len(_parts))],
        invalid=[(Example("text"), un.DTypeError)],
        can_trace=False,
    )
Record(
    "unique_values",
    un.unique_values,
    lambda x: _unique_all(x)[0],
    lambda source: Example(source.array(source.shape())),
    is_linear=False,
    invalid=[(Example("text"), un.DTypeError)],
    can_trace=False,
)
