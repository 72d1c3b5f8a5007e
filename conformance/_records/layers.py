"""The layers of neural networks."""

from typing import Any

import numpy as np
from scipy import special

import unified as un
from unified._interface.dtypes import Array

from .._dtypes import FLOATS, INTEGERS, ORDERED
from .._tolerances import Rounding
from .elementwise import MATRIX, VECTOR, elementwise, unsettled
from .record import RECORDS, Example, Record, Source
from .reductions import BAD_AXES, in_float32

_LINEAR, _CUBIC = 2 * np.sqrt(2 / np.pi), 2 * np.sqrt(2 / np.pi) * 0.044715
_LABELS, _KEY = np.array([2, 0]), np.array([5, 7])


def rounded_like(result: Any, x: Array) -> Any:
    return np.asarray(result).astype(x.dtype if x.dtype.kind == "f" else np.float64)


def _gate(x: Array, approximate: bool) -> tuple[Any, Any]:
    """Return the factor by which `gelu` multiplies, and its derivative."""
    x = x.astype(np.float64)
    if not approximate:
        return special.ndtr(x), np.exp(-x * x / 2) / np.sqrt(2 * np.pi)
    logit = _LINEAR * x + _CUBIC * x**3
    slope = special.expit(logit) * special.expit(-logit)
    return special.expit(logit), np.where(slope == 0, 0, slope * (_LINEAR + 3 * _CUBIC * x * x))


def _gelu(x: Array, approximate: bool = False) -> Any:
    return rounded_like(np.where(x == -np.inf, 0, x * _gate(x, approximate)[0]), x)


def _gelu_gradient(g: Array, x: Array, approximate: bool = False) -> list[Any]:
    gate, slope = _gate(x, approximate)
    return [g * (gate + np.where(slope == 0, 0, x * slope))]


def _silu(x: Array) -> Any:
    wide = x.astype(np.float64)
    return rounded_like(np.where(wide == -np.inf, 0, wide * special.expit(wide)), x)


def _silu_slopes(x: Array) -> list[Any]:
    gate, slope = special.expit(x), special.expit(x) * special.expit(-x)
    cancels = abs(x + 1.2785) < 0.05  # at its minimum
    return unsettled(cancels, gate + np.where(slope == 0, 0, x * slope))


def _dropout(key: Array, x: Array, rate: float) -> Any:
    is_dropped = RECORDS["random.bernoulli"].reference(key, np.array(rate), x.shape)
    return np.where(is_dropped, 0, x / (1 - rate))


def norm_sample(source: Source, eps: float = 1e-5) -> Example:
    shape = source.shape(1)
    axis = source.choice([-1, -1, 0, tuple(range(len(shape)))])
    return Example(source.array(shape), axis=axis, eps=source.choice([eps, 0.5]))


def _smooth_layer_norm_sample(source: Source) -> Example:
    shape = source.shape(1)
    axis = source.axis(len(shape))
    parameters = [source.array((shape[axis],)) for _ in range(source.choice([2, 2, 1, 0]))]
    return Example(source.array(shape), *parameters, axis=axis, eps=0.5)


def layer_norm_reference(
    x: Array, weight: Any = 1, bias: Any = 0, axis: Any = -1, eps: float = 1e-5
) -> Any:
    """In the widest float no square overflows."""
    away = x.astype(np.float64).astype(np.longdouble)
    for _ in range(3):  # what rounding the mean left over
        away = away - np.mean(away, axis, keepdims=True)
    y = away / np.sqrt(np.mean(away**2, axis, keepdims=True) + eps)
    if np.ndim(weight):
        y = np.moveaxis(np.moveaxis(y, axis, -1) * weight + bias, -1, axis)
    return rounded_like(y, x)


def overflows(x: Array, *parameters: Array) -> Any:
    """Elements of opposite signs may be further apart than the largest float."""
    return np.inf if np.any(abs(x[np.isfinite(x)]) > 2.0**125) else 4


Record(
    "gelu",
    un.nn.gelu,
    _gelu,
    lambda source: Example(source.array(source.shape()), source.choice([False, True])),
    Rounding.FORMULA,
    ORDERED,
    is_elementwise=True,
    gradient=_gelu_gradient,
    condition=lambda x: np.where((x < 0) & (x > -40), x * x - x**3 / 10, 1),  # the exponent
    invalid=[(Example(VECTOR, "none"), un.DTypeError), (Example(VECTOR * 1j), un.DTypeError)],
    keeps_zero_signs=False,
)
elementwise(
    un.nn.silu,
    _silu,
    Rounding.FORMULA,
    dtypes=ORDERED,
    slopes=_silu_slopes,
    keeps_zero_signs=False,
)
Record(
    "one_hot",
    un.nn.one_hot,
    lambda labels, n, dtype=None: np.eye(n, dtype=dtype)[labels],
    lambda source: Example(
        source.integers(source.shape(), 0, 3).astype(source.dtype),
        source.choice([3, 4]),
        dtype=source.choice([None, un.float32, un.bool]),
    ),
    dtypes=INTEGERS,
    invalid=[
        (Example(_LABELS, 2), un.BoundsError),
        (Example(-_LABELS, 3), un.BoundsError),
        (Example(_LABELS, 0), un.BoundsError),
        (Example(_LABELS, -1), un.ShapeError),
        (Example(_LABELS, 3.0), un.DTypeError),
        (Example(VECTOR, 3), un.DTypeError),
    ],
    always=[Example(_LABELS.astype(np.int8), 300)],
    smooth=None,
)
Record(
    "dropout",
    un.nn.dropout,
    lambda key, x, rate: in_float32(lambda x: _dropout(key, x, rate))(x),
    lambda source: Example(
        source.integers((2,), 0, 2**32),
        source.array(source.shape()),
        source.choice([0.3, 0.5, 0, 0.3, 1]),
    ),
    Rounding.CORRECT,
    FLOATS,
    invalid=[
        (Example(_KEY, VECTOR, 1.5), un.DomainError),
        (Example(_KEY, VECTOR, -0.1), un.DomainError),
        (Example(_KEY, VECTOR, VECTOR), un.ShapeError),
        (Example(_KEY * 1.0, VECTOR, 0.5), un.DTypeError),
    ],
)
Record(
    "layer_norm",
    un.nn.layer_norm,
    layer_norm_reference,
    norm_sample,
    Rounding.LOG_OF_SUM,  # a result is of the order of 1, and one near 0 is a difference
    ORDERED,
    smooth_sample=_smooth_layer_norm_sample,
    is_linear=False,
    condition=overflows,
    always=[
        Example(MATRIX.astype(np.float32), VECTOR, VECTOR),
        Example(1e12 + VECTOR),
        Example(np.full(3, 0.1e30, np.float32)),
        Example(VECTOR.astype(np.float32) * 1e30),
    ],
    invalid=[
        *BAD_AXES,
        (Example(MATRIX, VECTOR[:2]), un.ShapeError),
        (Example(MATRIX, None, VECTOR, axis=0), un.ShapeError),
        (Example(MATRIX, eps=-1.0), un.DomainError),
        (Example(MATRIX * 1j), un.DTypeError),
    ],
    keeps_zero_signs=False,
)
