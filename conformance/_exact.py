"""Accepting an answer that is more exact than NumPy's, which may overflow or cancel on the way.

The true answer is taken to be the reference's for the same values in a wider dtype.
"""

from collections.abc import Callable, Sequence

import numpy as np

import unified as un
from unified._interface.dtypes import Array, DType

from . import _tolerances as tolerances
from ._dtypes import is_inexact, widest
from ._tolerances import Rounding

Reference = Callable[[Sequence[Array]], Array]


def exact_result(
    rounding: Rounding, inputs: Sequence[Array], reference: Reference, dtype: DType
) -> Array | None:
    """Return the result in more bits than `dtype` has, or None if the reference cannot give it."""
    epsilon = tolerances.epsilon(dtype)
    if rounding is Rounding.NONE or not epsilon:
        return None
    has_64_bits = epsilon == tolerances.epsilon(un.float64)
    try:
        with tolerances.silence():
            wide = reference([_wider(x, has_64_bits) for x in inputs])
            return wide if np.finfo(wide.dtype).eps < epsilon else None
    except Exception:  # many references take no long doubles
        return None


def or_more_exact(
    expected: Array,
    actual: Array,
    rounding: Rounding,
    inputs: Sequence[Array],
    reference: Reference,
) -> Array:
    """Return `expected`, with the elements of `actual` that are more exact in their places."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return expected
    exact = exact_result(rounding, inputs, reference, expected.dtype)
    if exact is None or exact.shape != expected.shape:
        return expected
    with tolerances.silence():
        error, theirs = (np.abs(widest(x) - exact) for x in (actual, expected))
        rounded = exact.astype(expected.dtype)
        allowed = tolerances.for_op(rounding, rounded, inputs, reference)
    # Anything is nearer than an infinity. Where NumPy is that far off, or off by more than the op
    # may be, the op's usual tolerance holds around the exact result.
    is_nearer = np.isfinite(theirs) & (error < theirs)
    allowed = np.where(np.isfinite(allowed), allowed, 0)
    is_off = tolerances.is_outside(expected, rounded, allowed + tolerances.in_epsilons(1, rounded))
    is_right = is_off & ~tolerances.is_outside(actual, rounded, allowed)
    return np.where(is_nearer | is_right, actual, expected)


def _wider(x: Array, has_64_bits: bool) -> Array:
    if not is_inexact(x):
        return x
    if has_64_bits:
        return x.astype(np.clongdouble if x.dtype.kind == "c" else np.longdouble)
    return widest(x)
