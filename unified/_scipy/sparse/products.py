"""A sparse matrix times a dense one, and the product of dense ones at a pattern's places.

Each is the other's gradient. For vectors they are ordinary ops, which fuse and stay on a device.
With matrices those would keep a copy of a whole row for every entry, so these go to the host.
"""

from typing import Any

import numpy as np
import scipy.sparse

import unified as un
from unified._interface.dtypes import Array
from unified._scipy.host import scipy_op
from unified._scipy.sparse.entries import Entries, summed_into
from unified._tensor.tensor import Tensor

_ELEMENTS_AT_ONCE = 2**16


def times_dense(a: Entries, x: Tensor) -> Tensor:
    """Return `a @ x` for a vector or a matrix that fits."""
    (height, _), row, col = a.pattern.shape, a.pattern.row, a.pattern.col
    if x.ndim == 1:
        return summed_into(height, row, a.data * un.take(x, col))
    dtype = un.result_type(a.data, x)
    wide = dtype if dtype.itemsize > 2 or un.isdtype(dtype, ("integral", "bool")) else un.float32
    data, x = un.astype(a.data, wide), un.astype(x, wide)
    return un.astype(_product(data, x, row, col, height=height, masks=False), dtype)


def outer_at(u: Tensor, v: Tensor, row: Tensor, col: Tensor) -> Tensor:
    """Return `(u @ v.T)[row, col]`, or that of the outer product of vectors. Zero beats NaN."""
    if u.ndim == 1:
        return un.multiply_no_nan(un.take(u, row), un.take(v, col))
    return _outer(u, v, row, col)  # type: ignore[no-any-return]


def _masked_product(a: Array, b: Array) -> Array:
    return np.where((a == 0) | (b == 0), 0, a * b)


def _product_kernel(
    data: Array, x: Array, row: Array, col: Array, *, height: int, masks: bool
) -> Array:
    result: Array = scipy.sparse.coo_array((data, (row, col)), (height, len(x))) @ x
    result = result.reshape(height, x.shape[1])
    for k in np.flatnonzero(np.isnan(result).any(axis=0)) if masks else ():
        result[:, k] = 0
        np.add.at(result[:, k], row, _masked_product(data, x[col, k]))
    return result


def _product_spec(data: Any, x: Any, row: Any, col: Any, *, height: int, masks: bool) -> Any:
    return un.TensorSpec((height, x.shape[1]), x.dtype)


def _product_rule(op: un.ForwardOperation) -> un.Backward:
    (data, x, row, col), skipped = op.inputs, op.skip_input_indices
    width = x.shape[0]
    return lambda g: [
        None if 0 in skipped else _outer(g, un.conj(x), row, col),
        None if 1 in skipped else _product(un.conj(data), g, col, row, height=width, masks=True),
        None,
        None,
    ]


def _outer_kernel(u: Array, v: Array, row: Array, col: Array) -> Array:
    result = np.empty(len(row), u.dtype)
    step = max(1, _ELEMENTS_AT_ONCE // max(1, u.shape[1]))
    for start in range(0, len(row), step):
        part = slice(start, start + step)
        left, right = u[row[part]], v[col[part]]
        result[part] = np.einsum("ik,ik->i", left, right)
        if np.isnan(result[part]).any():
            result[part] = _masked_product(left, right).sum(axis=1)
    return result


def _outer_rule(op: un.ForwardOperation) -> un.Backward:
    (u, v, row, col), skipped = op.inputs, op.skip_input_indices
    height, width = u.shape[0], v.shape[0]
    return lambda g: [
        None if 0 in skipped else _product(g, un.conj(v), row, col, height=height, masks=True),
        None if 1 in skipped else _product(g, un.conj(u), col, row, height=width, masks=True),
        None,
        None,
    ]


_product = scipy_op("sparse.product", _product_kernel, _product_rule, _product_spec)
_outer = scipy_op(
    "sparse.outer_at",
    _outer_kernel,
    _outer_rule,
    lambda u, v, row, col: un.TensorSpec(row.shape, u.dtype),
)
