"""The method `reduceat` of ufuncs."""

from functools import partial
from typing import Any

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._errors import DTypeError
from unified._interface.dtypes import Array
from unified._interface.shapes import as_axis
from unified._numpy.arguments import ranked
from unified._numpy.table import Lacking
from unified._numpy.ufunc_methods import call
from unified._ops.checks import in_range
from unified._tensor.conversion import holds_tensor
from unified._tensor.dispatch import widened
from unified._tensor.tensor import Tensor, TensorLike

_EXTREMES = (np.maximum, np.minimum)
_UFUNCS = (np.add, np.multiply, np.logical_and, np.logical_or, *_EXTREMES)


def reduceat(
    ufunc: np.ufunc, array: TensorLike, indices: TensorLike, axis: int = 0, dtype: Any = None
) -> Tensor:
    """Reduce from each index up to the next; if that is no greater, give the element itself."""
    if ufunc not in _UFUNCS:
        raise Lacking("this method")
    x, starts = ranked("reduceat", array, 1), ranked("reduceat", indices, 1, 1)
    if starts.size and starts.dtype.kind not in "iu":
        raise DTypeError(f"reduceat: expected integers as the indices; got {starts.dtype}.")
    axis = as_axis("reduceat", axis, x.ndim)
    dtype = ufunc.reduceat(np.zeros(1, x.dtype), [0], dtype=dtype).dtype
    x = widened(un.moveaxis(un.asarray(x, dtype), axis, 0))
    starts = in_range(un.asarray(starts, un.int64), 0, len(x), "reduceat", "index")
    known: Array | None = starts.numpy() if is_known(starts) else None
    if not holds_tensor("reduceat", [indices]):
        known = np.asarray(indices, np.int64)
    if not starts.size:
        found = x[:0]
    elif known is None or not 0 <= known.min() <= known.max() < len(x):
        found = _from_tree(ufunc, x, starts, len(x))
    elif ufunc is np.add and dtype.kind != "b" and np.all(known[:-1] <= known[1:]):
        found = _scattered(x, known)
    else:
        found = _from_tree(ufunc, x, starts, int(np.diff(known, append=len(x)).max()))
    return un.moveaxis(un.asarray(found, dtype), 0, axis)


def _scattered(x: Tensor, starts: Array) -> Tensor:
    """Return the sums of segments that do not overlap."""
    lengths = np.maximum(np.diff(starts, append=len(x)), 1)
    owners = np.repeat(np.arange(len(starts)), lengths)
    places = np.arange(len(owners)) + (starts - np.cumsum(lengths) + lengths)[owners]
    # The terms come one by one rather than in pairs, so they need the digits.
    wide = un.result_type(x, un.float64) if x.dtype.kind in "fc" else x.dtype
    return un.scatter_add(un.zeros((len(starts), *x.shape[1:]), wide), owners, x[places])


def _from_tree(ufunc: np.ufunc, x: Tensor, starts: Tensor, longest: int) -> Tensor:
    """Combine pairs, pairs of pairs and so on. A segment takes at most two of each size."""
    counts_ties = ufunc in _EXTREMES and x.dtype.kind == "f"
    combine = partial(_extreme if counts_ties else call, ufunc)
    level = un.stack([x, un.ones_like(x)], -1) if counts_ties else x
    found, low, high = level[starts], starts + 1, un.pad(starts[1:], (0, 1), constant_values=len(x))
    for _ in range((longest - 1).bit_length()):
        is_open = low < high
        for bound, place in ((low, low), (high, high - 1)):
            is_odd = un.reshape(is_open & (bound & 1 == 1), (-1, *[1] * (level.ndim - 1)))
            found = un.where(
                is_odd, combine(found, level[un.clip(place, 0, len(level) - 1)]), found
            )
        low, high = (low + 1) >> 1, high >> 1
        level = combine(level[:-1:2], level[1::2])
    return found[..., 0] if counts_ties else found


def _extreme(ufunc: np.ufunc, a: Tensor, b: Tensor) -> Tensor:
    """Combine values, each with a count of the elements that tie for it and share its gradient."""
    (x, m), (y, n) = un.unstack(a, axis=-1), un.unstack(b, axis=-1)
    best = call(ufunc, x, y)
    m, n = un.stop_gradient((un.where(x == best, m, 0), un.where(y == best, n, 0)))
    shared = un.where((x == y) & un.isfinite(x), x + (y - x) * (n / (m + n)), best)
    return un.stack([shared, m + n], -1)
