"""Rewrites for a lowered graph. None of them adds a rounding.

Gradient graphs are full of ones, zeros and broadcasts, since each rule knows only its own op.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from unified._graph.passes.rewriting import Rewriter
from unified._graph.passes.views import in_subgraphs
from unified._interface.annotations import GRADIENT_OF, annotation
from unified._interface.definitions import DEFINITIONS
from unified._interface.graph import Node
from unified._interface.spec import ValueSpec

_UNGUARDED = {"multiply_no_nan": "multiply", "divide_keeping_zeros": "divide"}
_COMMUTING = frozenset({"add", "multiply", "multiply_no_nan"})
_OPPOSITES = {"add": "subtract", "subtract": "add"}


def simplify(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """Return a simpler replacement for a node, if there is one. All values and checks stay."""
    if node.runs_subgraphs:
        return in_subgraphs(rewriter, node)
    found = _simplified(rewriter, node) if len(node.outputs) == 1 and node.inputs else None
    return None if found is None else (found,)


def is_backward(node: Node) -> bool:
    """Tell whether a node is part of a backward pass, where the sign of a zero has no meaning."""
    return annotation(GRADIENT_OF, node.annotations) is not None


def _padded_with_zeros(rewriter: Rewriter, spec: ValueSpec) -> Node | None:
    """Return the node that makes a value by writing a window into zeros, as a slice's rule does."""
    maker = rewriter.maker(spec)
    if maker is None or maker.op != "update_slice":
        return None
    return maker if rewriter.uniform_value(maker.inputs[0]) == 0 else None


def _operand_of(rewriter: Rewriter, op: str, spec: ValueSpec) -> ValueSpec | None:
    maker = rewriter.maker(spec)
    return maker.inputs[0] if maker is not None and maker.op == op else None


def _spread(rewriter: Rewriter, node: Node, spec: ValueSpec) -> ValueSpec:
    shape = node.outputs[0].shape
    return spec if spec.shape == shape else rewriter.make(node, "broadcast_to", spec, shape=shape)


def _simplified(rewriter: Rewriter, node: Node) -> ValueSpec | None:
    op, first, (result,) = node.op, node.inputs[0], node.outputs
    if op in ("reshape", "broadcast_to"):
        if first.shape == result.shape:
            return first
        if inner := _operand_of(rewriter, op, first):
            return rewriter.make(node, op, inner, **node.attrs)
    definition = DEFINITIONS[op]
    if (definition.only_copies and definition.arity == 1) or op == "sum":
        small = _operand_of(rewriter, "broadcast_to", first)
        if small is not None and op == "sum":
            return _sum_of_copies(rewriter, node, small)
        return _spread(rewriter, node, small) if small is not None and not small.shape else None
    if not definition.is_elementwise or definition.is_marker:
        return None
    operands = [_operand_of(rewriter, "broadcast_to", spec) or spec for spec in node.inputs]
    if any(a is not b for a, b in zip(operands, node.inputs, strict=True)):
        return _spread(rewriter, node, rewriter.make(node, op, *operands, **node.attrs))
    return _arithmetic(rewriter, node) if result.dtype.kind == "f" else None


def _sum_of_copies(rewriter: Rewriter, node: Node, small: ValueSpec) -> ValueSpec | None:
    """The sum of n copies is a product. That rounds once, where the sum may round n times."""
    full, axes = node.inputs[0].shape, node.attrs["axis"]
    sizes = (1,) * (len(full) - len(small.shape)) + small.shape
    count = prod(full[axis] for axis in axes)
    is_exact = type(count) is int and 0 < count <= 1 << 24
    is_fit = is_exact and is_backward(node) and small.dtype.kind == "f"
    if not is_fit or small.dtype.itemsize < 4 or any(sizes[axis] != 1 for axis in axes):
        return None
    factor = rewriter.constant(node, np.array(count, small.dtype))
    kept = [n for axis, n in enumerate(sizes) if node.attrs["keepdims"] or axis not in axes]
    product = rewriter.make(node, "multiply", small, factor)
    return _spread(rewriter, node, rewriter.make(node, "reshape", product, shape=tuple(kept)))


def _arithmetic(rewriter: Rewriter, node: Node) -> ValueSpec | None:
    op, operands = node.op, node.inputs
    if op == "negative":
        return _operand_of(rewriter, "negative", operands[0])
    if len(operands) != 2:
        return None
    if op in _UNGUARDED and is_backward(node):
        numbers = map(rewriter.uniform_value, operands)
        if any(number is not None and number != 0 and np.isfinite(number) for number in numbers):
            return rewriter.make(node, _UNGUARDED[op], *operands)
    for a, b in (operands, operands[::-1]) if op in _COMMUTING else (operands,):
        number = rewriter.uniform_value(b)
        if op in _OPPOSITES and number == 0 and is_backward(node):
            return _spread(rewriter, node, a)
        if op in ("multiply", "divide") and number == 1:
            return _spread(rewriter, node, a)
        if op in _OPPOSITES and (positive := _operand_of(rewriter, "negative", b)):
            return rewriter.make(node, _OPPOSITES[op], a, positive)
    return _sum_of_windows(rewriter, node) if op == "add" and is_backward(node) else None


def _sum_of_windows(rewriter: Rewriter, node: Node) -> ValueSpec | None:
    a, b = (_padded_with_zeros(rewriter, spec) for spec in node.inputs)
    if a is None or b is None or a.attrs != b.attrs or a.outputs[0].shape != b.outputs[0].shape:
        return None
    total = rewriter.make(node, "add", a.inputs[1], b.inputs[1])
    return rewriter.make(node, "update_slice", a.inputs[0], total, **a.attrs)
