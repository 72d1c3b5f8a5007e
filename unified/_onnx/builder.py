"""Collecting the nodes and constants of an ONNX model, and of the subgraphs within it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from unified._interface.dim import Dim, Size, evaluated
from unified._interface.dtypes import Array, DType, int64, real_dtype
from unified._interface.scopes import Names
from unified._interface.shapes import Shape
from unified._interface.spec import Shaped
from unified._onnx.value import Value, least

# Protocol buffers hold at most 2 GiB, and nest 100 messages, of which a subgraph takes three.
MAX_BYTES = 2**31 - 1
MAX_DEPTH = 30

_SHARED_BYTES = 256  # equal constants up to this size are stored once


class Refusal(Exception):
    """Raised, with the reason, for an op that cannot be exported."""


def stored_shape(spec: Shaped) -> Shape:
    """Return the shape in the model, where a complex number is a last axis of its two parts."""
    return (*spec.shape, 2) if spec.dtype.kind == "c" else spec.shape


def port(name: str, spec: Shaped) -> onnx.ValueInfoProto:
    """Declare an input or an output."""
    shape = [str(size) if isinstance(size, Dim) else size for size in stored_shape(spec)]
    element = helper.np_dtype_to_tensor_dtype(real_dtype(spec.dtype))
    return helper.make_tensor_value_info(name, element, shape)


@dataclass
class _Scope:
    """One graph. It can use all that the graphs around it have computed so far."""

    nodes: list[onnx.NodeProto] = field(default_factory=list)
    guards: list[onnx.NodeProto] = field(default_factory=list)
    remembered: dict[Any, Value] = field(default_factory=dict)


class Builder:
    """Adds nodes to the innermost open graph. All constants belong to the outermost."""

    def __init__(self, taken: set[str]) -> None:
        self.names = Names(taken)
        self.stem = "input"  # of the names of new nodes
        self.named_sizes: dict[str, Value] = {}
        self.arrays: dict[str, Array] = {}
        self._constants: dict[Any, Value] = {}
        self._scopes = [_Scope()]

    def node(self, op: str, inputs: Sequence[Value | None], dtype: DType, **attrs: Any) -> Value:
        """Add a node with one output."""
        return self.multiple(op, inputs, [dtype], **attrs)[0]

    def multiple(
        self, op: str, inputs: Sequence[Value | None], dtypes: Sequence[DType], **attrs: Any
    ) -> list[Value]:
        """Add a node with an output for each dtype. None stands for an input that is left out."""
        names = [self.names.fresh(f"{self.stem}/{op}") for _ in dtypes]
        self._append(op, inputs, names, names[0], **attrs)
        return [Value(self, name, dtype) for name, dtype in zip(names, dtypes, strict=True)]

    def _append(
        self, op: str, inputs: Sequence[Value | None], outputs: list[str], name: str, **attrs: Any
    ) -> None:
        sources = ["" if x is None else x.name for x in inputs]
        self._scopes[-1].nodes.append(helper.make_node(op, sources, outputs, name, **attrs))

    def constant(self, elements: Any, dtype: DType | None = None) -> Value:
        """Return a constant."""
        array = np.asarray(elements, dtype)
        is_small = array.nbytes <= _SHARED_BYTES
        key = (array.dtype, array.shape, array.tobytes()) if is_small else id(array)
        if key not in self._constants:
            name = self.names.fresh(f"{self.stem}/constant")
            self.arrays[name] = array
            self._constants[key] = Value(self, name, array.dtype, array)
        return self._constants[key]

    def zeros(self, shape: Shape, dtype: DType) -> Value:
        """Return zeros, which take no room in the file."""
        return self.constant(0, int64)._expand(*shape).cast(dtype)

    def once(self, key: Any, make: Callable[[], Value]) -> Value:
        """Return what `make` gives, calling it only if this graph cannot see an earlier result."""
        for scope in self._scopes:
            if key in scope.remembered:
                return scope.remembered[key]
        return self._scopes[-1].remembered.setdefault(key, make())

    def size(self, size: Size) -> Value:
        """Return a size as a scalar."""
        if not isinstance(size, Dim):
            return self.constant(size, int64)
        return self.once(("size", size), lambda: evaluated(size, self.named_sizes, least))

    def sizes(self, sizes: Sequence[Size]) -> Value:
        """Return sizes as a vector."""
        if Dim not in map(type, sizes):
            return self.constant(sizes, int64)

        def joined() -> Value:
            parts = [
                self.size(n).unsqueeze(0) if type(n) is Dim else self.sizes([n]) for n in sizes
            ]
            return self.node("Concat", parts, int64, axis=0)

        return self.once(("sizes", *sizes), joined)

    def count(self, size: Size) -> Value:
        """Return the integers from 0 up to `size`."""
        return self.size(0).apply("Range", self.size(size), self.size(1))

    def fail_if(self, has_failed: Value, message: str) -> Value:
        """Return 0, or stop the run. ONNX has no assertion, but Gather checks its index.

        ONNX Runtime's error quotes the name of the node, so that is the message.
        """
        zero = Value(self, self.names.fresh(f"{self.stem}/check"), int64)
        inputs = [self.sizes([0]), has_failed.cast(int64)]
        self._append("Gather", inputs, [zero.name], self.names.fresh(message))
        return zero

    def guard(self, has_failed: Value, message: str) -> Value:
        """Like `fail_if`, for a check that no node uses, and that should come before them all."""
        zero, scope = self.fail_if(has_failed, message), self._scopes[-1]
        scope.guards.append(scope.nodes.pop())
        return zero

    def subgraph(
        self,
        inputs: Sequence[Shaped],
        outputs: Sequence[Shaped],
        fill: Callable[..., Sequence[Value]],
    ) -> onnx.GraphProto:
        """Return the graph whose outputs `fill` computes from a value for each input."""
        if len(self._scopes) > MAX_DEPTH:
            raise Refusal(f"an ONNX file cannot nest control flow more than {MAX_DEPTH} deep")
        stem = self.stem
        given = [Value(self, self.names.fresh(f"{stem}/in"), real_dtype(x.dtype)) for x in inputs]
        self._scopes.append(_Scope())
        results = fill(*given)
        self.stem = stem
        names = [self.names.fresh(f"{stem}/out") for _ in outputs]
        ports = [port(x.name, spec) for x, spec in zip(given, inputs, strict=True)]
        return self.finish(stem, ports, results, list(map(port, names, outputs)))

    def finish(
        self,
        name: str,
        inputs: Sequence[onnx.ValueInfoProto],
        results: Sequence[Value],
        outputs: Sequence[onnx.ValueInfoProto],
    ) -> onnx.GraphProto:
        """Close the innermost graph."""
        for result, output in zip(results, outputs, strict=True):
            self._append("Identity", [result], [output.name], output.name)
        scope = self._scopes.pop()
        # Of the nodes that nothing uses, ONNX Runtime starts with the last.
        return helper.make_graph([*scope.nodes, *reversed(scope.guards)], name, inputs, outputs)

    def store_constants(self, graph: onnx.GraphProto) -> None:
        """Give the outermost graph the constants that are used."""
        used = _inputs_within(graph)
        arrays = {name: array for name, array in self.arrays.items() if name in used}
        # A constant's name and shape are stored beside its elements.
        total = graph.ByteSize() + sum(x.nbytes + len(name) + 512 for name, x in arrays.items())
        if total > MAX_BYTES:
            raise Refusal(
                f"the model takes {total / 2**30:.2f} GiB, and an ONNX file holds less than 2. "
                "Pass the largest tensors as inputs instead of closing over them"
            )
        graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in arrays.items())


def _inputs_within(graph: onnx.GraphProto) -> set[str]:
    names: set[str] = set()
    for node in graph.node:
        names.update(node.input)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                names |= _inputs_within(attribute.g)
    return names
