"""The random generator."""

from .wrappers import Kernel

KERNELS: dict[str, Kernel] = {}
