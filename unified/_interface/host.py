"""The backend that lends its kernels on NumPy arrays to the core and to other backends."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from unified._interface.context import Context
from unified._interface.dtypes import Array
from unified._interface.plugins import get_backend

if TYPE_CHECKING:
    from unified._interface.graph import Graph

# Called as kernel(*arrays, **attrs). It returns an array or a NumPy scalar, or a tuple of those.
Kernel: TypeAlias = Callable[..., Any]


class HostContext(Context):
    """A backend that can run any op, and any graph, on NumPy arrays."""

    kernels: Mapping[str, Kernel]  # of the primitives that compute, and of some compositions

    @abstractmethod
    def kernel_for(self, op: str, backend: str) -> Kernel:
        """Return the function that runs `op`; a custom op may have one for `backend`."""

    @abstractmethod
    def program(self, graph: Graph, backend: str) -> Callable[..., tuple[Array, ...]]:
        """Return `graph` as a function on NumPy arrays, with the custom kernels of `backend`.

        Its shapes may hold named sizes, but its attributes may not.
        """


def host_backend() -> HostContext:
    """Return the NumPy backend."""
    host = get_backend("numpy")
    assert isinstance(host, HostContext)
    return host
