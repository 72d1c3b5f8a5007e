"""Fourier transforms."""

from typing import Any

import numpy as np

from ..._shared.types import Array
from .wrappers import Kernel


def fft(x: Array, *, inverse: bool, **attrs: Any) -> Array:
    return np.fft.ifft(x, **attrs) if inverse else np.fft.fft(x, **attrs)


KERNELS: dict[str, Kernel] = {
    "fft": fft,
    "rfft": lambda x, *, axis, norm: np.fft.rfft(x, None, axis, norm),
    "irfft": lambda x, *, axis, norm, n: np.fft.irfft(x, n, axis, norm),
}
