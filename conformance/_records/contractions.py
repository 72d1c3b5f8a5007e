"""Sums of products over chosen axes."""

from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from .._tolerances import Rounding
from .elementwise import MATRIX, VECTOR
from .record import Example, Record, Source
from .reductions import in_float32

# Over the sizes i and j, and leading axes.
_SUBSCRIPTS = [
    "...ij,jk->...ik", "...ij,...ij->...", "...ij->j...", "...ij,...ij->...ij", "...ij,ii->...j",
    "...ij,jk,ik", "...ij,k->...kji", "...ij->...", "...ij,...kj,k->...i", "...jj->...j",
]  # fmt: skip


def _einsum_sample(source: Source) -> Example:
    *batch, rows, columns = source.shape(2)
    subscripts = source.choice(_SUBSCRIPTS)
    sizes = {"i": rows, "j": min(columns, 21) if "jj" in subscripts else columns, "k": 2}
    shapes = [
        (*batch * term.startswith("..."), *[sizes[label] for label in term.strip(".")])
        for term in subscripts.partition("->")[0].split(",")
    ]
    return Example(*map(source.array, shapes), subscripts=subscripts)


def _einsum(*arrays: Array, subscripts: str) -> Any:
    return np.einsum(subscripts, *arrays)


def _tensordot_sample(source: Source) -> Example:
    shape = source.shape(2)
    axes, other = source.choice(
        [
            (1, (shape[-1], 2)),
            (2, shape[-2:]),
            (([-1, -2], [0, 2]), (shape[-1], 1, shape[-2])),
            (0, (2,)),
            ((0, -1), (2, shape[0])),
        ]
    )
    return Example(source.array(shape), source.array(other), axes=axes)


def _vecdot_sample(source: Source) -> Example:
    *batch, length = source.shape(1)
    shapes = source.broadcastable(tuple(batch), 2)
    return Example(*[source.array((*shape, length)) for shape in shapes])


Record(
    "einsum",
    lambda *arrays, subscripts: un.einsum(subscripts, *arrays),
    in_float32(_einsum),
    _einsum_sample,
    Rounding.SUM,
    always=[
        Example(MATRIX, np.ones((1, 3), np.float32), subscripts="ij, ij -> i"),
        Example(MATRIX, VECTOR, subscripts="aB,B"),
        Example(np.arange(27.0).reshape(3, 3, 3), subscripts="iji"),
        Example(np.array(2.0), VECTOR, subscripts=",i"),
    ],
    invalid=[
        *[
            (Example(MATRIX, VECTOR, subscripts=subscripts), un.ShapeError)
            for subscripts in ("ij,i", "ij", "i,j", "ij,j->k", "ij,j->ii", "ij,1", "..j,j", "ii,j")
        ],
        (Example(MATRIX, subscripts="...j->j"), un.ShapeError),
        (Example(subscripts="i"), un.DTypeError),
    ],
    keeps_zero_signs=False,
    is_product=True,
)
Record(
    "tensordot",
    un.tensordot,
    in_float32(np.tensordot),
    _tensordot_sample,
    Rounding.SUM,
    invalid=[
        (Example(MATRIX, MATRIX, axes=1), un.ShapeError),
        (Example(MATRIX, MATRIX, axes=3), un.BoundsError),
        (Example(MATRIX, MATRIX, axes=-1), un.ShapeError),
    ],
    keeps_zero_signs=False,
    is_product=True,
)
Record(
    "vecdot",
    un.vecdot,
    in_float32(np.vecdot),
    _vecdot_sample,
    Rounding.SUM,
    always=[Example(MATRIX, MATRIX[:, :1], axis=-2)],
    invalid=[
        (Example(MATRIX, VECTOR[:1]), un.ShapeError),
        (Example(MATRIX, VECTOR, axis=-2), un.BoundsError),
    ],
    keeps_zero_signs=False,
    is_product=True,
)
