"""Norms of a sparse matrix, and of its rows or columns."""

from typing import Any

import numpy as np

import unified as un
from unified._errors import ArgumentError, BoundsError
from unified._scipy.options import lacks
from unified._scipy.sparse.entries import Entries
from unified._scipy.sparse.matrix import entries_of, issparse
from unified._tensor.tensor import Tensor


def norm(x: Any, ord: Any = None, axis: Any = None) -> Tensor:
    """Return the Frobenius, ±1 or ±inf norm of a sparse matrix, or a p-norm along an axis."""
    if not issparse(x):
        raise ArgumentError(
            f"norm: expected a sparse matrix; got {type(x).__name__}. Use un.linalg.norm."
        )
    axes = (0, 1) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if any(k not in (-2, -1, 0, 1) for k in axes) or len({k % 2 for k in axes}) != len(axes):
        raise BoundsError(f"norm: expected one or two different axes of a matrix; got {axis}.")
    found = entries_of("norm", x)
    pattern, data = found.merged(found.compressed_format)
    if un.isdtype(data.dtype, ("integral", "bool")):
        data = un.astype(data, un.float64)
    if len(axes) == 1:
        return _of_lines(Entries(pattern, data), 2 if ord is None else ord, axes[0] % 2)
    if ord in (None, "fro", "f"):
        return un.linalg.vector_norm(data)
    if ord not in (1, -1, np.inf, -np.inf):
        lacks("norm", f"ord={ord!r} for a matrix")
    sums = Entries(pattern, un.abs(data)).sums(axes[0 if abs(ord) == 1 else 1] % 2)
    return un.max(sums) if ord > 0 else un.min(sums)


def _of_lines(a: Entries, ord: Any, axis: int) -> Tensor:
    if isinstance(ord, str) or not 0 < ord < np.inf:
        lacks("norm", f"ord={ord!r} along an axis")
    # A square has a second derivative at 0, which that of `abs` would lose.
    powers = un.real(a.data * un.conj(a.data)) if ord == 2 else un.abs(a.data) ** ord
    sums = Entries(a.pattern, powers).sums(axis)
    return un.where(sums == 0, 0, sums ** (1 / ord))
