"""All of the group's calls into JAX. Importing this module imports JAX."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from unified._distributed.settings import MAX_TIMEOUT, Settings
from unified._errors import BackendError
from unified._interface.dtypes import Array

Result = TypeVar("Result")

# What JAX raises for a failed transfer depends on whether the call or the read meets it.
FAILURES = (jax.errors.JaxRuntimeError, ValueError, TimeoutError)

_abandoned: list[threading.Thread] = []


def check_can_start(settings: Settings) -> None:
    """Raise if JAX has started. Nothing is changed."""
    if jax.distributed.is_initialized():
        raise BackendError(
            "initialize: jax.distributed is running already, and a process joins one group only."
        )
    try:  # JAX has no public query. It checks this before it refuses a group of size 0
        _initialize(settings._replace(size=0))
    except ValueError:
        pass
    except RuntimeError:
        raise BackendError(
            "initialize: JAX has started already, and can no longer join other processes. Call "
            "initialize first: before any tensor on the jax backend, and before listing devices."
        ) from None


def start(settings: Settings, seconds: float) -> None:
    """Join the other processes, and connect to them."""
    jax.config.update("jax_enable_recoverability", True)  # or a dead peer aborts this process
    jax.config.update("jax_enable_preemption_service", False)  # which would swallow SIGTERM
    with _transfers_limited_to(settings.timeout):
        _within(seconds, lambda: _initialize(settings))
        _within(settings.timeout, jax.devices)
        gather(np.zeros(1, np.uint8))  # connecting has a timeout of its own, so do it now


def _initialize(settings: Settings) -> None:
    jax.distributed.initialize(
        settings.coordinator,
        settings.size,
        settings.rank,
        cluster_detection_method="deactivate",
        coordinator_bind_address=settings.coordinator,
        initialization_timeout=2 * MAX_TIMEOUT,  # JAX's own kills the process, so ours comes first
        heartbeat_timeout_seconds=_whole_seconds(settings.timeout),
        shutdown_timeout_seconds=_whole_seconds(settings.timeout),
    )


def stop() -> None:
    """Leave the coordinator, or on rank 0, end it."""
    with suppress(jax.errors.JaxRuntimeError):
        jax.distributed.shutdown()
    for thread in _abandoned:  # they fail now. One that did so while Python exits would abort it.
        thread.join(2)


def is_blocked() -> bool:
    """Tell whether a call that took too long is still waiting inside JAX."""
    return any(thread.is_alive() for thread in _abandoned)


def living_ranks(seconds: float) -> list[int]:
    """Wait until every rank has either made this call or stopped its heartbeat."""

    def ask() -> list[int]:
        while True:
            # JAX raises once for each change, in all the living ranks alike.
            with (
                suppress(multihost_utils.ProcessFailureError),
                multihost_utils.live_devices(jax.devices("cpu")) as devices,
            ):
                return sorted({device.process_index for device in devices})

    return _within(seconds, ask)


@contextmanager
def _transfers_limited_to(timeout: float) -> Iterator[None]:
    """Give transfers a timeout. XLA takes it only from `XLA_FLAGS`, as it starts."""
    seconds, before = _whole_seconds(timeout), os.environ.get("XLA_FLAGS")
    theirs = before or ""  # flags, or the name of a file of them
    theirs = Path(theirs).read_text("utf-8") if os.path.isfile(theirs) else theirs
    os.environ["XLA_FLAGS"] = (
        f"--xla_cpu_collective_timeout_seconds={seconds} "
        # This timeout, between the devices of one process, aborts it. So it must be the longer.
        f"--xla_cpu_collective_call_terminate_timeout_seconds={2 * seconds + 40} {theirs}"
    )
    try:
        yield
    finally:
        del os.environ["XLA_FLAGS"]
        if before is not None:
            os.environ["XLA_FLAGS"] = before


def gather(vector: Array) -> Array:
    """Return each rank's vector, as the rows of a matrix."""
    return _run(_as_it_is, [vector])[0]


def add_up(vectors: Sequence[Array]) -> list[Array]:
    """Return the sum of each vector over the ranks."""
    return _run(_sum_of_rows, vectors)


def _as_it_is(rows: jax.Array) -> jax.Array:
    return rows


def _sum_of_rows(rows: jax.Array) -> jax.Array:
    return rows.sum(axis=0, dtype=rows.dtype)


def _run(fn: Callable[..., Any], vectors: Sequence[Array]) -> list[Array]:
    """Apply `fn` to matrices of which each rank holds one row, for results that all hold."""
    by_rows, device = _sharding("ranks"), jax.local_devices(backend="cpu")[0]
    with jax.enable_x64(True), jax.disable_jit(False):
        matrices = [
            jax.make_array_from_single_device_arrays(
                (by_rows.mesh.size, x.size), by_rows, [jax.device_put(x[None], device)]
            )
            for x in vectors
        ]
        compiled = _compiled(fn, tuple([(x.shape, x.dtype) for x in matrices]))
        return [np.asarray(x.addressable_data(0)) for x in compiled(*matrices)]


@lru_cache(256)
def _compiled(fn: Callable[..., Any], layouts: tuple[Any, ...]) -> Any:
    specs = [jax.ShapeDtypeStruct(*layout, sharding=_sharding("ranks")) for layout in layouts]
    on_each = jax.jit(lambda *xs: [fn(x) for x in xs], out_shardings=_sharding())
    return on_each.lower(*specs).compile()


@lru_cache
def _sharding(*axes: str) -> NamedSharding:
    """Return a sharding over the first CPU device of each process, where the data is anyway."""
    firsts = {device.process_index: device for device in reversed(jax.devices("cpu"))}
    mesh = Mesh(np.array([firsts[rank] for rank in sorted(firsts)]), ("ranks",))
    return NamedSharding(mesh, PartitionSpec(*axes))


def _whole_seconds(seconds: float) -> int:
    return math.ceil(seconds)


def _within(seconds: float, call: Callable[[], Result]) -> Result:
    """Run a call with a timeout, where the call has none and Ctrl-C would not interrupt it."""
    results: list[Result] = []
    errors: list[Exception] = []

    def run() -> None:
        try:
            results.append(call())
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=run, name="unified.distributed", daemon=True)
    _abandoned.append(thread)
    thread.start()
    thread.join(max(seconds, 0.1))
    if thread.is_alive():
        raise TimeoutError("no answer in time")
    _abandoned.remove(thread)
    if errors:
        raise errors[0]
    return results[0]
