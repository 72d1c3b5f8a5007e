"""Sorting, and searching what is sorted. Every sort is stable, and NaN counts as greatest."""

from typing import NamedTuple

from unified._errors import BoundsError, ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dim import Dim, Size
from unified._interface.dtypes import int64
from unified._interface.promotion import ORDERED
from unified._interface.shapes import as_axis, as_option, as_size
from unified._interface.spec import Shaped
from unified._interface.traits import traits
from unified._ops.arithmetic import minimum, subtract
from unified._ops.comparison import isnan, where
from unified._ops.complex_numbers import imag, real
from unified._ops.creation import zeros
from unified._ops.indexing import flat_or_along, gather_along, take
from unified._ops.manipulation import flip
from unified._ops.reductions import sum
from unified._ops.sizes import between, require
from unified._primitives.indexing import GATHER
from unified._primitives.primitive import common_dtype
from unified._primitives.reductions import ARGSORT, along_axis_rule
from unified._tensor.composition import composition
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, promote
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike

_MAX_SORTED_FOR_TOP = 256  # so few elements are as quickly sorted


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


@planned
def sort(
    x: TensorLike, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """Return `x` in order along `axis`; complex numbers go by real, then by imaginary part."""
    x, axis = flat_or_along("sort", x, axis)
    if x.dtype.kind == "c":
        return gather_along(x, argsort(x, axis, descending=descending), axis)
    if descending:
        return flip(apply(_sort, flip(x, axis), axis=axis), axis)
    return apply(_sort, x, axis=axis)


@planned
def argsort(
    x: TensorLike, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """Return the indices that `sort` takes the elements from; equal ones keep their order."""
    x, axis = flat_or_along("argsort", x, axis)
    if descending:
        return subtract(x.shape[axis] - 1, flip(argsort(flip(x, axis), axis), axis))
    if x.dtype.kind != "c":
        return apply(ARGSORT, x, axis=axis)
    # The last key counts most. As in NumPy, a number with a NaN comes after all that have none.
    order = argsort(imag(x), axis)
    for key in (real(x), 2 * cast(isnan(real(x)), int64) + isnan(imag(x))):
        order = gather_along(order, argsort(gather_along(key, order, axis), axis), axis)
    return order


@planned
def top_k(x: TensorLike, k: int, *, axis: int = -1) -> TopK:
    """Return the `k` greatest elements, greatest first, and their indices; ties go to the first."""
    x, k = as_tensor("top_k", x), as_size("top_k", "k", k)
    axis = as_axis("top_k", axis, x.ndim)
    if type(k) is Dim or (type(x.shape[axis]) is Dim and k >= 0):
        require("top_k", k, 0)
        require("top_k", x.shape[axis], k)
    elif not 0 <= k <= x.shape[axis]:
        raise BoundsError(f"top_k: expected a k from 0 to {x.shape[axis]}, the size; got {k}.")
    is_small = type(x.size) is int and x.size <= _MAX_SORTED_FOR_TOP
    if is_small or x.dtype.kind == "c":
        indices = _first_in_order(x, k, axis)
    else:
        indices = apply(_top_indices, x, k=k, axis=axis)
    return TopK(gather_along(x, indices, axis), indices)


def top_indices(x: TensorLike, k: int, axis: int) -> Tensor:
    """Return the indices of `top_k`, by the op that spares a backend the sort."""
    return apply(_top_indices, *promote(_top_indices, x), k=k, axis=axis)


def _first_in_order(x: Tensor, k: Size, axis: int) -> Tensor:
    return between(argsort(x, axis, descending=True), axis, 0, k)


@planned
def searchsorted(
    x1: TensorLike, x2: TensorLike, /, side: str = "left", sorter: TensorLike = None
) -> Tensor:
    """Return where to insert each of `x2` into the sorted vector `x1`: before or after equals."""
    is_right = as_option("searchsorted", "side", side, ("left", "right")) == "right"
    x1, x2 = as_tensor("searchsorted", x1), as_tensor("searchsorted", x2)
    x1, x2 = promote(_searchsorted, x1, x2)
    if sorter is not None:
        _search_rule(_searchsorted, x1, x2, right=is_right)
        order = as_tensor("searchsorted", sorter)
        if order.shape != x1.shape:
            raise ShapeError(
                f"searchsorted: expected a sorter of the shape {x1.shape}; got {order.shape}."
            )
        x1 = take(x1, order)
    return apply(_searchsorted, x1, x2, right=is_right)


@composition(along_axis_rule, ORDERED, axis=int)
def _sort(x: Tensor, *, axis: int) -> Tensor:
    return gather_along(x, argsort(x, axis), axis)


@traits(arity=1, works_along_axes=True)
def _top_rule(op: Definition, x: Shaped, *, k: Size, axis: int) -> Result:
    shape, _ = along_axis_rule(op, x, axis=axis)
    length = shape[axis]
    if type(k) is int and (k < 0 or (type(length) is int and k > length)):
        raise BoundsError(f"{op.name}: expected a k from 0 to {length}, the size; got {k}.")
    return (*shape[:axis], k, *shape[axis + 1 :]), int64


@composition(_top_rule, ORDERED, k=int, axis=int)
def _top_indices(x: Tensor, *, k: Size, axis: int) -> Tensor:
    return _first_in_order(x, k, axis)


@traits(arity=2, fits_any_size=True)
def _search_rule(op: Definition, table: Shaped, values: Shaped, *, right: bool) -> Result:
    if len(table.shape) != 1:
        raise ShapeError(f"searchsorted: expected a vector to search; got the shape {table.shape}.")
    common_dtype(op, table, values)
    return values.shape, int64


@composition(_search_rule, ORDERED, right=bool)
def _searchsorted(table: Tensor, values: Tensor, *, right: bool) -> Tensor:
    (size,) = table.shape
    if type(size) is Dim:  # the number of halvings is not known, so compare with every entry
        column = values[..., None]
        return sum(~_precedes(column, table) if right else _precedes(table, column), -1)
    count = zeros(values.shape, int64)  # of the entries known to come first, found bit by bit
    for bit in reversed(range(size.bit_length())):
        more = minimum(count + (1 << bit), size)
        entry = apply(GATHER, table, more - 1)
        count = where(~_precedes(values, entry) if right else _precedes(entry, values), more, count)
    return count


def _precedes(a: Tensor, b: Tensor) -> Tensor:
    return (a < b) | (isnan(b) & ~isnan(a))
