"""Finding the plan for a call, and following it.

The plans of a backend are in a trie: nested dicts, with a level for each part of a signature. So a
look-up allocates nothing.
"""

from math import copysign
from typing import Any

import numpy as np

import unified._upward as upward
from unified._interface.annotations import Annotations, annotated
from unified._interface.definitions import DEFINITIONS
from unified._interface.direct import Memo
from unified._interface.eager import dtype_of, shape_of
from unified._interface.floats import chosen_floats
from unified._interface.stack import Stack, active_stack, others_are_transforming
from unified._tensor.boxes import Box, as_view, box
from unified._tensor.gate import apply_many, own_handle

CALLS_BEFORE_PLANNING = 2  # a dry run takes about as long as two calls
MAX_NODES = 1 << 14  # of a trie. Beyond that it starts afresh
_MAX_ITEMS = 64  # of a list or a tuple among the arguments
_MAX_DEPTH = 4  # of their nesting
_WIDE = 16  # a node with so many children takes only keys that repeat

_END, _FLOAT, _NODE_COUNT = object(), object(), object()  # keys in the trie
_fingerprints = bytearray(1 << 16)  # of keys that wide nodes have seen
_ellipsis, _dtype, _generic, _chosen_floats = Ellipsis, np.dtype, np.generic, chosen_floats.get


class Step:
    """One op of a plan. Its inputs are positions among the values, to which it adds its outputs."""

    __slots__ = ("name", "inputs", "attrs", "memo", "last_reads", "annotations")

    def __init__(
        self,
        name: str,
        inputs: list[int],
        attrs: dict[str, Any],
        memo: Memo | None,
        last_reads: list[int],
        annotations: Annotations,
    ) -> None:
        self.name = name
        self.inputs = inputs
        self.attrs = attrs
        self.memo = memo
        self.last_reads = last_reads
        self.annotations = annotations


class Output:
    """A tensor that a plan returns. In NumPy it would be a view of the value `base`, if >= 0."""

    __slots__ = ("position", "base", "origin", "is_slice")

    def __init__(self, position: int, base: int, origin: Any, is_slice: bool) -> None:
        self.position = position
        self.base = base
        self.origin = origin
        self.is_slice = is_slice

    def boxed(self, values: list[Any]) -> Any:
        tensor = box(values[self.position])
        tensor._origin = self.origin
        tensor._is_slice = self.is_slice
        return tensor if self.base < 0 else as_view(tensor, values[self.base])


class Plan:
    """The ops of a call. Its values are those that it is given, the constants, and results."""

    __slots__ = ("constants", "steps", "outputs", "container")

    def __init__(
        self, constants: list[Any], steps: list[Step], outputs: list[Any], container: Any
    ) -> None:
        self.constants = constants
        self.steps = steps
        self.outputs = outputs  # each an `Output`, or None
        self.container = container  # makes the result from a list. None for one tensor

    def follow(self, stack: Stack, values: list[Any]) -> Any:
        """Run the steps on a stack whose backend has all the given handles."""
        for value in self.constants:
            values.append(value)
        for step in self.steps:
            inputs: tuple[Any, ...]
            if len(step.inputs) == 1:
                inputs = (values[step.inputs[0]],)
            elif len(step.inputs) == 2:
                inputs = (values[step.inputs[0]], values[step.inputs[1]])
            else:
                inputs = tuple([values[position] for position in step.inputs])
            for position in step.last_reads:
                values[position] = None
            if step.annotations:
                with annotated(*step.annotations):
                    results = stack.run_op(step.name, inputs, step.attrs, step.memo)
            else:
                results = stack.run_op(step.name, inputs, step.attrs, step.memo)
            for value in results:
                values.append(value)
        return self._result(values)

    def replay(self, stack: Stack, tensors: list[Any]) -> Any:
        """Run the steps on any stack and any tensors, through the gate."""
        values = [*tensors, *[box(stack.constant(x.numpy())) for x in self.constants]]
        for step in self.steps:
            given = [values[position] for position in step.inputs]
            for position in step.last_reads:
                values[position] = None
            with annotated(*step.annotations):
                values += apply_many(DEFINITIONS[step.name], *given, **step.attrs)
        return self._result([None if x is None else x._handle for x in values])

    def _result(self, values: list[Any]) -> Any:
        if self.container is None:
            output = self.outputs[0]
            return output.boxed(values)
        tensors = []
        for output in self.outputs:
            tensors.append(None if output is None else output.boxed(values))
        return tensors if self.container is list else self.container(tensors)


