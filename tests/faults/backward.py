"""One backward pass of a right rule, for a mutator to run with changes."""

from collections.abc import Callable
from dataclasses import dataclass

import unified as un
from unified._interface.dtypes import kind

from .ops import Op


@dataclass(frozen=True)
class Pass:
    """`forward` is the op as its rule sees it, and each of its outputs has a cotangent."""

    op: Op
    rule: Callable[[un.ForwardOperation], un.Backward]
    forward: un.ForwardOperation
    cotangents: tuple[un.Tensor, ...]

    @property
    def g(self) -> un.Tensor:
        """The first cotangent, which most ops have alone."""
        return self.cotangents[0]

    def run(self, cotangents=None, inputs=None, outputs=None) -> list[un.Tensor | None]:
        """Return the right gradient of every float input, for this call or a changed one."""
        forward = self.forward
        changed = un.ForwardOperation(
            forward.name,
            tuple(inputs or forward.inputs),
            tuple(outputs or forward.outputs),
            forward.attrs,
        )
        return list(self.rule(changed)(*(cotangents or self.cotangents)))

    def run_for(self, change) -> list[un.Tensor | None]:
        """Return the gradients if the cotangents went through `change`."""
        return self.run([change(g) for g in self.cotangents])

    def run_on(self, change, cotangents=None) -> list[un.Tensor | None]:
        """Return the gradients if the floats that the rule keeps went through `change`."""
        inputs, outputs = (
            [change(x) if kind(x.dtype) in "fc" else x for x in tensors]
            for tensors in (self.forward.inputs, self.forward.outputs)
        )
        return self.run(cotangents, inputs, outputs)

    def changed(self, change, operand: int | None = None) -> list[un.Tensor | None]:
        """Return the gradients, with `change(gradient, input)` for one operand's or for all."""
        return [
            gradient
            if gradient is None or (operand is not None and i != self.op.operands[operand])
            else change(gradient, x)
            for i, (gradient, x) in enumerate(zip(self.run(), self.forward.inputs, strict=True))
        ]


def mutated_rule(op: Op, rule, mutate: Callable[[Pass], list[un.Tensor | None]]):
    """Return a rule whose backward pass is `mutate`. A rule may run ops only in that pass."""
    return lambda forward: lambda *cotangents: mutate(Pass(op, rule, forward, cotangents))
