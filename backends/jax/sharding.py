"""Running one executable on the devices of all processes. Its inputs and outputs are whole."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import unified as un

from .devices import on_device

_AXIS = "data"


@cache
def replicated() -> NamedSharding:
    """Return the sharding with a whole copy on each device."""
    return NamedSharding(Mesh(np.array(jax.devices()), (_AXIS,)), PartitionSpec())


def shard(x: jax.Array, *, axis: int) -> jax.Array:
    """Give each device a part of an axis. XLA then splits the work that follows."""
    parts = NamedSharding(replicated().mesh, PartitionSpec(*[None] * axis, _AXIS))
    result: jax.Array = jax.lax.with_sharding_constraint(x, parts) if x.size else x
    return result


def on_all_devices(
    compiled: Callable[..., Sequence[jax.Array]], place: un.Device | None
) -> Callable[..., Any]:
    """Return a function that takes and gives arrays on one device, and runs `compiled` on all."""

    def run(*arrays: jax.Array) -> list[jax.Array]:
        outputs = compiled(*map(_everywhere, arrays))
        return [on_device(x.addressable_data(0), place) for x in outputs]

    return run


def _everywhere(array: jax.Array) -> jax.Array:
    with jax.enable_x64(True):
        copies = [jax.device_put(array, device) for device in jax.local_devices()]
        return jax.make_array_from_single_device_arrays(array.shape, replicated(), copies)
