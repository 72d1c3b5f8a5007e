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


class ProcessLock:
    """Call it for a re-entrant lock. A forked child gets a new one.

    A child has only the thread that forked it, so a lock that another one held would stay shut.
    """

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def __call__(self) -> threading.RLock:
        return self._locks.setdefault(os.getpid(), new_lock())
