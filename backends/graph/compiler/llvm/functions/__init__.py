"""Math functions on vectors of float32 or float64, which LLVM would leave to scalar calls.

Each has one short path without branches. A lane's result depends on nothing but that lane.
"""

from collections.abc import Callable

from .. import machine
from ..assembly import Register
from . import exponential, hyperbolic, libm, logarithm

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
    "tanh": _fused_or_libm(hyperbolic.tanh),
    "tanh_slope": hyperbolic.tanh_slope,
}
