"""The tail of the normal distribution, for float32, on arrays of any backend."""

from typing import Any

# Their quotient is `ndtr(-a) * exp(a**2 / 2)` to a relative 7e-9. From FAR on, the tail is 0.
_ABOVE = (
    0.39894669297400875, 3.937906687306536, 17.75211796026633, 42.447729371125554, 48.39247607300833
)  # fmt: skip
_BELOW = (
    1, 9.871472447004816, 45.48377605217227, 116.46337214558733, 162.11870697147415,
    96.78495214601666,
)  # fmt: skip
FAR = 15


def tail_over_bell(a: Any) -> Any:
    """Return `ndtr(-a) * exp(a**2 / 2)`, as closely as float32 needs it, for an `a` from 0 up."""
    quotient = _polynomial(a, _ABOVE)
    quotient /= _polynomial(a, _BELOW)
    return quotient


def _polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    first, *middle, last = coefficients
    total = x * first
    for coefficient in middle:
        total += coefficient
        total *= x
    total += last
    return total
