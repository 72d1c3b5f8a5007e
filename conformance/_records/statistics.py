"""Products, running totals, counts and spreads."""

from collections.abc import Callable
from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array
from unified._ops.statistics import root_of_squares

from .._tolerances import Rounding
from .elementwise import MATRIX, VECTOR
from .record import Example, Record, Source
from .reductions import BAD_AXES, in_float32, kept, reduction_sample

_MANY_ROWS = Example(1 + np.sin(np.arange(5000)).reshape(-1, 4), axis=1)
_WITH_ZEROS = np.array([[3.0, 0.0, 5.0], [0.0, 2.0, 0.0], [2.0, 4.0, 0.0]])
_CONSTANT = np.array([[0.1, 0.1, 0.1], [1.0, 3.0, 5.0]])
_MAX_SPELLED_OUT = 30  # factors in a formula that takes each product on its own


def _running_sample(source: Source) -> Example:
    shape = source.shape(1)
    axis, initial = source.axis(len(shape)), source.choice([False, False, True])
    return Example(source.array(shape), axis=axis, include_initial=initial)


def _diff_sample(source: Source) -> Example:
    shape = source.shape(1)
    return Example(source.array(shape), source.choice([1, 1, 2, 0]), axis=source.axis(len(shape)))


def _spread_sample(source: Source) -> Example:
    example = reduction_sample(source)
    return Example(*example.args, **example.kwargs, correction=source.choice([0, 0, 1, 0.5]))


def _smooth_spread_sample(source: Source) -> Example:
    shape = (*source.shape(), 2)[-3:]
    axis, correction = source.choice([-1, None]), source.choice([0, 1])
    return Example(source.array(shape), axis=axis, correction=correction)


def _product_gradient(g: Array, x: Array, axis: Any = None, **_: Any) -> list[Any]:
    if x.size > _MAX_SPELLED_OUT**2 or not np.isfinite(x).all():
        return [None]
    others = np.empty(x.shape)
    for place in np.ndindex(x.shape):
        without = x.copy()
        without[place] = 1
        others[place] = np.broadcast_to(np.prod(without, axis, keepdims=True), x.shape)[place]
    return [kept(g, x, axis) * others]


def _running_product_gradient(g: Array, x: Array, **options: Any) -> list[Any]:
    if x.size > _MAX_SPELLED_OUT**2 or not np.isfinite(x).all():
        return [None]
    gradient = np.empty(x.shape)
    for place in np.ndindex(x.shape):  # it is linear in each element
        one, zero = x.copy(), x.copy()
        one[place], zero[place] = 1, 0
        change = np.cumulative_prod(one, **options) - np.cumulative_prod(zero, **options)
        gradient[place] = np.sum(g * change)
    return [gradient]


def _widely(reference: Callable[..., Any]) -> Callable[..., Any]:
    """Compute in the widest float, in which no square overflows, and round once."""

    def rounded(x: Array, **options: Any) -> Any:
        dtype = x.real.dtype if x.dtype.kind in "fc" else np.float64
        wide = x.astype(dtype if x.dtype.kind in "biu" else x.dtype)
        return reference(wide.astype(np.result_type(wide, np.longdouble)), **options).astype(dtype)

    return rounded


def _norm(x: Array, axis: Any = None, keepdims: bool = False) -> Any:
    return np.sqrt(np.sum(abs(x) ** 2, axis, keepdims=keepdims))


def _norm_gradient(g: Array, x: Array, axis: Any = None, keepdims: bool = False) -> list[Any]:
    norm = np.broadcast_to(_norm(x, axis, keepdims=True), x.shape)
    return [
        np.ma.array(kept(g, x, axis) * np.where(norm == 0, 0, x / norm), mask=~np.isfinite(norm))
    ]


