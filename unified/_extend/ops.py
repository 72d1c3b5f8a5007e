"""Running an op by its name."""

from typing import Any

from unified._errors import DTypeError
from unified._interface.definitions import get_definition
from unified._ops.masked_products import MATMUL_NO_NAN
from unified._tensor import dispatch
from unified._tensor.conversion import as_tensor
from unified._tensor.tensor import Tensor, TensorLike


def apply(op: str, /, *inputs: TensorLike, **attrs: Any) -> Tensor:
    """Run an op with one output by its name, also one that has no function in `unified`.

    An elementwise op of one or two inputs and no attributes promotes them, as `un.add` does. Any
    other takes inputs and attributes as its kernel does, so indices must be in range already.
    """
    definition = get_definition(op)
    if len(inputs) == definition.arity and not attrs:
        if definition._promotes:
            return dispatch.apply(definition, *inputs)
        if definition is MATMUL_NO_NAN and type(inputs[0]) is Tensor is type(inputs[1]):
            return dispatch.apply(definition, *inputs)  # the gradient of each layer, so no detour
    outputs = apply_many(op, *inputs, **attrs)
    if len(outputs) != 1:
        raise DTypeError(f"apply: {op} has {len(outputs)} outputs. Run it with apply_many.")
    return outputs[0]


def apply_many(op: str, /, *inputs: TensorLike, **attrs: Any) -> tuple[Tensor, ...]:
    """Run an op by its name, and return all its outputs. It promotes nothing."""
    definition = get_definition(op)
    tensors = [x if type(x) is Tensor else as_tensor(op, x) for x in inputs]
    # `dispatch.apply` caches checks by the values of the attributes in order, not by their names.
    if definition._promotes or tuple(attrs) != tuple(definition.attrs):
        definition.output_types(tensors, attrs)
    return tuple(dispatch.apply_many(definition, *tensors, **attrs))
