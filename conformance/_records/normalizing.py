"""Normalising by the root mean square, and by the statistics of a batch."""

from functools import partial
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from .._dtypes import FLOATS, ORDERED
from .._tolerances import Rounding
from .elementwise import MATRIX, VECTOR
from .layers import layer_norm_reference, norm_sample, overflows, rounded_like
from .record import Example, Record, Source, picking
from .reductions import BAD_AXES

_STATISTICS = VECTOR, abs(VECTOR)


def _smooth_rms_sample(source: Source) -> Example:
    shape = source.shape(1)
    axis = source.axis(len(shape))
    weights = [source.array((shape[axis],)) for _ in range(source.choice([1, 1, 0]))]
    return Example(source.array(shape), *weights, axis=axis, eps=0.5)


def _rms_norm(x: Array, weight: Any = None, axis: Any = -1, eps: float = 1e-6) -> Any:
    """In the widest float no square overflows."""
    wide = x.astype(np.float64).astype(np.longdouble)
    y = wide / np.sqrt(np.mean(wide**2, axis, keepdims=True) + eps)
    if weight is not None:
        y = np.moveaxis(np.moveaxis(y, axis, -1) * weight, -1, axis)
    return rounded_like(y, x)


def _batch_arrays(source: Source, count: int) -> list[Array]:
    """Return an input whose batch is not of one, and `count` arrays with a value per channel."""
    batch, channels, *sizes = source.shape(2)
    x = source.array((2 if batch == 1 else batch, channels, *sizes))
    return [x, *[source.array((channels,)) for _ in range(count)]]


def _batch_sample(source: Source) -> Example:
    training, part = source.choice([(True, 0), (False, 0), (True, 1), (True, 2), (False, 2)])
    return Example(*_batch_arrays(source, 2), training=training, momentum=0.25, part=part)


def _smooth_batch_sample(source: Source) -> Example:
    training, part, count = source.choice(
        [(True, 0, 4), (False, 0, 4), (True, 2, 2), (True, 0, 3), (True, 1, 2), (False, 1, 2)]
    )
    return Example(*_batch_arrays(source, count), training=training, eps=0.5, part=part)


def _batch_norm(
    x: Array,
    mean: Array,
    var: Array,
    weight: Any = 1,
    bias: Any = 0,
    *,
    training: bool,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    last = np.moveaxis(x, 1, -1).astype(np.longdouble)
    axes, running = tuple(range(x.ndim - 1)), [mean, var]
    if training:
        y = layer_norm_reference(last, axis=axes, eps=eps)
    else:
        y = (last - mean) / np.sqrt(var.astype(np.longdouble) + eps)
    if training and x.size:
        seen = np.mean(last, axes), np.var(last - last[(0,) * len(axes)], axes, ddof=1)
        running = [
            rounded_like((1 - momentum) * old.astype(np.longdouble) + momentum * new, old)
            for old, new in zip(running, seen, strict=True)
        ]
    return rounded_like(np.moveaxis(y * weight + bias, -1, 1), x), *running


def _batch_condition(x: Array, mean: Array, var: Array, *parameters: Array) -> Any:
    """A mean is a sum of terms that may cancel, and a variance one of squares that may overflow."""
    largest = max(np.abs(y[np.isfinite(y)]).max(initial=1) for y in (x, mean, var))
    return overflows(np.array([min(largest, 2.0**70) ** 2 * x.size])) * largest


Record(
    "rms_norm",
    un.nn.rms_norm,
    _rms_norm,
    partial(norm_sample, eps=1e-6),
    Rounding.RATIO_OF_SUMS,
    ORDERED,
    smooth_sample=_smooth_rms_sample,
    is_linear=False,
    always=[
        Example(MATRIX.astype(np.float32), VECTOR),
        Example(VECTOR.astype(np.float32) * 1e30),
        Example(VECTOR.astype(np.float16) * 1000),
        Example(0 * MATRIX),
    ],
    invalid=[
        *BAD_AXES,
        (Example(MATRIX, VECTOR[:2]), un.ShapeError),
        (Example(MATRIX, eps=-1.0), un.DomainError),
        (Example(MATRIX * 1j), un.DTypeError),
    ],
)
Record(
    "batch_norm",
    picking(un.nn.batch_norm),
    picking(_batch_norm),
    _batch_sample,
    Rounding.LOG_OF_SUM,  # as for layer_norm
    FLOATS,
    smooth=lambda x, mean, var, *parameters: [x, mean, abs(var), *parameters],
    smooth_sample=_smooth_batch_sample,
    is_linear=False,
    condition=_batch_condition,
    always=[
        Example(MATRIX.astype(np.float32), *_STATISTICS, VECTOR, VECTOR, training=True),
        Example(MATRIX.astype(np.float32), *_STATISTICS, VECTOR, VECTOR, training=False),
        Example(MATRIX.astype(np.float16), *np.array(_STATISTICS, "f4"), training=True, part=2),
    ],
    invalid=[
        (Example(VECTOR, *_STATISTICS, training=False), un.ShapeError),
        (Example(MATRIX.T, *_STATISTICS, training=False), un.ShapeError),
        (Example(MATRIX[:1], *_STATISTICS, training=True), un.ShapeError),
        (Example(MATRIX, *_STATISTICS, VECTOR[:2], training=True), un.ShapeError),
        (Example(MATRIX, *_STATISTICS, training="yes"), un.ArgumentError),
        (Example(MATRIX, *_STATISTICS, training=True, momentum=1.5), un.DomainError),
        (Example(MATRIX * 1j, *_STATISTICS, training=True), un.DTypeError),
    ],
    keeps_zero_signs=False,
)
