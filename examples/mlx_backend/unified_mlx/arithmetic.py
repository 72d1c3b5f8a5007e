"""The elementwise kernels that MLX lacks, or in which it differs from NumPy."""

import mlx.core as mx
from mlx.core import array, where


def is_float(x: array) -> bool:
    return mx.issubdtype(x.dtype, mx.floating)


def bits(x: array) -> array:
    """Return a float as the signed integer of the same bits."""
    return x.view(mx.int32 if x.dtype == mx.float32 else mx.int16)


def signbit(x: array) -> array:
    return bits(x) < 0


def copysign(x: array, y: array) -> array:
    return where(signbit(y), -mx.abs(x), mx.abs(x))


def nextafter(x: array, y: array) -> array:
    """Floats of one sign are in the order of their bits."""
    is_outwards = (x == 0) | ((y > x) == (x > 0))
    start = bits(where(x == 0, copysign(x, y), x))
    moved = where(is_outwards, start + 1, start - 1).view(x.dtype)
    return where(mx.isnan(x) | mx.isnan(y), x + y, where(x == y, y, moved))


def as_complex(real: array, imag: array) -> array:
    """`real + 1j * imag` would make NaN of an infinity, and lose the sign of a zero."""
    return mx.stack(mx.broadcast_arrays(real, imag), -1).view(mx.complex64).squeeze(-1)


def hypot(x: array, y: array) -> array:
    return mx.abs(as_complex(x, y))


def expm1(z: array) -> array:
    if is_float(z):
        return mx.expm1(z)
    x, y = mx.real(z), mx.imag(z)
    return as_complex(mx.expm1(x) * mx.cos(y) - 2 * mx.sin(y / 2) ** 2, mx.imag(mx.exp(z)))


def power(x: array, y: array) -> array:
    if x.dtype != mx.complex64:
        return x**y
    return where(y == 0, 1, where((x == 0) & (mx.real(y) > 0), 0, x**y))  # MLX gives NaN for 0


def safe_divisor(y: array) -> array:
    """Return 1 for 0 and -1: the least integer over -1 kills the process in MLX."""
    is_unsigned = mx.issubdtype(y.dtype, mx.unsignedinteger)
    return where(y == 0 if is_unsigned else (y == 0) | (y == -1), 1, y)


def remainder(x: array, y: array) -> array:
    if is_float(x):
        return copysign(x % y, y)  # MLX gives a zero the sign of x
    return x % safe_divisor(y)


def floor_divide(x: array, y: array) -> array:
    if not is_float(x):
        divisor = safe_divisor(y)
        return where(divisor == y, x // divisor, x * y)
    # MLX takes the floor of the rounded quotient, so that 1 // 0.1 is 10. It should be 9.
    rest = copysign(mx.abs(x) % mx.abs(y), x)
    quotient = (x - rest) / y - ((rest != 0) & ((rest < 0) != (y < 0)))
    whole = mx.floor(quotient)
    return where(y == 0, x / y, copysign(whole + (quotient - whole > 0.5), x / y))
