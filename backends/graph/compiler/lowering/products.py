"""Lowering matrix products: as a sum that can fuse, in register tiles, or by BLAS."""

from math import prod
from typing import Any

import numpy as np

from unified import bool as bool_
from unified.extend import Node, host_backend

from ...._shared.kernels import quiet
from ...._shared.types import Array
from ..loops.expressions import estimate, is_at_most, is_small
from ..loops.statements import HostCall, If, Product
from .builder import MAX_UNROLLED_AXIS, Builder
from .elementwise import size_as_value
from .graphs import Lowering, rule
from .reductions import MAX_NARROW_PRODUCTS, reduced
from .values import Sizes, Stored, Value, applied, filled, repeated

# Beyond so many multiplications in one product, BLAS repays its call and its packing.
MAX_TILED_WORK = 1 << 24
_MAX_TILED_BYTES = 1 << 19
_MIN_ROWS_TO_PACK_FOR = 8


@rule("matmul", "matmul_no_nan")
def matmul(lowering: Lowering, node: Node, a: Value, b: Value) -> Value:
    builder, shape = lowering.builder, node.outputs[0].shape
    (m, k), n = a.shape[-2:], shape[-1]
    masks = node.op == "matmul_no_nan" and a.dtype.kind == "f"
    if k == 0:
        return filled(shape, 0, a.dtype)
    is_thin = 1 in (m, n) or is_at_most(k, MAX_UNROLLED_AXIS) or is_small((m, n, k))
    if a.dtype.kind != "f" or is_thin:
        return _as_sum(builder, a, b, shape, masks)
    a, b = builder.stored(a), builder.stored(b)
    if prod(b.shape[:-2]) == 1 and (rows := a.reshaped((prod(a.shape[:-1]), k))):
        a, b = rows, builder.stored(builder.reshaped(b, (k, n)))  # one product for the whole stack
        c = _as_product(builder, a, b, (*a.shape[:-1], n), masks)
    else:
        c = _as_product(builder, a, b, shape, masks)
    return builder.reshaped(c, shape)


def _as_sum(builder: Builder, a: Value, b: Value, shape: Sizes, masks: bool) -> Value:
    *batch, m, n = shape
    k = a.shape[-1]
    full = (*batch, m, k, n)
    left = builder.broadcast(builder.reshaped(a, (*a.shape, 1)), full)
    right = builder.broadcast(builder.reshaped(b, (*b.shape[:-2], 1, k, n)), full)
    terms = applied("multiply_no_nan" if masks else "multiply", a.dtype, left, right)
    total = reduced(builder, "add", terms, [len(full) - 2], MAX_NARROW_PRODUCTS)
    return builder.reshaped(total, shape)


def _as_product(builder: Builder, a: Stored, b: Stored, shape: Sizes, masks: bool) -> Value:
    (m, k), n, depth = a.shape[-2:], shape[-1], builder.depth_for(a, b)
    work = m * k * n
    is_packed = b.view.strides[-1] == 1
    is_packed_once = builder.depth_for(b) < depth
    if not (is_packed or is_packed_once) and is_at_most(m, _MIN_ROWS_TO_PACK_FOR - 1):
        return _as_sum(builder, a, b, shape, masks)
    c = builder.allocate(shape, a.dtype, depth)
    label, run = ("matmul_no_nan", _masking_by_blas) if masks else ("matmul", _by_blas)
    by_blas = HostCall(label, run, [a.view, b.view], [c.view], may_fail=False)
    # With a named size, the choice waits for the call, unless that would only ever pack `b`.
    is_large = estimate(work) > MAX_TILED_WORK and (type(work) is int or not is_packed)
    # Tiles read `b` where it is, which is slow if its rows are far apart and outside the cache.
    if is_large or (estimate(n) >= 256 and estimate(k * n) * a.dtype.itemsize > _MAX_TILED_BYTES):
        builder.add(by_blas, depth)
        return c
    b = b if is_packed else builder.contiguous(b)
    stacks: list[Any] = [repeated(x, (*shape[:-2], *x.shape[-2:])) for x in (a, b)]
    in_tiles = Product(c.view, stacks[0].view, stacks[1].view, masks)
    if type(work) is int:
        builder.add(in_tiles, depth)
    else:
        sizes = size_as_value(MAX_TILED_WORK, ()), size_as_value(work, ())
        needs_blas = builder.copy(applied("less", bool_, *sizes), depth)
        builder.add(If(depth, needs_blas.view.buffer, [by_blas], [in_tiles]), depth)
    return c


def _by_blas(sizes: Any, inputs: list[Array], outputs: list[Array]) -> None:
    """NumPy's BLAS, since a second copy of the library would have threads that spin against it."""
    (a, b), (c,) = inputs, outputs
    quiet().run(lambda: np.matmul(a, b, out=c))


def _masking_by_blas(sizes: Any, inputs: list[Array], outputs: list[Array]) -> None:
    quiet().run(host_backend().kernels["matmul_no_nan"], *inputs, target=outputs[0])
