"""Functions of NumPy that belong to no larger family here."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import unified as un
from unified._errors import DTypeError, ShapeError
from unified._interface.shapes import as_axis, as_option, as_shape
from unified._numpy.arguments import flat, inexact
from unified._numpy.host import INTO_ARRAY
from unified._numpy.indexing import limited
from unified._numpy.polynomials import horner
from unified._numpy.table import Lacking
from unified._ops.checks import ensure, in_range
from unified._tensor.tensor import Tensor, TensorLike

_I0_SWITCH = 20  # both series reach the precision of float64 here
_I0_NEAR = [1 / (4**k * math.factorial(k) ** 2) for k in reversed(range(38))]  # in x ** 2
_I0_FAR = [math.comb(2 * k, k) ** 2 * math.factorial(k) / 32**k for k in reversed(range(24))]


def apply_over_axes(func: Callable[[Tensor, int], Any], a: TensorLike, axes: Any) -> Tensor:
    x = un.asarray(a)
    for given in axes if np.ndim(axes) else [axes]:
        axis = as_axis("apply_over_axes", given, x.ndim)
        result = un.asarray(func(x, axis))
        if x.ndim - result.ndim not in (0, 1):
            raise ShapeError(
                f"apply_over_axes: expected a result with {x.ndim} axes, or one fewer; got the "
                f"shape {result.shape}."
            )
        x = result if result.ndim == x.ndim else un.expand_dims(result, axis)
    return x


def i0(x: TensorLike) -> Tensor:
    x = inexact(x)
    if x.dtype.kind == "c":
        raise DTypeError(f"i0: expected real numbers; got {x.dtype}.")
    wide = un.asarray(x, un.float64)
    is_near = un.abs(wide) < _I0_SWITCH
    near = horner(_I0_NEAR, un.where(is_near, wide, 0) ** 2)
    size = un.where(is_near, _I0_SWITCH, un.abs(wide))
    far = horner(_I0_FAR, 1 / size) / un.sqrt(2 * math.pi * size) * un.exp(size)
    return un.asarray(un.where(is_near, near, far), x.dtype)


def place(arr: Any, mask: TensorLike, vals: TensorLike) -> None:
    """Write into the tensor `arr`, as an item assignment does."""
    if not isinstance(arr, Tensor):
        raise Lacking(INTO_ARRAY)
    chosen, values = flat(un.asarray(mask, un.bool)), flat(un.asarray(vals, arr.dtype))
    if chosen.size != arr.size:
        raise ShapeError(f"place: expected a mask of {arr.size} elements; got {chosen.size}.")
    if not values.size:
        ensure(~chosen, "place: it has no values to put in.")
        return
    turns = (un.cumulative_sum(chosen) - 1) % values.size
    arr[...] = un.reshape(un.where(chosen, un.take(values, turns), flat(arr)), arr.shape)


def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Tensor:
    op = "ravel_multi_index"
    sizes = as_shape(op, dims)
    modes = [mode] * len(sizes) if isinstance(mode, str) else mode
    if not len(multi_index) == len(modes) == len(sizes):
        raise ShapeError(
            f"{op}: expected an index and a mode for each of the {len(sizes)} axes; got "
            f"{len(multi_index)} and {len(modes)}."
        )
    step = 1 if as_option(op, "order", order, ("C", "F")) == "C" else -1
    position = un.asarray(0)
    for index, size, how in list(zip(multi_index, sizes, modes, strict=True))[::step]:
        index = un.asarray(limited(op, index, size, how), un.int64)
        position = position * size + in_range(index, 0, size, op, "index")
    return position


def sort_complex(a: TensorLike) -> Tensor:
    x = un.sort(a)
    is_short = x.dtype.kind in "iu" and x.dtype.itemsize <= 2
    return x if x.dtype.kind == "c" else un.astype(x, un.complex64 if is_short else un.complex128)
