"""The greatest or the mean element of each window, in the layout (batch, channels, *sizes)."""

import math

import numpy as np

from unified._errors import ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import bool_, int32, kind
from unified._interface.floats import inexact_dtype
from unified._interface.promotion import FULL_FLOAT, REAL_DEFAULT_FLOAT, REAL_NUMBERS
from unified._interface.shapes import Shape
from unified._interface.spec import Shaped
from unified._interface.traits import traits
from unified._ops.comparison import isnan, where
from unified._ops.creation import ones
from unified._ops.reductions import max, sum
from unified._ops.windows import Ints, PerAxis, fold, is_sequence, padded, per_axis, places, unfold
from unified._primitives.primitive import common_dtype
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, promote, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def max_pool(
    x: TensorLike, window: PerAxis, *, stride: PerAxis | None = None, padding: PerAxis = 0
) -> Tensor:
    """Return the greatest element of each window; NaN wins, and ties share the gradient.

    The stride is the window by default, and padding never wins. With a window per axis, the batch
    may be left out.
    """
    x = as_tensor("max_pool", x)
    return apply(_max_pool, x, **_settings("max_pool", x, window, stride, padding))


@planned
def avg_pool(
    x: TensorLike, window: PerAxis, *, stride: PerAxis | None = None, padding: PerAxis = 0
) -> Tensor:
    """Like `max_pool`, for the mean; padding counts as zeros, and integers give float64."""
    x = as_tensor("avg_pool", x)
    settings = _settings("avg_pool", x, window, stride, padding)
    dtype = inexact_dtype(x.dtype)
    return cast(sum_pool(x, **settings) / math.prod(settings["window"]), dtype)


def sum_pool(x: TensorLike, *, window: Ints, stride: Ints, padding: Ints) -> Tensor:
    """Return the sum of each window, in a float of 32 bits or more."""
    return apply(_sum_pool, *promote(_sum_pool, x), window=window, stride=stride, padding=padding)


def max_pool_backward(g: TensorLike, x: TensorLike, **settings: Ints) -> Tensor:
    """Return the gradient of `x`, given that of its `max_pool`."""
    return apply(_max_pool_backward, *promote(_max_pool_backward, g, x), **settings)


def pooled_windows(x: Tensor, fill: float, *, window: Ints, stride: Ints, padding: Ints) -> Tensor:
    """Return the windows of `x`, padded with `fill`, in the layout of `unfold`."""
    return unfold(padded(x, padding, padding, fill), window, stride, (1,) * len(window))


def _settings(
    op: str, x: Tensor, window: PerAxis, stride: PerAxis | None, padding: PerAxis
) -> dict[str, Ints]:
    ndim = len(window) if is_sequence(window) else x.ndim - 2  # type: ignore[arg-type]
    if not 1 <= ndim <= 3 or x.ndim - ndim not in (1, 2):
        raise ShapeError(
            f"{op}: expected an input (batch, channels, *sizes) with 1 to 3 spatial axes, and one "
            f"window size for all or for each; got the shape {x.shape} and the window {window}."
        )
    window = per_axis(op, "the window", window, ndim)
    stride = window if stride is None else per_axis(op, "the stride", stride, ndim)
    padding = per_axis(op, "the padding", padding, ndim, least=0)
    _pooled_shape(op, x.shape, window, stride, padding)
    return {"window": window, "stride": stride, "padding": padding}


def _pooled_shape(op: str, shape: Shape, window: Ints, stride: Ints, padding: Ints) -> Shape:
    ndim = len(window)
    # So that no window holds padding only.
    if any(2 * width > size for width, size in zip(padding, window, strict=True)):
        raise ShapeError(f"{op}: the padding is at most half the window {window}; got {padding}.")
    if 0 in shape[-ndim:]:
        raise ShapeError(f"{op}: expected spatial sizes of 1 or more; got the shape {shape}.")
    sizes = tuple([size + 2 * width for size, width in zip(shape[-ndim:], padding, strict=True)])
    return shape[:-ndim] + places(op, sizes, window, stride, (1,) * ndim)


@traits(arity=1)
def _pool_rule(op: Definition, x: Shaped, *, window: Ints, stride: Ints, padding: Ints) -> Result:
    return _pooled_shape(op.name, x.shape, window, stride, padding), common_dtype(op, x)


@composition(_pool_rule, REAL_NUMBERS, window=Ints, stride=Ints, padding=Ints)
def _max_pool(x: Tensor, *, window: Ints, stride: Ints, padding: Ints) -> Tensor:
    least = -math.inf if kind(x.dtype) == "f" else np.iinfo(x.dtype).min
    windows = pooled_windows(x, least, window=window, stride=stride, padding=padding)
    return max(windows, range(len(window)))


@traits(arity=2)
def _backward_rule(op: Definition, g: Shaped, x: Shaped, **settings: Ints) -> Result:
    if g.shape != (expected := _pooled_shape(op.name, x.shape, **settings)):
        raise ShapeError(f"{op.name}: expected a gradient of the shape {expected}; got {g.shape}.")
    return x.shape, common_dtype(op, g, x)


@composition(_backward_rule, REAL_DEFAULT_FLOAT, window=Ints, stride=Ints, padding=Ints)
def _max_pool_backward(
    g: Tensor, x: Tensor, *, window: Ints, stride: Ints, padding: Ints
) -> Tensor:
    ndim = len(window)
    sizes, settings = x.shape[-ndim:], {"window": window, "stride": stride, "padding": padding}
    candidates = pooled_windows(x, -math.inf, **settings)
    wins = (candidates == apply(_max_pool, x, **settings)) | isnan(candidates)
    if any(padding):  # it would tie with elements that are -inf
        wins = wins & pooled_windows(ones((1,) * (x.ndim - ndim) + sizes, bool_), False, **settings)
    ties, wide = sum(wins, range(ndim), dtype=int32), widened(g)
    shares = where(wins, wide / cast(ties, wide.dtype), 0)
    outer = tuple([size + 2 * width for size, width in zip(sizes, padding, strict=True)])
    total = fold(shares, outer, stride, (1,) * ndim)
    return cast(total[..., *[slice(width, -width or None) for width in padding]], g.dtype)


@composition(_pool_rule, FULL_FLOAT, window=Ints, stride=Ints, padding=Ints)
def _sum_pool(x: Tensor, *, window: Ints, stride: Ints, padding: Ints) -> Tensor:
    windows = pooled_windows(x, 0, window=window, stride=stride, padding=padding)
    return sum(windows, range(len(window)))
