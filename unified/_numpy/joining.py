"""Joining tensors, and cutting them apart."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import unified as un
from unified._errors import ArgumentError, ShapeError
from unified._interface.dim import minimum
from unified._interface.shapes import as_axis, as_int
from unified._numpy.arguments import converted, flat, promoted, ranked, with_rank
from unified._numpy.shapes import atleast_3d
from unified._numpy.table import implements
from unified._tensor.tensor import Tensor, TensorLike

Parts = Sequence[TensorLike]

implements(np.split)(un.split)
implements(np.unstack)(un.unstack)


@implements(np.concatenate)
def concatenate(
    arrays: Parts,
    /,
    axis: int | None = 0,
    out: None = None,
    *,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Tensor:
    if axis is None and dtype is None:  # only then may Python scalars stand among them
        arrays = promoted("concatenate", *arrays)
    return un.concat([converted("concatenate", x, dtype, casting) for x in arrays], axis)


@implements(np.stack)
def stack(
    arrays: Parts, axis: int = 0, out: None = None, *, dtype: Any = None, casting: str = "same_kind"
) -> Tensor:
    return un.stack([converted("stack", x, dtype, casting) for x in arrays], axis)


@implements(np.vstack)
def vstack(tup: Parts, *, dtype: Any = None, casting: str = "same_kind") -> Tensor:
    return concatenate([with_rank(x, 2) for x in tup], 0, dtype=dtype, casting=casting)


@implements(np.hstack)
def hstack(tup: Parts, *, dtype: Any = None, casting: str = "same_kind") -> Tensor:
    parts = [with_rank(x, 1) for x in tup]
    return concatenate(parts, int(parts[0].ndim > 1), dtype=dtype, casting=casting)


@implements(np.dstack)
def dstack(tup: Parts) -> Tensor:
    return un.concat([atleast_3d(x) for x in tup], 2)


@implements(np.column_stack)
def column_stack(tup: Parts) -> Tensor:
    return un.concat([x if x.ndim > 1 else flat(x)[:, None] for x in map(un.asarray, tup)], 1)


@implements(np.append)
def append(arr: TensorLike, values: TensorLike, axis: int | None = None) -> Tensor:
    return un.concat([arr, values], axis)


@implements(np.block)
def block(arrays: Any) -> Tensor:
    return _joined_blocks(arrays)[0]


@implements(np.array_split)
def array_split(ary: TensorLike, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    x = un.asarray(ary)
    if np.ndim(indices_or_sections):
        return un.split(x, indices_or_sections, axis)
    count = as_int("array_split", "the number of parts", indices_or_sections)
    if count < 1:
        raise ShapeError(f"array_split: expected one part or more; got {count}.")
    size, longer = divmod(x.shape[as_axis("array_split", axis, x.ndim)], count)
    return un.split(x, [i * size + minimum(i, longer) for i in range(1, count)], axis)


@implements(np.vsplit)
def vsplit(ary: TensorLike, indices_or_sections: Any) -> list[Tensor]:
    return un.split(ranked("vsplit", ary, 2), indices_or_sections, 0)


@implements(np.hsplit)
def hsplit(ary: TensorLike, indices_or_sections: Any) -> list[Tensor]:
    x = ranked("hsplit", ary, 1)
    return un.split(x, indices_or_sections, int(x.ndim > 1))


@implements(np.dsplit)
def dsplit(ary: TensorLike, indices_or_sections: Any) -> list[Tensor]:
    return un.split(ranked("dsplit", ary, 3), indices_or_sections, 2)


@implements(np.apply_along_axis)
def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: TensorLike, *args: Any, **kwargs: Any
) -> Tensor:
    x = un.asarray(arr)
    axis = as_axis("apply_along_axis", axis, x.ndim)
    rows = un.moveaxis(x, axis, -1)
    others = rows.shape[:-1]
    results = un.stack([func1d(rows[index], *args, **kwargs) for index in np.ndindex(others)])
    inner = results.shape[1:]
    joined = un.reshape(results, others + inner)
    return un.moveaxis(joined, range(len(others), joined.ndim), range(axis, axis + len(inner)))


def _joined_blocks(blocks: Any) -> tuple[Tensor, int]:
    """Return the blocks as one tensor, and how deep their lists nest."""
    if isinstance(blocks, tuple):
        raise ArgumentError("block: expected nested lists; got a tuple.")
    if not isinstance(blocks, list):
        return un.asarray(blocks), 0
    joined = [_joined_blocks(one) for one in blocks]
    depths = {depth for _, depth in joined}
    if len(depths) != 1:
        raise ShapeError("block: expected lists that are not empty, and nest equally deep.")
    depth = depths.pop() + 1
    ndim = max(depth, *[x.ndim for x, _ in joined])
    return un.concat([with_rank(x, ndim) for x, _ in joined], -depth), depth
