"""Replacing a built-in op on constants by its result."""

from collections.abc import Sequence
from math import prod

import numpy as np

from unified._errors import UnifiedError
from unified._graph.passes.rewriting import Rewriter
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import Array
from unified._interface.graph import CONSTANT, Node
from unified._interface.host import host_backend
from unified._interface.spec import ValueSpec
from unified._primitives.primitive import Primitive
from unified._primitives.sizes import has_named_size
from unified._support.quiet import quiet
from unified._tensor.composition import Composition

# A folded result lives as long as the program. Beyond this many elements it must not be larger
# than what it was made from.
_MAX_GROWN_CONSTANT = 1 << 16


def fold(rewriter: Rewriter, node: Node) -> Sequence[ValueSpec] | None:
    """Fold a node whose inputs are all constants. The new constant keeps the node's name."""
    arrays = []
    for spec in node.inputs:
        maker = rewriter.maker(spec)
        if maker is None or maker.op != CONSTANT:
            return None
        arrays.append(maker.attrs["value"])
    if not arrays or not _is_worth_folding(node, arrays):
        return None
    host = host_backend()
    try:
        value = quiet().run(host.kernel_for(node.op, host.name), *arrays, **node.attrs)
    except (UnifiedError, IndexError, ValueError):  # it fails at run time, with the user's line
        return None
    value = np.asarray(value[0] if type(value) is tuple else value)
    return rewriter.add(node._replace(op=CONSTANT, inputs=(), attrs={"value": value}))


def _is_worth_folding(node: Node, arrays: Sequence[Array]) -> bool:
    op = DEFINITIONS[node.op]
    is_built_in = isinstance(op, Primitive | Composition)
    if len(node.outputs) != 1 or not is_built_in or has_named_size(node.attrs):
        return False
    stored = sum(array.size for array in arrays if 0 not in array.strides)
    return op.may_be_view or prod(node.outputs[0].shape) <= max(stored, _MAX_GROWN_CONSTANT)
