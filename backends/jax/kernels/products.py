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
    steps = jnp.where(live_terms(jnp, a, b).any(), _all_steps(a), 1)
    return _repaired(matmul, a, b, plain, jnp.where(any_set(unbounded_edges(plain)), steps, 0))


def _convolution(convolve: Kernel, a: Array, b: Array, **settings: Any) -> Array:
    plain: Array = convolve(a, b, **settings)
    if a.dtype.kind in "iu":
        return plain
    steps = jnp.where(jnp.isnan(plain).any(), _all_steps(a), 0)
    multiply = partial(convolve, **settings)
    return _repaired(
        partial(_by_parts, multiply) if a.dtype.kind == "c" else multiply, a, b, plain, steps
    )


def _by_parts(multiply: Kernel, a: Array, b: Array) -> Array:
    """JAX adds the parts of a complex factor first, and if that overflows, 0 times it is NaN."""
    real = multiply(a.real, b.real) - multiply(a.imag, b.imag)
    return lax.complex(real, multiply(a.real, b.imag) + multiply(a.imag, b.real))


def _all_steps(x: Array) -> int:
    return 2 if x.dtype.kind == "c" else 5


def _repaired(multiply: Kernel, a: Array, b: Array, plain: Array, steps: Array) -> Array:
    """Add up the finite terms, and in the later steps an infinity of each sign that another has."""

    def step(index: Array, total: Array) -> Array:
        signs = [(1 - 2 * bit).astype(a.real.dtype) for bit in (index & 1, index >> 1 & 1)]
        factors = [
            jnp.where(index == 0, finite_part(jnp, x), marks(jnp, x, sign))
            for x, sign in zip((a, b), signs, strict=True)
        ]
        found = multiply(*factors)
        unbounded = plain if a.dtype.kind == "c" else total + signs[0] * signs[1] * np.inf
        return jnp.where(index == 0, found, jnp.where(is_unbounded(found), unbounded, total))

    repaired: Array = lax.fori_loop(0, steps, step, plain)
    return repaired


KERNELS: dict[str, Kernel] = {
    "matmul_no_nan": in_float32(matmul_no_nan),
    "conv_no_nan": partial(_convolution, neural.conv),
    "conv_transpose_no_nan": partial(_convolution, neural.conv_transpose),
    "conv_weight_no_nan": partial(_convolution, neural.conv_weight),
}