def call_planned(fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Return `fn(*args, **kwargs)`, by its plan if it has one."""
    stack = active_stack()
    if stack.plans is None or others_are_transforming():
        return fn(*args, **kwargs)
    values: list[Any] = []
    node: Any = child_of(stack.plans, fn, stack)
    if stack.wrapper is not None:  # indexing takes other ops where a gradient may follow
        node = child_of(node, Stack, stack)
    chosen = _chosen_floats()
    if len(chosen) > 0:
        node = child_of(child_of(node, _FLOAT, stack), chosen[-1], stack)
    for value in args:
        node = _descend(node, value, stack, values, 0)
    for name, value in kwargs.items():
        node = _descend(child_of(child_of(node, dict, stack), name, stack), value, stack, values, 0)
    # A plan, or the number of calls so far, or None if there can be no plan.
    found = None if node is None else node.get(_END, 0)
    if type(found) is Plan:
        plan = found
        return plan.follow(stack, values)
    values.clear()  # an update in place asks whether anything else refers to its handle
    if found is not None:
        is_due = found >= CALLS_BEFORE_PLANNING
        node[_END] = upward.make_plan(fn, args, kwargs, stack) if is_due else found + 1
    return fn(*args, **kwargs)


def _descend(node: Any, value: Any, stack: Stack, values: list[Any], depth: int) -> Any:
    """Return the node after one more argument, or None if no plan can stand for that."""
    kind = type(value)
    if kind is int or value is None or kind is str or value is _ellipsis:
        return child_of(node, value, stack)
    if isinstance(value, Box):
        handle = own_handle(value, stack)
        if handle is None:
            return None
        values.append(value)
        values.append(handle)
        return child_of(child_of(node, shape_of(handle), stack), dtype_of(handle), stack)
    node = child_of(node, kind, stack)  # since 1 == 1.0 == True
    if kind is tuple or kind is list:
        if len(value) > _MAX_ITEMS or depth >= _MAX_DEPTH:
            return None
        node = child_of(node, len(value), stack)
        for item in value:
            node = _descend(node, item, stack, values, depth + 1)
        return node
    if kind is slice and depth < _MAX_DEPTH:
        node = _descend(node, value.start, stack, values, depth + 1)
        node = _descend(node, value.stop, stack, values, depth + 1)
        return _descend(node, value.step, stack, values, depth + 1)
    if kind is float:
        return child_of(node, value or (copysign(1, value) > 0, None), stack)  # 0.0 == -0.0
    if kind is bool or kind is type or isinstance(value, _dtype):
        return child_of(node, value, stack)
    if isinstance(value, _generic) and value.dtype.kind in "biuf":
        return child_of(node, value.tobytes(), stack)
    return None


def child_of(node: Any, key: Any, stack: Stack) -> Any:
    """Return the node of a trie that a key leads to, which may be a new one, or None."""
    if node is None:
        return None
    child = node.get(key)
    if child is None and (len(node) < _WIDE or _has_repeated(node, key)):
        child = node[key] = {}
        plans: Any = stack.plans
        count = plans[_NODE_COUNT] = plans.get(_NODE_COUNT, 0) + 1
        if count > MAX_NODES:
            plans.clear()
    return child


def _has_repeated(node: Any, key: Any) -> bool:
    """Guess whether a key has come before, so that a number that always changes costs no memory."""
    code = hash((id(node), key))
    slot, fingerprint = code & 0xFFFF, (code >> 16) % 255 + 1
    before, _fingerprints[slot] = _fingerprints[slot], fingerprint
    return before == fingerprint
