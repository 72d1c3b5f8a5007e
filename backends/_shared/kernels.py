"""What the kernels of several backends need."""

import contextvars
from collections.abc import Callable
from math import pi
from typing import Any

import numpy as np

from .types import Array, DType

# Added one after another in single precision, more terms than this drift by over 1e-5.
MAX_TERMS_IN_TURN = 512

_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")

# NumPy keeps its error state in a context variable, so `quiet().run(np.log, x)` silences one
# call for a tenth of the cost of `np.errstate`. The copy lets threads do so at the same time.
# The call sees none of our own context variables, so it is for kernels only.
quiet = _QUIET.copy


def is_half(dtype: DType) -> bool:
    """Tell whether a dtype is float16 or bfloat16."""
    return dtype.itemsize == 2 and dtype.kind in "fV"


def is_single(dtype: DType) -> bool:
    """Tell whether a dtype is float32 or complex64."""
    return dtype.char in "fF"


def widest(dtype: DType) -> DType:
    """Return float64, or complex128 for a complex dtype."""
    return np.promote_types(dtype, np.float64)


def scatter_may_drift(dtype: DType, size: int, updates: int, row: int) -> bool:
    """Tell whether `scatter_add` is to add so many rows in double precision, into `size` elements.

    It converts all of those. So few rows into a large array stay as they are, and cost only theirs.
    """
    return updates > MAX_TERMS_IN_TURN and is_single(dtype) and size <= 2 * updates * row


def spans(window: tuple[int, ...], dilation: tuple[int, ...]) -> tuple[int, ...]:
    """Return how far a window reaches along each axis, its gaps included."""
    return tuple([(size - 1) * gap + 1 for size, gap in zip(window, dilation, strict=True)])


def reflected_polygamma(xp: Any, of_positive: Callable[[Any], Any], x: Any, order: int) -> Any:
    """Extend a derivative of digamma to negative numbers, for a kernel in the array library `xp`.

    SciPy and XLA both lose digits there, next to the poles.
    """
    offset = x - xp.round(x)  # exact
    tangent = xp.tan(pi * xp.minimum(abs(offset), 0.5 - abs(offset)))
    cot = xp.copysign(xp.where(abs(offset) < 0.25, 1 / tangent, tangent), offset)

    # Each derivative of the cotangent is a polynomial in it.
    coefficients: Any = np.array([pi, 0])
    for _ in range(order):
        coefficients = np.polymul(np.polyder(coefficients), [-pi, 0, -pi])
    periodic = coefficients[0]
    for coefficient in coefficients[1:]:
        periodic = periodic * cot + coefficient
    if order % 2 == 0:  # it changes sign at a pole
        periodic = xp.where(offset == 0, np.nan, periodic)

    value = of_positive(xp.where(x < 0, 1 - x, x))
    return xp.where(x < 0, (-1) ** order * value - periodic, value)


def owns_memory(array: Array) -> bool:
    """Tell whether an array is no view, and can be written to."""
    return array.flags.owndata and array.flags.writeable
