"""The trees in which a graph takes its inputs and gives its outputs.

A `Slot` marks where a tensor goes. Any other leaf is a value that was fixed during tracing.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from unified._errors import DTypeError
from unified._graph import sizes
from unified._interface.context import Handles, TensorHandle
from unified._interface.dim import Dim
from unified._interface.dtypes import keeps_kind
from unified._interface.graph import Graph, Layout
from unified._interface.spec import ValueSpec
from unified._interface.stack import Stack
from unified._printable import printable
from unified._support.caching import exact_key
from unified._support.containers import has_same_static_fields
from unified._support.trees import Structure, children, flatten, tree_map
from unified._tensor.access import read
from unified._tensor.boxes import box_as
from unified._tensor.conversion import as_tensor, is_array, is_python_scalar
from unified._tensor.dispatch import cast
from unified._tensor.idioms import as_scalar
from unified._tensor.tensor import Tensor, box


class Slot:
    """A leaf that stands for the input or the output at a position."""

    __slots__ = ("index",)

    def __init__(self, index: int) -> None:
        self.index = index


class OutputKind(NamedTuple):
    """What an output's tensor is like, beside its value."""

    tensor_class: type[Tensor]
    is_slice: bool
    is_scalar: bool

    def boxed(self, handle: TensorHandle) -> Tensor:
        tensor = box_as(self.tensor_class, handle)
        tensor._is_slice = self.is_slice
        return as_scalar(tensor) if self.is_scalar else tensor


class Returned(NamedTuple):
    """What a function returned. A slot counts through the outputs, and then through the inputs."""

    structure: Structure
    leaves: list[Any]
    kinds: list[OutputKind]

    def built(self, inputs: Sequence[Tensor], outputs: Handles) -> Any:
        tensors = [*map(OutputKind.boxed, self.kinds, outputs), *inputs]
        return self.structure.unflatten(
            tensors[x.index] if type(x) is Slot else x.copy() if isinstance(x, np.ndarray) else x
            for x in self.leaves
        )


def flat_layout(graph: Graph) -> Layout:
    """Return the layout of a graph that takes and gives tuples of tensors."""
    return Layout(*(tuple(map(Slot, range(len(end)))) for end in (graph.inputs, graph.outputs)))


def with_slots(tree: Any, *, numbers: bool = True) -> tuple[Any, list[Tensor]]:
    """Return a result with a slot in place of each value, and those values as tensors."""
    leaves, structure = flatten(tree)
    is_value = [
        is_array(x) or (numbers and (is_python_scalar(x) or type(x) is Dim)) for x in leaves
    ]
    places = count()
    slots = [Slot(next(places)) if flag else x for x, flag in zip(leaves, is_value, strict=True)]
    tensors = [as_tensor("output", x) for x, flag in zip(leaves, is_value, strict=True) if flag]
    return structure.unflatten(slots), tensors


def filled(template: Any, tensors: Sequence[Tensor]) -> Any:
    """Return a tree with a tensor in each slot."""
    return tree_map(lambda x: tensors[x.index] if type(x) is Slot else x, template)


def call_graph(graph: Graph, stack: Stack, args: tuple[Any, ...]) -> Any:
    """Run a graph on the arguments that it was traced for, or on its inputs as a flat list."""
    layout = graph._layout or flat_layout(graph)
    found: list[Any] = [None] * len(graph.inputs)
    problem = _match(layout.arguments, args, found)
    if problem:
        if len(args) != len(found) or not all(is_array(x) or is_python_scalar(x) for x in args):
            names = ", ".join(spec.name for spec in graph.inputs) or "none"
            raise DTypeError(printable(f"{graph.name}: {problem}. Its inputs are {names}."))
        found = list(args)
    tensors = [_as_input(graph, x, spec) for x, spec in zip(found, graph.inputs, strict=True)]
    outputs = sizes.run(graph, stack, [read(tensor, stack) for tensor in tensors])
    return filled(layout.result, list(map(box, outputs)))


def _as_input(graph: Graph, value: Any, spec: ValueSpec) -> Tensor:
    """Return an argument as a tensor. A Python number or list takes the spec's dtype, if it can."""
    tensor = as_tensor(graph.name, value)
    is_weak = spec.weak or not is_array(value) or getattr(value, "_is_weak", False)
    if not is_weak or tensor.dtype == spec.dtype:
        return tensor
    if not keeps_kind(tensor.dtype, spec.dtype) and tensor.dtype.kind + spec.dtype.kind != "iu":
        return tensor
    return cast(as_tensor(graph.name, value, spec.dtype), spec.dtype)


def _match(arguments: Any, args: Any, found: list[Any]) -> str | None:
    """Put what stands at each slot into `found`; or say how `args` differ from the `arguments`.

    Containers go by their keys, so that a file need not know the user's classes.
    """
    waiting = [(arguments, args, "args")]  # a tree may be deeper than Python's stack
    while waiting:
        template, value, path = waiting.pop()
        if type(template) is Slot:
            found[template.index] = value
            continue
        expected, given = children(template), children(value)
        if expected is None:
            if given is None and exact_key(template) == exact_key(value):
                continue
            return f"it was traced with {template!r:.60} as {path}, and serves no other value"
        if given is None or expected.keys() != given.keys():
            return f"expected {_entries(list(expected))} in {path}; got " + (
                type(value).__name__ if given is None else _entries(list(given))
            )
        if not has_same_static_fields(template, value):
            return f"it was traced with other static fields in {path}"
        waiting += [(x, given[key], f"{path}[{key!r}]") for key, x in reversed(expected.items())]
    return None


def _entries(keys: Sequence[Any]) -> str:
    return f"{len(keys)} items" if list(keys) == list(range(len(keys))) else f"the keys {keys}"
