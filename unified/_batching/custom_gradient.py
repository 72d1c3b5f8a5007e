"""The batching rule of `custom_gradient`: the same marker, with its backward mapped too."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from unified._autodiff.markers import custom_backward
from unified._batching.context import Batch, Call, Value
from unified._interface.graph import Graph
from unified._ops import reductions
from unified._tensor.conversion import as_tensor
from unified._tensor.tensor import Tensor


def batch_custom_gradient(call: Call) -> list[Tensor]:
    """Mark the whole batch.

    The marker's inputs are the function's `count` results, its `arity` arguments, the other
    tensors that it used, and last those that were saved for a sealed backward, which is a graph.
    """
    batch, attrs = call.batch, call.attrs
    count, arity = attrs["count"], attrs["arity"]
    lanes = list(map(batch.lanes, call.inputs))
    _, saved = custom_backward(attrs, lanes, ())
    results, used = call.inputs[:count], call.inputs[count : len(lanes) - saved]
    is_batched = [argument.is_batched for argument in used[:arity]]

    # A sealed backward reads the marker's inputs and outputs. A closure holds what it needs itself.
    is_sealed = isinstance(attrs["backward"], Graph)
    held_inputs = lanes if is_sealed else []
    held_outputs: list[Tensor] = []

    def in_one_lane(*cotangents: Tensor) -> Sequence[Any]:
        lane_backward, _ = custom_backward(attrs, held_inputs, held_outputs)
        return lane_backward(*cotangents)

    def backward(*cotangents: Tensor) -> list[Tensor | None]:
        gradients = _mapped(batch, attrs, in_one_lane, cotangents)
        for index, gradient in gradients.items():
            if not is_batched[index]:  # the lanes share this argument
                gradients[index] = reductions.sum(gradient, 0)
        return [gradients.get(index) for index in range(arity)]

    outputs = call.run(
        *map(batch.spread, results),
        *[value.tensor for value in used],
        backward=None if attrs["backward"] is None else backward,  # None: beyond the last order
    )
    if is_sealed:
        held_outputs += [batch.lanes(Value(x, True)) for x in outputs]
    return outputs


def _mapped(
    batch: Batch,
    attrs: Mapping[str, Any],
    backward: Callable[..., Sequence[Any]],
    cotangents: Sequence[Tensor],
) -> dict[int, Tensor]:
    """Run `backward` for every lane, and return the gradients that are not None, by argument."""
    given: list[int] = []

    def without_nones(lanes: Sequence[Tensor]) -> list[Tensor]:
        found = backward(*lanes)
        given.extend(index for index, gradient in enumerate(found) if gradient is not None)
        return [as_tensor(attrs["label"], found[index]) for index in given]

    values = batch.call(without_nones, [Value(g, True) for g in cotangents])
    return dict(zip(given, map(batch.spread, values), strict=True))
