"""The sums of products that gradients take: zero beats infinity and NaN in each term."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from math import inf
from typing import Any

from unified._interface.context import Context, Handles, Operation, OperationFrom
from unified._interface.definitions import Definition
from unified._interface.dtypes import DIFFERENTIABLE
from unified._interface.stack import root_stack
from unified._ops.comparison import isfinite, isnan, where
from unified._ops.creation import ones
from unified._primitives.reductions import MATMUL, SUM
from unified._tensor.composition import Composition
from unified._tensor.dispatch import apply, cast, widened
from unified._tensor.tensor import Tensor, box

# The mark of a finite factor. No sum of its squares comes near it, and float32 holds those too.
_FINITE = 2.0**-50


class MaskedProduct(Composition):
    """The op `plain`, with each of its terms as in `multiply_no_nan`.

    Where `plain` gives no NaN the two agree, so a kernel runs that first and rarely repairs it.
    """

    def __init__(self, plain: Definition) -> None:
        name = f"{plain.name}_no_nan"
        Definition.__init__(self, name, plain._rule, plain._promotion, plain.attrs)
        self.plain, self.linear = plain, plain.linear
        self._body = lambda a, b, **attrs: _masked(partial(apply, plain, **attrs), a, b)

    def _portable(self, backend: Context) -> Operation:
        def run(inputs: Handles, attrs: Mapping[str, Any]) -> Handles:
            stack = root_stack(backend)
            if not stack.is_building:  # the body takes five products
                result = stack.call(apply, self.plain, *map(box, inputs), **attrs)
                if not stack.call(_may_have_nan, result):
                    return (result._handle,)
            return self._expand(stack, inputs, attrs)

        return OperationFrom(self.name, run)


def _may_have_nan(x: Tensor) -> bool:
    if x.dtype not in DIFFERENTIABLE:
        return False
    return bool(isnan(apply(SUM, widened(x), axis=tuple(range(x.ndim)), keepdims=False)))


def _masked(multiply: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor) -> Tensor:
    """Add up the finite terms, and then an infinity of each sign that another term has."""
    dtype = a.dtype
    if dtype not in DIFFERENTIABLE:
        return multiply(a, b)
    a, b = widened(a), widened(b)
    total = multiply(where(isfinite(a), a, 0), where(isfinite(b), b, 0))
    if dtype.kind == "c":
        found = multiply(_marks(a, a != 0), _marks(b, b != 0))
        return where(abs(found) > _FINITE / 2, multiply(a, b), total)
    # A NaN has both signs, and their infinities add up to NaN again.
    signed = [[(1, _marks(x, ~(x <= 0))), (-1, _marks(x, ~(x >= 0)))] for x in (a, b)]
    for (first, left), (second, right) in product(*signed):
        total = where(multiply(left, right) > _FINITE / 2, total + first * second * inf, total)
    return cast(total, dtype)


def _marks(x: Tensor, counts: Tensor) -> Tensor:
    """Return 0 where an element does not count, `_FINITE` where it is finite, and else 1."""
    return where(counts, where(isfinite(x), _FINITE, ones((), x.dtype)), 0)


MATMUL_NO_NAN = MaskedProduct(MATMUL)
