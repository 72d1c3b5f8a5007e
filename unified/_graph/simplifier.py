"""Rewrites for a lowered graph with sizes that are numbers. None of them adds a rounding.

Gradient graphs are full of ones, zeros and broadcasts, since each rule knows only its own op.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from unified._graph.edits import rewired, without_dead_code
from unified._graph.graph import Graph, Node
from unified._graph.scopes import Names
from unified._interface.annotations import GRADIENT_OF, annotation
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import Array
from unified._interface.spec import NamedSpec

# Returns a node on constants as a constant, or else as it is.
Folder = Callable[[Node, list[Array]], Node]

_UNGUARDED = {"multiply_no_nan": "multiply", "divide_keeping_zeros": "divide"}
_COMMUTING = frozenset({"add", "multiply", "multiply_no_nan"})
_OPPOSITES = {"add": "subtract", "subtract": "add"}
_REARRANGING = frozenset({"reshape", "permute_dims", "flip", "slice"})


def simplify(graph: Graph, fold: Folder | None = None) -> Graph:
    """Return a graph with the same values and checks, and without dead code."""
    simplifier = _Simplifier(graph, fold)
    replaced: dict[str, NamedSpec] = {}
    for node in without_dead_code(graph).nodes:
        found = simplifier.add(rewired(node, replaced))
        if found is not None:
            replaced[node.outputs[0].name] = found
    outputs = [replaced.get(spec.name, spec) for spec in graph.outputs]
    return without_dead_code(graph._with(nodes=simplifier.nodes, outputs=outputs))


def uniform_value(spec: NamedSpec, makers: Mapping[str, Node]) -> Any:
    """Return the one number that a constant holds throughout, or None."""
    maker = makers.get(spec.name)
    if maker is not None and maker.op == "broadcast_to":
        return uniform_value(maker.inputs[0], makers)
    if maker is None or not maker.is_constant:
        return None
    value = maker.attrs["value"]
    return value.flat[0] if value.size == 1 or (value.size and not any(value.strides)) else None


def is_backward(node: Node) -> bool:
    """Tell whether a node is part of a backward pass, where the sign of a zero has no meaning."""
    return annotation(GRADIENT_OF, node.annotations) is not None


def padded_with_zeros(spec: NamedSpec, makers: Mapping[str, Node]) -> Node | None:
    """Return the node that makes a value by writing a window into zeros, as a slice's rule does."""
    maker = makers.get(spec.name)
    if maker is None or maker.op != "update_slice":
        return None
    return maker if uniform_value(maker.inputs[0], makers) == 0 else None


class _Simplifier:
    def __init__(self, graph: Graph, fold: Folder | None) -> None:
        self.nodes: list[Node] = []
        self._makers: dict[str, Node] = {}
        self._names = Names(graph._names())
        self._fold = fold

    def add(self, node: Node) -> NamedSpec | None:
        """Append a node, or else return a value that can take the place of its output."""
        if len(node.outputs) == 1 and node.inputs:
            found = self._rewritten(node)
            if found is not None:
                return found
            makers = [self._makers.get(spec.name) for spec in node.inputs]
            arrays = [x.attrs["value"] for x in makers if x is not None and x.is_constant]
            if self._fold and len(arrays) == len(makers) and node.op != "broadcast_to":
                node = self._fold(node, arrays)
        self.nodes.append(node)
        for spec in node.outputs:
            self._makers[spec.name] = node
        return None

    def _made(self, like: Node, op: str, *inputs: NamedSpec, **attrs: Any) -> NamedSpec:
        (result,) = DEFINITIONS[op]._results(inputs, attrs)
        spec = NamedSpec(*result, self._names.fresh(op))
        node = like._replace(name=spec.name, op=op, inputs=inputs, outputs=(spec,), attrs=attrs)
        return self.add(node) or spec

    def _operand_of(self, op: str, spec: NamedSpec) -> NamedSpec | None:
        maker = self._makers.get(spec.name)
        return maker.inputs[0] if maker is not None and maker.op == op else None

    def _spread(self, node: Node, spec: NamedSpec) -> NamedSpec:
        return self._made(node, "broadcast_to", spec, shape=node.outputs[0].shape)

    def _rewritten(self, node: Node) -> NamedSpec | None:
        op, first, (result,) = node.op, node.inputs[0], node.outputs
        if op in ("reshape", "broadcast_to"):
            if first.shape == result.shape:
                return first
            if inner := self._operand_of(op, first):
                return self._made(node, op, inner, **node.attrs)
        if op in _REARRANGING or op == "sum":
            small = self._operand_of("broadcast_to", first)
            if small is not None and op == "sum":
                return self._sum_of_copies(node, small)
            return self._spread(node, small) if small is not None and not small.shape else None
        if not DEFINITIONS[op]._is_elementwise or DEFINITIONS[op]._is_marker:
            return None
        operands = [self._operand_of("broadcast_to", spec) or spec for spec in node.inputs]
        if any(a is not b for a, b in zip(operands, node.inputs, strict=True)):
            return self._spread(node, self._made(node, op, *operands, **node.attrs))
        return self._arithmetic(node, node.inputs) if result.dtype.kind == "f" else None

    def _sum_of_copies(self, node: Node, small: NamedSpec) -> NamedSpec | None:
        """The sum of n copies is a product. That rounds once, where the sum may round n times."""
        full, axes = node.inputs[0].shape, node.attrs["axis"]
        sizes = (1,) * (len(full) - len(small.shape)) + small.shape
        count = int(np.prod([full[axis] for axis in axes]))
        is_fit = is_backward(node) and small.dtype.kind == "f" and 0 < count <= 1 << 24
        if not is_fit or small.dtype.itemsize < 4 or any(sizes[axis] != 1 for axis in axes):
            return None
        factor = NamedSpec((), small.dtype, self._names.fresh("constant"))
        value = {"value": np.array(count, small.dtype)}
        self.add(Node(factor.name, "constant", (), (factor,), value, node.source))
        kept = [n for axis, n in enumerate(sizes) if node.attrs["keepdims"] or axis not in axes]
        product = self._made(node, "multiply", small, factor)
        return self._spread(node, self._made(node, "reshape", product, shape=tuple(kept)))

    def _arithmetic(self, node: Node, operands: Sequence[NamedSpec]) -> NamedSpec | None:
        op = node.op
        if op == "negative":
            return self._operand_of("negative", operands[0])
        if len(operands) != 2:
            return None
        for a, b in (operands, operands[::-1]) if op in _COMMUTING else (operands,):
            number = uniform_value(b, self._makers)
            is_tame = number is not None and number != 0 and np.isfinite(number)
            if op in _UNGUARDED and is_tame and is_backward(node):
                return self._made(node, _UNGUARDED[op], a, b)
            if op in ("multiply", "divide") and number == 1:
                return self._spread(node, a)
            if op in _OPPOSITES and (positive := self._operand_of("negative", b)):
                return self._made(node, _OPPOSITES[op], a, positive)
        return self._sum_of_windows(node) if op == "add" and is_backward(node) else None

    def _sum_of_windows(self, node: Node) -> NamedSpec | None:
        a, b = (padded_with_zeros(spec, self._makers) for spec in node.inputs)
        if a is None or b is None or a.attrs != b.attrs or a.outputs[0].shape != b.outputs[0].shape:
            return None
        total = self._made(node, "add", a.inputs[1], b.inputs[1])
        return self._made(node, "update_slice", a.inputs[0], total, **a.attrs)
