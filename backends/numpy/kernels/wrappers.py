"""What the kernels of several families need."""

from typing import Any

import numpy as np

from ..._shared.kernels import is_half
from ..._shared.types import Array
from ..._shared.types import Kernel as Kernel

Ints = tuple[int, ...]


def in_float32(kernel: Kernel) -> Kernel:
    """Compute half precision in float32, and round once."""

    def widened(x: Array, *others: Array, **attrs: Any) -> Any:
        if x.itemsize != 2 or not is_half(x.dtype):
            return kernel(x, *others, **attrs)
        inputs = [y.astype(np.float32) if y.dtype == x.dtype else y for y in (x, *others)]
        return kernel(*inputs, **attrs).astype(x.dtype)

    return widened
