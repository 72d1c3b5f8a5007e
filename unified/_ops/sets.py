"""Membership, distinct elements, and the places of those that are not zero.

All but `isin` give a shape that depends on values, so they cannot run in a compiled function.
"""

from typing import NamedTuple

import numpy as np

from unified._errors import ShapeError
from unified._interface.dim import Dim
from unified._interface.dtypes import int64, uint64
from unified._ops.arithmetic import minimum
from unified._ops.comparison import truth
from unified._ops.creation import asarray, ones
from unified._ops.cumulative import cumulative_sum, diff
from unified._ops.indexing import with_item
from unified._ops.manipulation import concat, reshape
from unified._ops.reductions import any
from unified._ops.sorting import argsort, searchsorted, sort
from unified._primitives.indexing import GATHER
from unified._tensor.access import values_for_shape
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, operand, promoted_dtype
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike

_MAX_COMPARED = 16  # candidates; beyond it, a search is quicker than comparing with each


class UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


@planned
def isin(x1: TensorLike, x2: TensorLike, /, *, invert: bool = False) -> Tensor:
    """Return where an element of `x1` equals one of `x2`; NaN equals nothing."""
    x, candidates = operand("isin", x1), operand("isin", x2)
    if not isinstance(candidates, Tensor):
        found: Tensor = as_tensor("isin", x) == candidates
    elif not isinstance(x, Tensor):
        found = any(candidates == x)
    else:
        found = _is_among(x, reshape(candidates, (candidates.size,)))
    return ~found if invert else found


def nonzero(x: TensorLike, /) -> tuple[Tensor, ...]:
    """Return the indices of the elements that are not 0, as one vector per axis."""
    mask = truth("nonzero", x)
    if not mask.ndim:
        raise ShapeError("nonzero: expected one axis or more; got a scalar. Reshape it to (1,).")
    flags = values_for_shape("nonzero", mask, is_idiom=True)
    return tuple([asarray(found, int64) for found in np.nonzero(flags)])


def unique_all(x: TensorLike, /) -> UniqueAll:
    """Return the distinct elements in order, where each first is, which each is, and how many."""
    return _unique("unique_all", x)


def unique_counts(x: TensorLike, /) -> UniqueCounts:
    """Return the distinct elements in order, and how often each occurs; each NaN is distinct."""
    found = _unique("unique_counts", x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: TensorLike, /) -> UniqueInverse:
    """Return the distinct elements in order, and the indices into them that give `x` back."""
    found = _unique("unique_inverse", x)
    return UniqueInverse(found.values, found.inverse_indices)


def unique_values(x: TensorLike, /) -> Tensor:
    """Return the distinct elements in order; the gradient goes to the first of equal ones."""
    return _unique("unique_values", x).values


def _is_among(x: Tensor, candidates: Tensor) -> Tensor:
    dtype = promoted_dtype(x, candidates)
    is_rounded = uint64 in (x.dtype, candidates.dtype) and dtype != uint64
    may_be_few = isinstance(candidates.size, Dim) or candidates.size <= _MAX_COMPARED
    if may_be_few or dtype.kind == "c" or is_rounded:
        return any(x[..., None] == candidates, -1)
    table = sort(cast(candidates, dtype))
    return apply(GATHER, table, minimum(searchsorted(table, x), table.size - 1)) == x


def _unique(op: str, x: TensorLike) -> UniqueAll:
    x = as_tensor(op, x)
    flat = reshape(x, (x.size,))
    order = argsort(flat)
    ordered = apply(GATHER, flat, order)
    is_first = concat([ones(flat[:1].shape, bool), ordered[1:] != ordered[:-1]])
    starts = asarray(np.flatnonzero(values_for_shape(op, is_first)), int64)
    inverse = with_item(order, order, cumulative_sum(is_first) - 1)
    return UniqueAll(
        apply(GATHER, ordered, starts),
        apply(GATHER, order, starts),
        reshape(inverse, x.shape),
        diff(starts, append=x.size),
    )
