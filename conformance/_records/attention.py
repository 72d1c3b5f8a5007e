"""Scaled dot-product attention."""

from typing import Any

import numpy as np

import unified as un
from unified._interface.dtypes import Array

from .._dtypes import FLOATS
from .._tolerances import Rounding
from .elementwise import MATRIX, VECTOR
from .record import Example, Record, Source

_PADDED = np.array([[0.5, -1.0, 2.0], [np.nan, np.inf, np.nan]])
_FIRST_KEY = np.array([[True, False], [False, False]])


def _ours(q: Any, k: Any, v: Any, mask: Any = None, **settings: Any) -> un.Tensor:
    """Only the positional arrays of an example become tensors."""
    return un.nn.attention(q, k, v, mask=mask, **settings)


def _sample(source: Source) -> Example:
    *batch, queries, width = source.shape(2)
    keys, shared = source.choice([(3, batch), (2, []), (3, batch), (1, batch), (4, batch)])
    shapes = (*batch, queries, width), (*shared, keys, width), (*shared, keys, 2)
    mask = source.choice([None, (queries, keys), (*batch, 1, keys), None])
    return Example(
        *map(source.array, shapes),
        *([] if mask is None else [source.integers(mask, 0, 3) > 0]),
        is_causal=source.choice([False, False, True]),
        scale=source.choice([None, 0.5]),
    )


def _attention(
    q: Array, k: Array, v: Array, mask: Any = True, is_causal: bool = False, scale: Any = None
) -> Any:
    dtype = np.result_type(q, k, v)
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    scores = np.einsum("...qd,...kd->...qk", q, k) * (scale or max(q.shape[-1], 1) ** -0.5)
    if np.asarray(mask).dtype.kind == "f":
        scores, mask = scores + mask, mask != -np.inf
    attends = np.broadcast_to(mask, scores.shape)
    attends = np.tril(attends) if is_causal else attends
    peak = np.max(scores, -1, keepdims=True, where=attends, initial=-np.inf)
    weights = np.exp(scores - peak)
    weights /= np.sum(weights, -1, keepdims=True, where=attends)
    terms = weights[..., None] * v[..., None, :, :]
    return np.sum(terms, -2, where=attends[..., None]).astype(dtype)


def _condition(q: Array, k: Array, v: Array, mask: Any = True) -> Any:
    """A weight errs by as much as its score, and a result is a sum of values that may cancel.

    What an overflow gives is not settled. Nor is a zero times infinity or NaN, as weight or value.
    """
    attends = np.asarray(mask != -np.inf if np.asarray(mask).dtype.kind == "f" else mask)
    finite_q, finite_k = (np.where(np.isfinite(x), abs(x), 0) for x in (q, k))
    scores = np.where(attends, finite_q @ finite_k.mT, 0).max(-1, keepdims=True, initial=0)
    values = np.where(attends[..., None], abs(v)[..., None, :, :], 0).max(-2, initial=1)
    size = (1 + scores) * values
    is_blank = ~np.isfinite(q @ k.mT).all(-1, keepdims=True) & ~v.any(-2, keepdims=True)
    return np.where((size < 2.0**120) & ~is_blank, size, np.inf)


Record(
    "attention",
    _ours,
    _attention,
    _sample,
    Rounding.LOG_OF_SUM,
    FLOATS,
    is_linear=False,
    condition=_condition,
    always=[
        Example(MATRIX, _PADDED, _PADDED, _FIRST_KEY),
        Example(MATRIX, _PADDED, _PADDED, np.where(_FIRST_KEY, 0.5, -np.inf)),
        Example(MATRIX, MATRIX, MATRIX, MATRIX[:, :2], is_causal=True),
        Example(MATRIX, MATRIX[:0], MATRIX[:0], is_causal=True),
        Example(MATRIX.astype(np.float32), MATRIX, MATRIX),
    ],
    invalid=[
        (Example(VECTOR, MATRIX, MATRIX), un.ShapeError),
        (Example(MATRIX, MATRIX.T, MATRIX.T), un.ShapeError),
        (Example(MATRIX, MATRIX, MATRIX.T), un.ShapeError),
        (Example(MATRIX, MATRIX, MATRIX, MATRIX > 0), un.ShapeError),
        (Example(MATRIX, MATRIX, MATRIX, _FIRST_KEY[None]), un.ShapeError),
        (Example(MATRIX, MATRIX, MATRIX, _FIRST_KEY * 1), un.DTypeError),
        (Example(MATRIX, MATRIX, MATRIX, is_causal=None), un.ArgumentError),
        (Example(MATRIX, MATRIX, MATRIX, scale=VECTOR), un.ShapeError),
        (Example(MATRIX * 1j, MATRIX, MATRIX), un.DTypeError),
    ],
    keeps_zero_signs=False,
)
