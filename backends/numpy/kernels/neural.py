"""Activations, softmax and cross-entropy."""

from typing import Any

import numpy as np

from ..._shared.types import Array
from . import quick
from .blocks import BLOCK, by_blocks, by_rows, row_blocks
from .elementwise import multiply_no_nan
from .sums import sum_
from .wrappers import Ints, Kernel, in_float32


def relu(x: Array, out: Array | None = None) -> Array:
    result: Array = quick.maximum(x, 0, out=out)
    return result


def sigmoid(x: Array) -> Any:
    if x.size <= quick.MAX_TINY and x.itemsize > 2:  # the same bits, in one dtype
        above = quick.exp(quick.minimum(x, 0))
        return quick.divide(above, quick.add(quick.exp(quick.negative(quick.absolute(x))), 1))
    return by_blocks(_sigmoid, x.dtype, x) if x.size > BLOCK else _sigmoid(x)


@in_float32
def _sigmoid(x: Array) -> Any:
    small = np.exp(-np.abs(x))
    return np.maximum(small, x >= 0) / (1 + small)  # `where` would mispredict at each element


def softmax(x: Array, *, axis: Ints) -> Any:
    if not x.size:
        return x.copy()
    weights = _shifted(x, axis)
    quick.exp(weights, out=weights)
    return quick.divide(weights, sum_(weights, axis=axis, keepdims=True), out=weights)


def log_softmax(x: Array, *, axis: Ints) -> Any:
    if not x.size:
        return x.copy()
    shifted = _shifted(x, axis)
    weights = quick.exp(shifted)
    peaks = quick.floor(weights)  # 1 at a maximum, whose term is kept apart for `log1p`
    others = sum_(quick.subtract(weights, peaks), axis=axis, keepdims=True)
    ties = quick.subtract(sum_(peaks, axis=axis, keepdims=True), 1)
    return quick.subtract(shifted, quick.log1p(quick.add(others, ties)), out=shifted)


def _shifted(x: Array, axis: Ints) -> Array:
    return np.asarray(quick.subtract(x, quick.maximum.reduce(x, axis, keepdims=True)))


def cross_entropy(logits: Array, labels: Array) -> Any:
    if not logits.size:
        return np.zeros(labels.shape, logits.dtype)
    table, wanted = logits.reshape(-1, logits.shape[-1]), labels.reshape(-1)
    losses = [_losses(table[rows], wanted[rows]) for rows in row_blocks(table)]
    return (losses[0] if len(losses) == 1 else np.concatenate(losses)).reshape(labels.shape)


def _losses(logits: Array, labels: Array) -> Any:
    rows, peaks = np.arange(len(logits)), logits.argmax(1)
    shifted = logits - logits[rows, peaks, None]
    own = shifted[rows, labels]
    others = np.exp(shifted, shifted)
    others[rows, peaks] -= 1  # the maximum's term is kept apart for `log1p`
    return np.log1p(sum_(others, axis=(1,), keepdims=False)) - own


def cross_entropy_backward(g: Array, logits: Array, labels: Array) -> Array:
    if not logits.size:
        return logits.copy()
    table = logits.reshape(-1, logits.shape[-1])
    return by_rows(_gradients, table, g.reshape(-1, 1), labels.reshape(-1)).reshape(logits.shape)


def _gradients(logits: Array, g: Array, labels: Array, out: Array) -> None:
    rows = np.arange(len(logits))
    np.subtract(logits, logits[rows, logits.argmax(1), None], out)
    own = np.exp(out, out)[rows, labels]
    out[rows, labels] = 0
    others = np.add.reduce(out, 1)
    total = (own + others)[:, None]
    out[rows, labels] = -others  # unlike p - 1, this keeps its digits near 0
    factors = g / total
    if np.isfinite(factors).all():
        out *= factors
    else:
        out[...] = multiply_no_nan(g, out / total if out.shape[1] > 1 else out)


KERNELS: dict[str, Kernel] = {
    "relu": relu,
    "sigmoid": sigmoid,
    "softmax": in_float32(softmax),
    "log_softmax": in_float32(log_softmax),
    "cross_entropy": in_float32(cross_entropy),
    "cross_entropy_backward": in_float32(cross_entropy_backward),
}
