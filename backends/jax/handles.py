"""JAX's arrays as handles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

import unified as un
from unified.extend import adopt, is_sole_holder, may_consume, next_serial_number

from .._shared.types import Array, Result
from .devices import Place, default_place, device_names, on_device
from .memory import reraise

MIN_DONATED_BYTES = 1 << 22  # below that, the precautions cost more than a new buffer

_new = object.__new__


class JaxHandle(un.TensorHandle):
    """A JAX array."""

    __slots__ = ("shape", "dtype", "context", "native", "place")

    native: jax.Array
    place: Place

    @property
    def device(self) -> un.Device:  # type: ignore[override]
        return self.place or device_names()[0]

    def numpy(self) -> Array:
        try:
            return np.asarray(self.native)
        except jax.errors.JaxRuntimeError as error:
            reraise(error)

    def new_alias(self) -> JaxHandle:
        return new_handle(self.context, self.native, (self.shape, self.dtype), self.place)


class Uncommitted(JaxHandle):
    """Data from the host that names no device. As in JAX, it has no say in where an op runs.

    So a cached scalar does not draw later ops to what was the default device when it was made.
    """

    __slots__ = ()


class HostNumber(Uncommitted):
    """A Python float. Putting it on the device takes ten times as long as passing it to a call."""

    __slots__ = ("value", "is_new", "_array")

    value: Array
    is_new: bool  # until its first call; one that returns is moved to the device
    _array: jax.Array | None

    @property
    def native(self) -> jax.Array:  # type: ignore[override]
        if self._array is None:
            self._array, self.is_new = on_device(self.value), False
        return self._array


def new_handle(
    context: un.Context,
    array: jax.Array,
    result: Result,
    place: Place,
    kind: type[JaxHandle] = JaxHandle,
) -> JaxHandle:
    """Return a handle. Being told the shape and dtype is quicker than asking the array."""
    handle = _new(kind)
    handle.shape, handle.dtype = result
    handle.context = context
    handle.native = array
    handle.place = place
    handle.serial_number = next_serial_number()
    return handle


def host_number(context: un.Context, value: Array) -> HostNumber:
    """Return a handle for a float64 that stays on the host for now."""
    handle = _new(HostNumber)
    handle.shape, handle.dtype, handle.context, handle.place = (), value.dtype, context, None
    handle.value, handle.is_new, handle._array = value, True, None
    handle.serial_number = next_serial_number()
    return handle


def operands(context: un.Context, handles: Sequence[Any]) -> tuple[list[jax.Array], Place]:
    """Return the JAX array of each handle, all on the device where their op runs; and that."""
    arrays, default = [], default_place()
    for handle in handles:
        if handle.context is not context or handle.place is not None:
            break
        arrays.append(handle.native)
    else:
        if default is None:
            return arrays, None
    own: list[Any] = [adopt(context, handle) for handle in handles]
    places = (x.place for x in own if not isinstance(x, Uncommitted))
    place = next((x for x in places if x != default), default)
    return [x.native if x.place == place else on_device(x.native, place) for x in own], place


def is_donatable(handle: un.TensorHandle) -> bool:
    """Tell whether XLA may delete the array of an input, and use its memory for a result."""
    is_array = type(handle) in (JaxHandle, Uncommitted)
    return is_array and may_consume(handle) and is_sole_holder(handle, "native")
