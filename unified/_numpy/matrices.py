"""Diagonals and triangles."""

from typing import Any

import numpy as np

import unified as un
from unified._interface.dim import maximum, minimum
from unified._interface.shapes import as_int
from unified._numpy.arguments import counted, flat, ranked
from unified._numpy.table import implements
from unified._tensor.tensor import Tensor, TensorLike


@implements(np.diagonal)
def diagonal(a: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    x = un.moveaxis(ranked("diagonal", a, 2), (axis1, axis2), (-2, -1))
    offset = as_int("diagonal", "the offset", offset)
    row, column = max(-offset, 0), max(offset, 0)
    steps = counted(maximum(minimum(x.shape[-2] - row, x.shape[-1] - column), 0))
    return x[..., row + steps, column + steps]


@implements(np.trace)
def trace(
    a: TensorLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: Any = None,
    out: None = None,
) -> Tensor:
    return un.sum(diagonal(a, offset, axis1, axis2), -1, dtype=dtype)


@implements(np.diag)
def diag(v: TensorLike, k: int = 0) -> Tensor:
    x = ranked("diag", v, 1, 2)
    return diagflat(x, k) if x.ndim == 1 else diagonal(x, k)


@implements(np.diagflat)
def diagflat(v: TensorLike, k: int = 0) -> Tensor:
    x, k = flat(v), as_int("diagflat", "k", k)
    steps, matrix = counted(x.size), un.zeros((x.size + abs(k),) * 2, x.dtype)
    matrix[steps + max(-k, 0), steps + max(k, 0)] = x
    return matrix


@implements(np.tril)
def tril(m: TensorLike, k: int = 0) -> Tensor:
    return un.tril(m, k)


@implements(np.triu)
def triu(m: TensorLike, k: int = 0) -> Tensor:
    return un.triu(m, k)
