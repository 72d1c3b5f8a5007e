"""Math functions on vectors of float32 or float64, which LLVM would leave to scalar calls.

Common inputs take one short path without branches. A lane's result depends on that lane alone.
"""

from collections.abc import Callable

from .. import machine
from ..assembly import Register
from . import error_function, exponential, gamma, hyperbolic, libm, logarithm, power, trigonometric

Emitter = Callable[..., Register]


def _fused_or_libm(emit: Emitter) -> Emitter:
    """Most count on fused multiply-add. Without it, call the C function of the same name."""

    def either(*inputs: Register) -> Register:
        return emit(*inputs) if machine.processor().has_fma else libm.call(emit.__name__, *inputs)

    return either


# By the op's name: a function that takes a register for each input, and emits the computation.
FUNCTIONS: dict[str, Emitter] = {
    "exp": _fused_or_libm(exponential.exp),
    "expm1": _fused_or_libm(exponential.expm1),
    "log": _fused_or_libm(logarithm.log),
    "log1p": _fused_or_libm(logarithm.log1p),
    "log2": _fused_or_libm(logarithm.log2),
    "log10": _fused_or_libm(logarithm.log10),
    "pow": _fused_or_libm(power.pow),
    "hypot": _fused_or_libm(power.hypot),
    "sin": _fused_or_libm(trigonometric.sin),
    "cos": _fused_or_libm(trigonometric.cos),
    "tan": _fused_or_libm(trigonometric.tan),
    "asin": _fused_or_libm(trigonometric.asin),
    "acos": _fused_or_libm(trigonometric.acos),
    "atan": _fused_or_libm(trigonometric.atan),
    "atan2": _fused_or_libm(trigonometric.atan2),
    "sinh": _fused_or_libm(hyperbolic.sinh),
    "cosh": _fused_or_libm(hyperbolic.cosh),
    "tanh": _fused_or_libm(hyperbolic.tanh),
    "asinh": _fused_or_libm(hyperbolic.asinh),
    "acosh": _fused_or_libm(hyperbolic.acosh),
    "atanh": _fused_or_libm(hyperbolic.atanh),
    "erf": _fused_or_libm(error_function.erf),
    # These do well enough without fusing.
    "tanh_slope": hyperbolic.tanh_slope,
    "erfc": error_function.erfc,
    "erfinv": error_function.erfinv,
    "log_ndtr": error_function.log_ndtr,
    "gammaln": gamma.gammaln,
    "digamma": gamma.digamma,
}
