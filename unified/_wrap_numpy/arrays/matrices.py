"""`np.matrix`, which is what SciPy's older sparse classes give for a dense result."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _elementwise(name: str) -> Callable[..., "Matrix"]:
    return lambda self, *others: Matrix(getattr(self.A, name)(*map(as_array, others)))


class Matrix:
    """An array `A` with two axes. `*` is the matrix product, and a row stays a matrix."""

    __array_ufunc__ = None  # so that NumPy's scalars and arrays give way

    def __init__(self, array: Any) -> None:
        self.A = np.atleast_2d(array)

    A1 = property(lambda self: self.A.ravel())
    T = property(lambda self: Matrix(self.A.T))
    shape = property(lambda self: self.A.shape)

    __add__, __radd__, __neg__ = map(_elementwise, ("__add__", "__radd__", "__neg__"))
    __sub__, __rsub__ = map(_elementwise, ("__sub__", "__rsub__"))
    __truediv__, __rtruediv__ = map(_elementwise, ("__truediv__", "__rtruediv__"))
    __matmul__, __rmatmul__, dot = map(_elementwise, ("__matmul__", "__rmatmul__", "dot"))
    ravel = flatten = _elementwise("flatten")

    def __mul__(self, other: Any) -> "Matrix":
        other = as_array(other)
        return Matrix(self.A @ np.atleast_2d(other) if np.ndim(other) else self.A * other)

    def __rmul__(self, other: Any) -> "Matrix":
        return Matrix(np.dot(other, self.A))

    def __pow__(self, power: int) -> "Matrix":
        return Matrix(np.linalg.matrix_power(self.A, power))

    def __getitem__(self, key: Any) -> Any:
        part = self.A[key]
        is_column = type(key) is tuple and part.ndim == 1 and np.isscalar(key[-1])
        return Matrix(part[:, None] if is_column else part) if part.ndim else part

    def sum(self, axis: int | None = None) -> Any:
        """Return the sum of all elements, or a matrix of sums."""
        return self.A.sum() if axis is None else Matrix(self.A.sum(axis, keepdims=True))


def as_array(thing: Any) -> Any:
    """Return the array of a matrix, and anything else as it is."""
    return thing.A if type(thing) is Matrix else thing
