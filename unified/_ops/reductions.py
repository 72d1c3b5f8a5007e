"""Reductions. `axis` is an int, a sequence of ints, or None for all axes."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from unified._interface.definitions import Definition
from unified._interface.dtypes import DType, as_dtype, bool_, float32, float64, int64, uint64
from unified._interface.floats import within_default
from unified._interface.promotion import BOOLS, DEFAULT_FLOAT
from unified._interface.shapes import Axes, as_axes, as_axis, reduced
from unified._interface.traits import Linear, Traits
from unified._ops.comparison import truth
from unified._ops.manipulation import reshape
from unified._primitives import reductions as primitive
from unified._primitives.reductions import REDUCTION_ATTRS, reduction_rule
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike

Axis: TypeAlias = int | Sequence[int] | None

_SUMMED_AS_THEY_ARE = frozenset({float32, float64})
_SUM_DTYPES = {"b": int64, "i": int64, "u": uint64}


@planned
def sum(
    x: TensorLike, /, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False
) -> Tensor:
    """Return the sum, 0 if empty. Integers widen to 64 bits; half precision adds in float32."""
    x = as_tensor("sum", x)
    if dtype is None and x._handle.dtype in _SUMMED_AS_THEY_ARE:
        axes = as_axes("sum", axis, len(x._handle.shape))
        return apply(primitive.SUM, x, axis=axes, keepdims=bool(keepdims))
    dtype = accumulator_dtype("sum", x, dtype)
    if dtype == bool_:
        return reduce(_any, cast(x, bool_), axis, keepdims)
    return cast(reduce(primitive.SUM, widened(cast(x, dtype)), axis, keepdims), dtype)


@planned
def prod(
    x: TensorLike, /, axis: Axis = None, *, dtype: Any = None, keepdims: bool = False
) -> Tensor:
    """Return the product, 1 if empty, in the dtype of `sum`. Its gradient is right at zeros."""
    x = as_tensor("prod", x)
    dtype = accumulator_dtype("prod", x, dtype)
    if dtype == bool_:
        return reduce(_all, cast(x, bool_), axis, keepdims)
    return cast(reduce(primitive.PROD, widened(cast(x, dtype)), axis, keepdims), dtype)


@planned
def count_nonzero(x: TensorLike, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """Return the number of elements that are not 0; NaN counts."""
    mask = truth("count_nonzero", x)
    return sum(mask, as_axes("count_nonzero", axis, mask.ndim), keepdims=keepdims)


@planned
def mean(x: TensorLike, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """Return the mean, NaN if empty. Integers give float64."""
    return reduce(_mean, x, axis, keepdims)


@planned
def max(x: TensorLike, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """Return the greatest element; NaN wins, ties share the gradient, and an empty axis raises."""
    return reduce(primitive.MAX, x, axis, keepdims)


@planned
def min(x: TensorLike, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """Return the least element; NaN wins, ties share the gradient, and an empty axis raises."""
    return reduce(primitive.MIN, x, axis, keepdims)


@planned
def argmax(x: TensorLike, /, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """Return the index of the first greatest element or NaN; with no axis, in the flat tensor."""
    return _position(primitive.ARGMAX, x, axis, keepdims)


@planned
def argmin(x: TensorLike, /, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """Return the index of the first least element or NaN; with no axis, in the flat tensor."""
    return _position(primitive.ARGMIN, x, axis, keepdims)


@planned
def any(x: TensorLike, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """Return whether any element is true; False if there is none."""
    return reduce(_any, truth("any", x), axis, keepdims)


@planned
def all(x: TensorLike, /, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """Return whether every element is true; True if there is none."""
    return reduce(_all, truth("all", x), axis, keepdims)


def reduce(op: Definition, x: TensorLike, axis: Axis, keepdims: bool) -> Tensor:
    """Run an op that has the attributes `axis` and `keepdims`."""
    x = as_tensor(op.name, x)
    handle = x._handle
    if op._promotion.get(handle.dtype) is not handle.dtype:
        x = cast(x, within_default(op._kernel_dtype(handle.dtype), handle.dtype))
    return apply(op, x, axis=as_axes(op.name, axis, len(handle.shape)), keepdims=bool(keepdims))


def accumulator_dtype(op: str, x: Tensor, dtype: Any) -> DType:
    """Return the dtype of a sum or a product: the one asked for, or else that of `x`, widened."""
    return _SUM_DTYPES.get(x.dtype.kind, x.dtype) if dtype is None else as_dtype(op, dtype)


def _position(op: Definition, x: TensorLike, axis: int | None, keepdims: bool) -> Tensor:
    x = as_tensor(op.name, x)
    if axis is None:
        position = apply(op, reshape(x, (x.size,)), axis=0)
    else:
        position = apply(op, x, axis=as_axis(op.name, axis, x.ndim))
    if not keepdims:
        return position
    return reshape(position, reduced(x.shape, as_axes(op.name, axis, x.ndim), keepdims=True))


@composition(reduction_rule, DEFAULT_FLOAT, Traits(linear=Linear.TOGETHER), **REDUCTION_ATTRS)
def _mean(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    count = math.prod([x.shape[index] for index in axis])
    return cast(sum(widened(x), axis, keepdims=keepdims) / count, x.dtype)


@composition(reduction_rule, BOOLS, **REDUCTION_ATTRS)
def _any(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    return sum(x, axis, keepdims=keepdims) != 0


@composition(reduction_rule, BOOLS, **REDUCTION_ATTRS)
def _all(x: Tensor, *, axis: Axes, keepdims: bool) -> Tensor:
    return sum(~x, axis, keepdims=keepdims) == 0
