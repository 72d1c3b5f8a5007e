"""Fourier transforms."""

from .wrappers import Kernel

KERNELS: dict[str, Kernel] = {}
