"""Locks that Ctrl-C cannot leave shut, and that a forked child can use."""

from __future__ import annotations

import _thread
import os
import sys
import threading
from contextlib import suppress


class _InterruptibleLock(_thread.RLock):  # type: ignore[misc]
    """Python 3.14 runs signal handlers after an `__enter__` in C, before the block is guarded."""

    __slots__ = ()

    def __enter__(self) -> bool:  # type: ignore[override]
        try:
            return self.acquire()
        except BaseException:
            with suppress(RuntimeError):  # it was still waiting
                self.release()
            raise


def new_lock() -> threading.RLock:
    """Return a re-entrant lock for `with` blocks that Ctrl-C may interrupt."""
    return _InterruptibleLock() if sys.version_info >= (3, 14) else threading.RLock()


def fork_safe_lock() -> threading.RLock:
    """Return a re-entrant lock that a fork waits for. It is for good, so make it once, in a module.

    A child has only the thread that forked it, so a lock that another one held would stay shut.
    """
    lock = new_lock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock
