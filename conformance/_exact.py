"""Accepting an answer that is more exact than NumPy's, which may overflow or cancel on the way.

The true answer is taken to be the reference's for the same values in a wider dtype.
"""

from collections.abc import Callable, Sequence

import numpy as np

from unified._interface.dtypes import Array, DType

from . import _tolerances as tolerances
from ._dtypes import is_inexact, widest
from ._tolerances import Rounding

Reference = Callable[[Sequence[Array]], Array]


def exact_result(
    rounding: Rounding, inputs: Sequence[Array], reference: Reference, dtype: DType
) -> Array | None:
    """Return the result computed in more bits and rounded to `dtype`, or None if there is none."""
    if rounding is Rounding.NONE or not tolerances.epsilon(dtype):
        return None
    has_64_bits = tolerances.epsilon(dtype) <= np.finfo(np.float64).eps
    try:
        with tolerances.silence():
            wide = reference([_wider(x, has_64_bits) for x in inputs])
            is_wider = np.finfo(wide.dtype).eps < tolerances.epsilon(dtype)
            return np.asarray(wide.astype(dtype)) if is_wider else None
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
        error, theirs = (np.abs(widest(x) - widest(exact)) for x in (actual, expected))
        # Anything is nearer than an infinity, so there the answer must be right but for rounding.
        is_nearer = np.isfinite(theirs) & (error < theirs)
        allowed = tolerances.for_op(rounding, exact, inputs, reference)
        is_right = (actual == exact) | (error <= np.where(np.isfinite(allowed), allowed, 0))
    # Rounded twice, the wide result may itself be one step off.
    is_off = tolerances.is_outside(expected, exact, tolerances.in_epsilons(1, exact))
    return np.where(is_off & (is_nearer | is_right), actual, expected)


def _wider(x: Array, has_64_bits: bool) -> Array:
    if not is_inexact(x):
        return x
    if has_64_bits:
        return x.astype(np.clongdouble if x.dtype.kind == "c" else np.longdouble)
    return widest(x)
