"""What a backend needs to run one program across processes."""

from contextlib import AbstractContextManager, nullcontext

from unified._distributed.group import current_group, has_left


def rendezvous(
    op: str, details: str, checksum: bytes | None = None
) -> AbstractContextManager[bool]:
    """Return a block that starts once every rank has reached it, for a backend's own collectives.

    Ranks that differ in `op` or `details`, or a rank that is lost, raise `BackendError`. The block
    gives whether the ranks agree on `checksum`, which has 16 bytes.
    """
    group = current_group()
    if group is None:
        return nullcontext(True)
    return group.meeting(op, details) if checksum is None else group.meeting(op, details, checksum)


def has_left_group() -> bool:
    """Tell whether this process was in a group and has shut down, so that no collective can run."""
    return has_left()
