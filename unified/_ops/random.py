"""Random numbers, as pure functions of a key. Each gives the same bits on every backend.

Users rely on the stream staying the same: no change here may alter a value that a key gives.
"""

from typing import Any

from unified._errors import DomainError, DTypeError, ShapeError
from unified._interface.dtypes import (
    DType,
    as_dtype,
    float32,
    float64,
    float_info,
    int64,
    is_half,
    kind,
    names,
    uint64,
)
from unified._interface.floats import default_real
from unified._interface.shapes import Shape, as_axis, as_shape, broadcast, broadcasts_to
from unified._ops.checks import in_range
from unified._ops.comparison import isfinite, isinf, where
from unified._ops.indexing import take
from unified._ops.random_bits import as_key, halves, random_bits, scale_bits, top_bits
from unified._ops.random_floats import gumbel_from_bits, normal_from_bits
from unified._ops.reductions import argmax, max
from unified._ops.sorting import argsort
from unified._primitives.markers import STOP_GRADIENT
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply, cast, widened
from unified._tensor.idioms import as_array
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike

_LEAST = -(2**63)  # of int64


def key(seed: TensorLike) -> Tensor:
    """Return the key for an integer of up to 64 bits, which may be negative, or a traced tensor."""
    if type(seed) is int:
        if not _LEAST <= seed < 2**64:
            raise DomainError(f"random.key: expected a seed of up to 64 bits; got {seed}.")
        seed = seed - 2**64 if seed >= 2**63 else seed
    seed = _of_kind("random.key", "the seed", seed, "iu")
    if seed.ndim:
        raise ShapeError(f"random.key: expected one seed; got the shape {seed.shape}. Use split.")
    return halves(cast(seed, int64))


@planned
def split(key: TensorLike, n: int = 2) -> Tensor:
    """Return `n` independent keys, one per row; use them in place of `key`, not beside it."""
    return halves(random_bits(as_key("random.split", key), as_shape("random.split", n)))


@planned
def uniform(
    key: TensorLike,
    shape: Any = (),
    *,
    low: TensorLike = 0,
    high: TensorLike = 1,
    dtype: Any = None,
) -> Tensor:
    """Return floats from `low` up to but never `high`, differentiable in both; float64 by default.

    The bounds broadcast to `shape`, and without one they give it. Equal bounds give that number.
    """
    op = "random.uniform"
    key, dtype = as_key(op, key), _float_dtype(op, dtype)
    if type(low) is type(high) is int and (low, high) == (0, 1) and not is_half(dtype):
        return as_array(_fractions(key, as_shape(op, shape), dtype))  # the same, in fewer ops
    low, high = (cast(_of_kind(op, "a bound", x, "biuf"), dtype) for x in (low, high))
    start, stop = widened(low), widened(high)
    fractions = _fractions(key, _drawn_shape(op, shape, low, high), start.dtype)
    scale = cast(isinf(stop - start), start.dtype) + 1  # halve a width that would overflow
    start, stop = start / scale, stop / scale
    # Since a comparison depends on the product, no backend may fuse it into the sum.
    values = cast((start + fractions * (stop - start)) * scale, dtype)
    # Only half as many values round to `low` as to its neighbour. Those that round to `high`, which
    # is excluded, become `low` and make up for that.
    return as_array(where((values == high) & ((low != high) & isfinite(high)), low, values))


@planned
def normal(key: TensorLike, shape: Any = (), *, dtype: Any = None) -> Tensor:
    """Return standard normal floats, always finite; float64 by default, which the others round."""
    op = "random.normal"
    key, dtype = as_key(op, key), _float_dtype(op, dtype)
    values = normal_from_bits(*_two_words(key, as_shape(op, shape)))
    return as_array(cast(cast(values, float32) if is_half(dtype) else values, dtype))


