"""Passing an executable the Python floats that are new at each call, such as a learning rate."""

import ctypes
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from .devices import is_cpu, on_device


class _Cell:
    """A float64 on the CPU that only one executable ever sees, so that we may write to it."""

    __slots__ = ("array", "memory")

    def __init__(self) -> None:
        self.array = on_device(np.zeros(())).block_until_ready()
        self.memory = ctypes.c_double.from_address(self.array.unsafe_buffer_pointer())


class NumberPassing:
    """Calls one graph's executables with floats among the arrays.

    JAX takes as long to transfer a float as to run a small executable. So on a CPU the float is
    written into a cell. A cell serves again only if its call had ended by the time it returned.
    """

    def __init__(self) -> None:
        self._free: dict[int, list[_Cell]] = {}  # by their number
        self._is_on_cpu = is_cpu(None)

    def call(self, compiled: Callable[..., Any], arrays: list[Any], floats: list[int]) -> Any:
        """Return the outputs for `arrays`, which has a float at each of the positions `floats`."""
        cells = self._free.pop(len(floats), None)
        if cells is None:
            with jax.enable_x64(True):  # or JAX would round them to float32
                outputs = compiled(*arrays)
        else:
            for cell, position in zip(cells, floats):  # noqa: B905  # strict is slow
                cell.memory.value, arrays[position] = arrays[position], cell.array
            outputs = compiled(*arrays)
        if self._is_on_cpu and outputs and outputs[0].is_ready():
            self._free[len(floats)] = cells or [_Cell() for _ in floats]
        return outputs
