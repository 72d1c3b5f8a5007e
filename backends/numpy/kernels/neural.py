"""The ops of neural networks."""

import numpy as np

from unified._interface.dtypes import Array

from .wrappers import Kernel


def relu(x: Array, out: Array | None = None) -> Array:
    result: Array = np.maximum(x, 0, out=out)
    return result


KERNELS: dict[str, Kernel] = {"relu": relu}
