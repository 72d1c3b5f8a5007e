"""Running the products of gradients as plain ones, until one of them meets an infinity or NaN.

Code that could repair them would take XLA longer to compile than all the rest, and would slow each
call. So at first they are only watched. A call in which one is spoiled fails, as at a bad index,
and runs again in an executable that repairs them. That one then serves all later calls.
"""

from collections.abc import Sequence
from math import prod

import jax.numpy as jnp
from jax import Array

import unified as un
from unified.extend import Node

from .._shared.passes import transposing_products
from .kernels.products import PLAIN, has_unbounded_edge, is_spelled_out

_WATCHED = ("watched_product", "on")


class Spoiled(Exception):
    """A watched product needs repair."""


def hopeful(graph: un.Graph) -> un.Graph:
    """Return a lowered graph with watched plain products in place of those that mask."""
    if not any(node.op in PLAIN for node in graph.all_nodes()):
        return graph
    # XLA would do this itself, but not to a product that is also watched.
    graph = transposing_products(graph)
    return graph.replace(nodes=list(map(_as_plain, graph.nodes)))


def _as_plain(node: Node) -> Node:
    if node.runs_subgraphs:
        inner = {key: hopeful(x) for key, x in node.subgraphs().items()}
        return node._replace(attrs={**node.attrs, **inner})
    if node.op not in PLAIN:
        return node
    a, (result,) = node.inputs[0], node.outputs
    if a.dtype.kind in "biu" or not prod(result.shape):
        return node._replace(op=PLAIN[node.op])
    if node.op == "matmul_no_nan" and is_spelled_out(a.shape[-1], prod(result.shape)):
        return node
    return node._replace(op=PLAIN[node.op], annotations=(*node.annotations, _WATCHED))


def is_watched(node: Node) -> bool:
    """Tell whether a node stands for a product that masks."""
    return _WATCHED in node.annotations


def is_spoiled(node: Node, operands: Sequence[Array], result: Array) -> Array:
    """Tell whether the result of a watched node may differ from that of the product that masks."""
    if node.op == "matmul":
        return has_unbounded_edge(result)
    if node.op == "conv_weight" or result.dtype.kind == "c":
        return jnp.isnan(result).any()
    # An infinity or NaN that is not in the weight spoils all the channels of its group.
    channels = result[:, :: result.shape[1] // node.attrs["groups"]]
    return ~(jnp.isfinite(operands[1]).all() & jnp.isfinite(channels).all())
