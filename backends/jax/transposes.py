"""Matrix products whose left operand is transposed, as that of every weight's gradient is.

On a CPU, XLA's quick library reads the left operand only by rows. XLA would fold the transpose into
the product and use a slower library, which takes three times as long in float64. A copy is cheaper.
"""

from math import prod

from jax import Array

import unified as un
from unified.extend import Node

from .._shared.indices import Maker
from .compiling import is_for_cpu
from .kernels import KERNELS
from .kernels.wrappers import opaque

_MIN_MULTIPLICATIONS = 1 << 15
_MAX_CACHED = 1 << 16  # elements. Transposing more than this takes much longer for each
_MIN_USES_PER_COPY = 32  # with which a float64 product pays for that, too


def gains_by_a_copy(maker: Maker, node: Node) -> bool:
    """Tell whether a node is a product with a transposed left operand that had better be copied."""
    if node.op not in ("matmul", "matmul_no_nan") or not is_for_cpu.get():
        return False
    (a, b), source = node.inputs, maker(node.inputs[0])
    if (
        source is None
        or source.op != "permute_dims"
        or source.attrs["axes"][-2] != len(a.shape) - 1
    ):
        return False
    result = node.outputs[0]
    work = prod(result.shape) * a.shape[-1]
    if work < _MIN_MULTIPLICATIONS or min(*result.shape[-2:], a.shape[-1]) == 1:
        return False
    copied = min(prod(a.shape), prod(b.shape) + prod(result.shape))
    if a.dtype == un.float64:
        return copied <= _MAX_CACHED or work >= _MIN_USES_PER_COPY * copied
    return a.dtype == un.float32 and copied <= _MAX_CACHED


def product_by_rows(node: Node, a: Array, b: Array) -> Array:
    """Emit `a @ b` with a copy of `a`, or `(b.mT @ a.mT).mT` if that copies fewer elements."""
    multiply = KERNELS[node.op]
    if a.size <= b.size + prod(node.outputs[0].shape):
        product: Array = multiply(opaque(a), b)
        return product
    return opaque(multiply(opaque(b.mT), a.mT)).mT
