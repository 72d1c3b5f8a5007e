"""`make_graph`: tracing a function to a graph that users can call, inspect and save."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from unified._errors import AlreadyExistsError, DTypeError, TraceError, check_functions
from unified._graph.layout import Slot, with_slots
from unified._graph.signature import Parameters
from unified._graph.sizes import check_sizes_are_given
from unified._graph.tracing import spec_like, trace
from unified._interface.dtypes import as_dtype
from unified._interface.floats import weak_dtype
from unified._interface.graph import CONSTANT, Graph, Layout, Node
from unified._interface.scopes import Names
from unified._interface.spec import TensorSpec, ValueSpec, describe
from unified._support.source import at, user_source
from unified._support.trees import flatten
from unified._tensor.access import present_handle
from unified._tensor.conversion import is_array, is_python_scalar
from unified._tensor.tensor import Tensor
from unified._tensor.weak import in_place_of


def make_graph(fn: Callable[..., Any], *args: Any) -> Graph:
    """Trace `fn` to a graph. `args` are trees of example tensors, or of `TensorSpec`s.

    The tensors that it closes over are frozen at their present values. As in `function`, a Python
    float is an input, and ints, bools, strings and other objects are fixed.
    """
    check_functions("make_graph", fn)
    leaves, structure = flatten(args)
    names = _input_names(fn, leaves, structure.accessors())
    specs = {i: _spec(x, names[i]) for i, x in enumerate(leaves) if _is_input(x)}
    numbers = {i: leaves[i] for i in specs if isinstance(leaves[i], np.generic)}
    results: list[Any] = []

    def flat(inputs: Sequence[Tensor]) -> list[Tensor]:
        given = dict(zip(specs, inputs, strict=True))
        given.update((i, in_place_of(x, given[i]._handle)) for i, x in numbers.items())
        tree, outputs = with_slots(
            fn(*structure.unflatten([given.get(i, x) for i, x in enumerate(leaves)]))
        )
        results.append(tree)
        return outputs

    label = getattr(fn, "__name__", type(fn).__name__)
    body = trace(label.strip("<>"), flat, list(specs.values()))
    if body.updated:
        raise TraceError(
            f"make_graph: {label} updates a tensor from outside ({describe(body.updated[0])}), "
            f"and a graph only has inputs and outputs. Return the new value, or use function.{at()}"
        )
    slots = {index: Slot(position) for position, index in enumerate(specs)}
    arguments: Any = structure.unflatten([slots.get(i, x) for i, x in enumerate(leaves)])
    return finished("make_graph", body.graph, body.captured, Layout(arguments, results[0]))


def finished(op: str, graph: Graph, captured: Sequence[Tensor], layout: Layout | None) -> Graph:
    """Return a graph whose last inputs, `captured`, have become constants."""
    own, source = len(graph.inputs) - len(captured), user_source()
    constants = [
        Node(spec.name, CONSTANT, (), (spec,), {"value": present_handle(x).numpy()}, source)
        for x, spec in zip(captured, graph.inputs[own:], strict=True)
    ]
    graph = graph.replace(inputs=graph.inputs[:own], nodes=(*constants, *graph.nodes))
    graph._layout = layout
    check_sizes_are_given(op, graph)
    return graph


def _is_input(leaf: Any) -> bool:
    is_text = isinstance(leaf, str | bytes)
    return isinstance(leaf, TensorSpec | float | complex) or (is_array(leaf) and not is_text)


def _spec(leaf: Any, name: str) -> TensorSpec:
    if isinstance(leaf, Tensor):
        return spec_like(leaf, name)
    if is_python_scalar(leaf):
        return ValueSpec((), weak_dtype(as_dtype("make_graph", type(leaf))), name, weak=True)
    if getattr(leaf, "weak", False) and (leaf.shape or leaf.dtype.name not in _WEAK):
        raise DTypeError(
            f"make_graph: a weak spec stands for a Python number, so it is a scalar of one of "
            f"{', '.join(_WEAK)}; got {describe(leaf)}."
        )
    weak = isinstance(leaf, TensorSpec) and leaf.weak
    return ValueSpec(tuple(leaf.shape), as_dtype("make_graph", leaf.dtype), name, weak)


_WEAK = ("int64", "float64", "complex128")


def _input_names(fn: Callable[..., Any], leaves: list[Any], paths: Sequence[Any]) -> list[str]:
    """Return each spec's own name, or else the parameter's and the keys that lead to the leaf."""
    own = [x.name if isinstance(x, TensorSpec) else None for x in leaves]
    given = [name for name in own if name is not None]
    if len(set(given)) < len(given):
        twice = next(name for name in given if given.count(name) > 1)
        raise AlreadyExistsError(f"make_graph: two specs have the name {twice!r}.")
    parameters, names = Parameters(fn, ()), Names(set(given))
    return [
        name or names.fresh(".".join([parameters.name(path[0]), *map(str, path[1:])]))
        for name, path in zip(own, [accessor.path for accessor in paths], strict=True)
    ]
