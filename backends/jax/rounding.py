"""Keeping XLA from fusing or regrouping products, where that changes more than the last bit.

XLA computes an elementwise value anew inside each op that uses it, and may fuse multiply and add in
one copy and not in another. Then `x == max(x)` can hold nowhere, and the gradient of `max` is lost;
or `x - max(x)` is far from 0 at a huge peak, and a softmax is NaN. Elsewhere fusing is harmless.
"""

import jax
import jax.numpy as jnp
import numpy as np

import unified as un

from .._shared.types import Array

_DECIDING = frozenset(
    {"max", "min", "argmax", "argmin", "equal", "not_equal", "less", "less_equal"}
    | {"floor", "round", "sign", "signbit", "argsort", "floor_divide", "remainder", "softmax"}
    | {"top_indices"}
)
_COMPUTED_ONCE = frozenset({"matmul", "matmul_no_nan", "sum"})


def products_to_round(graph: un.Graph) -> set[str]:
    """Return the names of the float products that a decision depends on, with no sum between."""
    deciding: set[str] = set()
    products = set()
    for node in reversed(graph.nodes):
        matters = any(spec.name in deciding for spec in node.outputs)
        if matters and node.op == "multiply" and node.outputs[0].dtype.kind in "fV":
            products.add(node.name)
        is_truncation = node.op == "astype" and node.outputs[0].dtype.kind in "biu"
        if node.op in _DECIDING or is_truncation or (matters and node.op not in _COMPUTED_ONCE):
            deciding.update(spec.name for spec in node.inputs)
    return products


def constant(value: Array) -> jax.Array:
    """XLA turns (x * a) * b into x * (a * b). Hide a constant with which that could overflow."""
    array = jnp.asarray(value)
    if value.dtype.kind in "biu":
        return array
    limit, sizes = un.finfo(value.dtype).max ** 0.25, np.abs(value[np.isfinite(value)])
    is_extreme = np.any((sizes > limit) | ((sizes > 0) & (sizes < 1 / limit)))
    return jax.lax.optimization_barrier(array) if is_extreme else array


def rounded(product: jax.Array) -> jax.Array:
    """Return the same values, by a way that the compiler cannot fuse into a following sum."""
    return jnp.where(product != product, np.nan, product)
