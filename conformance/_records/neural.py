"""The ops of neural networks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

import unified as un
from unified._interface.dtypes import Array

from .._dtypes import FLOATS, NUMBERS, ORDERED, REAL_NUMBERS
from .._tolerances import Rounding
from .elementwise import MATRIX, VECTOR, elementwise, unsettled
from .record import Example, Record, Source
from .reductions import BAD_AXES, in_float32, kept, reduction_sample

_MASKED = np.array(
    [[-np.inf, 0.0, 1.0], [1e17, 1e17, 0.0], [40.0, 0.0, -1.0], [-900.0, -901.0, -902.0]]
)
_DEAD = np.array([[-np.inf, -np.inf], [0.0, 1.0]])


def _of_floats(reference: Callable[..., Any]) -> Callable[..., Any]:
    """Integers count as float64, and float16 is computed in float32."""
    widened = in_float32(reference)
    return lambda x, *rest, **kw: widened(
        x if x.dtype.kind == "f" else x.astype(float), *rest, **kw
    )


def _along_sample(source: Source) -> Example:
    shape = source.shape(1)
    return Example(
        source.array(shape), axis=source.choice([-1, 0, None, tuple(range(1, len(shape)))])
    )


def _softmax(x: Array, axis: Any = -1) -> Any:
    return special.softmax(x, axis) if x.size else x


def _log_softmax(x: Array, axis: Any = -1) -> Any:
    # A row with +inf has no softmax, so all of it is NaN. SciPy gives its finite entries -inf.
    if not x.size:
        return x
    return np.where(np.isnan(special.softmax(x, axis)), np.nan, special.log_softmax(x, axis))


def _logsumexp(x: Array, axis: Any = None, keepdims: bool = False) -> Any:
    shape = np.sum(x, axis, keepdims=keepdims).shape
    if not x.size:
        return np.full(shape, -np.inf, x.dtype)
    return np.reshape(special.logsumexp(x[None], axis=_shifted(axis, x.ndim)), shape)


def _shifted(axis: Any, ndim: int) -> tuple[int, ...]:
    axes = range(ndim) if axis is None else np.atleast_1d(axis).astype(int)
    return (0, *[int(index) % ndim + 1 for index in axes])


def _cross_entropy(logits: Array, labels: Array) -> Any:
    if np.any(labels < 0):
        raise ValueError("a label does not count from the end")
    return -np.take_along_axis(_log_softmax(logits), labels[..., None], -1)[..., 0]


def _cross_entropy_sample(source: Source) -> Example:
    *rows, classes = source.shape(1)
    return Example(
        source.array((*rows, max(classes, 1))), source.integers(tuple(rows), 0, max(classes, 1))
    )


def _options_sample(source: Source) -> Example:
    logits, labels = _cross_entropy_sample(source).arrays
    ignored = source.choice([-100, 0, None])
    if ignored is not None:
        labels = np.where(source.integers(labels.shape, 0, 3) == 2, ignored, labels)
    smoothing = source.choice([0.125, 0.0, 0.125, 0.75])
    return Example(logits, labels, ignore_index=ignored, label_smoothing=smoothing)


def _cross_entropy_with_options(
    logits: Array, labels: Array, ignore_index: int | None = None, label_smoothing: float = 0.0
) -> Any:
    is_ignored = labels == ignore_index
    losses = _cross_entropy(logits, np.where(is_ignored, 0, labels))
    if label_smoothing:
        spread = -np.mean(_log_softmax(logits), -1)
        losses = (1 - label_smoothing) * losses + label_smoothing * spread
    return np.where(is_ignored, 0, losses)


def _bias_sample(source: Source) -> Example:
    shape = source.shape(2)
    data_format, axis = source.choice([("NHWC", -1), ("NCHW", 1)])
    return Example(source.array(shape), source.array((shape[axis],)), data_format)


def _bias_add(x: Array, bias: Array, data_format: str = "NHWC") -> Any:
    axis = -1 if data_format == "NHWC" else 1
    return np.moveaxis(np.moveaxis(x, axis, -1) + bias.astype(x.dtype), -1, axis)


def _pairs(x: Array, axis: Any, term: Callable[[Array, Array], Array], g: Array) -> Any:
    """Return, for each i along `axis`, the sum over j != i of `term(p, g)[..., i, j]`.

    Written so, no gradient needs the difference 1 - p, and each is accurate in the tails.
    """
    if axis not in (-1, 0) or not x.size:
        return None
    p, g = np.moveaxis(special.softmax(x, axis), axis, -1), np.moveaxis(g, axis, -1)
    terms = term(p, g) * ~np.eye(p.shape[-1], dtype=bool)
    # Where the terms cancel, no relative accuracy can be asked for.
    cancels = abs(terms.sum(-1)) < abs(terms).sum(-1) / 2
    return np.moveaxis(np.ma.array(terms.sum(-1), mask=cancels | np.isnan(p)), -1, axis)


def _softmax_terms(p: Array, g: Array) -> Any:
    return p[..., None] * p[..., None, :] * (g[..., None] - g[..., None, :])


def _log_softmax_terms(p: Array, g: Array) -> Any:
    return g[..., None] * p[..., None, :] - p[..., None] * g[..., None, :]


def _logsumexp_gradient(g: Array, x: Array, axis: Any = None, keepdims: bool = False) -> list[Any]:
    is_dead = np.all(x == -np.inf, axis, keepdims=True)
    is_swamped = np.max(x, axis, keepdims=True, initial=0) == np.inf
    logits = np.where(is_swamped, np.where(x == np.inf, 0, -np.inf), x)
    return [kept(g, x, axis) * np.where(is_dead, 0, _softmax(logits, axis))]


def _cross_entropy_gradient(g: Array, logits: Array, labels: Array) -> list[Any]:
    at_labels = -g[..., None] * (labels[..., None] == np.arange(logits.shape[-1]))
    return [_pairs(logits, -1, _log_softmax_terms, at_labels), None]


elementwise(
    un.nn.relu,
    lambda x: np.maximum(x, 0),
    dtypes=REAL_NUMBERS,
    slopes=lambda x: unsettled(np.isnan(x), x > 0),
    keeps_zero_signs=False,
)
elementwise(
    un.nn.sigmoid,
    _of_floats(special.expit),
    Rounding.FUNCTION,
    dtypes=ORDERED,
    slopes=lambda x: [special.expit(x) * special.expit(-x)],
)
elementwise(
    un.nn.softplus,
    _of_floats(lambda x: -special.log_expit(-x)),
    Rounding.FUNCTION,
    dtypes=ORDERED,
    slopes=lambda x: [special.expit(x)],
    keeps_zero_signs=False,
)
Record(
    "softmax",
    un.nn.softmax,
    _of_floats(_softmax),
    _along_sample,
    Rounding.RATIO_OF_SUMS,
    ORDERED,
    gradient=lambda g, x, axis=-1: [_pairs(x, axis, _softmax_terms, g)],
    always=[Example(_MASKED), Example(_DEAD)],
    invalid=BAD_AXES,
)
Record(
    "log_softmax",
    un.nn.log_softmax,
    _of_floats(_log_softmax),
    _along_sample,
    Rounding.LOG_OF_SUM,
    dtypes=ORDERED,
    gradient=lambda g, x, axis=-1: [_pairs(x, axis, _log_softmax_terms, g)],
    always=[Example(_MASKED), Example(_DEAD)],
    invalid=BAD_AXES,
    keeps_zero_signs=False,
)
Record(
    "logsumexp",
    un.nn.logsumexp,
    _of_floats(_logsumexp),
    reduction_sample,
    Rounding.LOG_OF_SUM,
    dtypes=ORDERED,
    gradient=_logsumexp_gradient,
    always=[Example(_MASKED, axis=1), Example(_DEAD, axis=1)],
    invalid=BAD_AXES,
    keeps_zero_signs=False,
)
Record(
    "cross_entropy",
    un.nn.cross_entropy,
    _of_floats(_cross_entropy),
    _cross_entropy_sample,
    Rounding.LOG_OF_SUM,
    dtypes=FLOATS,
    gradient=_cross_entropy_gradient,
    always=[
        Example(_MASKED, np.array([1, 0, 0, 2], np.uint8)),
        Example(_MASKED, np.array([0, 2, 1, 0])),
    ],
    invalid=[
        (Example(MATRIX, np.array([0, 3])), un.BoundsError),
        (Example(MATRIX, np.array([0, -1])), un.BoundsError),
        (Example(MATRIX, np.array([0, 1, 2])), un.ShapeError),
        (Example(MATRIX, np.array([0.0, 1.0])), un.DTypeError),
    ],
    keeps_zero_signs=False,
)
# The record above is that of the op, which has no options and may have a kernel.
Record(
    "nn.cross_entropy",
    un.nn.cross_entropy,
    _of_floats(_cross_entropy_with_options),
    _options_sample,
    Rounding.LOG_OF_SUM,
    dtypes=FLOATS,
    is_linear=False,
    always=[
        Example(_MASKED, np.array([1, 0, 0, 2], np.uint8), ignore_index=-100),
        Example(_MASKED, np.array([7, 0, 0, 2]), ignore_index=7, label_smoothing=0.5),
        Example(_DEAD, np.array([-1, 1]), ignore_index=-1),
    ],
    invalid=[
        (Example(MATRIX, np.array([-100, -1]), ignore_index=-100), un.BoundsError),
        (Example(MATRIX, np.array([0, 3]), label_smoothing=0.1), un.BoundsError),
        (Example(MATRIX, np.array([0, 1]), ignore_index=0.0), un.ArgumentError),
        (Example(MATRIX, np.array([0, 1]), label_smoothing=1.5), un.DomainError),
    ],
    keeps_zero_signs=False,
)
Record(
    "bias_add",
    un.nn.bias_add,
    _bias_add,
    _bias_sample,
    Rounding.CORRECT,
    dtypes=NUMBERS,
    always=[Example(MATRIX.astype(np.float32), VECTOR)],
    invalid=[
        (Example(MATRIX, VECTOR[:2]), un.ShapeError),
        (Example(MATRIX, VECTOR, "NWC"), un.ShapeError),
        (Example(MATRIX.astype(np.int32), VECTOR), un.DTypeError),
    ],
)
