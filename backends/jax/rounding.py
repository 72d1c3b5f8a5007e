"""Keeping XLA from fusing or regrouping products, where that changes more than the last bit.

XLA has no option against fused multiply-adds. With one, `a * b - b * a` is a rounding error in
place of 0. So a product is rounded before the user's code adds it; reductions may still fuse.

XLA also computes an elementwise value anew inside each op that uses it, and may fuse in one copy
and not in another. Then `x == max(x)` can hold nowhere, and the gradient of `max` is lost; or
`x - max(x)` is far from 0 at a huge peak, and a softmax is NaN.
"""

from collections.abc import Collection
from math import prod

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import unified as un
from unified.extend import Node, get_definition

from .._shared.types import Array

_DECIDING = frozenset(
    {"max", "min", "argmax", "argmin", "equal", "not_equal", "less", "less_equal"}
    | {"floor", "round", "sign", "signbit", "argsort", "floor_divide", "remainder", "softmax"}
    | {"top_indices"}
)
_COMPUTED_ONCE = frozenset({"matmul", "matmul_no_nan", "sum"})

_SUMS = ("add", "subtract", "scatter_add")
# The compiler may see through these to a product among their inputs, as it does through copies.
_TRANSPARENT = frozenset(
    {"negative", "abs", "where", "maximum", "minimum", "astype", "barrier", "shard"}
    | {"complex", "real", "imag", "max", "min"}
)
# Any other op may end in a product, as `log10` and `x ** 2` do.
_NO_PRODUCTS = frozenset({"add", "subtract", "scatter_add", "sqrt", "conv", "conv_transpose"})

# Adding it changes no number. It is passed at each call, since the compiler must not know that.
NEGATIVE_ZERO = np.array(-0.0, np.float32)


def has_roundings(graph: un.Graph) -> bool:
    """Tell whether a graph, or a subgraph of it, has a value to round."""
    if products_to_round(graph) or any(terms_to_round(graph, ()).values()):
        return True
    return any(has_roundings(x) for node in graph.nodes for x in node.subgraphs().values())


def terms_to_round(graph: un.Graph, exact: Collection[str]) -> dict[str, list[int]]:
    """Return, by a sum's name, the inputs that may be products, of other nodes than the `exact`."""
    products: set[str] = set()
    terms: dict[str, list[int]] = {}
    for node in graph.nodes:
        found = [i for i, spec in enumerate(node.inputs) if spec.name in products]
        if node.op in _SUMS:
            terms[node.name] = found
        if node.name not in exact and _may_give_products(node, bool(found)):
            products.update(spec.name for spec in node.outputs if spec.dtype.kind in "fVc")
    return terms


def _may_give_products(node: Node, takes_some: bool) -> bool:
    if node.is_constant or node.op in _NO_PRODUCTS:
        return False
    if node.op == "matmul":  # an outer product has no sum
        return bool(node.inputs[0].shape[-1] == 1)
    if node.op == "sum":
        return takes_some and prod(node.inputs[0].shape) == prod(node.outputs[0].shape)
    return takes_some or not (node.op in _TRANSPARENT or get_definition(node.op).only_copies)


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


def rounded(product: jax.Array, zero: jax.Array) -> jax.Array:
    """Return the same values, by a way that the compiler cannot fuse into a following sum.

    It fuses the product with the sum of `NEGATIVE_ZERO` instead, so this takes no instruction.
    """
    if product.dtype.kind == "c":
        return lax.complex(rounded(lax.real(product), zero), rounded(lax.imag(product), zero))
    return lax.add(product, lax.convert_element_type(zero, product.dtype))
