"""Keeping XLA from doing needless work around a broadcast, on a CPU."""

from math import prod

import numpy as np
from jax import Array, lax

import unified as un
from unified.extend import Node, ValueSpec, get_definition

from .._shared.indices import Maker, makers_in
from .regrouping import MIN_SIZE_FOR_A_LIBRARY

_MIN_SIZE_TO_STORE = 1 << 12
_MAX_SHORT_AXIS = 16


def factors_to_store(graph: un.Graph) -> set[str]:
    """Return the names of the long columns that are computed, and then spread over short rows.

    In `weights[..., None] * offsets` with three coordinates, XLA would compute each weight in the
    loop over those, where it cannot vectorise.
    """
    maker = makers_in(graph)
    return {
        x.name
        for node in filter(_is_elementwise, graph.nodes)
        for x in node.inputs
        if x.shape[-1:] == (1,) and 1 < node.outputs[0].shape[-1] <= _MAX_SHORT_AXIS
        if prod(x.shape) >= _MIN_SIZE_TO_STORE and _is_computed(maker, x)
    }


def reductions_to_part(graph: un.Graph) -> set[str]:
    """Return the names of the long reductions whose results are broadcast, as in `x - max(x)`.

    XLA hands those to a library, along with the simple ops after them. The library would write out
    all the copies of a broadcast.
    """
    spread, found = set[str](), set[str]()
    for node in reversed(graph.nodes):
        if node.op in ("sum", "max", "min"):
            (x,), (result,) = node.inputs, node.outputs
            is_long = prod(x.shape) >= MIN_SIZE_FOR_A_LIBRARY
            if is_long and x.dtype.kind == "f" and result.name in spread:
                found.add(node.name)
        elif node.op in ("reshape", "broadcast_to") or _is_elementwise(node):
            result = node.outputs[0]
            is_spread, size = result.name in spread, prod(result.shape)
            spread.update(x.name for x in node.inputs if is_spread or prod(x.shape) < size)
    return found


def parted(reduced: Array) -> Array:
    """Return the same floats by an op that the library lacks, so that it takes no op after them."""
    return lax.select(lax.ne(reduced, reduced), lax.full_like(reduced, np.nan), reduced)


def _is_computed(maker: Maker, x: ValueSpec) -> bool:
    node = maker(x)
    if node is not None and node.op == "reshape":
        return _is_computed(maker, node.inputs[0])
    return node is not None and _is_elementwise(node)


def _is_elementwise(node: Node) -> bool:
    return not node.is_constant and get_definition(node.op).is_elementwise
