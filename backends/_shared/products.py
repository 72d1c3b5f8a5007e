"""What the products in which zero beats infinity and NaN need, in any array library `xp`."""

from typing import Any

# The mark of a finite factor. No sum of its squares comes near it, and float32 holds those too.
_FINITE = 2.0**-50


def finite_part(xp: Any, x: Any) -> Any:
    """Return `x` with 0 for each infinity and NaN."""
    return xp.where(xp.isfinite(x), x, 0)


def marks(xp: Any, x: Any, sign: Any) -> Any:
    """Mark the elements of one sign, for `is_unbounded`. NaN and complex numbers have both."""
    counts = x != 0 if x.dtype.kind == "c" else ~(x * sign <= 0)
    ones = counts.astype(x.dtype)
    return xp.where(xp.isfinite(x), ones * _FINITE, ones)


def is_unbounded(product_of_marks: Any) -> Any:
    """Tell which sums have a term of two marked factors that are not both finite."""
    return product_of_marks.real > _FINITE / 2


def live_terms(xp: Any, a: Any, b: Any) -> Any:
    """Tell for each term of `a @ b` whether an infinity or NaN may meet a factor other than 0.

    Where whole rows of a batch are masked out, none does.
    """
    left, right = (
        [mask.any((*range(x.ndim - 2), other)) for mask in (~xp.isfinite(x), x != 0)]
        for x, other in ((a, -2), (b, -1))
    )
    return (left[0] & right[1]) | (left[1] & right[0])
