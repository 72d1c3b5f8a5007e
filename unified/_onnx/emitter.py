"""Walking a graph, and finding for each node a rule, a decomposition or a refusal."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from unified._errors import UnsupportedOpError
from unified._graph.edits import without_dead_code
from unified._graph.lowering import lower
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import Array, DType, float32, int64, is_half, real_dtype, uint64
from unified._interface.graph import Graph, Node
from unified._interface.spec import ValueSpec
from unified._onnx import (
    arithmetic,
    checks,
    complex_numbers,
    control,
    fourier,
    gamma,
    integers,
    layout,
    linalg,
    neural,
    reductions,
    special,
    transcendental,
)
from unified._onnx.builder import Builder, Refusal, stored_shape
from unified._onnx.value import Rule, Value
from unified._primitives.checks import CHECK_RANGE
from unified._primitives.sizes import SizeOp
from unified._support.source import at
from unified._tensor.composition import Composition

_FAMILIES = (
    arithmetic,
    integers,
    transcendental,
    special,
    gamma,
    layout,
    reductions,
    neural,
    linalg,
)
RULES: dict[str, Rule] = {op: rule for family in _FAMILIES for op, rule in family.RULES.items()}
_COMPLEX_RULES = complex_numbers.RULES | fourier.RULES


def prepared(graph: Graph, taking_apart: str | None = None) -> Graph:
    """Return a graph without markers and dead code. Compositions stay, to be named in errors."""

    def is_kept(op: str) -> bool:
        return op != taking_apart and isinstance(DEFINITIONS[op], Composition)

    return lower(graph, is_kept)


def emit_graph(
    builder: Builder, graph: Graph, inputs: Sequence[Value], origin: Node | None = None
) -> list[Value]:
    """Add the nodes of a graph. If it is a decomposition, `origin` is the user's node."""
    values = dict(zip([spec.name for spec in graph.inputs], inputs, strict=True))
    for node in without_dead_code(graph).nodes:
        blamed = origin or node
        builder.stem = blamed.name
        try:
            results = _emit_node(builder, node, [values[x.name] for x in node.inputs], blamed)
        except Refusal as refusal:
            part = "" if blamed is node else f"it needs {node.op}, and "
            raise UnsupportedOpError(
                f"to_onnx: cannot export {blamed.op}: {part}{refusal}.{at(blamed.source)}"
            ) from None
        values.update(zip([spec.name for spec in node.outputs], results, strict=True))
    return [values[spec.name] for spec in graph.outputs]


def _emit_node(builder: Builder, node: Node, inputs: list[Value], blamed: Node) -> list[Value]:
    if node.is_constant:
        return [_constant(builder, node.attrs["value"])]
    if isinstance(DEFINITIONS[node.op], SizeOp):
        return [checks.size_op(builder, node)]
    if node is blamed:  # a composition may allow sizes that its parts would not
        checks.check_sizes(builder, node)
    if not node.must_run and all(map(_is_empty, node.outputs)):
        return [builder.zeros(stored_shape(x), real_dtype(x.dtype)) for x in node.outputs]

    inputs = [
        replace(x, shape=stored_shape(spec), declared=spec.dtype)
        for x, spec in zip(inputs, node.inputs, strict=True)
    ]
    if node.op in control.RULES:
        return control.RULES[node.op](builder, partial(emit_graph, builder), node, inputs)
    if node.op == CHECK_RANGE.name:
        return [checks.check_range(inputs[0], blamed.source, **node.attrs)]
    rule = _rule_for(node)
    if rule is None:
        return emit_graph(builder, _decomposed(node), inputs, blamed)
    found = rule(*[x.cast(_working_dtype(node.op, x.dtype)) for x in inputs], **node.attrs)
    results = found if isinstance(found, list) else [found]
    return [x.cast(real_dtype(spec.dtype)) for x, spec in zip(results, node.outputs, strict=True)]


def _is_empty(spec: ValueSpec) -> bool:
    return any(type(size) is int and size == 0 for size in spec.shape)


def _has_complex(node: Node) -> bool:
    return any(spec.dtype.kind == "c" for spec in (*node.inputs, *node.outputs))


def _rule_for(node: Node) -> Rule | None:
    if node.op in neural.RULES and not neural.has_kernel(node):
        return None
    return (_COMPLEX_RULES if _has_complex(node) else RULES).get(node.op)


def _decomposed(node: Node) -> Graph:
    """Return a graph of other ops that computes what `node` does."""
    if not isinstance(DEFINITIONS[node.op], Composition):
        kind = " on complex numbers" if _has_complex(node) and node.op in RULES else ""
        what = next((repr(x) for x in node.attrs.values() if callable(x)), "that")
        raise Refusal(f"ONNX Runtime has no op for {what}{kind}. Compute it outside the graph")
    inputs = [ValueSpec(x.shape, x.dtype, f"{node.name}:in{i}") for i, x in enumerate(node.inputs)]
    alone = Graph(node.op, inputs, [node._replace(inputs=tuple(inputs))], node.outputs)
    return prepared(alone, taking_apart=node.op)


def _working_dtype(op: str, dtype: DType) -> DType:
    """Rules compute in bool, int64, uint64, float32 or float64: the others lack many kernels."""
    if is_half(dtype):
        return float32
    is_narrow = dtype.kind in "iu" and dtype != uint64
    return int64 if is_narrow and op not in layout.RULES else dtype


def _constant(builder: Builder, array: Array) -> Value:
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], -1)
    if (
        array.size > 1 and 0 in array.strides and not is_half(array.dtype)
    ):  # store what repeats once
        distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
        return builder.constant(distinct)._expand(*array.shape)
    return builder.constant(array)
