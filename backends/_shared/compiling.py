"""What the compilers of several backends need."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from unified.extend import Node, annotation

from .types import Shaped


def is_backward(node: Node) -> bool:
    """Tell whether a node is part of a backward pass, where the sign of a zero has no meaning."""
    return annotation("gradient_of", node.annotations) is not None


def limits_in_dtype(x: Shaped, attrs: Mapping[str, Any]) -> tuple[int, int]:
    """Return the least and the greatest value of the dtype of `x` that pass a `check_range`."""
    info = np.iinfo(x.dtype)
    return max(attrs["low"], info.min), min(attrs["high"] - 1, info.max)


def allowed_threads() -> int:
    """Return the number of cores that the process may run on, or `OMP_NUM_THREADS` if less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # A list has a number for each level of nesting, the outermost first.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(min(cores or 1, int(asked)), 1) if asked.isdecimal() else cores or 1
