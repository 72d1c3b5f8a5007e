"""Every tolerance of the conformance tools, and the comparison that applies them."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from functools import reduce
from math import sqrt
from typing import Any

import numpy as np

from unified._interface.dtypes import DIFFERENTIABLE, Array, float_info, is_half, real_dtype
from unified._interface.shapes import broadcasts_to
from unified._interface.spec import describe

from ._dtypes import is_inexact, widest


class Rounding(Enum):
    """How much two correct kernels of an op may differ. "Of x" means in epsilons relative to x."""

    NONE = auto()  # it moves, picks or compares values: not at all
    CORRECT = auto()  # IEEE 754 fixes the result: not at all, unless a compiler fuses ops
    FUNCTION = auto()  # FUNCTION_EPSILONS of the result
    FORMULA = auto()  # a few functions in a row: four times that
    SUM = auto()  # FUNCTION_EPSILONS and half one per term, of the sum of the terms' magnitudes
    PRODUCT = auto()  # as for a sum, of the result; anything if a partial product may overflow
    RATIO_OF_SUMS = auto()  # as for a sum, of the result
    LOG_OF_SUM = auto()  # as for a sum, of the result plus one
    NORMWISE = auto()  # FUNCTION_EPSILONS, times twice the root of the length, of the largest
    UNKNOWN = auto()  # a custom op: UNKNOWN_EPSILONS of the largest element


# A complex number is measured by its magnitude, and has no CORRECT rounding.
FUNCTION_EPSILONS = {
    "bfloat16": 1, "float16": 1, "float32": 4, "float64": 4, "complex64": 8, "complex128": 8
}  # fmt: skip
UNKNOWN_EPSILONS = 256

# FORMULA: a gradient against its formula, relative to each element. REFERENCE_DIFFERENCES: by
# order, against finite differences of the float64 reference, relative to the largest element or 1.
# In float32, the tolerance is at least GRADIENT_EPSILONS.
FORMULA = 1e-12
REFERENCE_DIFFERENCES = {1: 1e-9, 2: 1e-7}
GRADIENT_EPSILONS = 32
# In half precision, against the gradient in 64 bits, relative to the largest element.
HALF_GRADIENT_EPSILONS = 4
# Differences of a solver's result magnify its error, but never excuse more than this.
NOISY_DIFFERENCES = 1e-3

# For a user's function. Two runs this close, in epsilons of each element, agree without more ado.
PROGRAM_EPSILONS = {
    "bfloat16": 1, "float16": 1, "float32": 16, "float64": 64, "complex64": 16, "complex128": 64
}  # fmt: skip
# Otherwise, if no op is at fault, every rounded value is disturbed by NOISE_EPSILONS. The runs may
# differ by NOISE_MARGIN times the change that this makes.
NOISE_EPSILONS = 8
NOISE_MARGIN = 4
# Or, if they agree in float64, by this share of the largest element.
TIPPED = 0.1
# A gradient against finite differences, relative to the directional derivative.
FINITE_DIFFERENCES = 1e-6
# In `check_function`, relative to the largest slope of a lane: at first order, and beyond.
FUNCTION_GRADIENT = (1e-8, 1e-7)


def epsilon(dtype: np.dtype[Any]) -> float:
    """Return the gap above 1 in a float dtype, and 0 for the others."""
    return float(float_info(dtype).eps) if dtype in DIFFERENTIABLE else 0.0


def largest(x: Array) -> float:
    """Return the largest finite magnitude in `x`, or 0."""
    return float(_magnitudes(widest(x)).max(initial=0))


def in_epsilons(count: float, expected: Array) -> Array:
    """Return a tolerance for each element. Below the least normal number, all values pass."""
    if not is_inexact(expected):
        return np.zeros(())
    size, tiny = _magnitudes(widest(expected)), float(float_info(expected.dtype).tiny)
    return np.asarray(count * epsilon(expected.dtype) * size + tiny)


def down_to_subnormals(tolerance: Array, expected: Array) -> Array:
    """Return a tolerance of `in_epsilons`, with only a few subnormal steps to spare."""
    if not is_inexact(expected) or not tolerance.any():
        return tolerance
    info = float_info(expected.dtype)
    return np.asarray(tolerance - float(info.tiny) + 4 * float(info.smallest_subnormal))


def for_op(
    rounding: Rounding,
    expected: Array,
    inputs: Sequence[Array],
    reference: Callable[[Sequence[Array]], Array],
) -> Array:
    """Return the tolerance for the result of one op, which `reference` computes from inputs."""
    dtype = expected.dtype
    if not is_inexact(expected) or rounding is Rounding.NONE:
        return np.zeros(())
    if rounding is Rounding.UNKNOWN:
        return _of_the_largest(UNKNOWN_EPSILONS, expected)
    count: float = FUNCTION_EPSILONS[dtype.name]
    is_complex = any(x.dtype.kind == "c" for x in inputs)
    factors = {Rounding.CORRECT: is_complex, Rounding.FUNCTION: 1, Rounding.FORMULA: 4}
    if rounding in factors:
        tolerance = in_epsilons(factors[rounding] * count, expected)
        return np.where(_is_unspecified(expected, inputs), np.inf, tolerance)

    in_float32 = epsilon(np.dtype(np.float32)) / epsilon(dtype) if is_half(dtype) else 1
    if rounding is Rounding.NORMWISE:
        longest = max(max((*x.shape, 1)) for x in (*inputs, expected))
        growth = min(longest, 2 * sqrt(longest))  # many errors add up as a random walk does
        return _of_the_largest(count * max(growth * in_float32, 1), expected)
    terms = max(max(x.size // max(expected.size, 1), *x.shape, 1) for x in inputs)
    count += terms / 2 * in_float32
    if rounding is Rounding.PRODUCT:
        return np.where(_may_overflow(inputs, reference), np.inf, in_epsilons(2 * count, expected))
    with silence():
        if rounding is not Rounding.SUM:
            size = np.abs(expected) + (rounding is Rounding.LOG_OF_SUM)
            return in_epsilons(count, size.astype(real_dtype(dtype)))
        sizes = [_magnitudes(x).astype(x.dtype) if is_inexact(x) else x for x in inputs]
        magnitudes = reference(sizes).astype(dtype)
        # Whether a partial sum overflows depends on the order of the terms, which is free.
        return np.where(np.isfinite(magnitudes), in_epsilons(count, magnitudes), np.inf)


def _of_the_largest(count: float, expected: Array) -> Array:
    with silence():
        return in_epsilons(count, np.full((), largest(expected)).astype(real_dtype(expected.dtype)))


def _magnitudes(x: Array) -> Array:
    """Return the magnitude of each finite element, at most the largest float, and 0 for others."""
    with silence():
        sizes = np.minimum(np.abs(x), float_info(x.dtype).max)
        return np.asarray(np.where(np.isfinite(x), sizes, sizes.dtype.type(0)))


def _is_unspecified(expected: Array, inputs: Sequence[Array]) -> Any:
    """Libraries differ on which ops make a finite number of a complex infinity or NaN."""
    is_odd: list[Any] = [~np.isfinite(x) for x in inputs if x.dtype.kind == "c"]
    is_odd = [x if broadcasts_to(x.shape, expected.shape) else x.any() for x in is_odd]
    return reduce(np.logical_or, is_odd) & np.isfinite(expected) if is_odd else False


def _may_overflow(inputs: Sequence[Array], reference: Callable[[Sequence[Array]], Array]) -> Any:
    """Tell where a product of some of the factors may leave the range of normal numbers."""
    (x,) = inputs
    sizes = _magnitudes(x)
    with silence():
        above, below = (
            np.abs(reference([np.where(part, sizes, sizes.dtype.type(1)).astype(x.dtype)]))
            for part in (sizes > 1, (sizes > 0) & (sizes < 1))
        )
        return ~(above < float_info(above.dtype).max / 2) | (
            below < 2 * float_info(below.dtype).tiny
        )


def for_program(expected: Array, rtol: float | None = None, atol: float | None = None) -> Array:
    """Return the tolerance within which two runs of a function agree, by default or as asked."""
    if not is_inexact(expected):
        return np.zeros(())
    count = (
        PROGRAM_EPSILONS[expected.dtype.name] if rtol is None else rtol / epsilon(expected.dtype)
    )
    return in_epsilons(count, expected) + (atol or 0)


def for_formula(expected: Array) -> Array:
    """Return the tolerance for a gradient against its formula."""
    return in_epsilons(max(FORMULA / epsilon(expected.dtype), GRADIENT_EPSILONS), expected)


def for_scipy(relative: float, expected: Array, is_elementwise: bool) -> Array:
    """Return the tolerance for a function of SciPy, from the one that it has in float64."""
    if not is_inexact(expected):
        return np.zeros(())
    count = relative / epsilon(expected.dtype)
    if epsilon(expected.dtype) > epsilon(np.dtype(np.float64)):
        count = max(count, PROGRAM_EPSILONS[expected.dtype.name])
    return in_epsilons(count, expected) if is_elementwise else _of_the_largest(count, expected)


def for_noisy_differences(noise: float, expected: Array, order: int, dtype: np.dtype[Any]) -> Array:
    """Like `for_differences`, where the reference's own error moves them by the share `noise`."""
    allowed = min(noise, NOISY_DIFFERENCES) * max(largest(np.asarray(expected)), 1)
    return np.asarray(np.maximum(for_differences(expected, order, dtype), allowed))


