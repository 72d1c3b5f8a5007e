"""The batching rule of `custom_gradient`: the same marker, with its backward mapped too."""

from collections.abc import Sequence

from unified._autodiff.custom_gradient import backward_of
from unified._batching.context import Call, Value
from unified._interface.closures import Closure
from unified._interface.stack import active_stack
from unified._ops import reductions
from unified._primitives.markers import saved_count
from unified._tensor.conversion import as_tensor
from unified._tensor.tensor import Tensor


def batch_custom_gradient(call: Call) -> list[Tensor]:
    """Apply the marker to the whole batch. See `CUSTOM_GRADIENT` for what the inputs are."""
    batch, attrs = call.batch, call.attrs
    count, arity, saved = attrs["count"], attrs["arity"], saved_count(attrs)
    flags = [value.is_batched for value in call.inputs]
    others = call.inputs[count : len(flags) - saved]
    held = call.inputs[len(flags) - saved :]  # and the outputs, if `backward` is a graph

    def backward(*cotangents: Tensor) -> list[Tensor | None]:
        given: list[int] = []

        def in_one_lane(lanes: Sequence[Tensor]) -> list[Tensor]:
            lane_backward, _ = backward_of(attrs, lanes[:saved], lanes[saved : len(held)])
            found = lane_backward(*lanes[len(held) :])
            given.extend(index for index, gradient in enumerate(found) if gradient is not None)
            return [as_tensor(attrs["label"], found[index]) for index in given]

        values = batch.call(in_one_lane, [*held, *[Value(g, True) for g in cotangents]])
        gradients = {
            # All lanes share this argument.
            index: g if flags[count + index] else reductions.sum(g, 0)
            for index, g in zip(given, map(batch.spread, values), strict=True)
        }
        return [gradients.get(index) for index in range(arity)]

    outputs = call.run(
        *map(batch.spread, call.inputs[:count]),
        *[value.tensor for value in others],
        backward=attrs["backward"] and Closure(backward, active_stack().builder),
    )
    held += [Value(x, True) for x in outputs if type(attrs["backward"]) is not Closure]
    return outputs
