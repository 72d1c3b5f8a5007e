"""Elementwise functions of floats."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

import unified as un
from unified._interface.dtypes import Array
from unified._ops.transcendental import one_minus_square, tanh_slope

from .._dtypes import ORDERED
from .._tolerances import Rounding
from .elementwise import elementwise, positive, unsettled
from .record import Example

FUNCTION = Rounding.FUNCTION

# Where libraries change from one formula to another.
_SWEEP = Example(np.outer([1, -1], np.geomspace(1e-9, 700, 200)))
_NEAR_ONE = Example(1 + np.outer([1, -1], np.geomspace(1e-15, 0.9, 50)))


def _in_long_double(formula: Callable[[Array], Any]) -> Callable[[Array], Any]:
    """Compute in the widest float, and round once."""

    def rounded(x: Array) -> Any:
        result = formula(x.astype(np.result_type(x.dtype, np.longdouble)))
        return result.astype(np.result_type(x.dtype, np.float16))

    return rounded


_sech_squared = _in_long_double(lambda x: (1 / np.cosh(x)) ** 2)
_one_minus_square = _in_long_double(lambda x: (1 - x) * (1 + x))


def _log1p(x: Array) -> Any:
    # NumPy's complex one loses the real part of a small number.
    if x.dtype.kind != "c":
        return np.log1p(x)
    wide = x.astype(np.complex128)
    plain = np.log(wide - -1)  # adding would lose an imaginary -0.0
    return np.where(abs(wide) < 0.5, special.log1p(wide), plain).astype(x.dtype)


def _atan2_slopes(y: Array, x: Array) -> list[Any]:
    y, x = y.astype(np.float64), x.astype(np.float64)
    squared = np.where((x == 0) & (y == 0), 1, x * x + y * y)
    return unsettled(~np.isfinite(x) | ~np.isfinite(y), x / squared, -y / squared)


def _logaddexp_slopes(x: Array, y: Array) -> list[Any]:
    lead = np.where(x == y, 0, x - y)
    return [special.expit(side) * ~((x == y) & (x == -np.inf)) for side in (lead, -lead)]


def _within_one(x: Array) -> list[Array]:
    return [x * 0.35]


def _function(ours: Callable[..., Any], slope: Callable[[Array], Any], **fields: Any) -> None:
    reference = fields.pop("reference", None) or getattr(np, ours.__name__)
    always = [_SWEEP, _NEAR_ONE, *fields.pop("always", ())]
    elementwise(ours, reference, FUNCTION, slopes=lambda x: [slope(x)], always=always, **fields)


def _logarithm(ours: Callable[..., Any], base: float, **fields: Any) -> None:
    _function(ours, lambda x: unsettled(x < 0, 1 / x / np.log(base))[0], smooth=positive, **fields)


_function(un.exp, np.exp)
_function(
    un.expm1, np.exp, reference=lambda x: np.where(np.isfinite(x), np.expm1(x), np.exp(x) - 1)
)
_logarithm(un.log, np.e)
_logarithm(un.log2, 2, always=[Example(2.0 ** np.arange(-60, 60))])
_logarithm(un.log10, 10)
_function(
    un.log1p,
    lambda x: unsettled(x < -1, 1 / (1 + x))[0],
    reference=_log1p,
    smooth=positive,
    always=[Example(np.linspace(-0.5, 0.5, 101))],
)
elementwise(
    un.sqrt, np.sqrt, Rounding.CORRECT, smooth=positive, slopes=lambda x: [0.5 / np.sqrt(x)]
)
_function(un.sin, np.cos)
_function(un.cos, lambda x: -np.sin(x))
_function(un.tan, lambda x: 1 + np.tan(x) ** 2, smooth=lambda x: [x * 0.6])
_function(un.asin, lambda x: 1 / np.sqrt(_one_minus_square(x)), smooth=_within_one)
_function(un.acos, lambda x: -1 / np.sqrt(_one_minus_square(x)), smooth=_within_one)
_function(un.atan, lambda x: 1 / (1 + x * x))
_function(un.sinh, np.cosh)
_function(un.cosh, np.sinh)
_function(un.tanh, _sech_squared)
_function(un.asinh, lambda x: 1 / np.sqrt(1 + x * x))
_function(
    un.acosh,
    lambda x: unsettled(x < 1, (-_one_minus_square(x) + 0) ** -0.5)[0],
    smooth=lambda x: [1 + abs(x)],
)
_function(
    un.atanh, lambda x: unsettled(abs(x) > 1, 1 / _one_minus_square(x))[0], smooth=_within_one
)
elementwise(un.atan2, np.atan2, FUNCTION, arity=2, dtypes=ORDERED, slopes=_atan2_slopes)
elementwise(
    un.logaddexp,
    np.logaddexp,
    FUNCTION,
    arity=2,
    dtypes=ORDERED,
    slopes=_logaddexp_slopes,
    # The logarithm may cancel the greater input.
    condition=lambda *xs: abs(np.maximum(*xs) / np.logaddexp(*xs)) if len(xs) > 1 else 1,
    keeps_zero_signs=False,
)
elementwise(
    tanh_slope,
    _sech_squared,
    Rounding.FORMULA,
    dtypes=ORDERED,
    slopes=lambda x: [-2 * np.tanh(x) * _sech_squared(x)],
)
elementwise(one_minus_square, _one_minus_square, Rounding.FORMULA, slopes=lambda x: [-2 * x])
