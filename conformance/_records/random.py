"""The random generator. The references spell out the stream, in unsigned and Python integers."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array, float_info, is_half
from unified._ops.random_bits import random_bits, scale_bits
from unified._ops.random_floats import (
    categorical_from_bits,
    gumbel_from_bits,
    normal_from_bits,
    rounded_normal_from_bits,
)

from .._dtypes import FLOATS, INTEGERS
from .._tolerances import Rounding
from .elementwise import MATRIX, VECTOR
from .record import Example, Record, Source

_KEY = np.array([0x13198A2E, 0x03707344])
_WORDS = (un.int64,)


def _bits(key: Array, shape: Any) -> Array:
    """Threefry-2x32-20, on counters below 2**32."""
    k0, k1 = key.astype(np.uint32).reshape(2, 1)
    schedule = [k0, k1, k0 ^ k1 ^ 0x1BD11BDA]
    x1: Array = np.arange(prod(shape), dtype=np.uint32) + k1
    x0 = np.zeros_like(x1) + k0
    for step in range(20):
        turn = (13, 15, 26, 6, 17, 29, 16, 24)[step % 8]
        x0 = x0 + x1
        x1 = (x1 << turn | x1 >> (32 - turn)) ^ x0
        if step % 4 == 3:
            count = step // 4 + 1
            x0, x1 = x0 + schedule[count % 3], x1 + schedule[(count + 1) % 3] + count
    return np.reshape(x0.astype(np.uint64) << 32 | x1, shape)


def _halves(words: Array) -> Array:
    return np.stack(np.divmod(words.astype(np.uint64), 2**32), -1).astype(np.int64)


def _fractions(words: Array, dtype: Any) -> Any:
    digits = float_info(np.dtype(dtype)).nmant + 1
    return np.ldexp((words >> (64 - digits)).astype(dtype), -digits)


def _exponential(words: Array) -> Any:
    return -np.log((words.astype(np.uint64) >> 11 | 1) / 2**53)


def _box_muller(radial: Array, angular: Array) -> Any:
    angle = (angular.astype(np.int64) >> 11 | 1) / 2**52 * np.pi / 2
    return np.sqrt(2 * _exponential(radial)) * np.sin(angle)


def _gumbel(words: Array) -> Any:
    return -np.log(_exponential(words))


def _scaled(high: Array, low: Array, size: Array) -> Array:
    high, low, size = (x.astype(np.uint64).astype(object) for x in (high, low, size))
    return np.array((high << 64 | low) * size >> 128, np.uint64).astype(np.int64)


def _uniform(key: Array, low: Array, high: Array, shape: Any, dtype: Any) -> Any:
    words = _bits(key, shape or np.broadcast(low, high).shape)
    u = _fractions(words, un.float32 if is_half(dtype) else dtype)
    dtype = un.float64 if low.dtype == un.float64 else dtype  # finite differences need the digits
    low, high = low.astype(dtype), high.astype(dtype)
    a, b = (x.astype(un.float32) if is_half(dtype) else x for x in (low, high))
    values = np.where(np.isinf(b - a), (a / 2 + u * (b / 2 - a / 2)) * 2, a + u * (b - a))
    values = values.astype(dtype)
    return np.where((values == high) & (low != high) & np.isfinite(high), low, values)


def _normal(key: Array, shape: Any, dtype: Any) -> Any:
    return _box_muller(*np.unstack(_bits(key, (*shape, 2)), axis=-1)).astype(dtype)


def _integers(key: Array, low: Any, high: Any, shape: Any = ()) -> Array:
    low, high = np.array(low, object), np.array(high, object)
    if np.any(low >= high):
        raise ValueError("there is no integer to draw")
    words = _bits(key, (*(shape or np.broadcast(low, high).shape), 2)).astype(object)
    return np.array(low + ((words[..., 0] << 64 | words[..., 1]) * (high - low) >> 128), np.int64)


def _categorical(key: Array, logits: Array, axis: int) -> Any:
    return _gumbel_max(logits, _bits(key, logits.shape), axis)


def _gumbel_max(logits: Array, words: Array, axis: int) -> Any:
    logits = logits.astype(np.float64)
    peak = np.fmax.reduce(logits, axis, keepdims=True)
    gaps = np.where(logits == peak, 0, logits - peak)
    return np.argmax(gaps + _gumbel(words), axis)


def _permutation(key: Array, n: Any) -> Any:
    rows = n if np.ndim(n) else np.arange(n)
    return rows[np.argsort(_bits(key, rows.shape[:1]).view(np.int64), stable=True)]


def _key(source: Source) -> Array:
    return source.integers((2,), 0, 2**32)


def _uniform_sample(source: Source) -> Example:
    shape = source.shape()
    bounds = map(source.array, source.broadcastable(shape, 2))
    return Example(_key(source), *bounds, source.choice([(), shape]), source.dtype)


def _integers_sample(source: Source) -> Example:
    shape = source.shape()
    a, b = map(source.array, source.broadcastable(shape, 2))
    if source.dtype == un.uint64:  # the result is int64
        a, b = a >> 1, b >> 1
    low, high = np.minimum(a, b), np.maximum(a, b)
    low, high = np.where(low == high, 0, low), np.where(low == high, high % 7 + 1, high)
    return Example(_key(source), low, high, source.choice([(), shape]))


def _bernoulli_sample(source: Source) -> Example:
    shape = source.shape()
    own, asked = source.choice([(shape, None), (shape[1:], shape), ((), shape)])
    return Example(_key(source), source.array(own), asked)


def _categorical_sample(source: Source) -> Example:
    shape = source.shape(1, empty=False)
    return Example(_key(source), source.array(shape), axis=source.axis(len(shape)))


def _gumbel_max_sample(source: Source) -> Example:
    shape = source.shape(1, empty=False)
    words = _bits(_key(source), shape).astype(np.int64)
    return Example(source.array(shape), words, axis=source.axis(len(shape)) % len(shape))


def _permutation_sample(source: Source) -> Example:
    shape = source.shape(1)
    return Example(_key(source), source.choice([source.array(shape), shape[-1]]))


def _bad_keys(*rest: Any, **options: Any) -> list[tuple[Example, type[Exception]]]:
    return [
        (Example(_KEY * 1.0, *rest, **options), un.DTypeError),
        (Example(np.array(0), *rest, **options), un.ShapeError),
        (Example(np.stack([_KEY, _KEY]), *rest, **options), un.ShapeError),
    ]


def _of_words(
    ours: Callable[..., Any], reference: Callable[..., Any], count: int, **fields: Any
) -> None:
    noise = _bits(_KEY, (count, 21, 21)).astype(np.int64)
    Record(
        ours.__name__,
        ours,
        reference,
        lambda source: Example(*map(source.array, [source.shape()] * count)),
        dtypes=_WORDS,
        invalid=[(Example(*[VECTOR] * count), un.DTypeError)],
        always=[Example(*noise)],
        smooth=None,
        **fields,
    )


_of_words(scale_bits, _scaled, 3)
_of_words(normal_from_bits, _box_muller, 2, rounding=Rounding.FUNCTION)
_of_words(
    rounded_normal_from_bits,
    lambda *words: _box_muller(*words).astype(np.float32),
    2,
    rounding=Rounding.FUNCTION,
)
_of_words(
    gumbel_from_bits,
    _gumbel,
    1,
    rounding=Rounding.FUNCTION,
    condition=lambda words: 1 / abs(_gumbel(words.astype(np.int64))),  # a logarithm near 1
)
Record(
    "categorical_from_bits",
    categorical_from_bits,
    _gumbel_max,
    _gumbel_max_sample,
    dtypes=FLOATS,
    invalid=[
        (Example(VECTOR, VECTOR, axis=0), un.DTypeError),
        (Example(MATRIX, _KEY, axis=0), un.ShapeError),
    ],
    smooth=None,
)
Record(
    "random_bits",
    random_bits,
    lambda key, shape: _bits(key, shape).astype(np.int64),
    lambda source: Example(source.array((2,)), source.shape()),
    dtypes=_WORDS,
    invalid=_bad_keys((3,)),
    always=[Example(_KEY, (3,)), Example(np.array([2**63 - 1, -(2**63)]), (3,))],
    smooth=None,
)
Record(
    "random.key",
    un.random.key,
    lambda seed: _halves(np.array(int(seed) % 2**64, np.uint64)),
    lambda source: Example(source.array(())),
    dtypes=INTEGERS,
    invalid=[
        (Example(1.0), un.DTypeError),
        (Example(_KEY), un.ShapeError),
        (Example(2**64), un.DomainError),
    ],
    always=[Example(-1), Example(2**63 + 5), Example(np.array(-(2**40)))],
    smooth=None,
)
Record(
    "random.split",
    un.random.split,
    lambda key, n: _halves(_bits(key, (n,))),
    lambda source: Example(_key(source), source.choice([2, 3, 0])),
    dtypes=_WORDS,
    invalid=[*_bad_keys(2), (Example(_KEY, -1), un.ShapeError)],
    smooth=None,
)
Record(
    "random.uniform",
    lambda key, low, high, shape, dtype: un.random.uniform(
        key, shape, low=low, high=high, dtype=dtype
    ),
    _uniform,
    _uniform_sample,
    Rounding.CORRECT,
    FLOATS,
    invalid=[
        *_bad_keys(0, 1, (), None),
        (Example(_KEY, 0, 1, (), un.int64), un.DTypeError),
        (Example(_KEY, 0, MATRIX, (3,), None), un.ShapeError),
    ],
    knows_bfloat16=True,
)
Record(
    "random.normal",
    un.random.normal,
    _normal,
    lambda source: Example(_key(source), source.shape(), dtype=source.dtype),
    Rounding.FUNCTION,
    FLOATS,
    invalid=[*_bad_keys(), (Example(_KEY, dtype=un.complex64), un.DTypeError)],
    smooth=None,
)
Record(
    "random.integers",
    un.random.integers,
    _integers,
    _integers_sample,
    dtypes=INTEGERS,
    invalid=[
        *_bad_keys(0, 5),
        (Example(_KEY, 5, 5), un.DomainError),
        (Example(_KEY, 0, np.array([3, 0])), un.DomainError),
        (Example(_KEY, 0, 2**63 + 1), un.DomainError),
        (Example(_KEY, 0, 5.0), un.DTypeError),
    ],
    always=[Example(_KEY, low, 2**63, (3,)) for low in (0, -(2**63))],
    smooth=None,
)
Record(
    "random.bernoulli",
    un.random.bernoulli,
    lambda key, p, shape: _fractions(_bits(key, shape or p.shape), un.float64) < p,
    _bernoulli_sample,
    dtypes=FLOATS,
    invalid=[*_bad_keys(0.5), (Example(_KEY, MATRIX, (3,)), un.ShapeError)],
    smooth=None,
)
Record(
    "random.categorical",
    un.random.categorical,
    _categorical,
    _categorical_sample,
    dtypes=FLOATS,
    always=[Example(_KEY, MATRIX.astype(np.uint8), axis=0)],
    invalid=[
        *_bad_keys(VECTOR),
        (Example(_KEY, VECTOR, axis=1), un.BoundsError),
        (Example(_KEY, np.zeros((2, 0))), un.ShapeError),
    ],
    smooth=None,
)
Record(
    "random.permutation",
    un.random.permutation,
    _permutation,
    _permutation_sample,
    dtypes=(un.int64, un.float64),
    invalid=[
        *_bad_keys(3),
        (Example(_KEY, -1), un.ShapeError),
        (Example(_KEY, 2.0), un.DTypeError),
    ],
    smooth_sample=lambda source: Example(_key(source), source.array(source.shape(1))),
)
