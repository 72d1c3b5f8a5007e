"""Differences, integrals and interpolation of sampled functions."""

import math

import numpy as np

import unified as un
from unified._errors import DTypeError, ShapeError
from unified._interface.dtypes import real_dtype
from unified._interface.floats import default_real
from unified._interface.shapes import as_axes, as_axis, resized
from unified._numpy.arguments import converted, flat, inexact, ranked
from unified._numpy.table import Lacking, implements
from unified._ops.indexing import part
from unified._ops.reductions import Axis
from unified._ops.sizes import never_empty, require
from unified._tensor.dispatch import operand
from unified._tensor.tensor import Tensor, TensorLike


@implements(np.diff)
def diff(
    a: TensorLike, n: int = 1, axis: int = -1, prepend: TensorLike = None, append: TensorLike = None
) -> Tensor:
    return un.diff(a, n, axis, prepend, append)


@implements(np.ediff1d)
def ediff1d(ary: TensorLike, to_end: TensorLike = None, to_begin: TensorLike = None) -> Tensor:
    x = flat(ary)
    parts = [one for one in (to_begin, x[1:] - x[:-1], to_end) if one is not None]
    return un.concat([converted("ediff1d", one, x.dtype, "same_kind") for one in parts], None)


@implements(np.gradient)
def gradient(
    f: TensorLike, *varargs: TensorLike, axis: Axis = None, edge_order: int = 1
) -> Tensor | tuple[Tensor, ...]:
    y = inexact(f)
    axes = as_axes("gradient", axis, y.ndim, keep_order=True)
    spacings = [inexact(spacing) for spacing in varargs or (1,)]
    if len(spacings) == 1 and not spacings[0].ndim:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise DTypeError(
            f"gradient: expected one scalar spacing, or one for each of the {len(axes)} axes; got "
            f"{len(spacings)}."
        )
    if edge_order not in (1, 2):
        raise ShapeError(f"gradient: expected 1 or 2 as edge_order; got {edge_order!r}.")
    slopes = [
        un.asarray(un.moveaxis(_slopes(un.moveaxis(y, i, -1), spacing, edge_order), -1, i), y.dtype)
        for i, spacing in zip(axes, spacings, strict=True)
    ]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


@implements(np.trapezoid)
def trapezoid(y: TensorLike, x: TensorLike = None, dx: TensorLike = 1.0, axis: int = -1) -> Tensor:
    y = un.asarray(y)
    index = as_axis("trapezoid", axis, y.ndim)
    if x is not None and (x := un.asarray(x)).ndim == 1:
        dx = un.diff(x)
        dx = un.reshape(dx, resized((1,) * y.ndim, index, dx.size))
    elif x is not None:
        dx = un.diff(x, axis=axis)
    return un.sum((part(y, index, 1, None) + part(y, index, None, -1)) * dx / 2.0, axis)


@implements(np.interp)
def interp(
    x: TensorLike,
    xp: TensorLike,
    fp: TensorLike,
    left: TensorLike = None,
    right: TensorLike = None,
    period: TensorLike = None,
) -> Tensor:
    """At a knot, the slope is that of the piece on the right; at the last, of the last piece."""
    x, knots, heights = un.asarray(x), un.asarray(xp), ranked("interp", fp, 1, 1)
    dtype = un.result_type(x, knots, heights, default_real())
    x, knots = (converted("interp", one, real_dtype(dtype), "same_kind") for one in (x, knots))
    heights = un.asarray(heights, dtype)
    if knots.shape != heights.shape or not knots.size:
        raise ShapeError(
            f"interp: expected xp and fp of one length, above 0; got {knots.shape} and "
            f"{heights.shape}."
        )
    if period is not None:
        if not isinstance(period, Tensor) and period == 0:
            raise ShapeError("interp: expected a period other than 0.")
        period, left, right = un.abs(period), None, None
        x, order = x % period, un.argsort(knots % period)
        knots, heights = (knots % period)[order], heights[order]
        knots = un.concat([knots[-1:] - period, knots, knots[:1] + period])
        heights = un.concat([heights[-1:], heights, heights[:1]])
    slopes = un.div_no_nan(un.diff(heights), un.diff(knots))
    slopes = never_empty(slopes, (0,), 0)
    slopes = un.concat([slopes, slopes[-1:]]) if slopes.size else un.zeros_like(heights)
    piece = un.maximum(un.searchsorted(knots, x, "right") - 1, 0)
    start, end = heights[piece], heights[un.minimum(piece + 1, knots.size - 1)]
    inside = start + un.multiply_no_nan(slopes[piece], x - knots[piece])
    inside = un.where(un.isinf(start) & ~un.isnan(start + end), start, inside)
    inside = un.where(x < knots[0], heights[0] if left is None else left, inside)
    inside = un.where(x > knots[-1], heights[-1] if right is None else right, inside)
    return un.where(un.isnan(x), math.nan, inside)


@implements(np.unwrap)
def unwrap(
    p: TensorLike, discont: TensorLike = None, axis: int = -1, *, period: TensorLike = 2 * math.pi
) -> Tensor:
    x, period = un.asarray(p), operand("unwrap", period)
    if un.result_type(x, period).kind in "biu":
        raise Lacking("an integer period for integers")
    x, half = un.asarray(x, un.result_type(x, period)), period / 2
    axis = as_axis("unwrap", axis, x.ndim)
    steps = un.diff(un.stop_gradient(x), axis=axis)
    wrapped = (steps + half) % period - half
    wrapped = un.where((wrapped == -half) & (steps > 0), half, wrapped)
    jumps = un.where(un.abs(steps) < (half if discont is None else discont), 0, wrapped - steps)
    return x + un.cumulative_sum(jumps, axis=axis, include_initial=True)


def _slopes(y: Tensor, spacing: Tensor, edge_order: int) -> Tensor:
    """Return the derivative along the last axis, from a step or from coordinates."""
    size = y.shape[-1]
    if type(size) is un.Dim:
        require("gradient", size, edge_order + 1)
    elif size <= edge_order:
        raise ShapeError(f"gradient: expected {edge_order + 1} or more samples; got {size}.")
    if spacing.shape not in ((), (size,)):
        raise ShapeError(f"gradient: expected a step or {size} coordinates; got {spacing.shape}.")
    steps = un.diff(spacing) if spacing.ndim else un.broadcast_to(spacing, (size - 1,))
    chords, spans = un.diff(y) / steps, steps[:-1] + steps[1:]
    if spacing.ndim:
        inner = (steps[1:] * chords[..., :-1] + steps[:-1] * chords[..., 1:]) / spans
    else:  # the middle sample drops out, also if it is NaN
        inner = (y[..., 2:] - y[..., :-2]) / (2 * spacing)
    first, last = chords[..., 0, None], chords[..., -1, None]
    if edge_order == 2:  # from the parabola through the three outermost samples
        bends = un.diff(chords) / spans
        first, last = (
            first - steps[0] * bends[..., 0, None],
            last + steps[-1] * bends[..., -1, None],
        )
    return un.concat([first, inner, last], -1)
