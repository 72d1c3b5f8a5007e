"""Running the products of gradients as plain ones, until one of them meets an infinity or NaN.

Code that could repair them would take XLA longer to compile than all the rest, and would slow each
call. So at first they are only watched. A call in which one is spoiled fails, as at a bad index,
and runs again in an executable that repairs them. That one then serves all later calls.
"""

from math import prod

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import unified as un
from unified.extend import Node

from .kernels.products import PLAIN, edges, is_spelled_out

_WATCHED = ("watched_product", "on")


class Spoiled(Exception):
    """A watched product needs repair."""


def hopeful(graph: un.Graph) -> un.Graph:
    """Return a lowered graph with watched plain products in place of those that mask."""
    if not any(node.op in PLAIN for node in graph.all_nodes()):
        return graph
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


def is_spoiled(node: Node, result: Array) -> Array:
    """Tell whether the result of a watched node may differ from that of the product that masks."""
    if node.op != "matmul":
        return jnp.isnan(result).any()
    found = ~jnp.isfinite(edges(result))
    # XLA makes one kernel of a reduction of two arrays, and up to four of a reduction of one.
    is_any: Array = lax.reduce(
        (found, found), (np.False_, np.False_), lambda x, y: (x[0] | y[0], x[1] | y[1]), range(found.ndim)
    )[0]
    return is_any
