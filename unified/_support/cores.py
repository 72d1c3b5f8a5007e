"""How many threads a computation may use."""

import os


def allowed_threads() -> int:
    """Return the number of cores that the process may run on, or `OMP_NUM_THREADS` if less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # A list has a number for each level of nesting, the outermost first.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(min(cores or 1, int(asked)), 1) if asked.isdecimal() else cores or 1
