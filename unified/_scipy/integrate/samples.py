"""Integrals of a function that is given at some points."""

from typing import Any

import numpy as np

import unified as un
from unified._errors import ShapeError
from unified._scipy.options import lacks
from unified._tensor.tensor import Tensor, TensorLike


def trapezoid(y: TensorLike, x: TensorLike = None, dx: TensorLike = 1.0, axis: int = -1) -> Tensor:
    """Return the integral along an axis, by the trapezoidal rule."""
    return un.sum(_trapezoids(*_samples("trapezoid", y, x, dx, axis)), -1)


def cumulative_trapezoid(
    y: TensorLike, x: TensorLike = None, dx: TensorLike = 1.0, axis: int = -1, initial: Any = None
) -> Tensor:
    """Return the integral up to each point. With `initial=0`, that includes the first."""
    if initial not in (None, 0):
        lacks("cumulative_trapezoid", f"initial={initial!r}")
    areas = _trapezoids(*_samples("cumulative_trapezoid", y, x, dx, axis))
    return un.moveaxis(un.cumulative_sum(areas, axis=-1, include_initial=initial == 0), -1, axis)


def simpson(y: TensorLike, x: TensorLike = None, *, dx: TensorLike = 1.0, axis: int = -1) -> Tensor:
    """Return the integral along an axis, by parabolas through three points at a time."""
    values, widths = _samples("simpson", y, x, dx, axis)
    if values.shape[-1] < 3:
        return un.sum(_trapezoids(values, widths), -1)
    # Under a parabola, an interval has its trapezoid's area less width³ / 6 times the curvature.
    curvatures = un.diff(un.diff(values) / widths) / (widths[..., :-1] + widths[..., 1:])
    chosen = np.minimum(np.arange(widths.shape[-1]) // 2 * 2, curvatures.shape[-1] - 1)
    return un.sum(_trapezoids(values, widths) - widths**3 / 6 * curvatures[..., chosen], -1)


def _samples(name: str, y: Any, x: Any, dx: Any, axis: int) -> tuple[Tensor, Tensor]:
    """Return the values and the widths between them, along the last axis."""
    values = un.moveaxis(un.asarray(y) * 1.0, axis, -1)
    count = values.shape[-1]
    if x is None:
        return values, un.ones(max(count - 1, 0), un.real(values).dtype) * dx
    points = un.asarray(x)
    points = points if points.ndim == 1 else un.moveaxis(points, axis, -1)
    if points.shape[-1] != count:
        raise ShapeError(f"{name}: expected {count} points along the axis; got {points.shape[-1]}.")
    return values, un.diff(points)


def _trapezoids(values: Tensor, widths: Tensor) -> Tensor:
    return widths * (values[..., :-1] + values[..., 1:]) / 2
