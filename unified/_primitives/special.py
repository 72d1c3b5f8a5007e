"""Special functions of real numbers, in float32 or float64."""

from collections.abc import Callable
from math import pi
from typing import Any

import numpy as np

from unified._errors import DomainError
from unified._interface.definitions import Definition, Result
from unified._interface.promotion import REAL_FULL_FLOAT
from unified._interface.spec import Shaped
from unified._interface.traits import elementwise
from unified._primitives.elementwise import unary_rule
from unified._primitives.primitive import OptionalPrimitive


@elementwise(1)
def _polygamma_rule(op: Definition, x: Shaped, *, order: int) -> Result:
    if order < 1:
        raise DomainError(f"polygamma: expected an order of 1 or more; got {order}. Use digamma.")
    return unary_rule(op, x)


ERF = OptionalPrimitive("erf", unary_rule, REAL_FULL_FLOAT)
ERFC = OptionalPrimitive("erfc", unary_rule, REAL_FULL_FLOAT)
ERFINV = OptionalPrimitive("erfinv", unary_rule, REAL_FULL_FLOAT)
LOG_NDTR = OptionalPrimitive("log_ndtr", unary_rule, REAL_FULL_FLOAT)
LOG_NDTR_SLOPE = OptionalPrimitive("log_ndtr_slope", unary_rule, REAL_FULL_FLOAT)
GAMMALN = OptionalPrimitive("gammaln", unary_rule, REAL_FULL_FLOAT)
DIGAMMA = OptionalPrimitive("digamma", unary_rule, REAL_FULL_FLOAT)
POLYGAMMA = OptionalPrimitive("polygamma", _polygamma_rule, REAL_FULL_FLOAT, {"order": int})


def reflected_polygamma(xp: Any, of_positive: Callable[[Any], Any], x: Any, order: int) -> Any:
    """Extend a derivative of digamma to negative numbers, for a kernel in the array library `xp`.

    SciPy and XLA both lose digits there, next to the poles.
    """
    offset = x - xp.round(x)  # exact
    tangent = xp.tan(pi * xp.minimum(abs(offset), 0.5 - abs(offset)))
    cot = xp.copysign(xp.where(abs(offset) < 0.25, 1 / tangent, tangent), offset)

    # Each derivative of the cotangent is a polynomial in it.
    coefficients: Any = np.array([pi, 0])
    for _ in range(order):
        coefficients = np.polymul(np.polyder(coefficients), [-pi, 0, -pi])
    periodic = coefficients[0]
    for coefficient in coefficients[1:]:
        periodic = periodic * cot + coefficient
    if order % 2 == 0:  # it changes sign at a pole
        periodic = xp.where(offset == 0, np.nan, periodic)

    value = of_positive(xp.where(x < 0, 1 - x, x))
    return xp.where(x < 0, (-1) ** order * value - periodic, value)
