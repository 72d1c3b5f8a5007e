"""The products of gradients, in which zero beats infinity and NaN.

Each is the plain product, and then a loop that repairs it and mostly takes no step. XLA would copy
the product on its way through a branch. `repairs.py` leaves the loops out until one is needed.
"""

from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..._shared.products import finite_part, is_unbounded, live_terms, marks
from . import neural, reductions
from .elementwise import multiply_no_nan
from .flags import any_set
from .wrappers import Kernel, broadcasting, in_float32

PLAIN = {f"{op}_no_nan": op for op in ("matmul", "conv", "conv_transpose", "conv_weight")}

_MAX_SPELLED_OUT = 1 << 10  # multiplications


def is_spelled_out(terms: int, size: int) -> bool:
    """Tell whether a matrix product is so small or so thin that each term is better masked."""
    return terms == 1 or size * terms <= _MAX_SPELLED_OUT


def unbounded_edges(product: Array) -> list[Array]:
    """An infinity or NaN in an operand spoils a whole row or a whole column of a matrix product."""
    rows, columns = product.shape[-2:]
    if min(rows, columns) == 1:
        return [~jnp.isfinite(product)]
    return [~jnp.isfinite(x) for x in (product[..., 0], product[..., 0, :])]


def matmul_no_nan(a: Array, b: Array) -> Array:
    matmul = reductions.KERNELS["matmul"]
    plain: Array = matmul(a, b)
    if a.dtype.kind in "biu":
        return plain
    if is_spelled_out(a.shape[-1], plain.size):
        return jnp.sum(broadcasting(multiply_no_nan)(a[..., None], b[..., None, :, :]), -2, a.dtype)
    is_spoiled = any_set(unbounded_edges(plain))
    return _repaired(matmul, a, b, plain, is_spoiled, lambda a, b: live_terms(jnp, a, b).any())


def _convolution(convolve: Kernel, a: Array, b: Array, **settings: Any) -> Array:
    plain: Array = convolve(a, b, **settings)
    if a.dtype.kind in "iu":
        return plain
    multiply = partial(convolve, **settings)
    multiply = partial(_by_parts, multiply) if a.dtype.kind == "c" else multiply
    return _repaired(multiply, a, b, plain, jnp.isnan(plain).any(), lambda a, b: True)


def _by_parts(multiply: Kernel, a: Array, b: Array) -> Array:
    """JAX adds the parts of a complex factor first, and if that overflows, 0 times it is NaN."""
    real = multiply(a.real, b.real) - multiply(a.imag, b.imag)
    return lax.complex(real, multiply(a.real, b.imag) + multiply(a.imag, b.real))


def _repaired(
    multiply: Kernel, a: Array, b: Array, plain: Array, is_spoiled: Array, is_live: Kernel
) -> Array:
    """Add up the finite terms, and in the later steps an infinity of each sign that another has.

    Those steps are left out unless `is_live` finds such a term with no factor of zero.
    """
    last = 1 if a.dtype.kind == "c" else 4

    def step(loop: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        # Tied to the state, or XLA would move work out of the loop, and always do it.
        _, index, total = loop
        index, operands = lax.optimization_barrier((index, (a, b)))
        signs = [(1 - 2 * bit).astype(a.real.dtype) for bit in (index & 1, index >> 1 & 1)]
        factors = [
            jnp.where(index == 0, finite_part(jnp, x), marks(jnp, x, sign))
            for x, sign in zip(operands, signs, strict=True)
        ]
        found = multiply(*factors)
        unbounded = plain if a.dtype.kind == "c" else total + signs[0] * signs[1] * np.inf
        total = jnp.where(index == 0, found, jnp.where(is_unbounded(found), unbounded, total))
        return (index < last) & is_live(*operands), index + 1, total

    first = is_spoiled, jnp.int32(0), plain
    repaired: Array = lax.while_loop(lambda loop: loop[0], step, first)[2]
    return repaired


KERNELS: dict[str, Kernel] = {
    "matmul_no_nan": in_float32(matmul_no_nan),
    "conv_no_nan": partial(_convolution, neural.conv),
    "conv_transpose_no_nan": partial(_convolution, neural.conv_transpose),
    "conv_weight_no_nan": partial(_convolution, neural.conv_weight),
}
