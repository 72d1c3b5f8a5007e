"""The rules of the marker ops. Tapes rely on them, so they hold whatever the registry."""

from unified._autodiff.registry import Backward, ForwardOperation, Rule, not_differentiable
from unified._errors import GradientError
from unified._interface.spec import describe
from unified._primitives import markers
from unified._support.source import at


def _identity(op: ForwardOperation) -> Backward:
    return lambda g: [g]


def _assign(op: ForwardOperation) -> Backward:
    return lambda g: [None, g]


def _custom_gradient(op: ForwardOperation) -> Backward:
    count, backward = op.attrs["count"], op.attrs["backward"]
    others = range(count + op.attrs["arity"], len(op.inputs))
    for index in set(others).difference(op.skip_input_indices):
        raise GradientError(
            f"{op.attrs['label']}: it has a custom gradient, and uses a tensor "
            f"({describe(op.inputs[index])}) that a tape is following and that is not one of its "
            "positional arguments. Pass the tensor as an argument, or put it through "
            f"un.stop_gradient.{at()}"
        )
    return lambda *gradients: [*[None] * count, *backward(*gradients), *[None] * len(others)]


MARKER_RULES: dict[str, Rule] = {
    markers.IDENTITY.name: _identity,
    markers.STOP_GRADIENT.name: not_differentiable,
    markers.ASSIGN.name: _assign,
    markers.CUSTOM_GRADIENT.name: _custom_gradient,
}
