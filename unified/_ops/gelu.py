"""The Gaussian error linear unit and its derivative, each an op that may have a kernel."""

import math

from unified._interface.definitions import Definition, Result
from unified._interface.promotion import REAL_FULL_FLOAT
from unified._interface.spec import Shaped
from unified._interface.traits import elementwise
from unified._ops.arithmetic import multiply_no_nan, square
from unified._ops.neural import sigmoid
from unified._ops.special import ndtr
from unified._ops.transcendental import exp, tanh_slope
from unified._primitives.elementwise import unary_rule
from unified._tensor.composition import composition
from unified._tensor.dispatch import apply, promote
from unified._tensor.tensor import Tensor, TensorLike

# (1 + tanh(u)) / 2 is sigmoid(2 * u), which does not round the lower tail to 0.
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR


def wide_gelu(x: Tensor, approximate: bool) -> Tensor:
    """Return `gelu(x)` for float32 or float64."""
    return apply(_gelu, x, approximate=approximate)


def gelu_slope(x: TensorLike, approximate: bool) -> Tensor:
    """Return the derivative of `gelu`, in a float of 32 bits or more."""
    return apply(_gelu_slope, *promote(_gelu_slope, x), approximate=approximate)


@elementwise(1)
def _gelu_rule(op: Definition, x: Shaped, *, approximate: bool) -> Result:
    return unary_rule(op, x)


def _logit(x: Tensor) -> Tensor:
    return x * (_LINEAR + _CUBIC * square(x))


@composition(_gelu_rule, REAL_FULL_FLOAT, approximate=bool)
def _gelu(x: Tensor, *, approximate: bool) -> Tensor:
    return multiply_no_nan(x, sigmoid(_logit(x)) if approximate else ndtr(x))


@composition(_gelu_rule, REAL_FULL_FLOAT, approximate=bool)
def _gelu_slope(x: Tensor, *, approximate: bool) -> Tensor:
    if not approximate:
        return ndtr(x) + multiply_no_nan(x, exp(-0.5 * square(x)) * (1 / math.sqrt(2 * math.pi)))
    logit, growth = _logit(x), x * (_LINEAR / 4 + 3 * _CUBIC / 4 * square(x))
    return sigmoid(logit) + multiply_no_nan(growth, tanh_slope(logit / 2))
