"""How far elements spread: around their mean, and around zero."""

from math import prod
from typing import Any

from unified._errors import DTypeError
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import float_info, real_dtype
from unified._interface.floats import inexact_dtype
from unified._interface.promotion import DEFAULT_FLOAT
from unified._interface.shapes import Axes, as_axes, reduced
from unified._interface.spec import Shaped
from unified._interface.traits import along_axes
from unified._ops.comparison import where
from unified._ops.complex_numbers import squared_magnitude
from unified._ops.creation import ones_like
from unified._ops.manipulation import reshape
from unified._ops.reductions import Axis, max, mean, sum
from unified._ops.sizes import leading, never_empty
from unified._ops.transcendental import sqrt
from unified._primitives.markers import STOP_GRADIENT
from unified._primitives.reductions import REDUCTION_ATTRS, reduction_rule
from unified._tensor.composition import composition
from unified._tensor.conversion import as_number, as_tensor
from unified._tensor.dispatch import apply, cast, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def var(
    x: TensorLike,
    /,
    axis: Axis = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0.0,
) -> Tensor:
    """Return the variance, dividing by the count less `correction` (NumPy's `ddof`)."""
    x, axes, lost = _arguments("var", x, axis, correction, ddof)
    total = sum(squared_magnitude(_deviations(x, axes)), axes, keepdims=keepdims)
    return cast(total / divisor(x.shape, axes, lost), real_dtype(x.dtype))


@planned
def std(
    x: TensorLike,
    /,
    axis: Axis = None,
    *,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float = 0.0,
) -> Tensor:
    """Return the square root of `var`; where all elements are equal, its gradient is 0."""
    x, axes, lost = _arguments("std", x, axis, correction, ddof)
    deviations = _deviations(x, axes)
    root = apply(_root_of_squares, deviations, axis=axes, keepdims=bool(keepdims), correction=lost)
    return cast(root, real_dtype(x.dtype))


def root_of_squares(x: TensorLike, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """Return the Euclidean norm, without overflow or underflow; at 0 its gradient is 0."""
    x, axes, _ = _arguments("root_of_squares", x, axis, 0, 0)
    return apply(_root_of_squares, x, axis=axes, keepdims=bool(keepdims), correction=None)


def divisor(shape: tuple[int, ...], axes: Axes, correction: float | None) -> Any:
    """Return what a sum of squares is divided by: the degrees of freedom, or for None, 1."""
    if correction is None:
        return 1
    count = prod([shape[axis] for axis in axes]) - correction
    return _at_least_zero(count) if isinstance(count, Tensor) else count if count > 0 else 0


def _at_least_zero(count: Tensor) -> Tensor:
    return (count + abs(count)) / 2  # unlike `maximum`, operators keep a scalar weak


def _arguments(
    op: str, x: TensorLike, axis: Axis, correction: float, ddof: float
) -> tuple[Tensor, Axes, float]:
    x = as_tensor(op, x)
    correction, ddof = as_number(op, "correction", correction), as_number(op, "ddof", ddof)
    if correction and ddof:
        raise DTypeError(f"{op}: `ddof` is another name for `correction`. Give only one of them.")
    return (
        cast(x, inexact_dtype(x.dtype)),
        as_axes(op, axis, x.ndim),
        float(correction or ddof),
    )


def _deviations(x: Tensor, axes: Axes) -> Tensor:
    """Return deviations from the mean. One element is subtracted first, so equal ones give 0."""
    shifted = widened(x) - apply(STOP_GRADIENT, leading(x, axes))
    return shifted - mean(shifted, axes, keepdims=True)


@along_axes()
def _root_rule(
    op: Definition, x: Shaped, *, axis: Axes, keepdims: bool, correction: float | None
) -> Result:
    shape, dtype = reduction_rule(op, x, axis=axis, keepdims=keepdims)
    return shape, real_dtype(dtype)


@composition(_root_rule, DEFAULT_FLOAT, **REDUCTION_ATTRS, correction=float | None)
def _root_of_squares(x: Tensor, *, axis: Axes, keepdims: bool, correction: float | None) -> Tensor:
    wide = abs(x) if x.dtype.kind == "c" else widened(x)
    scale = _safe_scale(wide, axis) if x.size else 1
    total = sum((wide * scale) ** 2, axis, keepdims=True)
    root = sqrt(total if correction is None else total / divisor(x.shape, axis, correction))
    return cast(reshape(root / scale, reduced(x.shape, axis, keepdims)), real_dtype(x.dtype))


def _safe_scale(x: Tensor, axis: Axes) -> Tensor:
    """Return a power of two, so exact, that keeps the squares in range. Mostly it is 1."""
    peak = max(never_empty(abs(apply(STOP_GRADIENT, x)), axis, 0), axis, keepdims=True)
    exponents = float_info(peak.dtype).maxexp
    limit, factor = 2.0 ** (exponents // 4), 2.0 ** (exponents * 5 // 8)
    return where(peak > limit, 1 / factor, where(peak < 1 / limit, factor, ones_like(peak)))
