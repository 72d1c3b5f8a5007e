"""Normalising by the root mean square, and by the statistics of a batch."""

import math

from unified._errors import ShapeError
from unified._interface.dim import Dim, Size
from unified._interface.shapes import Axes, as_axes
from unified._ops.arithmetic import reciprocal, square
from unified._ops.comparison import where
from unified._ops.layer_arguments import along, as_flag, as_floats, as_setting
from unified._ops.reductions import Axis
from unified._ops.reductions import mean as mean_of
from unified._ops.standardizing import shrinking, standardize
from unified._ops.statistics import var as var_of
from unified._ops.transcendental import sqrt
from unified._primitives.sizes import CHECK_SIZE
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, copy, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike

_CHANNELS = (1,)


@planned
def rms_norm(
    x: TensorLike, weight: TensorLike | None = None, *, axis: Axis = -1, eps: TensorLike = 1e-6
) -> Tensor:
    """Return `x / sqrt(mean(x**2) + eps) * weight`, without overflow; `eps` keeps zeros at zero.

    The mean is along `axis`, whose sizes `weight` has.
    """
    x = as_floats("rms_norm", x)
    axes, wide = as_axes("rms_norm", axis, x.ndim, keep_order=True), widened(x)
    eps = as_setting("rms_norm", "eps", eps, math.inf, wide.dtype)
    y = _over_root_mean_square(wide, axes, eps) if x.size else copy(wide)
    if weight is not None:
        y = y * along("rms_norm", "weight", weight, y, axes)
    return cast(y, x.dtype)


@planned
def batch_norm(
    x: TensorLike,
    mean: TensorLike,
    var: TensorLike,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    *,
    training: bool,
    momentum: TensorLike = 0.1,
    eps: TensorLike = 1e-5,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return (batch, channels, *sizes) normalised by channel, and the next `mean` and `var`.

    In `training`, it uses the batch's own mean and biased variance, and the running `mean` and
    `var` go a share `momentum` of the way to that mean and the unbiased variance. Otherwise it uses
    the running ones, and returns them as they are; so does an empty batch. No argument is updated.
    """
    x = as_floats("batch_norm", x)
    if x.ndim < 2:
        raise ShapeError(f"batch_norm: expected an input (batch, channels, *sizes); got {x.shape}.")
    mean, var, wide = _running("mean", mean, x), _running("var", var, x), widened(x)
    momentum = as_setting("batch_norm", "momentum", momentum, 1, wide.dtype)
    eps = as_setting("batch_norm", "eps", eps, math.inf, wide.dtype)
    if as_flag("batch_norm", "training", training) and x.size:
        axes = (0, *range(2, x.ndim))
        count = math.prod([x.shape[axis] for axis in axes])
        _refuse_one_value(count, x)
        y = standardize(wide, axes, eps)
        mean = _moved(mean, mean_of(wide, axes), momentum, count)
        var = _moved(var, var_of(wide, axes, correction=1), momentum, count)
    else:
        centred = wide - along("batch_norm", "mean", mean, wide, _CHANNELS)
        y = centred * reciprocal(sqrt(along("batch_norm", "var", var, wide, _CHANNELS) + eps))
        mean, var = copy(mean), copy(var)
    if weight is not None:
        y = y * along("batch_norm", "weight", weight, y, _CHANNELS)
    if bias is not None:
        y = y + along("batch_norm", "bias", bias, y, _CHANNELS)
    return cast(y, x.dtype), mean, var


def _over_root_mean_square(x: Tensor, axes: Axes, eps: float | Tensor) -> Tensor:
    scale = shrinking(x, axes)
    scaled = x * scale
    return scaled * reciprocal(sqrt(mean_of(square(scaled), axes, keepdims=True) + eps * scale**2))


def _running(name: str, given: TensorLike, x: Tensor) -> Tensor:
    statistic = as_floats("batch_norm", given)
    if statistic.shape != x.shape[1:2]:
        raise ShapeError(
            f"batch_norm: expected a {name} of the shape {x.shape[1:2]}, one for each channel of "
            f"(batch, channels, *sizes) = {x.shape}; got {statistic.shape}."
        )
    return statistic


def _refuse_one_value(count: Size, x: Tensor) -> None:
    problem = (
        f"batch_norm: one value for each channel has no variance; got the shape {x.shape}. Use a "
        "larger batch, or training=False."
    )
    if isinstance(count, Dim):
        apply(CHECK_SIZE, size=count * (count - 2), problem=problem)  # negative only at 1
    elif count == 1:
        raise ShapeError(problem)


def _moved(running: Tensor, seen: Tensor, momentum: float | Tensor, count: Size) -> Tensor:
    """Return a running statistic after a batch of `count` values, in the dtype that it had."""
    moved = cast((1 - momentum) * widened(running) + momentum * seen, running.dtype)
    if isinstance(count, Dim):  # the batch may turn out empty
        return where(as_tensor("batch_norm", count) == 0, running, moved)
    return moved
