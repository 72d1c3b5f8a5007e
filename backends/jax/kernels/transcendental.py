"""Elementwise functions of floats."""

import math
from fractions import Fraction

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .complex_edges import sided, tabled
from .wrappers import Kernel, broadcasting, in_float32, is_float, opaque


def log1p(x: Array) -> Array:
    # XLA's float64 is off by up to 120 units in the last place near -0.4.
    return (
        jnp.where(x < -0.3, jnp.log(1 + x), jnp.log1p(x)) if x.dtype == np.float64 else jnp.log1p(x)
    )


def log2(x: Array) -> Array:
    return _exact_at_powers(x, 2, jnp.log2(opaque(x)))


def log10(x: Array) -> Array:
    return _exact_at_powers(x, 10, jnp.log10(opaque(x)))


def _exact_at_powers(x: Array, base: int, logarithm: Array) -> Array:
    """XLA divides a natural logarithm, so that log2(8) and log10(1000) fall just short of 3."""
    if not is_float(x):
        return logarithm
    top = int(math.log(np.finfo(x.dtype).max, base) - 1e-3)
    powers = np.array([float(Fraction(base) ** n) for n in range(-top, top + 1)], x.dtype)
    whole = jnp.rint(logarithm)
    power = jnp.asarray(powers).at[(whole + top).astype(np.int32)].get(mode="clip")
    return jnp.where((power == x) & (x > 0), whole, logarithm)


def atanh(x: Array) -> Array:
    if x.dtype != np.float64:
        return jnp.atanh(x)
    return (log1p(x) - log1p(-x)) / 2  # XLA's own rests on its log1p


def _swapped(z: Array) -> Array:
    """Swapping the parts turns an odd circular function into its hyperbolic twin."""
    return lax.complex(z.imag, z.real)


def _half_exponentials(x: Array) -> tuple[Array, Array]:
    """Return exp(|x|) / 2 and exp(-|x|) / 2. XLA adds log(1/2) to x, which loses digits."""
    root = opaque(jnp.exp(jnp.abs(x) / 2))  # exp(x) overflows before its half does
    return opaque(root / 2) * root, 0.5 / root / root


def sinh(x: Array) -> Array:
    if not is_float(x):
        return _swapped(jnp.sin(_swapped(x)))
    large, small = _half_exponentials(x)
    return jnp.where(jnp.abs(x) < 1, jnp.sinh(x), jnp.copysign(large - small, x))


def cosh(x: Array) -> Array:
    if not is_float(x):
        return jnp.cos(lax.complex(-x.imag, x.real))
    return jnp.add(*_half_exponentials(x))


def asinh(x: Array) -> Array:
    return jnp.asinh(x) if is_float(x) else _swapped(sided(jnp.asin)(_swapped(x)))


def tanh_slope(x: Array) -> Array:
    # With no division, XLA fuses it into the product that follows; tanh(x) is the forward pass's.
    return jnp.exp(-2 * jnp.abs(x)) * jnp.square(1 + jnp.abs(jnp.tanh(x)))


_UNARY: dict[str, Kernel] = {
    "exp": lambda x: opaque(jnp.exp(x)),  # not exp(a) * exp(b) = exp(a + b)
    "log": lambda x: jnp.log(opaque(x)),  # not log(exp(x)) = x, nor log(x**y) = y * log(x)
    "log1p": log1p,
    "sqrt": sided(lambda x: jnp.sqrt(opaque(x))),  # not sqrt(x * x) = abs(x)
    "sin": jnp.sin,
    "cos": jnp.cos,
    "tanh": jnp.tanh,
    "expm1": in_float32(jnp.expm1),
    "log2": in_float32(log2),
    "log10": in_float32(log10),
    "tan": in_float32(jnp.tan),
    "asin": in_float32(sided(jnp.asin)),
    "acos": in_float32(sided(jnp.acos)),
    "atan": in_float32(jnp.atan),
    "sinh": in_float32(sinh),
    "cosh": in_float32(cosh),
    "asinh": in_float32(asinh),
    "acosh": in_float32(sided(jnp.acosh)),
    "atanh": in_float32(atanh),
}

KERNELS: dict[str, Kernel] = {
    **{name: tabled(kernel, getattr(np, name)) for name, kernel in _UNARY.items()},
    "expm1": tabled(_UNARY["expm1"], lambda z: np.exp(z) - 1),  # NumPy's own is not the standard's
    "atan2": broadcasting(in_float32(lax.atan2)),
    # Compositions
    "tanh_slope": in_float32(tanh_slope),
}
