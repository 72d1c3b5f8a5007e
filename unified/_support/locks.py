"""Locks that a forked child can use."""

from __future__ import annotations

import os
import threading


class ProcessLock:
    """Call it for a re-entrant lock. A forked child gets a new one.

    A child has only the thread that forked it, so a lock that another one held would stay shut.
    """

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def __call__(self) -> threading.RLock:
        return self._locks.setdefault(os.getpid(), threading.RLock())
