"""The arguments of a solver of `A x = b`."""

from typing import Any

import numpy as np
import scipy.sparse.linalg

import unified as un
from unified._errors import ShapeError
from unified._interface.dtypes import DType
from unified._scipy.options import lacks
from unified._scipy.sparse.entries import Entries
from unified._scipy.sparse.matrix import entries_of
from unified._tensor.conversion import as_tensor
from unified._tensor.tensor import Tensor


def square(op: str, name: str, matrix: Any) -> Entries:
    """Return the entries of a matrix, which must be square."""
    if isinstance(matrix, scipy.sparse.linalg.LinearOperator):
        lacks(op, f"a LinearOperator as `{name}`")
    found = entries_of(op, matrix)
    height, width = found.pattern.shape
    if height != width:
        raise ShapeError(f"{op}: expected a square matrix as `{name}`; got {(height, width)}.")
    return found


def right_side(op: str, a: Entries, b: Any) -> Tensor:
    """Return a vector or a matrix with a row for each of the matrix's."""
    tensor, size = as_tensor(op, b), a.pattern.shape[0]
    if tensor.ndim not in (1, 2) or tensor.shape[0] != size:
        raise ShapeError(
            f"{op}: expected a right side of the shape ({size},) or ({size}, k), as the matrix is "
            f"{a.pattern.shape}; got {tensor.shape}."
        )
    return tensor


def solver_dtype(*tensors: Tensor) -> DType:
    """Return the float or complex dtype, of 32 bits or more, in which SciPy solves."""
    return un.result_type(np.float32, *[x.dtype for x in tensors])