def for_differences(expected: Any, order: int, dtype: np.dtype[Any]) -> float:
    """Return the tolerance for a derivative in `dtype` against differences of the reference."""
    relative = max(REFERENCE_DIFFERENCES[order], GRADIENT_EPSILONS * epsilon(dtype))
    return relative * max(largest(np.asarray(expected)), 1)


def for_narrow_gradient(expected: Array, all_gradients: Sequence[Array]) -> float:
    """Return the tolerance for one of an op's gradients, against the same in 64 bits."""
    count = HALF_GRADIENT_EPSILONS if is_half(expected.dtype) else GRADIENT_EPSILONS
    return count * epsilon(expected.dtype) * max(map(largest, all_gradients))


@contextmanager
def silence() -> Iterator[None]:
    """Keep NumPy and SciPy from warning about the special values that they are given on purpose."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        yield


def difference(
    actual: Array, expected: Array, tolerance: Any, *, signed_zeros: bool = False
) -> str | None:
    """Describe the worst way in which `actual` is not `expected`, or return None if it is."""
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return f"it is {describe(actual)}, and should be {describe(expected)}"
    excess: Any
    if not np.any(tolerance) and actual.dtype.kind == "c":  # moved, so each part must be the same
        excess = np.maximum(
            *[_excess(part(actual), part(expected), 0) for part in (np.real, np.imag)]
        )
    elif not np.any(tolerance) and not is_inexact(actual):
        excess = (actual != expected).astype(np.float64)
    else:
        excess = _excess(widest(actual), widest(expected), tolerance)
    if signed_zeros and is_inexact(actual) and actual.dtype.kind != "c":
        is_flipped = (actual == 0) & (expected == 0) & (np.signbit(actual) != np.signbit(expected))
        excess = np.maximum(excess, is_flipped * 1e-300)
    excess = np.asarray(excess)
    if not excess.any():
        return None
    worst = np.unravel_index(excess.argmax(), excess.shape)
    values = f"{actual[worst]!s}, and should be {expected[worst]!s}"
    if not actual.ndim:
        return f"it is {values}"
    return (
        f"{np.count_nonzero(excess)} of {excess.size} elements differ; the worst, at "
        f"{[int(index) for index in worst]}, is {values}"
    )


def is_outside(actual: Array, expected: Array, tolerance: Any) -> Array:
    """Tell for each element whether it is further from the expected one than `tolerance`."""
    return _excess(widest(actual), widest(expected), tolerance) > 0


def _excess(actual: Array, expected: Array, tolerance: Any) -> Array:
    """Return the error of each element that is outside its tolerance, and 0 for the others."""
    with np.errstate(all="ignore"):
        same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        if actual.dtype.kind == "c":  # a complex infinity has no one form
            same |= ~np.isfinite(actual) & ~np.isfinite(expected)
        error = np.where(
            np.isfinite(actual) & np.isfinite(expected), abs(actual - expected), np.inf
        )
        return np.where(same | (error <= tolerance), 0, error)
