"""Running an op by its name."""

from typing import Any

from unified._errors import DTypeError
from unified._interface.definitions import get_definition
from unified._primitives.custom import CustomOp
from unified._support.dry_runs import leave_dry_run
from unified._tensor import gate
from unified._tensor.conversion import as_tensor
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def apply(op: str, /, *inputs: TensorLike, **attrs: Any) -> Tensor:
    """Run an op with one output by its name, also one that has no function in `unified`.

    An elementwise op of one or two inputs and no attributes promotes them, as `un.add` does. Any
    other takes inputs and attributes as its kernel does, so indices must be in range already.
    """
    definition = get_definition(op)
    if definition._promotes and len(inputs) == definition.arity and not attrs:
        return gate.apply(definition, *inputs)
    outputs = apply_many(op, *inputs, **attrs)
    if len(outputs) != 1:
        raise DTypeError(f"apply: {op} has {len(outputs)} outputs. Run it with apply_many.")
    return outputs[0]


def apply_many(op: str, /, *inputs: TensorLike, **attrs: Any) -> tuple[Tensor, ...]:
    """Run an op by its name, and return all its outputs. It promotes nothing."""
    definition = get_definition(op)
    if isinstance(definition, CustomOp):
        leave_dry_run()  # it can be redefined, and its shapes come from a user's function
    tensors = [x if type(x) is Tensor else as_tensor(op, x) for x in inputs]
    if definition._promotes or tuple(attrs) != tuple(definition.attrs):
        definition.output_types(tensors, attrs)
        # The gate knows attributes by their order, and not by their names.
        attrs = {name: attrs[name] for name in definition.attrs if name in attrs} | attrs
    return tuple(gate.apply_many(definition, *tensors, **attrs))
