"""Giving the named sizes of a graph their numbers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from unified._errors import DTypeError, ShapeError, TraceError, UnifiedError
from unified._graph.compiling import is_compiled_whole
from unified._interface.context import Handles, TensorHandle
from unified._interface.definitions import DEFINITIONS
from unified._interface.dim import Dim, Size, evaluated, name_of, names_in
from unified._interface.graph import CONSTANT, Graph, Node
from unified._interface.spec import Shaped, ValueSpec, describe
from unified._interface.stack import Stack
from unified._primitives.sizes import SizeOp

Sizes = Mapping[str, Size]


def run(graph: Graph, stack: Stack, inputs: Sequence[TensorHandle]) -> Handles:
    """Run a graph on inputs that must fit its specs, and that give its named sizes."""
    sizes = bind_sizes(graph, inputs)
    if sizes and not _runs_with_names(graph, stack):
        graph = graph.cached(tuple(sizes.items()), lambda: specialised(graph, sizes))
    return stack.run_graph(graph, inputs)


def _runs_with_names(graph: Graph, stack: Stack) -> bool:
    if stack.wrapper is not None or stack.is_building or not stack.backend.compiles_named_sizes:
        return False
    return bool(graph.cached("is compiled whole", lambda: is_compiled_whole(graph)))


def check_sizes_are_given(op: str, graph: Graph) -> None:
    """Refuse a graph that uses a name which no input has as the size of an axis."""
    given = {name_of(size) for spec in graph.inputs for size in spec.shape}
    missing = {name for size in _sizes_in(graph) for name in names_in(size)} - given
    if missing:
        raise TraceError(
            f"{op}: the graph uses the size {min(missing)}, and no input has an axis of just that "
            "size to take it from."
        )


def _sizes_in(graph: Graph) -> Iterator[Dim]:
    values: list[Any] = [spec.shape for spec in graph.inputs]
    for node in graph.nodes:
        values += node.attrs.values()
    while values:
        value = values.pop()
        if type(value) is Dim:
            yield value
        elif type(value) is Graph:
            yield from _sizes_in(value)
        elif type(value) in (tuple, list):
            values += value


def bind_sizes(graph: Graph, inputs: Sequence[Shaped]) -> Sizes:
    """Return what the names stand for, or raise if the inputs do not fit the graph."""
    if len(inputs) != len(graph.inputs):
        raise DTypeError(f"{graph.name}: expected {len(graph.inputs)} inputs; got {len(inputs)}.")
    sizes: dict[str, Size] = {}
    for spec, x in zip(graph.inputs, inputs, strict=True):
        if x.dtype != spec.dtype:
            raise DTypeError(f"{_misfit(graph, spec, x)} Convert it with astype.")
        if len(x.shape) != len(spec.shape):
            raise ShapeError(_misfit(graph, spec, x))
        for size, given in zip(spec.shape, x.shape, strict=True):
            if type(size) is Dim and (name := name_of(size)):
                sizes.setdefault(name, given)
    for spec, x in zip(graph.inputs, inputs, strict=True):
        is_named = Dim in map(type, spec.shape)
        if x.shape != (substitute_sizes(spec.shape, sizes) if is_named and sizes else spec.shape):
            where = f" Here {_spelled(sizes)}, and a name stands for one size." * bool(sizes)
            raise ShapeError(_misfit(graph, spec, x) + where)
    return sizes


def _misfit(graph: Graph, spec: ValueSpec, x: Shaped) -> str:
    return f"{graph.name}: expected {describe(spec)} as {spec.name}; got {describe(x)}."


def _spelled(sizes: Sizes) -> str:
    return " and ".join(f"{name} is {size}" for name, size in sizes.items())


def specialised(graph: Graph, sizes: Sizes) -> Graph:
    """Return the graph for some sizes. Each shape rule runs again, and may now refuse."""
    specs = {
        x.name: ValueSpec(substitute_sizes(x.shape, sizes), x.dtype, x.name, x.weak)
        for x in graph.inputs
    }
    nodes = []
    for node in graph.nodes:
        try:
            node = node if node.is_constant else _specialised_node(node, specs, sizes)
        except UnifiedError as error:
            if "\n  at " not in str(error):
                error.args = (f"{error} Here {_spelled(sizes)}.",)
            raise node.blame(error) from None
        specs.update((spec.name, spec) for spec in node.outputs)
        nodes.append(node)
    inputs, outputs = ([specs[x.name] for x in end] for end in (graph.inputs, graph.outputs))
    return graph.replace(inputs=inputs, nodes=nodes, outputs=outputs)


def _specialised_node(node: Node, specs: Mapping[str, ValueSpec], sizes: Sizes) -> Node:
    op, inputs = DEFINITIONS[node.op], tuple([specs[spec.name] for spec in node.inputs])
    attrs = {key: substitute_sizes(value, sizes) for key, value in node.attrs.items()}
    outputs = tuple(
        ValueSpec(*result, spec.name)
        for spec, result in zip(node.outputs, op.output_types(inputs, attrs), strict=True)
    )
    if any(type(size) is int and size < 0 for spec in outputs for size in spec.shape):
        raise ShapeError(f"{node.op}: a size cannot be negative; got {outputs[0].shape}.")
    if isinstance(op, SizeOp) and type(attrs["size"]) is int:
        return node._replace(op=CONSTANT, outputs=outputs, attrs={"value": op.value(**attrs)})
    return node._replace(inputs=inputs, outputs=outputs, attrs=attrs)


def substitute_sizes(value: Any, sizes: Sizes) -> Any:
    """Return a size, a shape or any other attribute with numbers in place of its names."""
    if type(value) is Dim:
        try:
            return evaluated(value, sizes)
        except ZeroDivisionError:
            raise ShapeError(f"the size {value} divides by zero.") from None
    if type(value) is Graph:
        return specialised(value, sizes)
    if type(value) in (tuple, list):
        return type(value)([substitute_sizes(item, sizes) for item in value])
    return value
