"""The ops that layers and their gradients are made of, so that each may have a kernel."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

import unified as un
from unified._interface.dtypes import Array
from unified._ops.gelu import gelu_slope
from unified._ops.neural import cross_entropy_backward
from unified._ops.pooling import max_pool_backward
from unified._ops.standardizing import standardize, standardize_backward

from .._dtypes import FLOATS
from .._tolerances import Rounding, silence
from . import layers, neural, windows  # noqa: F401
from .elementwise import MATRIX, VECTOR
from .record import RECORDS, Example, Record, Source
from .reductions import in_float32

_WIDE = (un.float32, un.float64)
_GELU, _LAYER_NORM, _CROSS_ENTROPY, _MAX_POOL = (
    RECORDS[name] for name in ("gelu", "layer_norm", "cross_entropy", "max_pool")
)


def _gradient_of(record: Record) -> Callable[..., Any]:
    """Return the formula for the gradient of an op's first input, in the dtype of that input."""

    def reference(g: Array, x: Array, *others: Any, **settings: Any) -> Any:
        assert record.gradient is not None
        found = record.gradient(g.astype(float), x.astype(float), *others, **settings)[0]
        return np.asarray(found).astype(x.dtype)

    return reference


def _gelu_slope(x: Array, approximate: bool) -> Any:
    return _gradient_of(_GELU)(np.ones(()), x, approximate)


def _slope_condition(x: Array) -> Any:
    """Its two terms cancel near -0.75."""
    assert _GELU.condition is not None
    return np.where(
        abs(x + 0.75) < 0.5, 1 / abs(x + 0.7518) + 1 / abs(x + 0.7525), _GELU.condition(x)
    )


def _standardize_sample(source: Source) -> Example:
    shape = source.shape(1)
    axes = source.choice([(len(shape) - 1,), (0,), tuple(range(len(shape)))])
    return Example(source.array(shape), axis=axes, eps=source.choice([0.5, 1e-5]))


def _smooth_standardize_sample(source: Source) -> Example:
    example = _standardize_sample(source)
    return Example(*example.args, **example.kwargs | {"eps": 0.5})


def _with_cotangent(record: Record, sample: Callable[[Source], Example]) -> Callable[..., Example]:
    def extended(source: Source) -> Example:
        example = sample(source)
        x, *others = example.arrays
        with silence():
            shape = np.shape(example.call(record.reference, [np.zeros(x.shape), *others]))
        return Example(source.array(shape), *example.args, **example.kwargs)

    return extended


def _times(a: Any, b: Any) -> Any:
    return np.where((a == 0) | (b == 0), 0, a * b)


def _standardize_backward(g: Array, x: Array, axis: Any, eps: float) -> Any:
    away, wide = x.astype(np.longdouble), g.astype(np.longdouble)
    for _ in range(3):  # what rounding the mean left over
        away = away - np.mean(away, axis, keepdims=True)
    factor = 1 / np.sqrt(np.mean(away**2, axis, keepdims=True) + eps)
    along = _times(away * factor, np.mean(_times(wide, away * factor), axis, keepdims=True))
    return _times(wide - np.mean(wide, axis, keepdims=True) - along, factor).astype(x.dtype)


def _cancellation(g: Array, *others: Array) -> Any:
    """An element of the result is a difference of terms, each as large as one of `g`."""
    assert _LAYER_NORM.condition is not None
    largest = np.abs(g[np.isfinite(g)]).max(initial=0)
    overflows = max(_LAYER_NORM.condition(x * g.size) for x in (g, *others))
    return overflows * max(largest, 1)


def _cross_entropy_backward(g: Array, logits: Array, labels: Array) -> Any:
    if np.any(labels < 0):
        raise ValueError("a label does not count from the end")
    if not logits.size:
        return logits
    is_label = labels[..., None] == np.arange(logits.shape[-1])
    others = np.where(is_label, 0, special.softmax(logits, -1))
    slopes = np.where(is_label, -others.sum(-1, keepdims=True), others)
    return _times(g[..., None], slopes)


replace(
    _GELU,
    name="gelu_slope",
    function=gelu_slope,
    reference=_gelu_slope,
    dtypes=_WIDE,
    gradient=None,
    is_linear=False,
    condition=_slope_condition,
    invalid=[(Example(VECTOR * 1j, False), un.DTypeError)],
)
_STANDARDIZE = replace(
    _LAYER_NORM,
    name="standardize",
    function=standardize,
    sample=_standardize_sample,
    smooth_sample=_smooth_standardize_sample,
    dtypes=_WIDE,
    always=[Example(x, axis=(0,), eps=1e-5) for x in (1e12 + VECTOR, np.float32(1e30 * VECTOR))],
    invalid=[(Example(MATRIX * 1j, axis=(0,), eps=0.5), un.DTypeError)],
)
replace(
    _STANDARDIZE,
    name="standardize_backward",
    function=standardize_backward,
    reference=_standardize_backward,
    sample=_with_cotangent(_STANDARDIZE, _smooth_standardize_sample),
    smooth_sample=None,
    condition=_cancellation,
    always=[Example(0 * VECTOR, np.inf * VECTOR, axis=(0,), eps=0.5)],
    invalid=[(Example(VECTOR, MATRIX, axis=(0,), eps=0.5), un.ShapeError)],
)
Record(
    "cross_entropy_backward",
    cross_entropy_backward,
    in_float32(_cross_entropy_backward),
    _with_cotangent(_CROSS_ENTROPY, _CROSS_ENTROPY.sample),
    Rounding.RATIO_OF_SUMS,
    FLOATS,
    is_linear=False,
    invalid=[
        (Example(VECTOR, MATRIX, np.array([0, 1])), un.ShapeError),
        (Example(VECTOR[:2], MATRIX, np.array([0, 3])), un.BoundsError),
    ],
    keeps_zero_signs=False,
)
Record(
    "max_pool_backward",
    max_pool_backward,
    _gradient_of(_MAX_POOL),
    _with_cotangent(_MAX_POOL, _MAX_POOL.sample),
    Rounding.SUM,
    FLOATS,
    is_linear=False,
    invalid=[
        (Example(MATRIX, MATRIX, window=(2,), stride=(2,), padding=(0,)), un.ShapeError),
    ],
    keeps_zero_signs=False,
)
