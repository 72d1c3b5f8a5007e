"""Ops that are made of others, yet have a name for gradient rules and kernels to attach to."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack, cast

from unified._interface.context import Context, Handles, Operation, TensorHandle
from unified._interface.definitions import Definition, ShapeRule, on_host
from unified._interface.dtypes import float64
from unified._interface.host import host_backend
from unified._interface.promotion import ANY_DTYPE, Promotion
from unified._interface.stack import Stack
from unified._interface.traits import Traits
from unified._tensor.expansion import Expansion, expand
from unified._tensor.tensor import Tensor

Body = Callable[..., Tensor]


class Composition(Definition):
    """An op made of other ops. Its body runs where a backend has no kernel, or a tape no rule."""

    def __init__(
        self,
        body: Body,
        rule: ShapeRule,
        promotion: Promotion,
        attrs: Mapping[str, Any],
        **traits: Unpack[Traits],
    ) -> None:
        super().__init__(body.__name__.lstrip("_"), rule, promotion, attrs, **traits)
        self._body = body

    def _expand(
        self, stack: Stack, inputs: Sequence[TensorHandle], attrs: Mapping[str, Any]
    ) -> Handles:
        """Run the ops that this one is made of on `stack`."""
        return expand(self._body, stack, tuple(inputs), dict(attrs))

    def _runs_on_host(self, backend: Context) -> bool:
        """Tell whether its parts need a dtype that a backend lacks."""
        return self.needs_float64 and backend._widest_float() is not float64

    def _portable(self, backend: Context) -> Operation:
        if self._runs_on_host(backend):
            return on_host(self.name, backend, host_backend().kernel_for(self.name, backend.name))
        return cast(Operation, Expansion(self.name, self._body, backend))


def composition(
    rule: ShapeRule, promotion: Promotion = ANY_DTYPE, traits: Traits | None = None, /, **attrs: Any
) -> Callable[[Body], Composition]:
    """Make the decorated function the body of an op of the same name, less its underscore.

    The body gets promoted tensors and normalised attributes, and returns the result of an op.
    """
    return lambda body: Composition(body, rule, promotion, attrs, **traits or Traits())
