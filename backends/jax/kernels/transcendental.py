"""Elementwise functions of floats."""

import math
from fractions import Fraction

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .complex_edges import sided, tabled
from .wrappers import Kernel, broadcasting, in_float32, is_float, opaque


def log(x: Array) -> Array:
    plain = jnp.log(opaque(x))  # not log(exp(x)) = x, nor log(x**y) = y * log(x)
    return _with_real_part_of(x, plain) if x.dtype == np.complex128 else plain


def log1p(x: Array) -> Array:
    # XLA's float64 is off by up to 120 units in the last place near -0.4.
    if x.dtype == np.float64:
        return jnp.where(x < -0.3, jnp.log(1 + x), jnp.log1p(x))
    return _with_real_part_of(1 + x, jnp.log1p(x)) if x.dtype == np.complex128 else jnp.log1p(x)


def _with_real_part_of(z: Array, logarithm: Array) -> Array:
    """Mend a complex logarithm where XLA takes its real part from that faulty log1p."""
    square = z.real * z.real + z.imag * z.imag
    real = jnp.where((square > 0.1) & (square < 0.72), jnp.log(square) / 2, logarithm.real)
    return lax.complex(real, logarithm.imag)


def log2(x: Array) -> Array:
    return _logarithm(x, 2)


def log10(x: Array) -> Array:
    return _logarithm(x, 10)


def _logarithm(x: Array, base: int) -> Array:
    """XLA divides a natural logarithm, so that log2(8) and log10(1000) fall just short of 3."""
    natural, factor = log(x), 1 / math.log(base)
    if not is_float(x):
        return lax.complex(natural.real * factor, natural.imag * factor)
    logarithm = natural * factor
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


def tanh(x: Array) -> Array:
    if is_float(x):
        return jnp.tanh(x)
    # Near a pole XLA's denominator cancels. This one is a sum of squares.
    a, b = x.real, x.imag
    size = jnp.square(sinh(a)) + jnp.square(jnp.cos(b))
    near = lax.complex(sinh(a) * cosh(a) / size, jnp.sin(b) * jnp.cos(b) / size)
    return jnp.where(jnp.abs(a) < 1, near, jnp.tanh(x))


def tan(x: Array) -> Array:
    return jnp.tan(x) if is_float(x) else _swapped(tanh(_swapped(x)))


def asinh(x: Array) -> Array:
    return jnp.asinh(x) if is_float(x) else _swapped(sided(jnp.asin)(_swapped(x)))


def tanh_slope(x: Array) -> Array:
    # With no division, XLA fuses it into the product that follows; tanh(x) is the forward pass's.
    return jnp.exp(-2 * jnp.abs(x)) * jnp.square(1 + jnp.abs(jnp.tanh(x)))


_UNARY: dict[str, Kernel] = {
    "exp": lambda x: opaque(jnp.exp(x)),  # not exp(a) * exp(b) = exp(a + b)
    "log": log,
    "log1p": log1p,
    "sqrt": sided(lambda x: jnp.sqrt(opaque(x))),  # not sqrt(x * x) = abs(x)
    "sin": jnp.sin,
    "cos": jnp.cos,
    "tanh": tanh,
    "expm1": jnp.expm1,
    "log2": log2,
    "log10": log10,
    "tan": tan,
    "asin": sided(jnp.asin),
    "acos": sided(jnp.acos),
    "atan": jnp.atan,
    "sinh": sinh,
    "cosh": cosh,
    "asinh": asinh,
    "acosh": sided(jnp.acosh),
    "atanh": atanh,
}

KERNELS: dict[str, Kernel] = {
    **{name: in_float32(tabled(kernel, getattr(np, name))) for name, kernel in _UNARY.items()},
    # NumPy's own is not the standard's.
    "expm1": in_float32(tabled(_UNARY["expm1"], lambda z: np.exp(z) - 1)),
    "atan2": broadcasting(in_float32(lax.atan2)),
    # Compositions
    "tanh_slope": in_float32(tanh_slope),
}
