"""Giving an accelerator a convolution in half precision, though its op takes only wider floats."""

from collections.abc import Callable, Sequence

import jax
from jax import lax

import unified as un
from unified.extend import Node, get_definition

from .._shared.kernels import is_half
from .._shared.types import DType

_CONVOLUTIONS = ("conv", "conv_transpose", "conv_weight")


def convolutions_of_halves(graph: un.Graph) -> dict[str, DType]:
    """Return the half dtype of each convolution whose operands were all widened from it."""
    found: dict[str, DType] = {}
    if not any(node.op in _CONVOLUTIONS for node in graph.nodes):
        return found
    origins: dict[str, set[DType]] = {}  # the dtypes that a value's elements have come from
    for node in graph.nodes:
        floats = [x for x in node.inputs if x.dtype.kind not in "biu"]
        dtypes = {dtype for x in floats for dtype in origins.get(x.name, [x.dtype])}
        if node.op in _CONVOLUTIONS:
            if len(dtypes) == 1 and is_half(*dtypes):
                (found[node.name],) = dtypes
        elif node.is_constant:
            if not node.attrs["value"].any():  # such as padding
                origins[node.outputs[0].name] = set()
        elif floats and _keeps_values(node):
            origins[node.outputs[0].name] = dtypes
    return found


def _keeps_values(node: Node) -> bool:
    is_copy = node.op == "astype" or get_definition(node.op).only_copies
    return is_copy and node.outputs[0].dtype == un.float32


def narrowed(
    kernel: Callable[..., jax.Array], inputs: Sequence[jax.Array], dtype: DType
) -> jax.Array:
    """Run a kernel that adds up in float32 on halves. A CPU would gain nothing."""
    result: jax.Array = lax.platform_dependent(
        *inputs, cpu=kernel, default=lambda *wide: kernel(*[x.astype(dtype) for x in wide])
    )
    return result
