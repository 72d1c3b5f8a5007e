"""Reading and writing a part of an array, in the cheapest way that its indices allow."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jax import Array, lax

from unified.extend import Node

from .._shared.indices import Maker, Run, as_block, may_repeat
from .kernels import KERNELS

INDEXED = ("gather", "scatter", "scatter_add")


def emit_indexed(
    maker: Maker,
    node: Node,
    inputs: Sequence[Array],
    values: Mapping[str, Array],
    rounded: Callable[[Array], Array] | None,
) -> Array:
    """Emit a `gather`, a `scatter` or a `scatter_add`, given its inputs and its graph's values.

    If the array that is added to may hold products, the part that is read gets `rounded`.
    """
    runs = as_block(maker, node)
    if runs is None or any(abs(run.step) > 1 for run in runs) or not inputs[0].size:
        known = {} if node.op == "gather" else {"may_repeat": may_repeat(maker, node)}
        result: Array = KERNELS[node.op](*inputs, **known)
        return result
    x, rest = inputs[0], inputs[0].shape[len(runs) :]
    corner = [*[_least(run, values) for run in runs], *[np.int64(0)] * len(rest)]
    shape = (*[run.length for run in runs], *rest)
    backwards = [axis for axis, run in enumerate(runs) if run.step < 0]
    if node.op == "gather":
        block = lax.dynamic_slice(x, corner, shape, allow_negative_indices=False)
        return lax.reshape(lax.rev(block, backwards), node.outputs[0].shape)
    block = lax.rev(lax.reshape(inputs[1], shape), backwards)
    if node.op == "scatter_add":
        old = lax.dynamic_slice(x, corner, shape, allow_negative_indices=False)
        block = lax.add(rounded(old) if rounded else old, block)
    return lax.dynamic_update_slice(x, block, corner, allow_negative_indices=False)


def _least(run: Run, values: Mapping[str, Array]) -> Array | np.int64:
    offset = np.int64(run.offset + min(run.reach, 0))
    if run.base is None:
        return offset
    base = lax.reshape(values[run.base.name], ())
    return lax.add(base, offset) if offset else base
