"""The rules of the marker ops. Tapes rely on them, so they hold whatever the registry."""

from unified._autodiff.registry import Backward, ForwardOperation, not_differentiable, own_gradient
from unified._errors import GradientError
from unified._interface.spec import describe
from unified._primitives import markers
from unified._support.source import at
from unified._tensor.dispatch import apply_many

own_gradient(markers.STOP_GRADIENT)(not_differentiable)


@own_gradient(markers.IDENTITY)
def _identity(op: ForwardOperation) -> Backward:
    return lambda g: [g]


@own_gradient(markers.ASSIGN)
def _assign(op: ForwardOperation) -> Backward:
    return lambda g: [None, g]


@own_gradient(markers.TO_DEVICE)
def _to_device(op: ForwardOperation) -> Backward:
    origin = str(op.inputs[0].device)
    return lambda g: apply_many(markers.TO_DEVICE, g, device=origin)


@own_gradient(markers.SHARD)
def _shard(op: ForwardOperation) -> Backward:
    axis = op.attrs["axis"]
    return lambda g: apply_many(markers.SHARD, g, axis=axis)


@own_gradient(markers.CUSTOM_GRADIENT)
def _custom_gradient(op: ForwardOperation) -> Backward:
    count, arity = op.attrs["count"], op.attrs["arity"]
    from unified._autodiff.custom_gradient import backward_of  # here, for a quick start

    backward, saved = backward_of(op.attrs, op.inputs, op.outputs)
    others = range(count + arity, len(op.inputs) - saved)
    for index in set(others).difference(op.skip_input_indices):
        raise GradientError(
            f"{op.attrs['label']}: it has a custom gradient, and uses a tensor "
            f"({describe(op.inputs[index])}) that a tape is following and that is not one of its "
            "positional arguments. Pass the tensor as an argument, or put it through "
            f"un.stop_gradient.{at()}"
        )
    rest = [None] * (len(others) + saved)
    return lambda *gradients: [*[None] * count, *backward(*gradients), *rest]
