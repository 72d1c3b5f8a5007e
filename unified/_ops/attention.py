"""Scaled dot-product attention."""

import math

from unified._errors import DTypeError, ShapeError
from unified._interface.dim import Dim
from unified._interface.dtypes import DType, kind, promote_types
from unified._interface.shapes import Shape, broadcast, broadcasts_to
from unified._ops.comparison import where
from unified._ops.creation import arange, zeros
from unified._ops.layer_arguments import as_flag, as_floats
from unified._ops.manipulation import matrix_transpose, reshape
from unified._ops.masked_products import MATMUL_NO_NAN
from unified._ops.neural import softmax
from unified._ops.reductions import any
from unified._ops.transcendental import sqrt
from unified._tensor.conversion import as_number, as_tensor
from unified._tensor.dispatch import apply, cast, widened
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike


@planned
def attention(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    *,
    mask: TensorLike | None = None,
    is_causal: bool = False,
    scale: TensorLike | None = None,
) -> Tensor:
    """Return `softmax(scale * q @ k.mT) @ v` for (..., length, width); leading axes broadcast.

    `scale` is `1 / sqrt(width)` by default. `mask` broadcasts to (..., queries, keys): True
    attends, and floats are added to the scores. With `is_causal`, query `i` attends to no key after
    `i`. A query with no key gives 0. What it does not attend to has no effect, even a NaN.
    """
    q, k, v = (as_floats("attention", x) for x in (q, k, v))
    shape, dtype = _shape_of_scores(q, k, v), promote_types(q.dtype, k.dtype, v.dtype)
    q, k, v = (widened(cast(x, dtype)) for x in (q, k, v))
    scores = (q * _scale(scale, q.shape[-1], q.dtype)) @ matrix_transpose(k)

    attends = None if mask is None else _as_mask(mask, shape)
    if attends is not None and kind(attends.dtype) == "f":
        bias = cast(attends, scores.dtype)
        scores, attends = scores + bias, bias != -math.inf
    if as_flag("attention", "is_causal", is_causal):
        is_past = arange(shape[-1]) <= arange(shape[-2])[:, None]
        attends = is_past if attends is None else attends & is_past
    if attends is None:
        return cast(softmax(scores) @ v, dtype)

    # A row that is all -inf has no softmax. It gets zeros instead, and its result is dropped.
    has_keys = any(attends, -1, keepdims=True)
    weights = softmax(where(attends, scores, where(has_keys, -math.inf, zeros((), scores.dtype))))
    return cast(where(has_keys, apply(MATMUL_NO_NAN, weights, v), 0), dtype)


def _shape_of_scores(q: Tensor, k: Tensor, v: Tensor) -> Shape:
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise ShapeError(
            "attention: expected q (..., queries, width), k (..., keys, width) and v (..., keys, "
            f"any width); got {q.shape}, {k.shape} and {v.shape}. Heads go before the length."
        )
    batch = broadcast("attention", q.shape[:-2], k.shape[:-2], v.shape[:-2])
    return (*batch, q.shape[-2], k.shape[-2])


def _scale(given: TensorLike | None, width: int | Dim, dtype: DType) -> float | Tensor:
    if given is None and isinstance(width, Dim):
        return 1 / sqrt(as_tensor("attention", width, dtype))
    if given is None:
        return 1 / math.sqrt(width or 1)
    if not isinstance(given, Tensor):
        return float(as_number("attention", "the scale", given))
    if given.ndim:
        raise ShapeError(f"attention: expected a scalar as the scale; got the shape {given.shape}.")
    return cast(as_floats("attention", given), dtype)


def _as_mask(given: TensorLike, shape: Shape) -> Tensor:
    """Return a mask that has an axis for the keys."""
    mask = as_tensor("attention", given)
    if kind(mask.dtype) not in "bf":
        raise DTypeError(
            f"attention: expected a mask of bools, where True attends, or of floats to add to the "
            f"scores; got {mask.dtype}. For ones and zeros, pass `mask != 0`."
        )
    if not broadcasts_to(mask.shape, shape):
        raise ShapeError(
            f"attention: expected a mask that broadcasts to (..., queries, keys) = {shape}; got "
            f"{mask.shape}. Give it a size of 1 for the axes that share it."
        )
    return mask if mask.ndim else reshape(mask, (1,))
