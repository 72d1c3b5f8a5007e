"""The devices that JAX finds in this process, by our names for them."""

from contextlib import suppress
from functools import cache
from typing import Any, TypeAlias

import jax

import unified as un

from .._shared.types import Array

Place: TypeAlias = un.Device | None  # None is the default device


@cache
def local_devices() -> dict[un.Device, Any]:
    """Return the devices of JAX's default platform, and then the CPUs.

    Asking starts JAX, after which it can join no other process. So it waits for the first tensor.
    """
    found = list(jax.local_devices())
    if found[0].platform != "cpu":
        with suppress(RuntimeError):  # the user may have switched that platform off
            found += jax.local_devices(backend="cpu")
    counts: dict[str, int] = {}
    devices = {}
    for device in found:  # JAX's own numbers run on through all processes
        counts[device.platform] = counts.get(device.platform, -1) + 1
        devices[un.Device(device.platform, counts[device.platform])] = device
    return devices


@cache
def device_names() -> tuple[un.Device, ...]:
    """Return our names for the devices, the default one first."""
    return tuple(local_devices())


@cache
def sharding_for(place: Place) -> jax.sharding.Sharding:
    """Return JAX's description of a device."""
    return jax.sharding.SingleDeviceSharding(local_devices()[place or device_names()[0]])


def place_of(array: jax.Array) -> Place:
    """Return where an array on one local device is."""
    (device,) = array.devices()
    name = next(name for name, own in local_devices().items() if own == device)
    return None if name == device_names()[0] else name


def on_device(array: Array | jax.Array, place: Place = None) -> jax.Array:
    """Return a JAX array for one that nobody will change; it may share the memory."""
    with jax.enable_x64(True):
        result: jax.Array = jax.device_put(array, sharding_for(place))
    return result
