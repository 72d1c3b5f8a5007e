"""What a program needs to know of its ops, and the few that only it has."""

import inspect
from functools import cache
from typing import Any

import numpy as np

from unified.extend import Composition, get_definition

from ..._shared.types import Array, Shape
from ..kernels import KERNELS

# A group of elementwise nodes, and `x[window] += values`.
FUSED = "fused"
ADD_SLICE = "add_slice"
# A gather, a scatter and a scatter_add whose indices select a block.
READ_PART, WRITE_PART, ADD_PART = "read_part", "write_part", "add_part"

_OWN_UPDATES = (ADD_SLICE, WRITE_PART, ADD_PART)
_OWN = (FUSED, READ_PART, *_OWN_UPDATES)


def add_slice(
    x: Array, values: Array, *, start: Shape, stop: Shape, step: Shape, out: Array | None = None
) -> Array:
    """The kernel of `ADD_SLICE`."""
    result = x if out is x else x.copy()
    window: Any = (*map(slice, start, stop, step), ...)
    result[window] += values
    return result


def has_kernel(op: str) -> bool:
    """Tell whether the NumPy backend has a kernel of its own for `op`."""
    return op in KERNELS


def returns_new_array(op: str) -> bool:
    """Tell whether the result of `op` shares memory with nothing, unless it is given `out`."""
    return op in _OWN or (has_kernel(op) and not get_definition(op).may_be_view)


@cache
def takes_out(op: str) -> bool:
    """Tell whether the kernel of `op` can be given the buffer of an input, to write over."""
    if not has_kernel(op):
        return op in _OWN_UPDATES
    kernel = KERNELS[op]
    if isinstance(kernel, np.ufunc):
        return kernel.signature is None  # matmul would copy an input that it is to overwrite
    return inspect.isfunction(kernel) and "out" in inspect.signature(kernel).parameters


def is_update(op: str) -> bool:
    """Tell whether `op` returns its first input with a part changed."""
    return op in _OWN_UPDATES or (has_kernel(op) and get_definition(op).updates_first)


def is_elementwise(op: str) -> bool:
    """Tell whether `op` has a kernel that works on each element alone."""
    return has_kernel(op) and get_definition(op).is_elementwise


def is_expanded(op: str) -> bool:
    """Tell whether `op` is a composition without a kernel, whose body runs op by op."""
    is_run_whole = has_kernel(op) or op == "constant" or op in _OWN
    return not is_run_whole and isinstance(get_definition(op), Composition)
