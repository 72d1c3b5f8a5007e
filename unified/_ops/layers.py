"""The layers of neural networks that are functions of other ops."""

import math
from typing import Any

import numpy as np

from unified._errors import ArgumentError, DomainError, DTypeError, ShapeError
from unified._interface.dtypes import as_dtype, float64, kind
from unified._interface.floats import default_real
from unified._interface.shapes import Axes, as_axes, as_shape
from unified._ops.checks import in_range
from unified._ops.comparison import where
from unified._ops.gelu import wide_gelu
from unified._ops.manipulation import permute_dims, reshape
from unified._ops.neural import is_label
from unified._ops.random import bernoulli
from unified._ops.random_bits import as_key
from unified._ops.reductions import Axis
from unified._ops.standardizing import standardize
from unified._tensor.conversion import as_number, as_tensor
from unified._tensor.dispatch import cast, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def gelu(x: TensorLike, approximate: bool = False) -> Tensor:
    """Return `x * ndtr(x)`, or its approximation by tanh; accurate in both tails, 0 at -inf."""
    if not isinstance(approximate, bool | np.bool):
        raise ArgumentError(f"gelu: expected True or False for approximate; got {approximate!r}.")
    x = _as_floats("gelu", x)
    return cast(wide_gelu(widened(x), bool(approximate)), x.dtype)


@planned
def one_hot(labels: TensorLike, n: int, *, dtype: Any = None) -> Tensor:
    """Return a new last axis of `n` zeros with a 1 at each label, which must exist; as floats."""
    labels, (n,) = as_tensor("one_hot", labels), as_shape("one_hot", [n])
    if kind(labels.dtype) not in "iu":
        raise DTypeError(
            f"one_hot: expected integer labels; got {labels.dtype}. Convert them with astype."
        )
    dtype = default_real() if dtype is None else as_dtype("one_hot", dtype)
    return cast(is_label(in_range(labels, 0, n, "one_hot", "label"), n), dtype)


@planned
def dropout(key: TensorLike, x: TensorLike, rate: TensorLike) -> Tensor:
    """Set each element to 0 with the probability `rate`, and divide the others by `1 - rate`.

    A rate of 1 gives zeros. One outside [0, 1] raises; if it is a tensor or traced, it gives NaN.
    """
    key, x = as_key("dropout", key), _as_floats("dropout", x)
    rate, wide = as_tensor("dropout", _setting("dropout", "the rate", rate, 1), float64), widened(x)
    scaled = wide / cast(where(rate == 1, 1, 1 - rate), wide.dtype)  # at 1, none is kept
    return cast(where(bernoulli(key, rate, x.shape), 0, scaled), x.dtype)


@planned
def layer_norm(
    x: TensorLike,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    *,
    axis: Axis = -1,
    eps: TensorLike = 1e-5,
) -> Tensor:
    """Return `(x - mean) / sqrt(var + eps) * weight + bias`; a constant row gives just the bias.

    The mean and the biased variance are along `axis`, whose sizes `weight` and `bias` have.
    """
    x = _as_floats("layer_norm", x)
    axes = as_axes("layer_norm", axis, x.ndim, keep_order=True)
    y = standardize(x, tuple(sorted(axes)), _setting("layer_norm", "eps", eps, math.inf))
    if weight is not None:
        y = y * _along("weight", weight, y, axes)
    if bias is not None:
        y = y + _along("bias", bias, y, axes)
    return cast(y, x.dtype)


def _along(name: str, given: TensorLike, x: Tensor, axes: Axes) -> Tensor:
    """Return a scalar, or a tensor with the sizes of `axes`, in a form that broadcasts with `x`."""
    parameter = cast(_as_floats("layer_norm", given), x.dtype)
    if not parameter.ndim:
        return parameter
    sizes = tuple([x.shape[axis] for axis in axes])
    if parameter.shape != sizes:
        raise ShapeError(
            f"layer_norm: expected a {name} of the shape {sizes}, the sizes of {x.shape} along the "
            f"axes {axes}; got {parameter.shape}."
        )
    ordered = permute_dims(parameter, [axes.index(axis) for axis in sorted(axes)])
    return reshape(ordered, [size if axis in axes else 1 for axis, size in enumerate(x.shape)])


def _as_floats(op: str, x: TensorLike) -> Tensor:
    x = as_tensor(op, x)
    if x.dtype.kind == "c":
        raise DTypeError(f"{op}: expected real numbers; got {x.dtype}. Take un.real or un.abs.")
    return x if kind(x.dtype) == "f" else cast(x, default_real())


def _setting(op: str, what: str, value: TensorLike, limit: float) -> float | Tensor:
    """Return a number from 0 to `limit` in float64. A tensor out of range gives NaN, no error."""
    if not isinstance(value, Tensor):
        if not 0 <= (given := as_number(op, what, value)) <= limit:
            raise DomainError(f"{op}: expected a number from 0 to {limit} as {what}; got {value}.")
        return float(given)
    if value.ndim:
        raise ShapeError(f"{op}: expected a scalar as {what}; got the shape {value.shape}.")
    number = cast(_as_floats(op, value), float64)
    return where((number >= 0) & (number <= limit), number, math.nan)
