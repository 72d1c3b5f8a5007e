"""Comparisons, tests of elements, and choosing by a condition."""

import math

import numpy as np

from unified._interface.definitions import Definition
from unified._interface.dim import Dim
from unified._interface.dtypes import bool_, float32, uint64
from unified._interface.promotion import ORDERED
from unified._primitives import elementwise as primitive
from unified._primitives.elementwise import comparison_rule, predicate_rule
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, operand, promote
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike
from unified._tensor.weak import WeakScalar

_TRACED_NUMBERS = {Dim, WeakScalar}


@planned
def equal(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 == x2`; NaN equals nothing."""
    return _compare(primitive.EQUAL, x1, x2)


@planned
def not_equal(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 != x2`; NaN differs from everything."""
    return _compare(primitive.NOT_EQUAL, x1, x2)


@planned
def less(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 < x2`; False where either is NaN."""
    return _compare(primitive.LESS, x1, x2)


@planned
def less_equal(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 <= x2`; False where either is NaN."""
    return _compare(primitive.LESS_EQUAL, x1, x2)


@planned
def greater(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 > x2`; False where either is NaN."""
    return _compare(_greater, x1, x2)


@planned
def greater_equal(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1 >= x2`; False where either is NaN."""
    return _compare(_greater_equal, x1, x2)


def isnan(x: TensorLike, /) -> Tensor:
    """Return where `x`, or a part of it, is NaN."""
    return apply(_isnan, x)


def isinf(x: TensorLike, /) -> Tensor:
    """Return where `x`, or a part of it, is an infinity of either sign."""
    return apply(_isinf, x)


def isfinite(x: TensorLike, /) -> Tensor:
    """Return where `x` is neither an infinity nor NaN."""
    return apply(_isfinite, x)


@planned
def where(condition: TensorLike, x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """Return `x1` where `condition` holds, else `x2`; a NaN in the other spoils no gradient."""
    return apply(primitive.WHERE, truth("where", condition), *promote(primitive.WHERE, x1, x2))


def truth(op: str, x: TensorLike) -> Tensor:
    """Return an argument of `op` as bools."""
    return cast(as_tensor(op, x), bool_)


def _compare(op: Definition, x: TensorLike, y: TensorLike) -> Tensor:
    """Compare exactly, as NumPy does, also where no one integer dtype holds both sides."""
    x, y = operand(op.name, x), operand(op.name, y)
    if type(x) in _TRACED_NUMBERS or type(y) in _TRACED_NUMBERS:
        x, y = _at_full_width(x, y), _at_full_width(y, x)
    if isinstance(x, Tensor) and isinstance(y, Tensor):
        if {x.dtype.kind, y.dtype.kind} == {"i", "u"} and uint64 in (x.dtype, y.dtype):
            unsigned = apply(op, cast(x, uint64), cast(y, uint64))
            # A negative number is below the other side, which floats tell exactly.
            in_floats = apply(op, cast(x, float32), cast(y, float32))
            return where((x if x.dtype.kind == "i" else y) < 0, in_floats, unsigned)
        return apply(op, x, y)
    return apply(op, _comparable(x, y), _comparable(y, x))


def _at_full_width(value: TensorLike, other: TensorLike) -> TensorLike:
    """Keep a traced Python int in int64: the integer dtype it is compared with may not hold it."""
    if type(value) in _TRACED_NUMBERS and isinstance(other, Tensor) and other.dtype.kind in "iu":
        return as_tensor("compare", value)
    return value


def _comparable(value: TensorLike, other: TensorLike) -> TensorLike:
    """Return an infinity for a Python int beyond the integer dtype that it is compared with."""
    if isinstance(value, int) and isinstance(other, Tensor) and other.dtype.kind in "iu":
        info = np.iinfo(other.dtype)
        if not info.min <= value <= info.max:
            return math.inf if value > 0 else -math.inf
    return value


@composition(comparison_rule, ORDERED)
def _greater(x: Tensor, y: Tensor) -> Tensor:
    return y < x


@composition(comparison_rule, ORDERED)
def _greater_equal(x: Tensor, y: Tensor) -> Tensor:
    return y <= x


@composition(predicate_rule)
def _isnan(x: Tensor) -> Tensor:
    return x != x


@composition(predicate_rule)
def _isinf(x: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        return isinf(apply(primitive.REAL, x)) | isinf(apply(primitive.IMAG, x))
    return abs(x) == math.inf


@composition(predicate_rule)
def _isfinite(x: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        return isfinite(apply(primitive.REAL, x)) & isfinite(apply(primitive.IMAG, x))
    return abs(x) < math.inf
