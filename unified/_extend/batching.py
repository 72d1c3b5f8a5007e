"""Batching rules that users give to their ops."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from unified._batching.context import Call
from unified._errors import (
    AlreadyExistsError,
    ArgumentError,
    DTypeError,
    ShapeError,
    check_functions,
)
from unified._interface.definitions import DEFINITIONS, get_definition
from unified._interface.spec import TensorSpec, describe
from unified._interface.stack import active_stack
from unified._primitives.custom import CustomOp
from unified._tensor.access import read
from unified._tensor.tensor import Tensor, box

UsersRule = TypeVar("UsersRule", bound=Callable[..., Any])


def register_batching(name: str, *, replace: bool = False) -> Callable[[UsersRule], UsersRule]:
    """Return a decorator that tells `vmap` how a custom op or composition runs on a whole batch.

    It is called as `rule(inputs, is_batched, **attrs)`, with a tuple of tensors and a bool for
    each. A batched input has the batch as its first axis, and so must each output that it returns.
    """
    if not isinstance(name, str):
        raise ArgumentError(
            f'register_batching: write @register_batching("op name"); got {name!r}.'
        )

    def register(rule: UsersRule) -> UsersRule:
        op = get_definition(name)
        if not isinstance(op, CustomOp) or name.startswith("distributed."):
            raise AlreadyExistsError(
                f"register_batching: {name!r} is a built-in op, which vmap knows already."
            )
        check_functions("register_batching", rule)
        if op._batching_rule and not replace:
            raise AlreadyExistsError(
                f"register_batching: the op {name!r} has a batching rule already. Pass "
                "replace=True to replace it."
            )
        op._batching_rule = partial(_checked, rule)
        DEFINITIONS.generation += 1  # what was traced or batched without this rule is out of date
        return rule

    return register


def _checked(rule: Callable[..., Any], call: Call) -> Sequence[Tensor]:
    name, stack = call.op.name, active_stack()
    rows = [TensorSpec(x.shape[is_batched:], x.dtype) for x, is_batched in call.inputs]
    expected = [
        TensorSpec((call.batch.size, *shape), dtype)
        for shape, dtype in call.op.output_types(rows, call.attrs)
    ]
    # The rule gets tensors of its own, since it may update them in place.
    inputs = tuple([box(read(x, stack)) for x, _ in call.inputs])
    result = rule(inputs, tuple([is_batched for _, is_batched in call.inputs]), **call.attrs)
    outputs = result if isinstance(result, tuple | list) else [result]
    if len(outputs) != len(expected) or not all(isinstance(x, Tensor) for x in outputs):
        wanted = "a tensor" if len(expected) == 1 else f"a tuple of {len(expected)} tensors"
        raise DTypeError(f"{name}: its batching rule must return {wanted}; got {result!r:.80}.")
    for x, spec in zip(outputs, expected, strict=True):
        if x.shape != spec.shape or x.dtype != spec.dtype:
            raise (DTypeError if x.shape == spec.shape else ShapeError)(
                f"{name}: expected its batching rule to return {describe(spec)}, which is the op's "
                f"output with the batch as a first axis; got {describe(x)}."
            )
    return [box(read(x, stack)) for x in outputs]
