"""Tracing one call of a compiled function: from trees of arguments to a tree of results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from unified._errors import TraceError
from unified._graph.calling import CallPlan
from unified._graph.quick_calls import QuickCall, write_quick_call
from unified._graph.signature import Call, Static
from unified._graph.tracing import Traced, trace
from unified._interface.context import Handles
from unified._interface.stack import Stack, active_stack
from unified._support.source import at
from unified._support.trees import Structure, flatten
from unified._tensor.access import local
from unified._tensor.tensor import Tensor, box


class _Leaf(NamedTuple):
    """Where a tensor of the result comes from."""

    is_input: bool
    position: int
    kind: type[Tensor] = Tensor
    is_slice: bool = False


class FunctionPlan(CallPlan):
    """A call plan that also builds the function's result."""

    def __init__(self, traced: Traced, call: Call, structure: Structure, leaves: list[Any]) -> None:
        super().__init__(traced)
        self.numeric_keys = call.numeric_keys()
        self._structure = structure
        self._leaves = leaves  # a _Leaf, or what the function returned while it was traced
        self._is_plain = all(
            type(x) is _Leaf and x == _Leaf(False, i) for i, x in enumerate(leaves)
        )
        self._quick_calls: dict[Stack, QuickCall | None] = {}

    def result(self, inputs: Sequence[Tensor], outputs: Handles) -> Any:
        """Return the function's result, given the outputs of its graph without the updates."""
        if self._is_plain:
            return self._structure.unflatten(map(box, outputs))
        return _built(self._structure, self._leaves, inputs, outputs)

    def quick_call(self, call: Call, stack: Stack) -> QuickCall | None:
        """Return generated code for calls like this one, or None if the call is too unusual."""
        if stack.wrapper is not None or stack.trace is not None or self.numeric_keys:
            return None
        if self._quick_calls.get(stack) is None:
            build = (
                self._structure
                if self._is_plain
                else partial(_built, self._structure, self._leaves)
            )
            self._quick_calls[stack] = write_quick_call(self, call, stack, build)
        return self._quick_calls[stack]


def _built(
    structure: Structure, template: list[Any], inputs: Sequence[Tensor], outputs: Handles
) -> Any:
    made: list[Any] = [None] * len(outputs)
    leaves = []
    for leaf in template:
        if type(leaf) is not _Leaf:
            leaves.append(leaf.copy() if isinstance(leaf, np.ndarray) else leaf)
        elif leaf.is_input:
            leaves.append(inputs[leaf.position])
        else:
            tensor = made[leaf.position]
            if tensor is None:
                tensor = made[leaf.position] = object.__new__(leaf.kind)
                tensor._handle = outputs[leaf.position]
                if leaf.is_slice:
                    tensor._is_slice = True
            leaves.append(tensor)
    return structure.unflatten(leaves)


def plan_call(
    label: str, fn: Callable[..., Any], call: Call, check_bounds: bool
) -> tuple[FunctionPlan, list[Tensor]]:
    """Trace `fn`. Return the plan, and the tensors that are the inputs of this call."""
    templates = []

    def flat(stand_ins: Sequence[Tensor]) -> list[Tensor]:
        returned, structure = flatten(_called(label, fn, call, stand_ins), ordered=True)
        leaves, outputs = _sorted_results(returned)
        templates.append((structure, leaves))
        return outputs

    traced = trace(label, flat, call.tensors, check_bounds=check_bounds, traces_backward=False)
    return FunctionPlan(traced, call, *templates[0]), [*call.tensors, *traced.captured]


def _called(label: str, fn: Callable[..., Any], call: Call, stand_ins: Sequence[Tensor]) -> Any:
    given = [
        leaf if position is None else stand_ins[position]
        for leaf, position in zip(call.leaves, call.positions, strict=True)
    ]
    arguments: Any = call.structure.unflatten(given)
    args, kwargs = arguments
    result = fn(*map(_unmarked, args), **{name: _unmarked(x) for name, x in kwargs.items()})
    after, structure = flatten(arguments, ordered=True)
    if structure != call.structure or any(a is not b for a, b in zip(after, given, strict=True)):
        raise TraceError(
            f"{label} changes a container that it was given, and a compiled function cannot "
            f"repeat that. Update the tensor in place, as in `state[k] += x`, or return a new "
            f"container.{at()}"
        )
    return result


def _sorted_results(returned: list[Any]) -> tuple[list[Any], list[Tensor]]:
    """Return the leaves of a result with a `_Leaf` for each tensor, and those that are outputs."""
    stack = active_stack()
    assert stack.trace is not None
    returned = [local(x, stack) if isinstance(x, Tensor) else x for x in returned]
    # An input that is returned is the caller's own tensor, as it would be without compiling.
    sources = {id(x): _Leaf(True, i) for i, x in enumerate(stack.trace.stand_ins) if not x._is_weak}
    outputs: list[Tensor] = []
    for x in returned:
        if isinstance(x, Tensor) and id(x) not in sources:
            sources[id(x)] = _Leaf(False, len(outputs), type(x), getattr(x, "_is_slice", False))
            outputs.append(x)
    return [sources[id(x)] if isinstance(x, Tensor) else x for x in returned], outputs


def _unmarked(value: Any) -> Any:
    return value.value if type(value) is Static else value
