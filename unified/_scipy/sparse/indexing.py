"""Indexing by constants. SciPy indexes the entries' numbers, so the meaning of a key is its own."""

from typing import Any

import numpy as np
import scipy.sparse

import unified as un
from unified._scipy.sparse.entries import Entries, picked
from unified._scipy.sparse.sources import checked_by_scipy, constant
from unified._tensor.tensor import Tensor

_OP = "sparse indexing"


def select(a: Entries, key: Any, is_matrix: bool) -> tuple[Entries | Tensor, int]:
    """Return `a[key]` and its number of axes. The entries of a sparse vector are one row."""
    format = a.compressed_format
    is_ready = a.pattern.format == format and len(a.pattern.merged(format)[0].row) == len(a.data)
    pattern, data = a if is_ready else a.merged(format)  # numbers in one place would be summed
    numbered = pattern.numbered()
    if is_matrix:
        numbered = getattr(scipy.sparse, f"{pattern.format}_matrix")(numbered)
    with checked_by_scipy(_OP):
        found = numbered[_known(key)]
    if isinstance(found, np.ndarray | np.generic | int):  # where nothing is stored, the number is 0
        padded = un.concat([un.zeros(1, dtype=data.dtype), data])
        return un.take(padded, np.asarray(found, np.int64)), np.ndim(found)
    return picked(found.reshape(1, found.shape[0]) if found.ndim == 1 else found, data), found.ndim


def _known(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_known, key))
    if isinstance(key, slice):
        return slice(*_known((key.start, key.stop, key.step)))
    return constant(_OP, key)