@planned
def integers(key: TensorLike, low: TensorLike, high: TensorLike, shape: Any = ()) -> Tensor:
    """Return int64 with `low <= value < high`, all as likely to within 2**-64; `high` may be 2**63.

    The bounds broadcast to `shape`, and without one they give it. An empty range raises.
    """
    op = "random.integers"
    key = as_key(op, key)
    if type(low) is type(high) is int and low >= high:
        raise DomainError(f"{op}: expected low < high; got {low} and {high}. high is excluded.")
    reaches_top = type(high) is int and high == 2**63
    first, stop = _as_int64(op, low), _as_int64(op, _LEAST if reaches_top else high)
    words = _two_words(key, _drawn_shape(op, shape, first, stop))
    size = stop - first  # unsigned, and 0 for all 2**64
    if not reaches_top and not type(low) is type(high) is int:
        size = size + in_range(cast(first >= stop, int64), 0, 1, op, "empty range")
    offsets = scale_bits(*words, size)
    return as_array(first + (where(size == 0, words[0], offsets) if reaches_top else offsets))


@planned
def bernoulli(key: TensorLike, p: TensorLike, shape: Any = None) -> Tensor:
    """Return bools that are true with probability `p`: always from 1 up, never from 0 down or NaN.

    `p` broadcasts to `shape`, and without one it gives it.
    """
    op = "random.bernoulli"
    key, chance = as_key(op, key), _of_kind(op, "p", p, "biuf")
    return _fractions(key, _drawn_shape(op, shape, chance), float64) < chance


def categorical(key: TensorLike, logits: TensorLike, *, axis: int = -1) -> Tensor:
    """Return one index along `axis` for each row, with the probabilities `softmax(logits)`.

    A logit of -inf is never drawn, unless the whole row is; the first NaN of a row always is.
    """
    op = "random.categorical"
    key, logits = as_key(op, key), _of_kind(op, "the logits", logits, "biuf")
    axis = as_axis(op, axis, logits.ndim)
    if logits.shape[axis] == 0:
        raise ShapeError(f"{op}: expected a class or more along axis {axis}; got {logits.shape}.")
    logits = cast(apply(STOP_GRADIENT, logits), float64)
    # Beside huge logits the noise would round away.
    peak = max(where(logits == logits, logits, 0), axis, keepdims=True)
    gaps = where(logits == peak, 0, logits - peak)
    return argmax(gaps + gumbel_from_bits(random_bits(key, logits.shape)), axis)


def permutation(key: TensorLike, n: TensorLike) -> Tensor:
    """Return the numbers below `n` in random order; or if `n` has axes, its rows in that order."""
    op = "random.permutation"
    key = as_key(op, key)
    if isinstance(n, list | tuple | range) or getattr(n, "shape", None):
        rows = as_tensor(op, n)
        return take(rows, permutation(key, rows.shape[0]), 0)
    return argsort(random_bits(key, as_shape(op, n)))


def _fractions(key: Tensor, shape: Shape, dtype: DType) -> Tensor:
    """Return evenly spaced floats in [0, 1), as many as `dtype` holds exactly."""
    digits: int = float_info(dtype).nmant + 1
    return cast(top_bits(random_bits(key, shape), digits), dtype) * 2.0**-digits


def _two_words(key: Tensor, shape: Shape) -> tuple[Tensor, Tensor]:
    words = random_bits(key, (*shape, 2))
    return words[..., 0], words[..., 1]


def _drawn_shape(op: str, shape: Any, *parameters: Tensor) -> Shape:
    """Return the shape that was asked for, or else that of the parameters."""
    own = broadcast(op, *[x.shape for x in parameters])
    asked = () if shape is None else as_shape(op, shape)
    if asked and not broadcasts_to(own, asked):
        raise ShapeError(
            f"{op}: expected parameters that broadcast to the shape {asked}; got {own}. "
            "Leave the shape out to draw one value for each."
        )
    return asked or own


def _of_kind(op: str, what: str, value: TensorLike, kinds: str) -> Tensor:
    tensor = as_tensor(op, value)
    if kind(tensor.dtype) not in kinds:
        raise DTypeError(f"{op}: expected one of {names(kinds)} for {what}; got {tensor.dtype}.")
    return tensor


def _as_int64(op: str, bound: TensorLike) -> Tensor:
    if type(bound) is int:
        return as_tensor(op, bound, int64)
    tensor = _of_kind(op, "a bound", bound, "iu")
    if tensor.dtype == uint64:
        tensor = in_range(tensor, 0, 2**63, op, "bound")
    return cast(tensor, int64)


def _float_dtype(op: str, dtype: Any) -> DType:
    result = default_real() if dtype is None else as_dtype(op, dtype)
    if kind(result) != "f":
        raise DTypeError(f"{op}: expected one of {names('f')} as the dtype; got {result}.")
    return result
