"""Running one executable on the devices of all processes. Its inputs and outputs are whole."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import unified as un
from unified.extend import has_left_group, rendezvous

from .devices import on_device
from .settings import undisturbed

_AXIS = "data"


def shard(x: jax.Array, *, axis: int) -> jax.Array:
    """Give each device a part of an axis. XLA then splits the work that follows."""
    parts = NamedSharding(replicated().mesh, PartitionSpec(*[None] * axis, _AXIS))
    result: jax.Array = jax.lax.with_sharding_constraint(x, parts) if x.size else x
    return result


def on_all_devices(
    compiled: Callable[..., Sequence[jax.Array]],
    place: un.Device | None,
    graph: un.Graph,
) -> Callable[..., Any]:
    """Return a function that takes and gives arrays on one device, and runs `compiled` on all.

    Its first call checks that the ranks agree on the inputs, and on the `graph` that was compiled.
    """
    return _OnAllDevices(compiled, place, graph)


class _OnAllDevices:
    def __init__(
        self,
        compiled: Callable[..., Sequence[jax.Array]],
        place: un.Device | None,
        graph: un.Graph,
    ) -> None:
        self._compiled, self._place = compiled, place
        self._is_in_group, self._sharding = un.distributed.size() > 1, replicated()
        nodes = graph.all_nodes() if self._is_in_group else ()
        self._program = _checksum([(node.op, *node.attrs.values()) for node in nodes])
        self._is_checked = False

    def __call__(self, *inputs: jax.Array | float) -> list[jax.Array]:
        arrays = [on_device(np.array(x)) if isinstance(x, float) else x for x in inputs]
        return self._run_in_group(arrays) if self._is_in_group else self._run(arrays)

    def _run_in_group(self, arrays: Sequence[jax.Array]) -> list[jax.Array]:
        details = ", ".join(f"{x.dtype}{list(x.shape)}" for x in arrays)
        checksum = (
            None if self._is_checked else _checksum([self._program, *map(np.asarray, arrays)])
        )
        with rendezvous("data_parallel", f"on {details}", checksum) as do_agree:
            if not do_agree:
                raise un.BackendError(
                    "data_parallel: the ranks hold different values, as arguments or in what the "
                    "function closes over. Pass the whole batch and the same weights on every "
                    "rank, or give each rank its own part and combine the results with all_reduce."
                )
            self._is_checked = True
            outputs = self._run(arrays)
            jax.block_until_ready(outputs)  # so that a lost peer shows here, and not at a read
            return outputs

    def _run(self, arrays: Sequence[jax.Array]) -> list[jax.Array]:
        outputs = self._compiled(*[undisturbed(self._everywhere, x) for x in arrays])
        return [on_device(x.addressable_data(0), self._place) for x in outputs]

    def _everywhere(self, array: jax.Array) -> jax.Array:
        copies = [jax.device_put(array, device) for device in self._sharding.addressable_devices]
        return jax.make_array_from_single_device_arrays(array.shape, self._sharding, copies)


def replicated() -> NamedSharding:
    """Return the sharding with a whole copy on each device."""
    if un.distributed.size() > 1:
        return _whole_on(tuple(jax.devices()))
    # After a shutdown, even this process's own devices could not reach each other.
    return _whole_on(tuple(jax.local_devices()[: 1 if has_left_group() else None]))


@cache
def _whole_on(devices: tuple[Any, ...]) -> NamedSharding:
    return NamedSharding(Mesh(np.array(devices), (_AXIS,)), PartitionSpec())


def _checksum(values: Sequence[Any]) -> bytes:
    digest = hashlib.sha256()
    for part in _as_bytes(values):
        digest.update(part)
    return digest.digest()[:16]


def _as_bytes(value: Any) -> Iterator[bytes]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _as_bytes(item)
    elif isinstance(value, np.ndarray):
        yield value.tobytes()
    elif isinstance(value, int | float | complex | str | bytes | np.dtype):  # no addresses
        yield f"{value!r},".encode(errors="replace")
