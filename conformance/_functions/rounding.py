"""How far rounding may move a result that nothing else is known about."""

from collections.abc import Callable, Sequence
from math import sqrt

import numpy as np

from unified._interface.dtypes import Array, DType

from .. import _tolerances as tolerances
from .._dtypes import is_inexact, widest
from .._problem import noise_like
from .domain import Domain
from .plan import Call
from .signature import flat

_DISTURBED_RUNS = 6
_MAX_DISTURBANCE = 0.03  # a few steps of bfloat16
_GROWTH = 16


def usual(x: Array) -> float:
    """Return the median magnitude of the elements that are finite and not zero, or 0."""
    sizes = abs(widest(x))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(sizes)) if sizes.size else 0.0


def largest_by_row(x: Array) -> Array:
    """Return the largest finite magnitude in each row."""
    sizes = abs(flat(widest(x)))
    return np.asarray(np.where(np.isfinite(sizes), sizes, 0).max(1, initial=0))


def allowance(
    rows: Sequence[Array], units: Sequence[float], *dtypes: DType, degree: int = 0
) -> Array:
    """Return for each lane the share of a result that may be rounding.

    Formulas cancel far from the usual inputs, as `sqrt(x * x + 1) - x` and `sin(x) / x - 1` do. So
    the share grows with the distance, and with each `degree` of differentiation past the first.
    """
    eps = max(map(tolerances.epsilon, dtypes))
    ratios = np.stack([largest_by_row(x) / unit for x, unit in zip(rows, units, strict=True)])
    ratios = np.where(ratios > 0, ratios, 1)
    share = min(tolerances.UNKNOWN_EPSILONS * _GROWTH**degree * eps, sqrt(eps))
    return np.asarray(share * np.maximum(ratios, 1 / ratios).max(0))


def spread(
    run: Callable[[Call], Sequence[Array]], call: Call, domains: Sequence[Domain]
) -> list[Array] | None:
    """Return how far each result ranges when the inputs are rounded otherwise, or None if it fails.

    That is large where the function is ill-conditioned or jumps. It is infinite for an element
    that is finite only sometimes.
    """
    rng = np.random.default_rng(0)
    size = min(2 * tolerances.NOISE_EPSILONS * tolerances.epsilon(call.dtype), _MAX_DISTURBANCE)

    def disturbed(x: Array, axes: int, domain: Domain, turn: int) -> Array:
        if not is_inexact(x):
            return x
        # A zero in a matrix is rounded as its neighbours are, by the first step of a solver.
        scale = abs(widest(x)).max(tuple(range(-axes, 0)), keepdims=True, initial=0)
        noise = noise_like(rng, x) if turn > 1 else (-1) ** turn * (1 + 1j * (x.dtype.kind == "c"))
        moved = widest(x) + size * scale * (noise if x.dtype.kind == "c" else np.real(noise))
        moved = np.asarray(moved).astype(x.dtype)
        return np.where(domain.holds(moved), moved, x)

    inputs = list(zip(call.arrays, map(len, call.signature.inputs), domains, strict=True))
    with tolerances.silence():
        try:
            runs = [
                run(call.at([disturbed(*operand, turn) for operand in inputs]))
                for turn in range(_DISTURBED_RUNS)
            ]
        except Exception:  # it is on the edge of what the function takes
            return None
        return [_range(np.stack(list(map(widest, results)))) for results in zip(*runs, strict=True)]


def _range(runs: Array) -> Array:
    is_finite = np.isfinite(runs)
    width = abs(runs[:, None] - runs).max((0, 1))
    return np.where(is_finite.all(0), width, np.where(is_finite.any(0), np.inf, 0))
