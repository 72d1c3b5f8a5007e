"""The threads that share the blocks of a large elementwise group. NumPy releases the GIL."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from ..._shared.compiling import allowed_threads
from ..._shared.kernels import quiet

_MAX_THREADS = 4  # beyond that they mostly wait for memory, and for the GIL


def share_out(work: Callable[[], None]) -> None:
    """Call `work` here and on idle threads. Each call takes from one queue until that is empty."""
    pool, count = _pool()
    helpers = []
    with suppress(RuntimeError):  # no thread starts while Python exits
        for _ in range(count):
            helpers.append(pool.submit(quiet().run, work))
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()


@cache
def _pool() -> tuple[Any, int]:
    from concurrent.futures import ThreadPoolExecutor

    count = min(allowed_threads(), _MAX_THREADS) - 1
    return ThreadPoolExecutor(max(count, 1), "unified"), count


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
