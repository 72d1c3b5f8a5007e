"""Pressing Ctrl-C at every place where Python would notice it."""

import sys
from contextlib import suppress
from contextvars import copy_context


def after_each_interrupt(work, look):
    """Return `look()` after each run of `work`, which is interrupted one place later each time."""
    for _ in range(12):  # until its caches are warm, and it has its plans
        work()
    seen, places = [], 1
    while places > len(seen):
        places, found = copy_context().run(_interrupted_at, len(seen), work, look)
        seen.append(found)
    return seen


def _interrupted_at(place, work, look):
    count = 0

    def on_event(frame, event, argument):
        nonlocal count
        if event in ("call", "c_return"):  # signal handlers run at these
            count += 1
            if count == place + 1:
                raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        try:
            sys.setprofile(on_event)
            work()
        finally:
            sys.setprofile(None)
    return count + (count > place), look()
