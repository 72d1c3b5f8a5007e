"""The ops of neural networks."""

from .wrappers import Kernel

KERNELS: dict[str, Kernel] = {}
