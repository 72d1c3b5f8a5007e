"""Special functions of real numbers, in float32 or float64."""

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
