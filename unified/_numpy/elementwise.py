"""Elementwise functions that are not ufuncs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import unified as un
from unified._errors import DTypeError, ShapeError
from unified._interface.dim import may_be_equal
from unified._interface.dtypes import DIFFERENTIABLE, float_info
from unified._numpy.arguments import inexact, is_tracing, known, promoted
from unified._numpy.polynomials import horner
from unified._numpy.table import Lacking, implements
from unified._ops.complex_numbers import from_parts
from unified._tensor.dispatch import operand, widened
from unified._tensor.tensor import Tensor, TensorLike
from unified._tensor.updates import refuse_slice, update

_SINC_SERIES = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(12))]


@implements(np.real)
def real(val: TensorLike) -> Tensor:
    return un.real(val)


@implements(np.imag)
def imag(val: TensorLike) -> Tensor:
    return un.imag(val)


@implements(np.angle)
def angle(z: TensorLike, deg: bool = False) -> Tensor:
    z = un.asarray(z)
    radians = un.atan2(un.imag(z), un.real(z)) if z.dtype.kind == "c" else un.atan2(0, z)
    return radians * (180 / math.pi) if deg else radians


@implements(np.real_if_close)
def real_if_close(a: TensorLike, tol: float = 100) -> Tensor:
    """The dtype depends on values, so a complex tensor cannot be traced."""
    x = un.asarray(a)
    if x.dtype.kind != "c":
        return x
    limit = un.finfo(x).eps * tol if tol > 1 else tol
    return un.real(x) if known("real_if_close", un.all(un.abs(un.imag(x)) < limit)) else x


@implements(np.round, np.around)
def round(a: TensorLike, decimals: int = 0, out: None = None) -> Tensor:
    return un.round(a, decimals)


@implements(np.fix)
def fix(x: TensorLike, out: None = None) -> Tensor:
    return un.trunc(x)


@implements(np.clip)
def clip(
    a: TensorLike,
    a_min: TensorLike = None,
    a_max: TensorLike = None,
    out: None = None,
    *,
    min: TensorLike = None,
    max: TensorLike = None,
    **kwargs: Any,
) -> Tensor:
    if kwargs:
        raise Lacking(f"the keyword {', '.join(kwargs)}")
    if min is None and max is None:
        return un.clip(a, a_min, a_max)
    if a_min is not None or a_max is not None:
        raise ShapeError("clip: expected either a_min and a_max, or min and max; got both.")
    return un.clip(a, min, max)


@implements(np.sinc)
def sinc(x: TensorLike) -> Tensor:
    x = inexact(x)
    y = math.pi * widened(x)
    is_small = un.abs(y) < 1  # there the quotient's derivatives cancel, and the series' do not
    series = horner(_SINC_SERIES, un.where(is_small, y, 0) ** 2)
    return un.asarray(un.where(is_small, series, un.sin(y) / un.where(is_small, 1, y)), x.dtype)


@implements(np.nan_to_num)
def nan_to_num(
    x: TensorLike,
    copy: bool = True,
    nan: TensorLike = 0.0,
    posinf: TensorLike = None,
    neginf: TensorLike = None,
) -> Tensor:
    result = given = un.asarray(x)
    if given.dtype.kind == "c":
        parts = [nan_to_num(part(given), True, nan, posinf, neginf) for part in (un.real, un.imag)]
        result = from_parts(*parts)
    elif given.dtype in DIFFERENTIABLE:
        most = float(float_info(given.dtype).max)
        for mask, value in (
            (un.isnan(given), nan),
            (given == math.inf, most if posinf is None else posinf),
            (given == -math.inf, -most if neginf is None else neginf),
        ):
            result = un.where(mask, un.asarray(value, given.dtype), result)
    if not copy and result is not given:
        refuse_slice(x)
        update("nan_to_num", x, lambda _: result)
    return result


@implements(np.where)
def where(condition: TensorLike, /, *choices: TensorLike) -> Any:
    if len(choices) == 1:
        raise ShapeError("where: expected both x and y, or neither; got one.")
    return un.where(condition, *choices) if choices else un.nonzero(condition)


@implements(np.select)
def select(
    condlist: Sequence[TensorLike], choicelist: Sequence[TensorLike], default: TensorLike = 0
) -> Tensor:
    conditions = [un.asarray(condition) for condition in condlist]
    if len(conditions) != len(choicelist) or not conditions:
        raise ShapeError(
            "select: expected one or more conditions, and a choice for each; got "
            f"{len(conditions)} and {len(choicelist)}."
        )
    if any(condition.dtype != un.bool for condition in conditions):
        raise DTypeError("select: expected bools as the conditions.")
    result, *choices = promoted("select", default, *choicelist)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = un.where(condition, choice, result)
    return result


@implements(np.piecewise)
def piecewise(
    x: TensorLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any
) -> Tensor:
    """Each function gets its own elements; while tracing it gets all, so must be elementwise."""
    x = un.asarray(x)
    masks = un.asarray(condlist, un.bool)
    conditions = list(masks) if masks.ndim > x.ndim else [masks]
    if len(funclist) == len(conditions) + 1:
        conditions.append(~un.any(conditions, 0))
    if len(funclist) != len(conditions):
        raise ShapeError(
            f"piecewise: expected a function for each of the {len(conditions)} conditions, or one "
            f"more; got {len(funclist)}."
        )
    result = un.zeros_like(x)
    for mask, piece in zip(conditions, funclist, strict=True):
        if not callable(piece):
            result[mask] = piece
        elif is_tracing():
            result = un.where(mask, un.asarray(piece(x, *args, **kw), x.dtype), result)
        elif un.any(mask):
            result[mask] = piece(x[mask], *args, **kw)
    return result


@implements(np.isposinf)
def isposinf(x: TensorLike, out: None = None) -> Tensor:
    return un.isinf(x) & un.greater(x, 0)


@implements(np.isneginf)
def isneginf(x: TensorLike, out: None = None) -> Tensor:
    return un.isinf(x) & un.less(x, 0)


@implements(np.isreal)
def isreal(x: TensorLike) -> Tensor:
    return un.equal(un.imag(x), 0)


@implements(np.iscomplex)
def iscomplex(x: TensorLike) -> Tensor:
    return un.not_equal(un.imag(x), 0)


@implements(np.isclose)
def isclose(
    a: TensorLike,
    b: TensorLike,
    rtol: TensorLike = 1e-5,
    atol: TensorLike = 1e-8,
    equal_nan: bool = False,
) -> Tensor:
    x, y, _ = promoted("isclose", a, b, 1.0)
    bound = un.add(operand("isclose", atol), un.multiply(rtol, un.abs(y)))
    close = ((un.abs(x - y) <= bound) & un.isfinite(y)) | un.equal(x, y)
    return close | (un.isnan(x) & un.isnan(y)) if equal_nan else close


# NumPy answers the next three with a Python bool, and so do we, unless there are no values yet.


@implements(np.allclose)
def allclose(
    a: TensorLike,
    b: TensorLike,
    rtol: TensorLike = 1e-5,
    atol: TensorLike = 1e-8,
    equal_nan: bool = False,
) -> Tensor | bool:
    if is_tracing():
        return un.all(isclose(a, b, rtol, atol, equal_nan))
    a, b, rtol, atol = map(_values, (a, b, rtol, atol))
    return np.allclose(a, b, rtol, atol, equal_nan)


@implements(np.array_equal)
def array_equal(a1: TensorLike, a2: TensorLike, equal_nan: bool = False) -> Tensor | bool:
    if not is_tracing():
        return np.array_equal(_values(a1), _values(a2), equal_nan)
    x, y = un.asarray(a1), un.asarray(a2)
    if x.shape != y.shape:
        if x.ndim == y.ndim and all(map(may_be_equal, x.shape, y.shape)):
            raise un.TraceError(
                f"array_equal: whether the shapes {x.shape} and {y.shape} are equal depends on a "
                "size that is known by name only. Give equal sizes one name."
            )
        return False
    return un.all(un.equal(x, y) | (un.isnan(x) & un.isnan(y) & bool(equal_nan)))


@implements(np.array_equiv)
def array_equiv(a1: TensorLike, a2: TensorLike) -> Tensor | bool:
    if not is_tracing():
        return np.array_equiv(_values(a1), _values(a2))
    x, y = un.asarray(a1), un.asarray(a2)
    sizes = zip(x.shape[::-1], y.shape[::-1], strict=False)
    if not all(m == n or 1 in (m, n) for m, n in sizes):
        return False
    return un.all(un.equal(x, y))


def _values(tree: Any) -> Any:
    return un.tree_map(lambda x: x.numpy() if isinstance(x, Tensor) else x, tree)
