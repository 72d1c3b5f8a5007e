"""Factorisations and solvers."""

from .wrappers import Kernel

KERNELS: dict[str, Kernel] = {}
