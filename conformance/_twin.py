"""A faultless stand-in for a backend that lacks some dtypes.

Whether a call needs a missing dtype on the way shows only when it runs. If the twin fails a check
that the reference passes, then no kernel could have passed it with these dtypes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import unified as un
from unified._interface.context import Handles, OperationFrom
from unified._interface.definitions import DEFINITIONS
from unified._interface.dtypes import Array
from unified._interface.guard import own_operation
from unified._interface.stack import root_stack
from unified._interface.wrapper import stack_of
from unified._tensor.composition import Composition

from ._compare import reference_backend
from ._dtypes import ALL


def twin_of(backend: un.Context) -> un.Context | None:
    """Return the twin of a backend, or None if the backend has every dtype."""
    return None if backend.dtypes.issuperset(ALL) else _Twin(stack_of(backend).backend)


def needs_missing_dtype(
    failure_on: Callable[[un.Context], object], twin: un.Context | None
) -> bool:
    """Tell whether a check fails for want of a dtype. `failure_on` gives None where it passes."""
    return bool(twin and failure_on(twin) and not failure_on(reference_backend()))


class _Handle(un.TensorHandle):
    def __init__(self, context: un.Context, array: Array) -> None:
        self.context, self.native = context, array
        self.shape, self.dtype = array.shape, array.dtype

    def numpy(self) -> Array:
        array: Array = self.native
        return array


class _Twin(un.Context):
    """The reference's kernels, for the dtypes of a backend and the compositions that it has."""

    def __init__(self, backend: un.Context) -> None:
        self.name, self.dtypes, self._backend = backend.name, backend.dtypes, backend

    def handle(self, array: Array, device: un.Device | None = None) -> un.TensorHandle:
        return _Handle(self, np.array(array))

    def operation(self, name: str) -> un.Operation:
        is_composition = isinstance(DEFINITIONS.get(name), Composition)
        is_its_own = is_composition and own_operation(self._backend, name) is not None
        if name not in un.primitives() and not is_its_own:
            raise un.UnsupportedOpError(name)
        return OperationFrom(name, partial(self._run, name))

    def _run(self, name: str, inputs: Handles, attrs: dict[str, Any]) -> Handles:
        host = root_stack(reference_backend())
        copies = [host.constant(x.numpy()) for x in inputs]
        outputs = host.call(host.operation(name).execute, *copies, **attrs)
        return tuple(self.handle(x.numpy()) for x in outputs)
