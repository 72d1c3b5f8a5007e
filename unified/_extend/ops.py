"""Running an op by its name."""

from collections.abc import Callable
from typing import Any

from unified._errors import DTypeError
from unified._interface.definitions import Definition, get_definition
from unified._tensor import dispatch
from unified._tensor.conversion import as_tensor
from unified._tensor.tensor import Tensor, TensorLike

# An op, the function that runs it, its number of inputs, and the names of its attributes.
_Way = tuple[Definition, Callable[..., Tensor] | None, int | None, tuple[str, ...]]
_ways: dict[str, _Way] = {}


def apply(op: str, /, *inputs: TensorLike, **attrs: Any) -> Tensor:
    """Run an op with one output by its name, also one that has no function in `unified`.

    An elementwise op of one or two inputs and no attributes promotes them, as `un.add` does. Any
    other takes inputs and attributes as its kernel does, so indices must be in range already.
    """
    definition, gate, arity, names = _ways.get(op) or _way(op)
    if gate is not None and arity in (len(inputs), None):
        if gate is not dispatch.apply:
            if not attrs:
                return gate(definition, *inputs)
        # It remembers the values of attributes that passed the shape rule, so their order matters.
        elif tuple(attrs) == names:
            for x in inputs:
                if type(x) is not Tensor:
                    break
            else:
                return gate(definition, *inputs, **attrs)
    outputs = apply_many(op, *inputs, **attrs)
    if len(outputs) != 1:
        raise DTypeError(f"apply: {op} has {len(outputs)} outputs. Run it with apply_many.")
    return outputs[0]


def apply_many(op: str, /, *inputs: TensorLike, **attrs: Any) -> tuple[Tensor, ...]:
    """Run an op by its name, and return all its outputs. It promotes nothing."""
    definition = get_definition(op)
    return tuple(dispatch.apply_many(definition, *[as_tensor(op, x) for x in inputs], **attrs))


def _way(op: str) -> _Way:
    """Choose the quickest function of the dispatcher that can run an op."""
    definition = get_definition(op)
    arity, names = definition.arity, tuple(definition.attrs)
    if definition.output_count != 1:  # as for all custom ops, which may be redefined
        return definition, None, arity, names
    gate: Callable[..., Tensor] = dispatch.apply
    if definition.is_elementwise and not names and arity in (1, 2):
        gate = dispatch.unary if arity == 1 else dispatch.binary
    return _ways.setdefault(op, (definition, gate, arity, names))
