"""Special functions, mended where XLA is less accurate than SciPy."""

from collections.abc import Sequence
from functools import cache
from math import factorial, pi, sqrt

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..._shared.kernels import reflected_polygamma
from ..._shared.normal_tail import FAR, tail_over_bell
from .transcendental import log1p
from .wrappers import Kernel, opaque

_ROOT = 1.4616321449683622  # the float nearest to the positive zero of digamma
_DIGAMMA_AT_ROOT = -9.241265521729427e-17
_ERFCX_AT_INFINITY = np.cumprod([1, *np.arange(-0.5, -9, -1)]).tolist()  # in powers of 1 / x**2


def _in_float64(kernel: Kernel) -> Kernel:
    """Compute in float64 and round once, as SciPy does."""
    return lambda x, **attrs: kernel(opaque(x).astype(np.float64), **attrs).astype(x.dtype)


def _series(coefficients: Sequence[float], x: Array) -> Array:
    total = jnp.zeros_like(x)
    for coefficient in reversed(coefficients):
        total = lax.add(lax.mul(total, x), np.float64(coefficient))
    return total


@cache
def _digamma_series(centre: float, value: float, terms: int) -> list[float]:
    """Return Taylor's coefficients. XLA's errors are small beside 1, and so large near a zero."""
    from scipy.special import zeta

    return [value, *[(-1) ** power * float(zeta(power, centre)) for power in range(2, terms + 1)]]


def _erfcx(x: Array) -> Array:
    """Return `exp(x**2) * erfc(x)`. JAX's own is 0 near 26.6, where `erfc` has underflowed."""
    far = _series(_ERFCX_AT_INFINITY, 1 / (x * x)) / x / sqrt(pi)
    return jnp.where(x < 20, jnp.exp(x * x) * lax.erfc(x), far)


def erfinv(y: Array) -> Array:
    # Near 1 XLA loses six digits, which one step of Newton's method brings back.
    size = jnp.abs(y)
    x = lax.erf_inv(size)
    step = (lax.erfc(x) - (1 - size)) * jnp.exp(x * x) * (sqrt(pi) / 2)
    return jnp.copysign(jnp.where((size > 0.5) & (size < 1), x + step, x), y)


def ndtr(x: Array) -> Array:
    wide = opaque(x).astype(np.float64)
    if x.dtype == np.float64:
        return lax.erfc(opaque(wide * -sqrt(0.5))) / 2
    a = jnp.minimum(jnp.abs(wide), FAR)  # XLA's erfc would compute each of its branches
    tail: Array = jnp.exp(-0.5 * a * a) * tail_over_bell(a)
    return jnp.where(wide > 0, 1 - tail, tail).astype(x.dtype)


def log_ndtr(x: Array) -> Array:
    t = opaque(x * sqrt(0.5))
    return jnp.where(x < -1, jnp.log(_erfcx(-t) / 2) - t * t, log1p(-lax.erfc(t) / 2))


def log_ndtr_slope(x: Array) -> Array:
    slope = sqrt(2 / pi) / opaque(_erfcx(opaque(x * -sqrt(0.5))))
    return jnp.where(x < -1e9, -x, slope)  # the same, but the divisor may underflow


def _gammaln_of_positive(whole: Array, offset: Array) -> Array:
    """Take the argument in two parts, whose sum may round."""
    slopes = _digamma_series(2.0, 1 - np.euler_gamma, 26)
    near_two = _series([0, *[slope / power for power, slope in enumerate(slopes, 1)]], offset)
    rise = jnp.ones_like(offset)
    for step in range(2, 8):
        rise *= jnp.where(step < whole, step + offset, 1)
    value = near_two + jnp.where(whole == 1, -log1p(offset), jnp.log(rise))
    return jnp.where((whole >= 1) & (whole <= 8), value, lax.lgamma(whole + offset))


def gammaln(x: Array) -> Array:
    whole = jnp.round(jnp.abs(x))
    offset = opaque(jnp.abs(x) - whole)
    value = _gammaln_of_positive(jnp.where(x < 0, whole + 1, whole), offset)
    reflected = jnp.where(offset == 0, np.inf, -jnp.log(jnp.sin(pi * jnp.abs(offset)) / pi) - value)
    return jnp.where(jnp.isinf(x), x, jnp.where(x < 0, reflected, value))


def _digamma_of_positive(x: Array) -> Array:
    steps = jnp.round(x - _ROOT)
    value = _series(_digamma_series(_ROOT, _DIGAMMA_AT_ROOT, 36), opaque(x - steps) - _ROOT)
    value += jnp.where(steps == 0, 0, steps / jnp.where(steps < 0, x, x - 1))
    return jnp.where(steps <= 1, value, lax.digamma(x))


def polygamma(x: Array, *, order: int) -> Array:
    def of_positive(y: Array) -> Array:
        if not order:
            return _digamma_of_positive(y)
        zeta = lax.zeta(jnp.full_like(y, order + 1), y)
        zeta = jnp.where(y > 1e20, (1 / y) ** order / order, zeta)  # XLA's underflows too soon
        zeta = jnp.where(y == 0, (1 / y) ** (order + 1), zeta)
        return zeta * float((-1) ** (order + 1) * factorial(order))

    result: Array = reflected_polygamma(jnp, of_positive, x, order)
    return result


KERNELS: dict[str, Kernel] = {
    "erf": lax.erf,
    "erfc": _in_float64(lax.erfc),
    "erfinv": _in_float64(erfinv),
    "log_ndtr": _in_float64(log_ndtr),
    "log_ndtr_slope": _in_float64(log_ndtr_slope),
    "gammaln": _in_float64(gammaln),
    "digamma": _in_float64(lambda x: polygamma(x, order=0)),
    "polygamma": _in_float64(polygamma),
    # Compositions
    "ndtr": ndtr,
}
