"""For kernels that take many passes: cutting arrays into blocks that stay in the cache."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._shared.types import Array

# Even as float64, a temporary is below 128 kB. A larger one may be new pages each time.
BLOCK = 16_000


def by_blocks(compute: Callable[..., Any], dtype: Any, *inputs: Array) -> Any:
    """Return an elementwise function of arrays that broadcast. It gets them with one axis."""
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    modes: Any = [*[["readonly"]] * len(inputs), ["writeonly", "allocate"]]
    dtypes = [*[x.dtype for x in inputs], dtype]
    with np.nditer([*inputs, None], flags, modes, dtypes, buffersize=BLOCK) as pieces:
        for *given, target in pieces:
            target[...] = compute(*given)
        return pieces.operands[-1]
