"""The ops of neural networks. Each keeps the dtype of a float input."""

import math

from unified._errors import DTypeError, ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import int64, keeps_kind
from unified._interface.promotion import REAL_DEFAULT_FLOAT, REAL_NUMBERS
from unified._interface.shapes import Axes, as_axes, as_option, reduced
from unified._interface.spec import Shaped
from unified._interface.traits import along_axes, stacked
from unified._ops.arithmetic import add, maximum, multiply_no_nan
from unified._ops.checks import in_range
from unified._ops.comparison import isfinite, where
from unified._ops.creation import arange, full
from unified._ops.manipulation import reshape
from unified._ops.reductions import Axis, max, reduce, sum
from unified._ops.transcendental import exp, log1p, logaddexp
from unified._primitives.elementwise import unary_rule
from unified._primitives.markers import STOP_GRADIENT
from unified._primitives.primitive import common_dtype
from unified._primitives.reductions import REDUCTION_ATTRS, check_axes, reduction_rule
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, copy, promote, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike

_CHANNEL_AXES = {"NHWC": -1, "NCHW": 1}


def relu(x: TensorLike) -> Tensor:
    """Return `maximum(x, 0)`, with a gradient of 0 at 0."""
    return apply(_relu, x)


def sigmoid(x: TensorLike) -> Tensor:
    """Return `1 / (1 + exp(-x))`; it and its gradient are accurate in both tails."""
    return apply(_sigmoid, x)


def softplus(x: TensorLike) -> Tensor:
    """Return `log(1 + exp(x))` without overflow; its gradient is `sigmoid`."""
    return apply(_softplus, x)


@planned
def softmax(x: TensorLike, axis: Axis = -1) -> Tensor:
    """Return `exp(x)` scaled to sum to 1 along `axis`; a row that is all -inf gives NaN."""
    return _normalise(_softmax, x, axis)


@planned
def log_softmax(x: TensorLike, axis: Axis = -1) -> Tensor:
    """Return `log(softmax(x))`, finite also where the softmax underflows."""
    return _normalise(_log_softmax, x, axis)


