"""For kernels that take many passes: cutting arrays into blocks that stay in the cache."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._shared.types import Array

# Even as float64, a temporary is below 128 kB. A larger one may be new pages each time.
BLOCK = 16_000
_BYTES_OF_ROWS = 1 << 18


def by_blocks(compute: Callable[..., Any], dtype: Any, *inputs: Array) -> Any:
    """Return an elementwise function of arrays that broadcast. It gets them with one axis."""
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    modes: Any = [*[["readonly"]] * len(inputs), ["writeonly", "allocate"]]
    dtypes = [*[x.dtype for x in inputs], dtype]
    with np.nditer([*inputs, None], flags, modes, dtypes, buffersize=BLOCK) as pieces:
        for *given, target in pieces:
            target[...] = compute(*given)
        return pieces.operands[-1]


def row_blocks(x: Array) -> list[slice]:
    """Cut the first axis of an array that is not empty."""
    step = max(_BYTES_OF_ROWS * len(x) // x.nbytes, 1)
    return [slice(first, first + step) for first in range(0, len(x), step)]


def by_rows(compute: Callable[..., Any], x: Array, *others: Array) -> Array:
    """Return an array like `x`, of which `compute` fills some rows from those of the inputs."""
    result = np.empty(x.shape, x.dtype)
    if x.nbytes <= _BYTES_OF_ROWS:
        compute(x, *others, result)
        return result
    for rows in row_blocks(x):
        compute(*[y[rows] for y in (x, *others, result)])
    return result
