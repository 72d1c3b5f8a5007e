"""The products of gradients, in which zero beats infinity and NaN.

Each is the plain product, and then a loop that repairs it and mostly takes no step. XLA would copy
the product on its way through a branch.
"""

from collections.abc import Sequence
from functools import partial, reduce
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..._shared.kernels import is_half
from ..._shared.products import finite_part, is_unbounded, marks
from . import neural, reductions
from .elementwise import multiply_no_nan
from .wrappers import Ints, Kernel, broadcasting

_MAX_SPELLED_OUT = 1 << 12  # multiplications: fewer take less time than the launch of a loop
_TERMS_PER_STEP = 4

_times = broadcasting(multiply_no_nan)


def matmul_no_nan(*sources: Array, orders: Sequence[Ints | None] = (None, None)) -> Array:
    """The operands are the `sources`, with their axes in `orders`."""

    def operands() -> list[Array]:
        return [x.transpose(order) if order else x for x, order in zip(sources, orders, strict=True)]

    a, b = operands()
    product: Array = reductions.KERNELS["matmul"](a, b)
    terms = a.shape[-1]
    if a.dtype.kind in "biu" or not product.size * terms:
        return product
    if terms == 1 or product.size * terms <= _MAX_SPELLED_OUT:
        spelled_out = _times(_widened(a)[..., None], _widened(b)[..., None, :, :])
        return jnp.sum(spelled_out, -2).astype(a.dtype)
    if is_half(a.dtype):  # the repair adds up in float32, so it cannot be in place
        repair = lambda: matmul_no_nan(*map(_widened, operands())).astype(a.dtype)  # noqa: E731
        return _replaced(product, _is_spoiled(product), repair)

    # Term by term, since XLA would set aside memory for a product of cleaned operands at all times.
    count = min(terms, _TERMS_PER_STEP)

    def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
        left, total = state
        a, b = operands()
        parts = [jnp.where(left == terms, 0, total)]
        for back in range(1, count + 1):
            column, row = (_line(x, left - back, x.ndim - axis) for x, axis in ((a, 1), (b, 2)))
            parts.append(_times(jnp.where(left >= back, column, 0), row))
        return left - count, reduce(lax.add, parts[::-1])

    start = jnp.where(_is_spoiled(product), terms, 0)
    return lax.while_loop(lambda state: state[0] > 0, step, (start, product))[1]


def _widened(x: Array) -> Array:
    return x.astype(np.float32) if is_half(x.dtype) else x


def _line(x: Array, index: Array, axis: int) -> Array:
    return lax.dynamic_slice_in_dim(x, index, 1, axis, allow_negative_indices=False)


def _is_spoiled(product: Array) -> Array:
    """An infinity or NaN in an operand spoils a whole row or a whole column of the product."""
    return ~(jnp.isfinite(product[..., 0]).all() & jnp.isfinite(product[..., 0, :]).all())


def _replaced(x: Array, is_due: Array, make: Kernel) -> Array:
    return lax.while_loop(lambda state: state[0], lambda _: (False, make()), (is_due, x))[1]


def _masking(convolve: Kernel, a: Array, b: Array, **settings: Any) -> Array:
    """Add up the finite terms, and then an infinity of each sign that another term has."""
    plain: Array = convolve(a, b, **settings)
    if a.dtype.kind in "iu" or not prod(plain.shape):
        return plain
    is_complex = a.dtype.kind == "c"

    def step(index: Array, total: Array) -> Array:
        signs = [(1 - 2 * bit).astype(a.real.dtype) for bit in (index & 1, index >> 1 & 1)]
        factors = [
            jnp.where(index == 0, finite_part(jnp, x), marks(jnp, x, sign))
            for x, sign in zip((a, b), signs, strict=True)
        ]
        found = convolve(*factors, **settings)
        unbounded = np.nan if is_complex else total + signs[0] * signs[1] * np.inf
        return jnp.where(index == 0, found, jnp.where(is_unbounded(found), unbounded, total))

    steps = jnp.where(jnp.isnan(plain.sum()), 2 if is_complex else 5, 0)
    repaired: Array = lax.fori_loop(0, steps, step, plain)
    return repaired


KERNELS: dict[str, Kernel] = {
    "matmul_no_nan": matmul_no_nan,
    "conv_no_nan": partial(_masking, neural.conv),
    "conv_transpose_no_nan": partial(_masking, neural.conv_transpose),
    "conv_weight_no_nan": partial(_masking, neural.conv_weight),
}
