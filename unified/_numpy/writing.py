"""Functions that write into their first argument. On a tensor, each is an item assignment."""

from typing import Any

import numpy as np

import unified as un
from unified._numpy.arguments import converted, counted, flat, promoted
from unified._numpy.host import INTO_ARRAY
from unified._numpy.indexing import limited
from unified._numpy.shapes import resize
from unified._numpy.table import Lacking, implements
from unified._ops.sizes import require
from unified._tensor.tensor import Tensor, TensorLike


@implements(np.copyto)
def copyto(dst: Any, src: TensorLike, casting: str = "same_kind", where: TensorLike = True) -> None:
    x = _target(dst)
    if not isinstance(src, Tensor) or src._is_weak:
        src = promoted("copyto", x, src)[1]
    values = converted("copyto", src, x.dtype, casting)
    x[...] = values if where is True else un.where(where, values, x)


@implements(np.put)
def put(a: Any, ind: TensorLike, v: TensorLike, mode: str = "raise") -> None:
    x = _target(a)
    _put(x, limited("put", ind, x.size, mode).reshape(-1), v)


@implements(np.putmask)
def putmask(a: Any, /, mask: TensorLike, values: TensorLike) -> None:
    x = _target(a)
    x[...] = un.where(un.reshape(mask, x.shape), resize(un.asarray(values, x.dtype), x.shape), x)


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: TensorLike, values: TensorLike, axis: int | None) -> None:
    x = _target(arr)
    places = un.take_along_axis(counted(x.size).reshape(x.shape), indices, axis)
    _put(x, flat(places), un.broadcast_to(values, places.shape))


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: TensorLike, wrap: bool = False) -> None:
    x = _target(a)
    is_diagonal = np.zeros(x.shape, bool)
    np.fill_diagonal(is_diagonal, True, wrap)
    _put(x, np.flatnonzero(is_diagonal), val)


def _target(a: Any) -> Tensor:
    if not isinstance(a, Tensor):
        raise Lacking(INTO_ARRAY)
    return a


def _put(x: Tensor, places: Any, values: TensorLike) -> None:
    """Write `values`, repeated if they are too few, to places in the flat tensor."""
    elements, new = flat(x), un.asarray(values, x.dtype)
    if new.size:
        if new.size != places.size:
            require("put", new.size, 1)
        elements[places] = resize(new, places.shape)
    x[...] = un.reshape(elements, x.shape)
