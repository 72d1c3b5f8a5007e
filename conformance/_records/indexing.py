"""Reading and writing parts of a tensor. Each primitive is reached through NumPy's indexing."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from .._dtypes import INTEGERS, NUMBERS
from .._tolerances import Rounding
from .elementwise import MATRIX, VECTOR
from .record import LONG, Example, Record, Source
from .reductions import in_float32

_SLICES = [
    np.s_[1:],
    np.s_[::2],
    np.s_[:],
    np.s_[:-1],
    np.s_[::-1],
    np.s_[1::3],
    np.s_[-1:0:-2],
    np.s_[2:2],
]
_INDEX_SHAPES = [(4,), (2, 3), (), (1,), (0,)]
_OUT_OF_RANGE = [
    np.array([0, 3]),
    np.array([-4]),
    np.array([2**32 + 1]),
    np.array([2**64 - 1], np.uint64),
]


def _basic_key(source: Source, shape: tuple[int, ...]) -> Any:
    key = [source.choice([*_SLICES, -1, 0] if size else _SLICES) for size in shape]
    return source.choice([tuple(key), (*key, None), (..., *key[-1:]), (None, *key[:1])])


def _slice_sample(source: Source) -> Example:
    shape = source.shape()
    return Example(source.array(shape), key=_basic_key(source, shape))


def _values_for(source: Source, selected: tuple[int, ...]) -> Array:
    return source.array(source.choice([selected, selected, selected, selected[1:], ()]))


def _update_sample(source: Source) -> Example:
    shape = source.shape()
    key = _basic_key(source, shape)
    return Example(source.array(shape), _values_for(source, np.empty(shape)[key].shape), key=key)


def _indices(source: Source, shape: tuple[int, ...]) -> tuple[list[Array], int]:
    """Return index arrays, with repeats, and the number of axes that come before theirs."""
    count = min(source.choice([1, 2, 1]), len(shape))
    skip = min(source.choice([0, 0, 1]), len(shape) - count)
    shapes = source.broadcastable(source.choice(_INDEX_SHAPES), count)
    return [source.integers(s, -n, n) for s, n in zip(shapes, shape[skip:], strict=False)], skip


def _gather_sample(source: Source) -> Example:
    shape = source.shape(1, empty=False)
    indices, skip = _indices(source, shape)
    return Example(source.array(shape), *indices, skip=skip)


def _scatter_sample(source: Source) -> Example:
    shape = source.shape(1, empty=False)
    indices, skip = _indices(source, shape)
    selected = _gather(np.empty(shape), *indices, skip=skip).shape
    return Example(source.array(shape), _values_for(source, selected), *indices, skip=skip)


def _long_gathers(source: Source) -> Iterator[Example]:
    for shape, count in ((67, 33), 67), ((LONG,), LONG), ((131, 3), LONG):
        yield Example(source.array(shape), source.integers((count,), -shape[0], shape[0]))


def _long_scatters(source: Source) -> Iterator[Example]:
    for gather in _long_gathers(source):
        x, index = gather.arrays
        yield Example(x, source.array((*index.shape, *x.shape[1:])), index)


def _take_sample(source: Source) -> Example:
    shape = source.shape(1, empty=False)
    axis = source.axis(len(shape))
    indices = source.integers(source.choice(_INDEX_SHAPES), -shape[axis], shape[axis])
    return Example(source.array(shape), indices, axis=axis)


def _take_along_sample(source: Source) -> Example:
    shape = source.shape(1, empty=False)
    axis = source.axis(len(shape))
    picked = [
        source.choice([2, 1, 0]) if i == axis % len(shape) else n for i, n in enumerate(shape)
    ]
    return Example(
        source.array(shape), source.integers(tuple(picked), -shape[axis], shape[axis]), axis=axis
    )


def _check_sample(source: Source) -> Example:
    low = 0 if source.dtype.kind == "u" else -3
    return Example(VECTOR, source.integers(source.shape(), low, 3).astype(source.dtype))


# These work on tensors and on NumPy arrays alike.


def _gather(x: Any, *indices: Any, skip: int = 0) -> Any:
    return x[(slice(None),) * skip + indices]


def _assigned(x: Any, values: Any, *, key: Any) -> Any:
    x = x.copy()
    x[key] = values
    return x


def _scatter(x: Any, values: Any, *indices: Any, skip: int = 0) -> Any:
    return _assigned(x, values, key=(slice(None),) * skip + indices)


def _one_at_a_time(combine: Callable[[Any, Any], Any]) -> Callable[..., Array]:
    """Return a scatter that visits the elements in order, which NumPy does not promise."""

    def scatter(x: Array, values: Array, *indices: Array, skip: int = 0) -> Array:
        places = _gather(np.arange(x.size).reshape(x.shape), *indices, skip=skip)
        result = x.flatten()
        order = np.argsort(places, None, kind="stable")
        places, values = np.ravel(places)[order], np.broadcast_to(values, places.shape).flat[order]
        # Each round makes the next visit to every place that has one left.
        visits = np.flatnonzero(np.diff(places, prepend=-1))
        is_followed = np.diff(places, append=-1) == 0
        while visits.size:
            result[places[visits]] = combine(result[places[visits]], values[visits])
            visits = visits[is_followed[visits]] + 1
        return result.reshape(x.shape)

    return scatter


def _bad_indices(*before: Any) -> list[tuple[Example, type[Exception]]]:
    return [
        *[(Example(VECTOR, *before, index), un.BoundsError) for index in _OUT_OF_RANGE],
        (Example(VECTOR, *before, np.array([0.0])), un.DTypeError),
    ]


_CROSSED = np.array([[1], [0]]), np.array([2, 0, 1])
_ONE = np.array(1.0)
_MANY = np.arange(5000) % 3  # a long index, with every position repeated

Record(
    "slice",
    lambda x, *, key: x[key],
    lambda x, *, key: x[key],
    _slice_sample,
    invalid=[
        (Example(VECTOR, key=3), un.BoundsError),
        (Example(VECTOR, key=(0, 0)), un.BoundsError),
        (Example(VECTOR, key=np.s_[::0]), un.ShapeError),
        (Example(VECTOR, key=0.5), un.DTypeError),
    ],
)
Record(
    "update_slice",
    _assigned,
    _assigned,
    _update_sample,
    invalid=[
        (Example(VECTOR, _ONE, key=-4), un.BoundsError),
        (Example(MATRIX, VECTOR, key=np.s_[:, 1:]), un.ShapeError),
    ],
)
Record(
    "gather",
    _gather,
    _gather,
    _gather_sample,
    long_calls=_long_gathers,
    always=[Example(VECTOR, _MANY), Example(MATRIX, *_CROSSED)],
    invalid=[
        *_bad_indices(),
        (Example(MATRIX, np.array([0, 1]), np.array([0, 1, 2])), un.ShapeError),
    ],
)
Record(
    "scatter",
    _scatter,
    _one_at_a_time(lambda old, new: new),
    _scatter_sample,
    long_calls=_long_scatters,
    always=[Example(VECTOR, np.arange(5000.0), _MANY), Example(MATRIX, -MATRIX, *_CROSSED)],
    invalid=[*_bad_indices(_ONE), (Example(VECTOR, VECTOR, np.array([0, 1])), un.ShapeError)],
)
Record(
    "scatter_add",
    lambda x, values, *indices, skip=0: un.scatter_add(x, (slice(None),) * skip + indices, values),
    in_float32(_one_at_a_time(np.add)),
    _scatter_sample,
    Rounding.SUM,
    dtypes=NUMBERS,
    long_calls=_long_scatters,
    always=[
        Example(np.zeros(3, np.float16), np.ones(5000, np.float16), _MANY // 2),
        Example(MATRIX, MATRIX, *_CROSSED),
    ],
    invalid=_bad_indices(_ONE),
    keeps_zero_signs=False,
)
Record(
    "take",
    un.take,
    np.take,
    _take_sample,
    always=[Example(MATRIX, np.array([5, -6], np.int8))],
    invalid=[*_bad_indices(), (Example(MATRIX, np.array([0]), axis=2), un.BoundsError)],
)
Record(
    "take_along_axis",
    un.take_along_axis,
    np.take_along_axis,
    _take_along_sample,
    invalid=[*_bad_indices(), (Example(MATRIX, np.array([0]), axis=1), un.ShapeError)],
)
Record(
    "check_range",
    _gather,
    _gather,
    _check_sample,
    dtypes=INTEGERS,
    always=[Example(np.arange(200.0), np.array([-128, 127], np.int8))],
    smooth=None,
    invalid=_bad_indices(),
)
