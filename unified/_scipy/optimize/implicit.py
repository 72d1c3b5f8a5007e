"""Differentiating the solution of an equation, however it was found.

From the solution, a step of Newton's method with a fixed Jacobian does not move. But each such step
makes one more order of its derivatives right, in whatever the equation closes over.
"""

from collections.abc import Callable

import unified as un
from unified._autodiff.registry import Backward, ForwardOperation
from unified._errors import GradientError
from unified._interface.stack import active_stack
from unified._scipy.host import scipy_composition
from unified._support.source import at
from unified._tensor.tensor import Tensor

ORDER = 2


def implicitly(
    residual: Callable[[Tensor], Tensor],
    solution: Tensor,
    is_solved: Tensor | bool = True,
    *,
    is_elementwise: bool = False,
) -> Tensor:
    """Return a solution of `residual(x) = 0` with its derivatives.

    They are NaN unless it `is_solved`, and unless it is the only solution nearby.
    """
    stack = active_stack()
    found: Tensor = un.stop_gradient(solution)
    if not stack.tapes and not stack.is_building:
        return found
    if is_elementwise:
        inverse = 1 / un.grad(lambda x: un.sum(residual(x)))(found)
    else:
        jacobian = un.reshape(un.jacobian(residual)(found), (found.size, found.size))
        inverse = un.linalg.inv(jacobian)
        # No scaling of rows or columns changes this measure of how nearly singular it is.
        condition = un.sum(un.abs(inverse * jacobian.T))
        is_solved = is_solved & (condition * un.finfo(found.dtype).eps < 0.01)
    inverse = un.stop_gradient(un.where(is_solved, inverse, un.nan))
    x = found
    for _ in range(ORDER):
        error = un.reshape(residual(x), found.shape if is_elementwise else (found.size,))
        step = inverse * error if is_elementwise else inverse @ error
        x = _with_derivatives(found, x - un.reshape(step, found.shape))
    limit: Tensor = _zeros(x, orders_left=ORDER)
    return x + limit


def _with_derivatives_rule(op: ForwardOperation) -> Backward:
    return lambda g: [None, g]


def _zeros_rule(op: ForwardOperation) -> Backward:
    (x,), orders_left = op.inputs, op.attrs["orders_left"]

    def backward(g: Tensor) -> list[Tensor]:
        if not orders_left:
            raise GradientError(
                f"the solution of an equation has derivatives to order {ORDER}.{at()}"
            )
        return [un.multiply_no_nan(_zeros(x, orders_left=orders_left - 1), g)]

    return backward


# The value of the first input, with the derivatives of the second.
_with_derivatives = scipy_composition(
    "optimize.with_derivatives", lambda value, source: value, _with_derivatives_rule
)
# Zeros, whose derivatives are zeros too, until there is no order left.
_zeros = scipy_composition(
    "optimize.limit_order", lambda x, *, orders_left: un.zeros_like(x), _zeros_rule
)
