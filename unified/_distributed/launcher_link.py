"""What `unified launch` tells a rank, through its environment, and what the rank reports back."""

import os
from contextlib import suppress
from enum import StrEnum

COORDINATOR = "UNIFIED_COORDINATOR"
NUM_PROCESSES = "UNIFIED_NUM_PROCESSES"
PROCESS_ID = "UNIFIED_PROCESS_ID"
TIMEOUT = "UNIFIED_TIMEOUT"
REPORTS = "UNIFIED_REPORTS"

DEFAULT_TIMEOUT = 60


class Event(StrEnum):
    """The first word of a report, which is one line."""

    TIMEOUT = "timeout"  # followed by the seconds
    ENTERED = "entered"  # the rank has entered a collective
    RETURNED = "returned"
    LOST = "lost"  # it has lost a peer, so if it fails now, it is not the cause
    CRASHED = "crashed"  # with an exception; rank 0 then still waits for the others
    LEFT = "left"  # it has left the group


def pipe_name(descriptor: int) -> str:
    """Name a pipe, such that a child process that has another file by that number can tell."""
    return f"{descriptor}:{os.fstat(descriptor).st_ino}"


def report(event: Event, detail: object = "") -> None:
    """Tell the launcher, if there is one."""
    name = os.environ.get(REPORTS)
    if name:
        with suppress(OSError, ValueError):
            descriptor = int(name.partition(":")[0])
            if pipe_name(descriptor) == name:
                os.write(descriptor, f"{event} {detail}\n".encode())
