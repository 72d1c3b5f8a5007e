"""Sums of exponentials."""

from typing import Any

import unified as un
from unified._interface.floats import inexact_dtype
from unified._interface.shapes import as_axes
from unified._ops.reductions import Axis
from unified._scipy.options import refuse_options
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import operand, promoted_dtype, widened
from unified._tensor.tensor import Tensor, TensorLike


def softplus(x: TensorLike, **kwargs: Any) -> Tensor:
    """Return `log(1 + exp(x))` without overflow."""
    refuse_options("softplus", **kwargs)
    return un.nn.softplus(x)


def softmax(x: TensorLike, axis: Axis = None) -> Tensor:
    """Return `exp(x)` scaled to sum to 1 along `axis`, or by default over all elements."""
    return un.nn.softmax(x, axis)


def log_softmax(x: TensorLike, axis: Axis = None) -> Tensor:
    """Return `log(softmax(x))`, finite also where the softmax underflows."""
    return un.nn.log_softmax(x, axis)


def logsumexp(
    a: TensorLike,
    axis: Axis = None,
    b: TensorLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any:
    """Return `log(sum(b * exp(a)))`, to which a weight of 0 adds nothing, whatever its `a`.

    A negative sum gives NaN, unless `return_sign` asks for the logarithm of its size, and its sign.
    """
    operands = [operand("logsumexp", x) for x in ([a] if b is None else [a, b])]
    dtype = inexact_dtype(promoted_dtype(*operands))
    inputs = [un.asarray(as_tensor("logsumexp", x, dtype), dtype) for x in operands]
    a, *weights = [x if x.ndim else x[None] for x in un.broadcast_arrays(*inputs)]
    axes = as_axes("logsumexp", axis, a.ndim)
    if not weights and not return_sign and dtype.kind != "c":
        return un.nn.logsumexp(a, axes, keepdims)
    b = weights[0] if weights else un.ones_like(a)
    results = _weighted(widened(a), widened(b), axes, return_sign)
    real = un.real(a).dtype
    results = [un.asarray(x, dtype if x.dtype.kind == "c" else real) for x in results]
    results = [x if keepdims else un.squeeze(x, axes) for x in results]
    return tuple(results) if return_sign else results[0]


def _weighted(a: Tensor, b: Tensor, axes: tuple[int, ...], return_sign: bool) -> list[Tensor]:
    def total(x: Tensor) -> Tensor:
        return un.sum(x, axes, keepdims=True)

    # The shift ignores terms of weight 0, but they stay in the sum, for the gradient in `b`.
    counted = un.where(b == 0, -un.inf, un.stop_gradient(un.real(a)))
    top = total(counted) if 0 in a.shape else un.max(counted, axes, keepdims=True)
    shift = un.where(un.isfinite(top), top, 0)
    terms = un.where((top == un.inf) & (counted < top), 0, un.multiply_no_nan(b, un.exp(a - shift)))
    whole = total(terms)
    # Beside the largest terms, the others may be lost in the sum, but not in `log1p`.
    largest = total(un.where(counted == top, terms, 0))
    first = un.stop_gradient(largest)
    rest = total(un.where(counted == top, 0, terms)) + (largest - first)
    is_slight = un.abs(rest) < un.abs(first) / 2
    base = un.where(is_slight, first, whole)
    slight = un.log1p(un.where(is_slight, rest / first, 0))
    if return_sign:
        return [un.log(un.abs(base)) + un.real(slight) + shift, un.sign(whole)]
    if a.dtype.kind == "c":
        return [un.log(whole) + shift]
    return [un.log(base) + slight + shift]
