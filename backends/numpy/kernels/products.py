"""Matrix products: the plain one, and that of gradients, in which zero beats infinity and NaN."""

from itertools import product as pairs

import numpy as np

from ..._shared.kernels import is_half, is_single, widest
from ..._shared.products import finite_part, is_unbounded, live_terms, marks
from ..._shared.types import Array
from .elementwise import has_nan
from .wrappers import Kernel

_MAX_SEARCHED = 1 << 16  # elements of a result. Of a larger one, only the edges are looked at
_TERMS_PER_BLOCK = 1 << 10
_MIN_TERMS_FOR_BLOCKS = 1 << 13


def matmul(a: Array, b: Array) -> Array:
    product: Array = np.matmul(a, b)
    return product if product.dtype is a.dtype else product.astype(a.dtype)  # as for bfloat16


def matmul_no_nan(a: Array, b: Array, *, target: Array | None = None) -> Array:
    multiply = np.matmul if a.shape[-1] < _MIN_TERMS_FOR_BLOCKS else _long_product
    product: Array = multiply(a, b) if target is None else np.matmul(a, b, out=target)
    if (product.size <= _MAX_SEARCHED or not _has_finite_edges(product)) and has_nan(product):
        wide = [x.astype(np.float32) if is_half(x.dtype) else x for x in (a, b)]
        np.copyto(product, _masked(multiply, *wide), "same_kind", np.isnan(product))
    return product if product.dtype is a.dtype else product.astype(a.dtype)


def _has_finite_edges(product: Array) -> bool:
    """An infinity or NaN in an operand spoils a whole row or a whole column of the product."""
    is_thin = min(product.shape[-2:]) < 32  # then a search of all elements is as quick
    edges = product[..., 0], product[..., 0, :]
    return not is_thin and all(np.isfinite(edge).all() for edge in edges)


def _long_product(a: Array, b: Array) -> Array:
    """BLAS may add the terms of a product with a vector one by one, and float32 would drift."""
    if not is_single(a.dtype) or 1 not in (a.shape[-2], b.shape[-1]):
        return np.asarray(np.matmul(a, b))
    count = a.shape[-1] // _TERMS_PER_BLOCK
    end = count * _TERMS_PER_BLOCK
    left = a[..., :end].reshape(*a.shape[:-1], count, _TERMS_PER_BLOCK).swapaxes(-2, -3)
    right = b[..., :end, :].reshape(*b.shape[:-2], count, _TERMS_PER_BLOCK, b.shape[-1])
    total: Array = np.add.reduce(left @ right, -3, widest(a.dtype))
    return np.asarray(total + a[..., end:] @ b[..., end:, :], a.dtype)


def _masked(multiply: Kernel, a: Array, b: Array) -> Array:
    """Add up the finite terms, and then an infinity of each sign that another term has."""
    total: Array = multiply(finite_part(np, a), finite_part(np, b))
    is_live = live_terms(np, a, b)
    if not is_live.any():
        return total
    a, b = a[..., is_live], b[..., is_live, :]
    if a.dtype.kind == "c":
        return np.where(is_unbounded(marks(np, a, 1) @ marks(np, b, 1)), np.nan, total)
    for first, second in pairs((1, -1), repeat=2):
        total[is_unbounded(marks(np, a, first) @ marks(np, b, second))] += first * second * np.inf
    return total


KERNELS: dict[str, Kernel] = {"matmul": matmul, "matmul_no_nan": matmul_no_nan}
