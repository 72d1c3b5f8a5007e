"""Sorting, searching and counting. Every sort is stable, whichever kind is asked for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import unified as un
from unified._errors import DTypeError, ShapeError
from unified._numpy.arguments import along, flat, is_tracing, known, ranked
from unified._numpy.table import Lacking, implements
from unified._ops.selection import as_index_array
from unified._ops.sizes import require
from unified._primitives.checks import check_array
from unified._tensor.tensor import Tensor, TensorLike


@implements(np.sort)
def sort(
    a: TensorLike,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> Tensor:
    _refuse_fields(order)
    if not descending:
        return un.sort(a, axis)
    x, axis = along("sort", a, axis)
    return un.take_along_axis(x, _descending_order(x, axis), axis)


@implements(np.argsort)
def argsort(
    a: TensorLike,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> Tensor:
    _refuse_fields(order)
    return _descending_order(*along("argsort", a, axis)) if descending else un.argsort(a, axis)


@implements(np.partition)
def partition(
    a: TensorLike,
    kth: Any,
    axis: int | None = -1,
    kind: str = "introselect",
    order: Any = None,
    descending: bool | None = None,
) -> Tensor:
    """A sorted tensor is partitioned at every place."""
    return sort(*_to_partition("partition", a, kth, axis, order), descending=descending)


@implements(np.argpartition)
def argpartition(
    a: TensorLike,
    kth: Any,
    axis: int | None = -1,
    kind: str = "introselect",
    order: Any = None,
    descending: bool | None = None,
) -> Tensor:
    return argsort(*_to_partition("argpartition", a, kth, axis, order), descending=descending)


@implements(np.lexsort)
def lexsort(keys: Sequence[TensorLike], axis: int = -1) -> Tensor:
    first, *others = keys
    order = un.argsort(first, axis)
    for key in others:
        order = un.take_along_axis(
            order, un.argsort(un.take_along_axis(key, order, axis), axis), axis
        )
    return order


@implements(np.searchsorted)
def searchsorted(
    a: TensorLike, v: TensorLike, side: str = "left", sorter: TensorLike = None
) -> Tensor:
    return un.searchsorted(a, v, side, sorter)


@implements(np.digitize)
def digitize(x: TensorLike, bins: TensorLike, right: bool = False) -> Tensor:
    edges = ranked("digitize", bins, 1, 1)
    rises = un.all(edges[:-1] <= edges[1:])
    if not is_tracing() and not rises and not un.all(edges[:-1] >= edges[1:]):
        raise ShapeError("digitize: expected bins that rise, or that fall. Sort them.")
    count = un.searchsorted(un.where(rises, edges, un.flip(edges)), x, "left" if right else "right")
    return un.where(rises, count, edges.size - count)


@implements(np.bincount)
def bincount(x: TensorLike, /, weights: TensorLike = None, minlength: int = 0) -> Tensor:
    labels = known("bincount", x)
    counts = np.bincount(labels, minlength=minlength)
    if weights is None:
        return un.asarray(counts, un.int64)
    terms = un.asarray(weights)
    if terms.dtype.kind == "c":
        raise DTypeError(f"bincount: expected real weights; got {terms.dtype}.")
    if terms.shape != np.shape(labels):
        raise ShapeError(f"bincount: expected {len(labels)} weights; got the shape {terms.shape}.")
    return un.scatter_add(un.zeros(counts.size), np.asarray(labels, np.int64), terms)


@implements(np.isin)
def isin(
    element: TensorLike,
    test_elements: TensorLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Tensor:
    return un.isin(un.asarray(element), un.asarray(test_elements), invert=invert)


@implements(np.unique)
def unique(
    ar: TensorLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The gradient goes to the first of equal elements."""
    x = un.asarray(ar)
    _, *found = np.unique(known("unique", x), True, True, True, axis, equal_nan=equal_nan)
    wanted = (return_index, return_inverse, return_counts)
    extras = [un.asarray(one, un.int64) for one, flag in zip(found, wanted, strict=True) if flag]
    values = un.take(x, found[0], axis)
    return (values, *extras) if extras else values


@implements(np.unique_all)
def unique_all(x: TensorLike) -> tuple[Tensor, ...]:
    return un.unique_all(x)


@implements(np.unique_counts)
def unique_counts(x: TensorLike) -> tuple[Tensor, ...]:
    return un.unique_counts(x)


@implements(np.unique_inverse)
def unique_inverse(x: TensorLike) -> tuple[Tensor, ...]:
    return un.unique_inverse(x)


@implements(np.unique_values)
def unique_values(x: TensorLike) -> Tensor:
    return un.unique_values(x)


@implements(np.union1d)
def union1d(ar1: TensorLike, ar2: TensorLike) -> Any:
    return unique(un.concat([ar1, ar2], None))


@implements(np.setdiff1d)
def setdiff1d(ar1: TensorLike, ar2: TensorLike, assume_unique: bool = False) -> Tensor:
    x = flat(ar1) if assume_unique else unique(ar1)
    return x[isin(x, ar2, invert=True)]


def _descending_order(x: Tensor, axis: int) -> Tensor:
    """NumPy puts NaN last in either direction, where `un.argsort` takes it for the greatest."""
    if x.dtype.kind in "biu":
        return un.argsort(x, axis, descending=True)
    return un.argsort(-x, axis)


def _refuse_fields(order: Any) -> None:
    if order is not None:
        raise Lacking("the keyword order")


def _to_partition(
    op: str, a: TensorLike, kth: Any, axis: int | None, order: Any
) -> tuple[Tensor, int]:
    _refuse_fields(order)
    x, axis = along(op, a, axis)
    places, size = known(op, as_index_array(op, kth)), x.shape[axis]
    if type(size) is un.Dim:
        require(op, size, int(np.max(np.maximum(places + 1, -places), initial=0)))
    elif x.size:
        check_array(places, low=-size, high=size, op=op, what="kth")
    return x, axis
