"""Special functions, which are SciPy's but for `ndtr` of many float32."""

from functools import cache
from importlib import import_module
from math import factorial, pi, sqrt
from typing import Any

import numpy as np

from ..._shared.kernels import reflected_polygamma
from ..._shared.normal_tail import FAR, tail_over_bell
from ..._shared.types import Array
from .blocks import by_blocks
from .wrappers import Kernel

MIN_SIZE_FOR_PASSES = 4096


@cache
def _scipy() -> Any:
    return import_module("scipy.special")  # on first use: it takes longer than all of our import


def _from_scipy(name: str) -> Kernel:
    return lambda x: getattr(_scipy(), name)(x)


def ndtr(x: Array) -> Any:
    is_many = x.dtype == np.float32 and x.size >= MIN_SIZE_FOR_PASSES
    return by_blocks(_single_ndtr, x.dtype, x) if is_many else _scipy().ndtr(x)


def _single_ndtr(x: Array) -> Any:
    """Passes of vector instructions take half the time of SciPy's loop, and round as closely."""
    a = np.abs(x).clip(0, FAR).astype(np.float64)
    tail = np.square(a)
    tail *= -0.5
    np.exp(tail, tail)
    tail *= tail_over_bell(a)
    tail -= x > 0
    return np.abs(tail, tail)


def log_ndtr_slope(x: Array) -> Array:
    slope: Array = sqrt(2 / pi) / _scipy().erfcx(x.astype(np.float64) * -sqrt(0.5))
    return np.where(x < -1e9, -x, slope.astype(x.dtype))  # the same, but the divisor may underflow


def polygamma(x: Array, *, order: int) -> Array:
    def of_positive(y: Array) -> Any:
        if not order:
            return _scipy().digamma(y)
        # The sum of powers has no sign of zero to go by.
        sign = np.copysign(1, y) ** (order + 1)
        return (-1) ** (order + 1) * factorial(order) * sign * _scipy().zeta(order + 1, y)

    wide = x.astype(np.float64, copy=False)
    result: Array = (
        reflected_polygamma(np, of_positive, wide, order) if (x < 0).any() else of_positive(wide)
    )
    return result.astype(x.dtype, copy=False)


KERNELS: dict[str, Kernel] = {
    "erf": _from_scipy("erf"),
    "erfc": _from_scipy("erfc"),
    "erfinv": _from_scipy("erfinv"),
    "log_ndtr": _from_scipy("log_ndtr"),
    "log_ndtr_slope": log_ndtr_slope,
    "gammaln": _from_scipy("gammaln"),
    "digamma": lambda x: polygamma(x, order=0),
    "polygamma": polygamma,
    # Compositions
    "ndtr": ndtr,
}
