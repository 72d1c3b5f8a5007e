"""The public functions for joining a group, asking about it, and leaving it."""

from unified._distributed.group import Group, current_group, has_left, set_group
from unified._distributed.launcher_link import DEFAULT_TIMEOUT
from unified._distributed.settings import settings_from
from unified._errors import BackendError, TraceError
from unified._interface.stack import active_stack
from unified._support.source import at


def initialize(
    coordinator: str | None = None,
    num_processes: int | None = None,
    process_id: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> None:
    """Join the group whose rank 0 listens at `coordinator`, a "host:port", before JAX starts.

    What is left out comes from `unified launch`; without that, the process stays alone. A rank
    waits `timeout` seconds for the others, here and in each collective.
    """
    _refuse_in_trace("initialize")
    settings = settings_from(coordinator, num_processes, process_id, timeout)
    if current_group() is not None or has_left():
        raise BackendError("initialize: it has been called already, and a process joins only once.")
    if settings is not None and settings.size > 1:
        group = Group(settings)
        group.join()
        set_group(group)


def shutdown() -> None:
    """Leave the group, as a process also does at its exit. Rank 0 waits for the others to leave."""
    _refuse_in_trace("shutdown")
    group = current_group()
    if group is not None:
        set_group(None)
        group.leave()


def rank() -> int:
    """Return the number of this process, from 0."""
    group = current_group()
    return group.rank if group else 0


def size() -> int:
    """Return the number of processes that joined, living or not."""
    group = current_group()
    return group.size if group else 1


def alive() -> list[int]:
    """Return the living ranks, all of which must call it. A death takes the timeout to show."""
    _refuse_in_trace("alive")
    group = current_group()
    return group.alive() if group else [0]


def _refuse_in_trace(op: str) -> None:
    if active_stack().trace is not None:
        raise TraceError(
            f"{op}: in a compiled function it would run only while tracing. Call it outside.{at()}"
        )
