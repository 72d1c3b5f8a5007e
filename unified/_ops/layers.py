"""The layers of neural networks that are functions of other ops."""

import math
from typing import Any

from unified._errors import DTypeError
from unified._interface.dtypes import as_dtype, float64, kind
from unified._interface.floats import default_real
from unified._interface.shapes import as_axes, as_shape
from unified._ops.arithmetic import multiply_no_nan
from unified._ops.checks import in_range
from unified._ops.comparison import where
from unified._ops.gelu import wide_gelu
from unified._ops.layer_arguments import along, as_flag, as_floats, as_setting
from unified._ops.neural import is_label, sigmoid
from unified._ops.random import bernoulli
from unified._ops.random_bits import as_key
from unified._ops.reductions import Axis
from unified._ops.standardizing import standardize
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import cast, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def gelu(x: TensorLike, approximate: bool = False) -> Tensor:
    """Return `x * ndtr(x)`, or its approximation by tanh; accurate in both tails, 0 at -inf."""
    approximate = as_flag("gelu", "approximate", approximate)
    x = as_floats("gelu", x)
    return cast(wide_gelu(widened(x), approximate), x.dtype)


@planned
def silu(x: TensorLike) -> Tensor:
    """Return `x * sigmoid(x)`; accurate in both tails, 0 at -inf."""
    x = as_floats("silu", x)
    wide = widened(x)
    return cast(multiply_no_nan(wide, sigmoid(wide)), x.dtype)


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
    key, x = as_key("dropout", key), as_floats("dropout", x)
    rate = as_tensor("dropout", as_setting("dropout", "the rate", rate, 1), float64)
    wide = widened(x)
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
    x = as_floats("layer_norm", x)
    axes = as_axes("layer_norm", axis, x.ndim, keep_order=True)
    y = standardize(x, tuple(sorted(axes)), as_setting("layer_norm", "eps", eps, math.inf))
    if weight is not None:
        y = y * along("layer_norm", "weight", weight, y, axes)
    if bias is not None:
        y = y + along("layer_norm", "bias", bias, y, axes)
    return cast(y, x.dtype)
