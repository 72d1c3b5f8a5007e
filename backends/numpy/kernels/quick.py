"""NumPy's ufuncs, in a fifth of the time on small arrays. Kernels of several steps use these."""

from typing import Any

import numpy as np

from unified.extend import quick_ufunc

from ..._shared.types import Array

MAX_TINY = 256  # elements on which a call costs more than its loop

absolute = quick_ufunc(np.absolute)
add = quick_ufunc(np.add)
divide = quick_ufunc(np.divide)
exp = quick_ufunc(np.exp)
floor = quick_ufunc(np.floor)
isfinite = quick_ufunc(np.isfinite)
log1p = quick_ufunc(np.log1p)
maximum = quick_ufunc(np.maximum)
minimum = quick_ufunc(np.minimum)
multiply = quick_ufunc(np.multiply)
negative = quick_ufunc(np.negative)
sqrt = quick_ufunc(np.sqrt)
subtract = quick_ufunc(np.subtract)


def clip(x: Array, low: float, high: float) -> Any:
    """Like `x.clip`, which has the quicker loop but is slow to reach it."""
    return minimum(maximum(x, low), high) if x.size <= MAX_TINY else x.clip(low, high)


def is_finite(x: Array) -> bool:
    """Tell whether all elements are finite, in a third of the time of `all`."""
    return bool(np.count_nonzero(isfinite(x)) == x.size)
