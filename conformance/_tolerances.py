"""Every tolerance of the conformance tools, and the comparison that applies them."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any

import numpy as np

from unified._interface.dtypes import Array
from unified._interface.spec import describe


class Rounding(Enum):
    """How much two correct kernels of an op may differ, in units of the dtype's epsilon."""

    NONE = auto()  # it moves, picks or compares values: not at all
    CORRECT = auto()  # IEEE 754 fixes the result: not at all, unless a compiler fuses ops
    FUNCTION = auto()  # FUNCTION_EPSILONS of the result
    FORMULA = auto()  # a few functions in a row: four times that
    SUM = auto()  # FUNCTION_EPSILONS and half one per term, of the sum of the terms' magnitudes
    RATIO_OF_SUMS = auto()  # as for a sum, of the result
    LOG_OF_SUM = auto()  # as for a sum, of the result plus one
    UNKNOWN = auto()  # a custom op: UNKNOWN_EPSILONS of the largest element


FUNCTION_EPSILONS = {"float16": 1, "float32": 4, "float64": 4}
UNKNOWN_EPSILONS = 256

# A gradient against its formula, relative to each element. And by order, against finite differences
# of the float64 reference, relative to the largest element or 1. In float32, at least so many
# epsilons.
FORMULA = 1e-12
REFERENCE_DIFFERENCES = {1: 1e-9, 2: 1e-7}
GRADIENT_EPSILONS = 32

# For a user's function. Two runs this close, in epsilons of each element, agree without more ado.
PROGRAM_EPSILONS = {"float16": 1, "float32": 16, "float64": 64}
# Otherwise, if no op is at fault, they may differ by NOISE_MARGIN times what it changes to disturb
# every rounded value by NOISE_EPSILONS.
NOISE_EPSILONS = 8
NOISE_MARGIN = 4
# Or, if they agree in float64, by this share of the largest element.
TIPPED = 0.1
# A gradient against finite differences, relative to the directional derivative.
FINITE_DIFFERENCES = 1e-6


def epsilon(dtype: np.dtype[Any]) -> float:
    """Return the gap above 1 in a float dtype, and 0 for the others."""
    return float(np.finfo(dtype).eps) if dtype.kind == "f" else 0.0


def largest(x: Array) -> float:
    """Return the largest finite magnitude in `x`, or 0."""
    return float(np.abs(x[np.isfinite(x)].astype(np.float64)).max(initial=0))


def in_epsilons(count: float, expected: Array) -> Array:
    """Return a tolerance for each element. Below the least normal number, all values pass."""
    if expected.dtype.kind != "f":
        return np.zeros(())
    size = np.where(np.isfinite(expected), np.abs(expected.astype(np.float64)), 0)
    return np.asarray(count * epsilon(expected.dtype) * size + float(np.finfo(expected.dtype).tiny))


def down_to_subnormals(tolerance: Array, expected: Array) -> Array:
    """Return a tolerance of `in_epsilons`, with only a few subnormal steps to spare."""
    if expected.dtype.kind != "f" or not tolerance.any():
        return tolerance
    info = np.finfo(expected.dtype)
    return np.asarray(tolerance - float(info.tiny) + 4 * float(info.smallest_subnormal))


def for_op(
    rounding: Rounding,
    expected: Array,
    inputs: Sequence[Array],
    reference: Callable[[Sequence[Array]], Array],
) -> Array:
    """Return the tolerance for the result of one op, which `reference` computes from inputs."""
    dtype = expected.dtype
    if dtype.kind != "f" or rounding is Rounding.NONE:
        return np.zeros(())
    if rounding is Rounding.UNKNOWN:
        return in_epsilons(UNKNOWN_EPSILONS, np.full((), largest(expected), dtype))
    count: float = FUNCTION_EPSILONS[dtype.name]
    factors = {Rounding.CORRECT: 0, Rounding.FUNCTION: 1, Rounding.FORMULA: 4}
    if rounding in factors:
        return in_epsilons(factors[rounding] * count, expected)

    terms = max(max(x.size // max(expected.size, 1), *x.shape, 1) for x in inputs)
    count += terms / 2 * min(1, epsilon(np.dtype(np.float32)) / epsilon(dtype))
    if rounding is not Rounding.SUM:
        return in_epsilons(count, np.abs(expected) + (rounding is Rounding.LOG_OF_SUM))
    with silence():
        magnitudes = reference([_magnitudes(x) for x in inputs]).astype(dtype)
    # Whether a partial sum overflows depends on the order of the terms, which is free.
    return np.where(np.isinf(magnitudes), np.inf, in_epsilons(count, magnitudes))


def _magnitudes(x: Array) -> Array:
    if x.dtype.kind == "f":
        return np.where(np.isfinite(x), np.abs(x), x.dtype.type(0))
    return x


def for_program(expected: Array, rtol: float | None = None, atol: float | None = None) -> Array:
    """Return the tolerance within which two runs of a function agree, by default or as asked."""
    if expected.dtype.kind != "f":
        return np.zeros(())
    count = (
        PROGRAM_EPSILONS[expected.dtype.name] if rtol is None else rtol / epsilon(expected.dtype)
    )
    return in_epsilons(count, expected) + (atol or 0)


def for_formula(expected: Array) -> Array:
    """Return the tolerance for a gradient against its formula."""
    return in_epsilons(max(FORMULA / epsilon(expected.dtype), GRADIENT_EPSILONS), expected)


def for_differences(expected: Any, order: int, dtype: np.dtype[Any]) -> float:
    """Return the tolerance for a derivative in `dtype` against differences of the reference."""
    relative = max(REFERENCE_DIFFERENCES[order], GRADIENT_EPSILONS * epsilon(dtype))
    return relative * max(largest(np.asarray(expected)), 1)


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
    if actual.dtype.kind != "f" and not np.any(tolerance):
        excess = (actual != expected).astype(np.float64)
    else:
        excess = _excess(actual.astype(np.float64), expected.astype(np.float64), tolerance)
    if signed_zeros and actual.dtype.kind == "f":
        is_flipped = (actual == 0) & (expected == 0) & (np.signbit(actual) != np.signbit(expected))
        excess = np.maximum(excess, is_flipped * 1e-300)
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


def _excess(actual: Array, expected: Array, tolerance: Any) -> Array:
    """Return the error of each element that is outside its tolerance, and 0 for the others."""
    with np.errstate(all="ignore"):
        same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        error = np.where(
            np.isfinite(actual) & np.isfinite(expected), abs(actual - expected), np.inf
        )
        return np.where(same | (error <= tolerance), 0, error)
