"""The functions on NumPy arrays that nodes run as, borrowed from the NumPy backend."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

import unified as un
from unified._interface.definitions import DEFINITIONS, definition_of
from unified._interface.dtypes import Array
from unified._interface.frames import root_frame
from unified._interface.shapes import Shape

Kernel = Callable[..., Any]  # returns an array or a NumPy scalar, or a tuple for several outputs

_numpy: Any = un.get_backend("numpy")

# Two ops that only a program has: a group of elementwise nodes, and `x[window] += values`.
FUSED = "fused"
ADD_SLICE = "add_slice"


def _add_slice(
    x: Array, values: Array, *, start: Shape, stop: Shape, step: Shape, out: Array | None = None
) -> Array:
    result = x if out is x else x.copy()
    window: Any = (*map(slice, start, stop, step), ...)
    result[window] += values
    return result


def has_kernel(op: str) -> bool:
    """Tell whether the NumPy backend has a kernel of its own for `op`."""
    return op in _numpy._kernels


def returns_new_array(op: str) -> bool:
    """Tell whether the result of `op` shares memory with nothing, unless it is given `out`."""
    return op in (FUSED, ADD_SLICE) or (has_kernel(op) and op not in _numpy._view_kernels)


@cache
def takes_out(op: str) -> bool:
    """Tell whether the kernel of `op` can be given the buffer of an input, to write over."""
    if not has_kernel(op):
        return op == ADD_SLICE
    kernel = _numpy._kernels[op]
    if isinstance(kernel, np.ufunc):
        return kernel.signature is None  # matmul would copy an input that it is to overwrite
    return inspect.isfunction(kernel) and "out" in inspect.signature(kernel).parameters


def is_elementwise(op: str) -> bool:
    """Tell whether `op` has a kernel that works on each element alone."""
    return has_kernel(op) and DEFINITIONS[op]._is_elementwise


def kernel_for(op: str, backend: str) -> Kernel:
    """Return the function that runs `op`; a custom op may have one for `backend`."""
    if op == ADD_SLICE:
        return _add_slice
    kernel: Kernel | None = _numpy._kernels.get(op) or definition_of(op, backend)._host_kernel(
        backend
    )
    if kernel is not None:
        return kernel
    operation = root_frame(_numpy).operation(op)
    return lambda *arrays, **attrs: tuple(
        handle.native for handle in operation.execute(*map(_numpy._take, arrays), **attrs)
    )
