"""Arithmetic, comparisons and conversions."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..._shared.kernels import is_half
from . import transcendental
from .wrappers import Kernel, broadcasting, in_float32, is_float, opaque


def sign(x: Array) -> Array:
    return jnp.where(x == 0, 0, jnp.sign(x))  # XLA keeps the sign of -0.0


def divide(x: Array, y: Array) -> Array:
    # XLA would multiply by the reciprocal of a broadcast divisor, so that 49. / 49 < 1, and turn
    # x / y / y into x / (y * y), which overflows.
    return lax.div(opaque(x), opaque(y))


def multiply_no_nan(a: Array, b: Array) -> Array:
    if a.dtype.kind in "biu":
        return a * b
    zero = lax.full_like(a, 0)  # lax takes a third of the time of jnp to trace
    return lax.select(lax.bitwise_or(lax.eq(a, zero), lax.eq(b, zero)), zero, lax.mul(a, b))


def divide_keeping_zeros(a: Array, b: Array) -> Array:
    zero = lax.full_like(a, 0)
    return lax.select(lax.bitwise_or(lax.eq(a, zero), jnp.isinf(b)), zero, divide(a, b))


def floor_divide(x: Array, y: Array) -> Array:
    if not is_float(x):
        return jnp.where(y == 0, 0, jnp.floor_divide(x, y))
    rest = lax.rem(x, y)
    quotient = divide(x - rest, y)
    quotient = jnp.where((rest != 0) & ((y < 0) != (rest < 0)), quotient - 1, quotient)
    whole = jnp.floor(quotient)
    whole = jnp.where(quotient - whole > 0.5, whole + 1, whole)  # the division was inexact
    plain = divide(x, y)
    return jnp.where(y == 0, plain, jnp.where(quotient == 0, jnp.copysign(0, plain), whole))


def remainder(x: Array, y: Array) -> Array:
    rest = jnp.remainder(x, y)
    return jnp.where(rest == 0, jnp.copysign(0, y), rest) if is_float(x) else rest


def power(x: Array, y: Array) -> Array:
    if x.dtype.kind == "c":
        return complex_power(x, y)
    if is_float(x):
        return lax.pow(opaque(x), y)  # not (x**a)**b = x**(a * b)

    # Square and multiply over every bit: JAX's own integer power looks only at the lowest six.
    def step(_: int, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        result, base, bits = state
        return jnp.where(bits & 1, result * base, result), base * base, bits >> 1

    result: Array = lax.fori_loop(0, 8 * x.dtype.itemsize, step, (jnp.ones_like(x), x, y))[0]
    return result


# XLA's own maximum loses NaN when it is fused into a long reduction.
def maximum(x: Array, y: Array) -> Array:
    return jnp.where((x > y) | (x != x), x, y)


def minimum(x: Array, y: Array) -> Array:
    return jnp.where((x < y) | (x != x), x, y)


def astype(x: Array, *, dtype: np.dtype[Any]) -> Array:
    if x.dtype == np.float64 and dtype == np.float16:
        return _to_odd_float32(x).astype(dtype)
    if x.dtype == bool and dtype.kind not in "biu":
        return opaque(x.astype(dtype))  # XLA would make `y * mask` 0 also where `y` is NaN
    if not is_float(x) or dtype.kind not in "iu":
        return x.astype(dtype)
    # XLA saturates. NumPy, on x86, converts to a signed integer of 32 or 64 bits, which is the
    # least one if the value does not fit, and then wraps.
    signed = np.iinfo(np.int64 if dtype.itemsize == 8 or dtype == np.uint32 else np.int32)
    x = x.astype(np.float32) if is_half(x.dtype) else x
    fits = jnp.abs(x) < -float(signed.min)
    result = jnp.where(fits, x.astype(signed.dtype), signed.min).astype(dtype)
    if dtype == np.uint64:
        return jnp.where(x >= 2.0**64, 0, jnp.where(x >= 2.0**63, x.astype(dtype), result))
    return result


def _to_odd_float32(x: Array) -> Array:
    """XLA goes to float16 through float32. If an inexact value ends in 1, that rounds only once."""
    bits = lax.bitcast_convert_type(x, np.uint64)
    dropped = np.uint64((1 << 29) - 1)
    odd = jnp.where(bits & dropped, (bits & ~dropped) | (dropped + 1), bits)
    return lax.bitcast_convert_type(odd, np.float64).astype(np.float32)


def complex_power(x: Array, y: Array) -> Array:
    # As NumPy does, multiply for a small whole exponent, so that 1j ** 2 is exactly -1.
    count = jnp.abs(y.real)
    is_small = (y.imag == 0) & (count < 100) & (count == jnp.floor(count))
    bits, base, product = jnp.where(is_small, count, 0).astype(np.int32), x, jnp.ones_like(x)
    for bit in range(7):
        product, base = jnp.where(bits >> bit & 1, product * base, product), base * base
    whole = jnp.where(y.real < 0, divide(jnp.ones_like(x), product), product)
    general = jnp.exp(y * transcendental.KERNELS["log"](x))
    at_zero = jnp.where(y.real > 0, jnp.zeros_like(x), np.nan)
    return jnp.where((x == 0) & (y != 0), at_zero, jnp.where(is_small, whole, general))


def hypot(x: Array, y: Array) -> Array:
    # JAX's own divides by the larger, which rounds. Scaling by a power of two is exact.
    larger, exponents = jnp.maximum(jnp.abs(x), jnp.abs(y)), np.finfo(x.dtype).maxexp
    limit, factor = 2.0 ** (exponents // 4), x.dtype.type(2.0 ** (exponents * 5 // 8))
    scale = jnp.where(larger > limit, 1 / factor, jnp.where(larger < 1 / limit, factor, 1))
    root = jnp.sqrt(jnp.square(opaque(x * scale)) + jnp.square(opaque(y * scale)))
    return jnp.where(jnp.isinf(x) | jnp.isinf(y), np.inf, divide(root, scale))


def right_shift(x: Array, y: Array) -> Array:
    return (
        lax.shift_right_arithmetic(x, y) if x.dtype.kind == "i" else lax.shift_right_logical(x, y)
    )


KERNELS: dict[str, Kernel] = {
    "negative": lax.neg,
    "abs": jnp.abs,
    "sign": sign,
    "floor": jnp.floor,
    "signbit": jnp.signbit,
    "round": jnp.rint,
    "bitwise_invert": jnp.invert,
    "add": broadcasting(lambda x, y: (lax.bitwise_or if x.dtype == bool else lax.add)(x, y)),
    "subtract": broadcasting(lax.sub),
    "multiply": broadcasting(lambda x, y: (lax.bitwise_and if x.dtype == bool else lax.mul)(x, y)),
    "divide": broadcasting(divide),
    "floor_divide": broadcasting(in_float32(floor_divide)),
    "remainder": broadcasting(in_float32(remainder)),
    "pow": broadcasting(power),
    "maximum": broadcasting(maximum),
    "minimum": broadcasting(minimum),
    "bitwise_and": broadcasting(jnp.bitwise_and),
    "bitwise_or": broadcasting(jnp.bitwise_or),
    "bitwise_xor": broadcasting(jnp.bitwise_xor),
    "equal": broadcasting(lax.eq),
    "not_equal": broadcasting(lax.ne),
    "less": broadcasting(lax.lt),
    "less_equal": broadcasting(jnp.less_equal),
    "where": broadcasting(lax.select),
    "astype": astype,
    "hypot": broadcasting(in_float32(hypot)),
    "nextafter": broadcasting(lax.nextafter),
    "bitwise_left_shift": broadcasting(lax.shift_left),
    "bitwise_right_shift": broadcasting(right_shift),
    "real": lax.real,
    "imag": lax.imag,
    "complex": broadcasting(lax.complex),
    # Compositions
    "multiply_no_nan": broadcasting(multiply_no_nan),
    "divide_keeping_zeros": broadcasting(divide_keeping_zeros),
}
