"""Special functions."""

from .wrappers import Kernel

KERNELS: dict[str, Kernel] = {}
