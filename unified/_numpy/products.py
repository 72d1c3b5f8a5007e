"""Products of vectors and matrices, and convolution."""

from itertools import chain
from typing import Any

import numpy as np

import unified as un
from unified._errors import ShapeError
from unified._interface.dim import Size, maximum, minimum
from unified._interface.shapes import as_option
from unified._numpy.arguments import converted, flat, promoted, ranked, with_rank
from unified._numpy.table import Lacking, implements
from unified._ops.complex_numbers import conjugated
from unified._ops.sizes import between, require
from unified._tensor.dispatch import widened
from unified._tensor.tensor import Tensor, TensorLike

_MAX_PRODUCTS = 1 << 22  # that a convolution makes at once


@implements(np.dot)
def dot(a: TensorLike, b: TensorLike, out: None = None) -> Tensor:
    x, y = un.asarray(a), un.asarray(b)
    if not x.ndim or not y.ndim:
        return x * y
    return x @ y if y.ndim <= 2 else un.tensordot(x, y, (-1, -2))


@implements(np.inner)
def inner(a: TensorLike, b: TensorLike, /) -> Tensor:
    x, y = un.asarray(a), un.asarray(b)
    return un.tensordot(x, y, (-1, -1)) if x.ndim and y.ndim else x * y


@implements(np.vdot)
def vdot(a: TensorLike, b: TensorLike, /) -> Tensor:
    return un.vecdot(flat(a), flat(b))


@implements(np.outer)
def outer(a: TensorLike, b: TensorLike, out: None = None) -> Tensor:
    return flat(a)[:, None] * flat(b)


@implements(np.tensordot)
def tensordot(a: TensorLike, b: TensorLike, axes: Any = 2) -> Tensor:
    return un.tensordot(a, b, axes)


@implements(np.einsum)
def einsum(
    *operands: Any,
    out: None = None,
    optimize: Any = False,
    dtype: Any = None,
    order: str = "K",
    casting: str = "safe",
) -> Tensor:
    if dtype is not None:
        for x in operands[1:] if isinstance(operands[0], str) else operands[:-1:2]:
            converted("einsum", x, dtype, casting)
    return un.einsum(*operands, dtype=dtype)


@implements(np.kron)
def kron(a: TensorLike, b: TensorLike) -> Tensor:
    x, y = un.asarray(a), un.asarray(b)
    x, y = with_rank(x, y.ndim), with_rank(y, x.ndim)
    coarse = un.reshape(x, list(chain.from_iterable((size, 1) for size in x.shape)))
    fine = un.reshape(y, list(chain.from_iterable((1, size) for size in y.shape)))
    return un.reshape(coarse * fine, [m * n for m, n in zip(x.shape, y.shape, strict=True)])


@implements(np.cross)
def cross(
    a: TensorLike,
    b: TensorLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Tensor:
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = promoted("cross", un.moveaxis(a, axisa, -1), un.moveaxis(b, axisb, -1))
    if not {x.shape[-1], y.shape[-1]} <= {2, 3}:
        raise ShapeError(
            f"cross: expected vectors of 2 or 3 elements; got {x.shape[-1]} and {y.shape[-1]}."
        )
    if x.shape[-1] == y.shape[-1] == 2:
        return x[..., 0] * y[..., 1] - x[..., 1] * y[..., 0]
    x, y = (un.pad(v, {-1: (0, 3 - v.shape[-1])}) for v in (x, y))
    ahead, behind = [1, 2, 0], [2, 0, 1]
    return un.moveaxis(x[..., ahead] * y[..., behind] - x[..., behind] * y[..., ahead], -1, axisc)


@implements(np.convolve)
def convolve(a: TensorLike, v: TensorLike, mode: str = "full") -> Tensor:
    x, y = _signals("convolve", with_rank(a, 1), with_rank(v, 1))
    return _convolved("convolve", x, y, mode, lead=0)


@implements(np.correlate)
def correlate(a: TensorLike, v: TensorLike, mode: str = "valid") -> Tensor:
    x, y = _signals("correlate", a, v)
    lead = minimum(maximum(y.size - x.size, 0), 1)  # whether x is the shorter
    return _convolved("correlate", x, un.flip(conjugated(y)), mode, lead=lead)


def _signals(op: str, a: TensorLike, v: TensorLike) -> list[Tensor]:
    x, y = ranked(op, a, 1, 1), ranked(op, v, 1, 1)
    if not x.size or not y.size:
        raise ShapeError(f"{op}: expected vectors that are not empty; got {x.shape} and {y.shape}.")
    for size in (x.size, y.size):
        require(op, size, 1)
    return promoted(op, x, y)


def _convolved(op: str, x: Tensor, y: Tensor, mode: str, lead: Size) -> Tensor:
    """`lead` is 1 if "same" starts just after the middle of a kernel of even length."""
    if not isinstance(mode, str):
        raise Lacking("a number as the mode")
    mode = as_option(op, "mode", mode, ("full", "same", "valid"))
    m: Any = minimum(x.size, y.size)
    n: Any = maximum(x.size, y.size)
    if mode == "valid" and m == n:
        return un.reshape(x @ un.flip(y), (1,))
    full = _full_convolution(x, y)
    start, size = {
        "full": (0, n + m - 1),
        "same": ((m - 1 + lead) // 2, n),
        "valid": (m - 1, n - m + 1),
    }[mode]
    return un.asarray(between(full, 0, start, start + size), x.dtype)


def _full_convolution(x: Tensor, y: Tensor) -> Tensor:
    if un.Dim in map(type, x.shape + y.shape):  # the number of pieces would not be known
        kernel, signal = (y, x) if type(y.size) is int else (x, y)
        return _skewed_sum(widened(kernel)[:, None] * signal)
    kernel, signal = sorted((x, y), key=len)
    m, n = kernel.size, signal.size
    step = max(_MAX_PRODUCTS // n, 1)
    full = un.zeros(n + m - 1, widened(x).dtype)
    for start in range(0, m, step):
        taps = widened(kernel[start : start + step])
        full[start : start + n + taps.size - 1] += _skewed_sum(taps[:, None] * signal)
    return full


def _skewed_sum(rows: Tensor) -> Tensor:
    """Return the sum of the rows, each moved one place further right than the one before."""
    m, n = rows.shape
    skewed = flat(un.pad(rows, ((0, 0), (0, m))))[:-m]
    return un.sum(un.reshape(skewed, (m, n + m - 1)), 0, dtype=rows.dtype)
