"""The functions on NumPy arrays that nodes run as, borrowed from the NumPy backend."""

from collections.abc import Callable
from typing import Any

import unified as un
from unified._interface.definitions import definition_of
from unified._interface.frames import root_frame

Kernel = Callable[..., Any]  # returns an array or a NumPy scalar, or a tuple for several outputs

_numpy: Any = un.get_backend("numpy")


def has_kernel(op: str) -> bool:
    """Tell whether the NumPy backend has a kernel of its own for `op`."""
    return op in _numpy.kernels


def returns_new_array(op: str) -> bool:
    """Tell whether the result of `op` shares memory with nothing, unless it is given `out`."""
    return has_kernel(op) and op not in _numpy.view_kernels


def kernel_for(op: str, backend: str) -> Kernel:
    """Return the function that runs `op`; a custom op may have one for `backend`."""
    kernel: Kernel | None = _numpy.kernels.get(op) or definition_of(op, backend)._host_kernel(
        backend
    )
    if kernel is not None:
        return kernel
    operation = root_frame(_numpy).operation(op)
    return lambda *arrays, **attrs: tuple(
        handle.native for handle in operation.execute(*map(_numpy._take, arrays), **attrs)
    )
