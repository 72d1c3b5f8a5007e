"""The devices that JAX finds in this process, by our names for them."""

from contextlib import suppress
from functools import cache
from typing import Any, TypeAlias

import jax

import unified as un

from .._shared.types import Array
from .memory import reraise

Place: TypeAlias = un.Device | None  # None is the first device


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
    """Return our names for the devices, in JAX's order."""
    return tuple(local_devices())


def default_place() -> Place:
    """Return the device that `jax_default_device` names just now, on this thread."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return None if chosen is None else _place_for(chosen)


@cache
def _place_for(chosen: Any) -> Place:
    """`chosen` is a device of JAX, or the name of a platform."""
    device = jax.local_devices(backend=chosen)[0] if isinstance(chosen, str) else chosen
    others = list(local_devices().items())[1:]
    return next((name for name, own in others if own == device), None)


def device_at(place: Place) -> Any:
    """Return JAX's object for a device."""
    return local_devices()[place or device_names()[0]]


def is_cpu(place: Place) -> bool:
    """Tell whether a device is a CPU."""
    return (place or device_names()[0]).kind == "cpu"


@cache
def sharding_for(place: Place) -> jax.sharding.Sharding:
    """Return JAX's description of a device."""
    sharding: jax.sharding.Sharding = jax.sharding.make_single_device_sharding(device_at(place))
    return sharding


def place_of(array: jax.Array) -> Place:
    """Return where an array on one local device is."""
    return _place_for(*array.devices())


def on_device(array: Array | jax.Array, place: Place = None, *, copy: bool = False) -> jax.Array:
    """Return a JAX array for one that nobody will change. Without `copy` it may share memory."""
    try:
        with jax.core.eval_context(), jax.enable_x64(True):  # all that it needs of `undisturbed`
            result: jax.Array = jax.device_put(
                array, sharding_for(place), may_alias=False if copy else None
            )
    except jax.errors.JaxRuntimeError as error:
        reraise(error)
    return result
