"""Emitting the matrix products of gradients."""

from collections.abc import Mapping

from jax import Array

from unified.extend import Node

from .._shared.indices import Maker
from .kernels.products import matmul_no_nan


def emit_masked_product(maker: Maker, node: Node, values: Mapping[str, Array]) -> Array:
    """Emit a `matmul_no_nan`. It gets the source of a transpose, which XLA would else store."""
    sources, orders = [], []
    for spec in node.inputs:
        turn = maker(spec)
        if turn is not None and turn.op == "permute_dims":
            sources.append(values[turn.inputs[0].name])
            orders.append(turn.attrs["axes"])
        else:
            sources.append(values[spec.name])
            orders.append(None)
    return matmul_no_nan(*sources, orders=orders)
