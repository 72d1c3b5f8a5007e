"""Putting sums and products in the forms that XLA makes the best code of, mostly by `rewrite`."""

from collections.abc import Sequence
from functools import partial, reduce
from math import prod

import numpy as np

from unified.extend import Node, Rewriter, ValueSpec

from .._shared.compiling import is_backward
from .._shared.indices import Maker

# On a CPU, XLA hands a long sum to a library, which is slow where the last axis is short.
MIN_SIZE_FOR_A_LIBRARY = 1 << 12
_MAX_SHORT_AXIS = 4
_MIN_SIZE_TO_WIDEN = 1 << 15
_MIN_ROWS_TO_WIDEN = 64


def sum_of_columns(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """Add the few columns of a long array, as of `(n, 3)` points, in the loop that makes them."""
    if not _sums_short_rows(node, -1, MIN_SIZE_FOR_A_LIBRARY):
        return None
    (x,), make = node.inputs, partial(rewriter.make, node)
    first, step = (0,) * (len(x.shape) - 1), (1,) * len(x.shape)
    columns = [
        make("slice", x, start=(*first, i), stop=(*x.shape[:-1], i + 1), step=step)
        for i in range(x.shape[-1])
    ]
    # A sum of negative zeros is +0. XLA would drop an addition of 0, but it keeps this subtraction.
    negated = reduce(partial(make, "subtract"), columns[1:], make("negative", columns[0]))
    total = make("subtract", rewriter.constant(node, np.zeros((), x.dtype)), negated)
    return [make("reshape", total, shape=node.outputs[0].shape)]


def sum_of_rows(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """Add many short rows several at a time, side by side, and then those few sums."""
    if not _sums_short_rows(node, -2, _MIN_SIZE_TO_WIDEN):
        return None
    (x,), make = node.inputs, partial(rewriter.make, node)
    *outer, rows, width = x.shape
    count = next((n for n in (16, 10, 8, 6, 5, 4) if rows % n == 0), None)
    if count is None or rows < _MIN_ROWS_TO_WIDEN:
        return None
    wide = make("reshape", x, shape=(*outer, rows // count, count * width))
    few = make("reshape", make("sum", wide, **node.attrs), shape=(*outer, count, width))
    return [make("sum", few, **node.attrs)]


def _sums_short_rows(node: Node, axis: int, least_size: int) -> bool:
    if node.op != "sum" or node.attrs["axis"] != (len((x := node.inputs[0]).shape) + axis,):
        return False
    is_fit = x.dtype.kind == "f" and x.dtype.itemsize >= 4  # halves add up in float32
    return is_fit and 1 < x.shape[-1] <= _MAX_SHORT_AXIS and prod(x.shape) >= least_size


def sum_of_multiples(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """Negate or double the long sum of a gradient, not its terms. XLA takes a pass for each op."""
    if node.op != "sum" or not is_backward(node) or node.outputs[0].dtype.kind != "f":
        return None
    terms = rewriter.maker(node.inputs[0])
    if terms is None or prod(node.inputs[0].shape) < MIN_SIZE_FOR_A_LIBRARY:
        return None
    factors = [x for x in terms.inputs if _scales_exactly(rewriter, x)]
    if (terms.op, len(factors)) not in (("negative", 0), ("multiply", 1)):
        return None
    x = next(x for x in terms.inputs if x not in factors)
    return [rewriter.make(node, terms.op, rewriter.make(node, "sum", x, **node.attrs), *factors)]


def _scales_exactly(rewriter: Rewriter, x: ValueSpec) -> bool:
    """A greater factor would hide more overflows of a term, and a smaller one add some."""
    return not x.shape and rewriter.uniform_value(x) in (2, -2, -1)


def counted_mask(maker: Maker, node: Node) -> ValueSpec | None:
    """Return the bools that a long sum counts, as the gradient of `max` counts its ties."""
    is_long = node.op == "sum" and prod(node.inputs[0].shape) >= MIN_SIZE_FOR_A_LIBRARY
    return (
        _as_mask(maker, node.inputs[0]) if is_long and node.outputs[0].dtype.kind == "f" else None
    )


def _as_mask(maker: Maker, x: ValueSpec) -> ValueSpec | None:
    cast = maker(x)
    is_mask = cast is not None and cast.op == "astype" and cast.inputs[0].dtype.kind == "b"
    return cast.inputs[0] if cast is not None and is_mask else None


def product_with_column(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """Apply `a.T @ column = (column.T @ a).T`, which spares the gradient of `a @ v` a copy."""
    if node.op not in ("matmul", "matmul_no_nan") or node.inputs[1].shape[1:] != (1,):
        return None
    left, column = rewriter.maker(node.inputs[0]), node.inputs[1]
    if left is None or left.op != "permute_dims" or left.attrs["axes"] != (1, 0):
        return None
    row = rewriter.make(node, "reshape", column, shape=column.shape[::-1])
    product = rewriter.make(node, node.op, row, left.inputs[0])
    return [rewriter.make(node, "reshape", product, shape=node.outputs[0].shape)]


def product_with_mask(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """A guarded product with bools, as in the gradient of `max`, is just a choice."""
    if node.op != "multiply_no_nan" or node.outputs[0].dtype.kind != "f":
        return None
    for factor, other in (node.inputs, node.inputs[::-1]):
        if mask := _as_mask(rewriter.maker, factor):
            zero = rewriter.constant(node, np.zeros((), other.dtype))
            return [rewriter.make(node, "where", mask, other, zero)]
    return None