@planned
def logsumexp(x: TensorLike, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """Return `log(sum(exp(x)))` without overflow; a row that is empty or all -inf gives -inf."""
    return reduce(_logsumexp, x, axis, keepdims)


def cross_entropy_backward(g: TensorLike, logits: TensorLike, labels: TensorLike) -> Tensor:
    """Return the gradient of the logits, given that of their `cross_entropy`."""
    op = _cross_entropy_backward
    (g, logits), labels = promote(op, g, logits), as_tensor(op.name, labels)
    _backward_rule(op, g, logits, labels)
    labels = in_range(labels, 0, logits.shape[-1], op.name, "label")
    return apply(op, g, logits, cast(labels, int64))


@planned
def bias_add(x: TensorLike, bias: TensorLike, data_format: str = "NHWC") -> Tensor:
    """Add one bias per channel: along the last axis for "NHWC", along axis 1 for "NCHW"."""
    x, bias = as_tensor("bias_add", x), as_tensor("bias_add", bias)
    as_option("bias_add", "the format", data_format, tuple(_CHANNEL_AXES))
    axis = x.ndim - 1 if data_format == "NHWC" else 1
    if bias.ndim != 1 or not 0 <= axis < x.ndim or x.shape[axis] != bias.shape[0]:
        raise ShapeError(
            f"bias_add: expected a vector as long as axis {_CHANNEL_AXES[data_format]} of the "
            f"shape {x.shape}, the channels in {data_format}; got the shape {bias.shape}."
        )
    if not keeps_kind(bias.dtype, x.dtype):
        raise DTypeError(
            f"bias_add: the result keeps the dtype {x.dtype}, which cannot hold a bias of "
            f"{bias.dtype}. Convert one of them with astype."
        )
    bias = cast(bias, x.dtype)
    return add(x, bias if axis == x.ndim - 1 else reshape(bias, bias.shape + (1,) * (x.ndim - 2)))


def is_label(labels: Tensor, classes: int) -> Tensor:
    """Return a mask with a new last axis, true at each label."""
    return labels[..., None] == arange(classes)


def _normalise(op: Definition, x: TensorLike, axis: Axis) -> Tensor:
    (x,) = promote(op, x)
    return apply(op, x, axis=as_axes(op.name, axis, x.ndim))


@along_axes()
def _along_axes_rule(op: Definition, x: Shaped, *, axis: Axes) -> Result:
    check_axes(op, x, axis)
    return unary_rule(op, x)


@stacked(arity=2)
def cross_entropy_rule(op: Definition, logits: Shaped, labels: Shaped) -> Result:
    if labels.dtype.kind not in "iu":
        raise DTypeError(
            f"cross_entropy: expected integer labels, one class per row; got {labels.dtype}. "
            "For one-hot labels, take un.argmax first."
        )
    if not logits.shape or labels.shape != logits.shape[:-1]:
        raise ShapeError(
            f"cross_entropy: expected logits (..., classes) and labels (...); got {logits.shape} "
            f"and {labels.shape}."
        )
    return labels.shape, common_dtype(op, logits)


@stacked(arity=3)
def _backward_rule(op: Definition, g: Shaped, logits: Shaped, labels: Shaped) -> Result:
    shape, _ = cross_entropy_rule(op, logits, labels)
    if g.shape != shape:
        raise ShapeError(f"{op.name}: expected a gradient of the shape {shape}; got {g.shape}.")
    return logits.shape, common_dtype(op, g, logits)


@composition(unary_rule, REAL_NUMBERS)
def _relu(x: Tensor) -> Tensor:
    return maximum(x, 0)


@composition(unary_rule, REAL_DEFAULT_FLOAT)
def _sigmoid(x: Tensor) -> Tensor:
    is_negative = x < 0
    small = exp(widened(where(is_negative, x, -x)))
    return cast(where(is_negative, small, 1) / (1 + small), x.dtype)


@composition(unary_rule, REAL_DEFAULT_FLOAT)
def _softplus(x: Tensor) -> Tensor:
    return logaddexp(x, 0)


def _peak(x: Tensor, axis: Axes) -> Tensor:
    return apply(STOP_GRADIENT, max(x, axis, keepdims=True))


def _log_total(shifted: Tensor, axis: Axes) -> Tensor:
    """Return `log(sum(exp(shifted)))`. The maximum's term, 1, is kept apart for `log1p`."""
    is_peak = cast(shifted == 0, shifted.dtype)
    others = sum(exp(shifted) - is_peak, axis, keepdims=True)
    return log1p(others + (sum(is_peak, axis, keepdims=True) - 1))


@composition(_along_axes_rule, REAL_DEFAULT_FLOAT, axis=Axes)
def _softmax(x: Tensor, *, axis: Axes) -> Tensor:
    if not x.size:
        return copy(x)
    weights = exp(x - _peak(widened(x), axis))
    return cast(weights / sum(weights, axis, keepdims=True), x.dtype)


@composition(_along_axes_rule, REAL_DEFAULT_FLOAT, axis=Axes)
def _log_softmax(x: Tensor, *, axis: Axes) -> Tensor:
    if not x.size:
        return copy(x)
    shifted = x - _peak(widened(x), axis)
    return cast(shifted - _log_total(shifted, axis), x.dtype)


@composition(reduction_rule, REAL_DEFAULT_FLOAT, **REDUCTION_ATTRS)
def _logsumexp(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    shape = reduced(x.shape, axis, keepdims)
    if not x.size:
        return full(shape, -math.inf, x.dtype)
    peak = _peak(widened(x), axis)
    peak = where(isfinite(peak), peak, 0)
    return cast(reshape(_log_total(x - peak, axis) + peak, shape), x.dtype)


@composition(cross_entropy_rule, REAL_DEFAULT_FLOAT)
def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return sum(where(is_label(labels, logits.shape[-1]), -log_softmax(logits), 0), -1)


@composition(_backward_rule, REAL_DEFAULT_FLOAT)
def _cross_entropy_backward(g: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
    # At the label, p - 1 is minus the sum of the others, and that keeps its digits near 0.
    mask = is_label(labels, logits.shape[-1])
    others = where(mask, 0, softmax(widened(logits)))  # a scaled loss shows what a half would drop
    slopes = where(mask, -sum(others, -1, keepdims=True), others)
    return cast(multiply_no_nan(widened(g)[..., None], slopes), logits.dtype)


CROSS_ENTROPY = _cross_entropy
