"""The batching rule of `custom_gradient`: the same marker, with its backward mapped too."""

from collections.abc import Sequence
from functools import partial

from unified._autodiff.custom_gradient import backward_of
from unified._batching.context import Call, Value
from unified._graph.closures import BackwardFunction, Closure, saved_count
from unified._interface.stack import active_stack
from unified._ops import reductions
from unified._tensor.conversion import as_tensor
from unified._tensor.tensor import Tensor


def batch_custom_gradient(call: Call) -> list[Tensor]:
    """Apply the marker to the whole batch. See `CUSTOM_GRADIENT` for what the inputs are."""
    batch, attrs = call.batch, call.attrs
    count, arity, saved = attrs["count"], attrs["arity"], saved_count(attrs)
    flags = [value.is_batched for value in call.inputs]
    # Eager, a Python function holds what it needs itself, and keeping the outputs would be a waste.
    needs_outputs = active_stack().is_building or type(attrs["backward"]) is not Closure

    def backward(held: Sequence[Value], *cotangents: Tensor) -> list[Tensor | None]:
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

    def bind(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> BackwardFunction:
        held = list(map(Value, inputs, flags[len(flags) - saved :]))
        return partial(backward, held + [Value(x, True) for x in outputs if needs_outputs])

    return call.run(
        *map(batch.spread, call.inputs[:count]),
        *[value.tensor for value in call.inputs[count:]],
        backward=attrs["backward"] and Closure(attrs["label"], saved, bind),
    )
