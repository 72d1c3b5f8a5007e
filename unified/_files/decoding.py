"""Decoding a graph from JSON and arrays. The file is not trusted, so everything is checked."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from unified._errors import FormatError, TraceError, UnsupportedOpError
from unified._files import limits, sizes
from unified._files.limits import malformed
from unified._files.nodes import check_node
from unified._files.values import ValueDecoder, decoded_dtype
from unified._graph.edits import with_distinct_outputs
from unified._graph.sizes import check_sizes_are_given
from unified._interface.annotations import MATMUL_PRECISION, PRECISIONS, Annotations
from unified._interface.definitions import DEFINITIONS, Result
from unified._interface.dtypes import Array
from unified._interface.graph import CONSTANT, Graph, Layout, Node
from unified._interface.shapes import MAX_RANK
from unified._interface.spec import ValueSpec, describe
from unified._printable import printable
from unified._support.garbage import without_collections
from unified._support.source import Source

Item = TypeVar("Item")


class MissingOpError(FormatError, UnsupportedOpError):
    """A file uses ops that this process has not defined."""


class StoredSource(Source):
    """A place that a file names. It is never opened: it may be any file, or a pipe that blocks."""

    __slots__ = ()

    def __str__(self) -> str:
        return printable(super().__str__())

    def _quoted(self) -> str:
        """Return the place alone."""
        return str(self)


def decode(structure: Any, arrays: Mapping[str, Array], *, needs_ops: bool = True) -> Graph:
    """Return the graph of a file. Without `needs_ops` it may print, but not run."""
    try:
        return _decoded(structure, arrays, needs_ops)
    except RecursionError:  # JSON that could only just be parsed is too deep even to quote
        raise FormatError("its structure nests too deeply") from None


def _decoded(structure: Any, arrays: Mapping[str, Array], needs_ops: bool) -> Graph:
    match structure:
        case {"graph": data, "layout": layout, "types": [*types], "sources": [*sources]}:
            decoder = _Decoder(arrays, types, sources)
        case _:
            raise malformed("a graph with its layout, types and sources", structure)
    with without_collections():
        graph = decoder.graph(data, 0)
    for node in decoder.to_check.values():  # which may run a user's shape rule
        check_node(DEFINITIONS[node.op], node)
    graph._layout = None if layout is None else decoder.layout(layout, graph)
    for spec in graph.inputs:
        if spec.weak and spec.shape:
            raise malformed("a scalar as a weak input", describe(spec))
    try:
        check_sizes_are_given(f"{graph.name:.60}", graph)
    except TraceError as error:
        raise FormatError(str(error)) from None
    if decoder.missing_ops and needs_ops:
        missing = ", ".join(f"{name!r:.80}" for name in sorted(decoder.missing_ops)[:20])
        raise MissingOpError(
            f"it uses ops that are not defined here: {missing}. Define a custom op with "
            "un.define_op before loading. For any other, upgrade unified-tensor"
        )
    return graph


class _Decoder:
    def __init__(self, arrays: Mapping[str, Array], types: list[Any], sources: list[Any]) -> None:
        self.missing_ops: set[str] = set()
        self._value = ValueDecoder(arrays)
        self._types = list(map(self._type, types))
        self._sources = list(map(_source, sources))
        self._node_count = 0
        # Most nodes of a large graph are like an earlier one, and so need no second check.
        self.to_check: dict[Any, Node] = {}

    def graph(self, data: Any, depth: int) -> Graph:
        limits.SUBGRAPH_DEPTH.check(depth)
        match data:
            case {"name": str(name), "inputs": [*inputs], "nodes": [*rows], "outputs": [*outputs]}:
                self._node_count += len(rows)
                limits.NODES.check(self._node_count)
            case _:
                raise malformed("a graph", data)
        values = [self._spec(spec, None) for spec in inputs]
        nodes = []
        for row in rows:
            nodes.append(self._node(row, values, depth))
            values += nodes[-1].outputs
        _check_unique("values", [spec.name for spec in values])
        _check_unique("nodes", [node.name for node in nodes])
        results = [_at(values, index, "a value as an output") for index in outputs]
        graph = Graph(name, values[: len(inputs)], nodes, results)
        if with_distinct_outputs(graph) is not graph:
            raise FormatError(f"an output of {name!r:.60} is an input, a constant or a repeat")
        return graph

    def layout(self, data: Any, graph: Graph) -> Layout:
        taken: list[int] = []
        given: list[int] = []
        match data:
            case {"arguments": list(arguments), "result": result}:
                layout = Layout(self._value(arguments, taken), self._value(result, given))
            case _:
                raise malformed("the trees of arguments and results", data)
        for slots, specs in ((taken, graph.inputs), (given, graph.outputs)):
            if sorted(slots) != list(range(len(specs))):
                raise malformed(f"a tree with one slot for each of {len(specs)} values", slots)
        return layout

    def _type(self, data: Any) -> Result:
        if type(data) is not list or not 0 < len(data) <= MAX_RANK + 1:
            raise malformed(f"a dtype and at most {MAX_RANK} sizes", data)
        shape = tuple(map(self._value.size, data[1:]))
        if any(type(size) is int and not 0 <= size < 2**63 for size in shape):
            raise malformed("a shape", shape)
        sizes.check_product(shape)
        return shape, decoded_dtype(data[0])

    def _spec(self, data: Any, usual_name: str | None) -> ValueSpec:
        if type(data) is int and usual_name:
            return ValueSpec(*_at(self._types, data, "a type"), usual_name)
        match data:
            case [str(name), index, bool(weak)] if name:
                return ValueSpec(*_at(self._types, index, "a type"), name, weak)
        raise malformed("a name, a type and whether it is weak", data)

    def _node(self, row: Any, values: list[ValueSpec], depth: int) -> Node:
        match row:
            case [str(name), str(op), list(taken), list(made), dict(settings), line] if name:
                inputs = tuple([_at(values, index, "an earlier value") for index in taken])
                outputs = tuple([self._spec(spec, name) for spec in made])
                origin = _at(self._sources, line, "a source")
            case _:
                raise malformed("a node", row)
        if op == CONSTANT:
            if inputs or len(outputs) != 1 or settings.keys() != {"value"}:
                raise malformed("a constant", row)
            value = self._constant(settings["value"], outputs[0])
            return Node(name, op, inputs, outputs, {"value": value}, *origin)
        attrs = {key: self._attribute(data, depth) for key, data in settings.items()}
        node = Node(name, op, inputs, outputs, attrs, *origin)
        if op not in DEFINITIONS:
            self.missing_ops.add(op)
        elif attrs and node.subgraphs():
            self.to_check[id(node)] = node
        else:
            types = [(id(spec.shape), spec.dtype) for spec in inputs + outputs]  # from one table
            self.to_check.setdefault((op, repr(settings), len(inputs), *types), node)
        return node

    def _attribute(self, data: Any, depth: int) -> Any:
        match data:
            case {"graph": subgraph, **others} if not others:
                return self.graph(subgraph, depth + 1)
        return self._value(data)

    def _constant(self, name: Any, spec: ValueSpec) -> Array:
        array = self._value.array(name)
        if array.dtype == spec.dtype and array.ndim == len(spec.shape):
            try:
                return array if array.shape == spec.shape else np.broadcast_to(array, spec.shape)
            except (ValueError, TypeError):
                pass
        raise FormatError(
            f"its constant {spec.name!r:.80} is {describe(spec)}, and holds {describe(array)}"
        )


def _source(data: Any) -> tuple[Source, Annotations]:
    match data:
        case [str(file), line, *annotations] if type(line) is int and 0 <= line < 2**31:
            return StoredSource(file, line), tuple(map(_annotation, annotations))
    raise malformed("a file and a line", data)


def _annotation(data: Any) -> tuple[str, str]:
    match data:
        case [str(key), str(value)] if key != MATMUL_PRECISION or value in PRECISIONS:
            return key, printable(value)
    raise malformed("an annotation", data)


def _at(table: list[Item], index: Any, what: str) -> Item:
    if type(index) is not int or not 0 <= index < len(table):
        raise malformed(f"the position of {what}, below {len(table)}", index)
    return table[index]


def _check_unique(what: str, names: list[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise FormatError(f"two of its {what} have the name {name!r:.80}")
        seen.add(name)
