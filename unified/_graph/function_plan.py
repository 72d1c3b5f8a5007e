"""Tracing one call of a compiled function: from trees of arguments to a tree of results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from unified._errors import TraceError
from unified._graph.attributes import FixedAttributes
from unified._graph.calling import CallPlan
from unified._graph.layout import OutputKind, Returned, Slot
from unified._graph.quick_calls import write_quick_call
from unified._graph.recent_calls import QuickCall
from unified._graph.signature import Call, Static
from unified._graph.tracing import Traced, merged, trace
from unified._interface.floats import chosen_floats
from unified._interface.stack import Stack, active_stack
from unified._support.source import at
from unified._support.trees import flatten
from unified._tensor.access import local
from unified._tensor.idioms import is_scalar
from unified._tensor.tensor import Tensor

_OWNER = -1  # in place of the position of a leaf


class FunctionPlan(CallPlan):
    """A call plan that also builds the function's result."""

    def __init__(self, traced: Traced, call: Call, result: Returned, fn: object) -> None:
        super().__init__(traced)
        self._owner = getattr(fn, "__self__", fn)  # of a method, or an object that is called
        objects = {i: call.leaves[i] for i, place in enumerate(call.positions) if place is None}
        objects[_OWNER] = self._owner
        fixed = {i: FixedAttributes(traced.graph.name, _unmarked(x)) for i, x in objects.items()}
        self._fixed = {i: x for i, x in fixed.items() if x.groups}
        self.numeric_keys, self.result = call.numeric_keys(), result
        self._quick_calls: dict[tuple[Stack, bool], QuickCall | None] = {}

    def check_attributes(self, leaves: Sequence[Any]) -> None:
        """Warn if an object among the leaves of the arguments has changed since the trace."""
        for index, fixed in self._fixed.items():
            fixed.check(self._owner if index == _OWNER else _unmarked(leaves[index]))

    def quick_call(self, call: Call, stack: Stack) -> QuickCall | None:
        """Return generated code for calls like this one, or None if the call is too unusual."""
        if stack.wrapper is not None or stack.trace is not None or self.numeric_keys:
            return None
        key = stack, bool(chosen_floats.get())
        if key not in self._quick_calls:
            check = self.check_attributes if self._fixed else None
            self._quick_calls[key] = write_quick_call(self, call, stack, self.result, check)
        return self._quick_calls[key]


def plan_call(
    label: str, fn: Callable[..., Any], call: Call, check_bounds: bool
) -> tuple[FunctionPlan, list[Tensor]]:
    """Trace `fn`. Return the plan, and the tensors that are the inputs of this call."""
    results = []

    def flat(stand_ins: Sequence[Tensor]) -> list[Tensor]:
        result, outputs = _split(_called(label, fn, call, stand_ins))
        results.append(result)
        return outputs

    traced = trace(label, flat, call.tensors, check_bounds=check_bounds, traces_backward=False)
    return FunctionPlan(traced, call, results[0], fn), [*call.tensors, *traced.captured]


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


def _split(tree: Any) -> tuple[Returned, list[Tensor]]:
    """Return what a function returned, and the tensors of it that are outputs of its graph."""
    stack, (leaves, structure) = active_stack(), flatten(tree, ordered=True)
    assert stack.trace is not None
    leaves = [local(x, stack) if isinstance(x, Tensor) else x for x in leaves]
    # An input that is returned is the caller's own tensor, as it would be without compiling.
    inputs = {id(x): i for i, x in enumerate(stack.trace.stand_ins) if not x._is_weak}
    outputs = merged([x for x in leaves if isinstance(x, Tensor) and id(x) not in inputs])
    places = {key: len(outputs) + i for key, i in inputs.items()}
    places.update((id(x), i) for i, x in enumerate(outputs))
    slots = [Slot(places[id(x)]) if isinstance(x, Tensor) else x for x in leaves]
    kinds = [OutputKind(type(x), x._is_slice, is_scalar(x)) for x in outputs]
    return Returned(structure, slots, kinds), outputs


def _unmarked(value: Any) -> Any:
    return value.value if type(value) is Static else value
