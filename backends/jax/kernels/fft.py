"""Fourier transforms."""

from math import sqrt

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .wrappers import Kernel


def _transform(x: Array, kind: lax.FftType, n: int, axis: int, norm: str) -> Array:
    result = jnp.moveaxis(lax.fft(jnp.moveaxis(x, axis, -1), kind, (n,)), -1, axis)
    if norm == "backward":
        return result
    factor = sqrt(n) if norm == "ortho" else float(n)
    is_inverse = kind in (lax.FftType.IFFT, lax.FftType.IRFFT)  # XLA has divided those by n
    return result * (factor if is_inverse else 1 / factor)


def fft(x: Array, *, axis: int, norm: str, inverse: bool) -> Array:
    kind = lax.FftType.IFFT if inverse else lax.FftType.FFT
    return _transform(x, kind, x.shape[axis], axis, norm)


def rfft(x: Array, *, axis: int, norm: str) -> Array:
    return _transform(x, lax.FftType.RFFT, x.shape[axis], axis, norm)


def irfft(x: Array, *, axis: int, norm: str, n: int) -> Array:
    # XLA leaves open what an imaginary part at the zero or the Nyquist frequency does.
    is_real = 2 * lax.broadcasted_iota(np.int64, x.shape, axis) % n == 0
    x = lax.complex(x.real, jnp.where(is_real, 0, x.imag))
    return _transform(x, lax.FftType.IRFFT, n, axis, norm)


KERNELS: dict[str, Kernel] = {"fft": fft, "rfft": rfft, "irfft": irfft}
