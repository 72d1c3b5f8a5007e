"""A graph as JSON and arrays. docs/files.md describes the result."""

import dataclasses
from typing import Any

from unified._errors import DTypeError
from unified._files import limits, sizes
from unified._files.values import Unencodable, ValueEncoder
from unified._graph.edits import with_distinct_outputs
from unified._interface.annotations import Annotations
from unified._interface.dtypes import Array
from unified._interface.graph import Graph, Layout, Node
from unified._interface.spec import ValueSpec
from unified._support.garbage import without_collections
from unified._support.source import Source, at
from unified._support.trees import children

_WHAT_FILES_HOLD = (
    "A file holds None, bools, numbers, strings, bytes, dtypes, NumPy arrays of those dtypes, "
    "and tuples, lists and dicts of these."
)


def encode(graph: Graph) -> tuple[Any, dict[str, Array]]:
    """Return the structure of a graph's file, and its arrays."""
    encoder = _Encoder()
    with without_collections():
        nodes = encoder.graph(graph, 0)
    structure = {"graph": nodes, "layout": encoder.layout(graph._layout)}
    types = [[dtype.name, *map(sizes.encoded, shape)] for dtype, shape in encoder.types]
    sources = [[*source, *map(list, annotations)] for source, annotations in encoder.sources]
    return {**structure, "types": types, "sources": sources}, encoder.value.arrays


class _Encoder:
    def __init__(self) -> None:
        self.value = ValueEncoder()
        self.types: dict[Any, int] = {}
        self.sources: dict[tuple[Source, Annotations], int] = {}
        self._node_count = 0

    def graph(self, graph: Graph, depth: int) -> Any:
        graph = with_distinct_outputs(graph)
        self._node_count += len(graph.nodes)
        limits.NODES.check(self._node_count)
        limits.SUBGRAPH_DEPTH.check(depth)
        values = [*graph.inputs, *[spec for node in graph.nodes for spec in node.outputs]]
        positions = {spec.name: index for index, spec in enumerate(values)}
        nodes = [
            [
                node.name,
                node.op,
                [positions[spec.name] for spec in node.inputs],
                [self._spec(spec, node.name) for spec in node.outputs],
                self._constant(node) if node.is_constant else self._attrs(node, depth),
                self.sources.setdefault((node.source, node.annotations), len(self.sources)),
            ]
            for node in graph.nodes
        ]
        return {
            "name": graph.name,
            "inputs": [self._spec(spec, None) for spec in graph.inputs],
            "nodes": nodes,
            "outputs": [positions[spec.name] for spec in graph.outputs],
        }

    def layout(self, layout: Layout | None) -> Any:
        if layout is None:
            return None
        return {
            "arguments": self.value(self._plain(layout.arguments, "args", 0, is_result=False)),
            "result": self.value(self._plain(layout.result, "result", 0, is_result=True)),
        }

    def _spec(self, spec: ValueSpec, usual_name: str | None) -> Any:
        index = self.types.setdefault((spec.dtype, spec.shape), len(self.types))
        return index if spec.name == usual_name and not spec.weak else [spec.name, index, spec.weak]

    def _constant(self, node: Node) -> Any:
        """An axis along which the array only repeats is stored with the size 1."""
        array = node.attrs["value"]
        if 0 in array.strides:
            array = array[tuple(slice(None if stride else 1) for stride in array.strides)]
        return {"value": self.value.array(array)}

    def _attrs(self, node: Node, depth: int) -> Any:
        node._refuse_closure("save")
        attrs = {}
        for key, value in node.attrs.items():
            try:
                is_graph = type(value) is Graph
                attrs[key] = (
                    {"graph": self.graph(value, depth + 1)} if is_graph else self.value(value)
                )
            except Unencodable as error:
                what = f"the attribute {key!r} of the node {node.name!r}"
                raise DTypeError(_refusal(what, error) + at(node.source)) from None
        return attrs

    def _plain(self, tree: Any, path: str, depth: int, *, is_result: bool) -> Any:
        """Return a tree of built-in containers, which a file can make without the user's code."""
        limits.VALUE_DEPTH.check(depth)
        parts = None if tree is None else children(tree)
        if parts is None:
            self._check(tree, f"{path} of the graph")
            return tree
        is_dataclass = dataclasses.is_dataclass(tree)
        if isinstance(tree, dict):
            self._check(list(tree), f"a key in {path} of the graph")
            parts = {key: parts[key] for key in tree}
        elif is_dataclass and is_result:  # with its static fields
            parts = {field.name: getattr(tree, field.name) for field in dataclasses.fields(tree)}
        parts = {
            key: self._plain(part, f"{path}[{key!r}]", depth + 1, is_result=is_result)
            for key, part in parts.items()
        }
        if is_dataclass or isinstance(tree, dict) or list(parts) != list(range(len(parts))):
            return parts
        return (tuple if isinstance(tree, tuple) else list)(parts.values())

    def _check(self, value: Any, what: str) -> None:
        try:
            self.value(value)
        except Unencodable as error:
            raise DTypeError(_refusal(what, error)) from None


def _refusal(what: str, error: Unencodable) -> str:
    (value,) = error.args
    shown = f"{value!r:.60} ({type(value).__name__})"
    return f"save: {what} holds {shown}, which cannot be saved. {_WHAT_FILES_HOLD}"
