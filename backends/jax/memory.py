"""Running out of memory, with a `MemoryError` and no harm to any variable.

XLA allocates after a call has returned. By the time that fails, it has deleted what was donated,
and variables point at results that will never be there. So a large call looks for room beforehand.
"""

import mmap
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import prod
from typing import Any, NoReturn

import jax

from .._shared.types import Shaped

MIN_CHECKED_BYTES = 1 << 20  # looking takes a few µs, which a smaller call would notice
_MAX_COUNTED_BYTES = 1 << 56

_promised = 0  # bytes of the host, to the calls since the last wait; some may not have begun


def reraise(error: jax.errors.JaxRuntimeError) -> NoReturn:
    """Raise an error of XLA again, as a `MemoryError` if it is one."""
    if "RESOURCE_EXHAUSTED" in str(error) or "Out of memory" in str(error):
        raise MemoryError(f"the jax backend ran out of memory: {error}") from error
    try:
        raise error
    finally:
        del error  # its traceback has this frame, and the cycle would keep every caller's tensors


def refuse_impossible(values: Iterable[Shaped]) -> None:
    """Raise for sizes so large that XLA's count of them could overflow, which ends the process."""
    total = sum(prod(x.shape) * x.dtype.itemsize for x in values)
    if total >= _MAX_COUNTED_BYTES:
        raise MemoryError(
            f"the jax backend cannot hold {total:,} bytes of results. Use smaller tensors."
        )


def bytes_needed(compiled: jax.stages.Compiled) -> int:
    """Return how much an executable allocates on each of its devices, if XLA can tell."""
    sizes: Any = compiled.memory_analysis()
    if sizes is None:
        return 0
    return int(sizes.temp_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes)


def within_memory(device: Any, size: int, fn: Callable[..., Any], /, *args: Any) -> Any:
    """Call `fn`, which allocates `size` bytes on a device, unless those are not to be had.

    With room to spare the call stays asynchronous. Otherwise it runs alone, and is waited for.
    """
    global _promised
    queued = _promised if device.platform == "cpu" else 0  # other devices allocate at the call
    if _has_room(device, queued + 2 * size):
        _promised = queued + size
        return fn(*args)
    _promised = 0
    for array in jax.live_arrays():
        with suppress(RuntimeError):  # one that has failed, or was donated, is not our concern
            array.block_until_ready()
    if not _has_room(device, size):
        raise MemoryError(
            f"the jax backend needs {size:,} bytes for this call, and {device} does not have that "
            "much free. Use smaller tensors, or let go of some."
        )
    try:
        return jax.block_until_ready(fn(*args))
    except jax.errors.JaxRuntimeError as error:
        reraise(error)


def _has_room(device: Any, size: int) -> bool:
    if device.platform != "cpu":
        stats = device.memory_stats() or {}
        return not stats.get("bytes_limit") or stats["bytes_in_use"] + size <= stats["bytes_limit"]
    try:  # the system grants or refuses this as it would XLA, and no page is touched
        mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY).close()
    except (OSError, OverflowError):
        return False
    return True