def _spread_gradient(power: int) -> Callable[..., list[Any]]:
    def gradient(g: Array, x: Array, axis: Any = None, **how: Any) -> Any:
        correction = how.get("correction", how.get("ddof", 0))
        wide = x.astype(np.longdouble)
        away = wide - np.mean(wide, axis, keepdims=True)
        away -= np.mean(away, axis, keepdims=True)  # what rounding the mean left over
        std = np.std(wide, axis, keepdims=True, correction=correction)
        count = x.size / max(std.size, 1) - correction
        is_flat = np.ptp(wide, axis, keepdims=True) == 0 if x.size else True
        slope = np.where(is_flat, 0, power * std ** (power - 2) * away / count)
        # Close to the mean, an element's distance from it has no relative accuracy.
        is_unsettled = ~np.isfinite(std) | (abs(away) < std / 20)
        return [np.ma.array(kept(g, x, axis) * slope, mask=is_unsettled)]

    return gradient


def _overflows(x: Array) -> Any:
    """Sums of differences, or of their squares, may overflow where the result does not."""
    parts = abs(x[np.isfinite(x)])
    return np.inf if np.any((parts > 2.0**56) | ((parts > 0) & (parts < 2.0**-56))) else 4


Record(
    "prod",
    un.prod,
    in_float32(np.prod),
    reduction_sample,
    Rounding.PRODUCT,
    gradient=_product_gradient,
    also_smooth=[_MANY_ROWS],
    always=[
        Example(_WITH_ZEROS, axis=1),
        Example(np.array([100, 3], np.int8), dtype=un.int8),
        Example(1 + np.sin(np.arange(5000)) / 100),
    ],
    invalid=BAD_AXES,
)
Record(
    "cumulative_sum",
    un.cumulative_sum,
    in_float32(np.cumulative_sum),
    _running_sample,
    Rounding.SUM,
    always=[
        Example(np.ones(3000, np.float16)),
        Example(np.array(2.0)),
        Example(VECTOR, dtype=bool),
    ],
    invalid=[*BAD_AXES, (Example(MATRIX), un.ShapeError)],
    keeps_zero_signs=False,
)
Record(
    "cumulative_prod",
    un.cumulative_prod,
    in_float32(np.cumulative_prod),
    _running_sample,
    Rounding.PRODUCT,
    gradient=_running_product_gradient,
    always=[Example(_WITH_ZEROS, axis=1), Example(1 + np.sin(np.arange(5000)) / 100)],
    also_smooth=[_MANY_ROWS],
    invalid=[*BAD_AXES, (Example(MATRIX), un.ShapeError)],
)
Record(
    "diff",
    un.diff,
    np.diff,
    _diff_sample,
    Rounding.CORRECT,
    always=[Example(MATRIX, 1, 0, np.array(7.0), -MATRIX), Example(VECTOR, 5)],
    invalid=[*BAD_AXES, (Example(VECTOR, -1), un.ShapeError)],
    knows_bfloat16=True,
)
Record(
    "count_nonzero",
    un.count_nonzero,
    np.count_nonzero,
    reduction_sample,
    smooth=None,
    invalid=BAD_AXES,
)
for _power, _ours in enumerate((un.std, un.var), start=1):
    Record(
        _ours.__name__,
        _ours,
        _widely(getattr(np, _ours.__name__)),
        _spread_sample,
        Rounding.RATIO_OF_SUMS,
        smooth_sample=_smooth_spread_sample,
        gradient=_spread_gradient(_power),
        condition=_overflows,
        always=[Example(_CONSTANT * [[10], [1]], axis=1), Example(1e9 + VECTOR, ddof=1)],
        invalid=[*BAD_AXES, (Example(VECTOR, correction=1, ddof=1), un.DTypeError)],
    )
Record(
    "root_of_squares",
    root_of_squares,
    _widely(_norm),
    reduction_sample,
    Rounding.RATIO_OF_SUMS,
    gradient=_norm_gradient,
    always=[Example(np.array([[0.0, 0.0], [5.0, 12.0]]), axis=1)],
    invalid=BAD_AXES,
)
