"""The products of gradients, in which zero beats infinity and NaN."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import unified as un
from unified._interface.definitions import get_definition
from unified._interface.dtypes import Array
from unified._tensor.dispatch import apply, promote

from . import windows
from .record import RECORDS, Example, Source
from .reductions import in_float32

_ROWS = np.array([[np.inf, 1.0, 0.0], [np.nan, 0.0, 2.0], [-np.inf, np.inf, 3.0], [0.0, 0.0, 0.0]])
_COLUMNS = np.array([[0.0, 1.0, -2.0, 0.0], [2.0, 3.0, 1.0, 0.0], [1.0, 0.0, np.nan, -np.inf]])
_PLAIN: dict[str, Any] = {"stride": (1,), "dilation": (1,), "groups": 1}


def _masked_einsum(subscripts: str, a: Array, b: Array) -> Any:
    """Spell out the terms, and drop those with a factor of 0."""
    plain = np.einsum(subscripts, a, b)
    if not np.isnan(plain).any():
        return plain
    inputs, output = subscripts.split("->")
    summed = sorted(set(inputs) - set(output + ",."))
    every = partial(np.einsum, subscripts + "".join(summed))
    terms = np.where(every(a != 0, b != 0), every(a, b), 0)
    return terms.sum(tuple(range(-len(summed), 0)))


def _matmul_sample(source: Source) -> Example:
    *batch, rows, inner = source.shape(2)
    left, right = source.broadcastable(tuple(batch), 2)
    columns = source.choice([2, 3, 1])
    return Example(source.array((*left, rows, inner)), source.array((*right, inner, columns)))


def _conv_sample(source: Source) -> Example:
    x, weight, _, settings = windows.convolution_shapes(source)
    return Example(source.array(x), source.array(weight), **settings)


def _record(plain: str, reference: Callable[..., Any], **changes: Any) -> None:
    """Add a record like that of the plain op."""
    op = get_definition(f"{plain}_no_nan")

    def function(a: Any, b: Any, **attrs: Any) -> un.Tensor:
        return apply(op, *promote(op, a, b), **{key: attrs[key] for key in op.attrs})

    replace(RECORDS[plain], name=op.name, function=function, reference=reference, **changes)


_record(
    "matmul",
    in_float32(partial(_masked_einsum, "...ij,...jk->...ik")),
    sample=_matmul_sample,
    always=[
        Example(_ROWS, _COLUMNS),
        Example(np.tile(_ROWS, (5, 3)), np.tile(_COLUMNS, (3, 13))),
    ],
    invalid=[(Example(_ROWS, _ROWS), un.ShapeError)],
)
_record(
    "conv",
    partial(windows.conv_reference, einsum=_masked_einsum),
    sample=_conv_sample,
    dtypes=RECORDS["conv_weight"].dtypes,
    also_smooth=[],
    always=[Example(_ROWS[:, None], _COLUMNS.T[:, None], **_PLAIN)],
    invalid=[(Example(_ROWS[:, None], _COLUMNS[:, None], **_PLAIN), un.ShapeError)],
)
_record(
    "conv_transpose",
    partial(RECORDS["conv_transpose"].reference, einsum=_masked_einsum),
    always=[Example(_ROWS[:, None], _COLUMNS[None], sizes=(6,), **_PLAIN)],
)
_record(
    "conv_weight",
    partial(RECORDS["conv_weight"].reference, einsum=_masked_einsum),
    always=[Example(_ROWS[None], _COLUMNS.T[None], window=(1,), **_PLAIN)],
)
