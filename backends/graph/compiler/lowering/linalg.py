"""Lowering the factorisations of small matrices, which take less time than a call of NumPy.

As NumPy does, they compute in float64.
"""

from collections.abc import Sequence
from math import prod

from unified import bool as bool_
from unified import float64
from unified.extend import Node

from ...._shared.types import Size
from ..llvm import linalg
from ..llvm.assembly import Routine
from ..loops.expressions import is_at_most
from ..loops.statements import Stacked
from .builder import Builder
from .graphs import Lowering, rule
from .reductions import reduced
from .values import ORIGIN, Stored, Value, applied, converted, filled, flipped

_MAX_MULTIPLICATIONS = 1 << 15
_COST = 16  # of one multiplication with its loads, which uses no vector


def _multiplications(node: Node) -> Size:
    size: Size = node.inputs[0].shape[-1]
    columns: Size = node.inputs[1].shape[-1] if len(node.inputs) > 1 else 0
    return size * size * (size + columns)


def _is_small(node: Node) -> bool:
    has_elements = all(0 not in spec.shape for spec in node.inputs)
    return has_elements and is_at_most(_multiplications(node), _MAX_MULTIPLICATIONS)


def _in_place(builder: Builder, node: Node, routine: Routine, *inputs: Value) -> list[Stored]:
    """Run a routine on a copy of each stack of matrices, and return the copies."""
    depth = builder.depth_for(*inputs)
    copies = [builder.copy(converted(x, float64), depth, is_contiguous=True) for x in inputs]
    sizes = [x.shape[-1] for x in inputs]
    parts = [(x.view.buffer, prod(x.shape[-2:])) for x in copies]
    count = prod(inputs[0].shape[:-2])
    builder.add(Stacked(routine, count, sizes, parts, _COST * _multiplications(node)), depth)
    return copies


@rule("cholesky", when=_is_small)
def cholesky(lowering: Lowering, node: Node, a: Value) -> Value:
    return converted(_in_place(lowering.builder, node, linalg.CHOLESKY, a)[0], a.dtype)


@rule("solve", when=_is_small)
def solve(lowering: Lowering, node: Node, a: Value, b: Value) -> Value:
    return _narrowed(lowering.builder, _in_place(lowering.builder, node, linalg.SOLVE, a, b)[1], b)


@rule("solve_triangular", when=_is_small)
def solve_triangular(lowering: Lowering, node: Node, a: Value, b: Value) -> Value:
    builder, is_lower = lowering.builder, node.attrs["lower"]
    rows = len(a.shape) - 2
    # Reversing its rows and columns makes a lower triangle an upper one.
    given = [flipped(a, [rows, rows + 1]), flipped(b, [rows])] if is_lower else [a, b]
    x = _narrowed(builder, _in_place(builder, node, linalg.SUBSTITUTE, *given)[1], b)
    return flipped(x, [rows]) if is_lower else x


@rule("det", "slogdet", when=_is_small)
def determinant(lowering: Lowering, node: Node, a: Value) -> Sequence[Value]:
    builder, shape, rank = lowering.builder, a.shape[:-2], len(a.shape)
    (upper,) = _in_place(builder, node, linalg.TRIANGULATE, a)
    pivots = upper.viewed(a.shape[:-1], [(ORIGIN, {min(x, rank - 2): 1}) for x in range(rank)])

    def combined(combine: str, x: Value) -> Value:
        return builder.reshaped(reduced(builder, combine, x, [rank - 2]), shape)

    sign = combined("multiply", applied("sign", float64, pivots))
    sign = applied("add", float64, sign, filled(shape, 0, float64))  # a zero has no sign
    log = combined("add", applied("log", float64, applied("abs", float64, pivots)))
    if node.op == "slogdet":
        return [converted(sign, a.dtype), converted(log, a.dtype)]
    return [converted(applied("multiply", float64, sign, applied("exp", float64, log)), a.dtype)]


def _narrowed(builder: Builder, x: Value, like: Value) -> Value:
    """Return a solution in its dtype. Each column is finite, or else all NaN."""
    x = builder.cheap(converted(x, like.dtype))
    is_finite = reduced(builder, "minimum", applied("isfinite", bool_, x), [len(x.shape) - 2])
    nan = filled(x.shape, float("nan"), x.dtype)
    return applied("where", x.dtype, builder.broadcast(is_finite, x.shape), x, nan)
