"""Adding elements at both ends of each axis."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unified._errors import ArgumentError, DTypeError, ShapeError
from unified._interface.dim import Dim, maximum
from unified._interface.dtypes import Array
from unified._interface.shapes import as_axis, as_option, as_size, resized
from unified._ops.arithmetic import clip, remainder
from unified._ops.comparison import where
from unified._ops.creation import arange, asarray, full, linspace
from unified._ops.floats import round
from unified._ops.indexing import part, take
from unified._ops.manipulation import broadcast_to, concat, flip, moveaxis, squeeze
from unified._ops.reductions import max, mean, min
from unified._ops.sizes import between, require
from unified._ops.sorting import sort
from unified._tensor.conversion import as_tensor, holds_tensor, host_array
from unified._tensor.dispatch import cast, copy
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor, TensorLike

# The one keyword that each mode takes, and its default.
_KEYWORDS: dict[str, tuple[str | None, Any]] = {
    "constant": ("constant_values", 0),
    "empty": (None, 0),
    "edge": (None, None),
    "wrap": (None, None),
    "reflect": ("reflect_type", "even"),
    "symmetric": ("reflect_type", "even"),
    "linear_ramp": ("end_values", 0),
    **dict.fromkeys(("maximum", "minimum", "mean", "median"), ("stat_length", None)),
}


@planned
def pad(array: TensorLike, pad_width: Any, mode: str = "constant", **kwargs: Any) -> Tensor:
    """Extend each axis by `(before, after)` elements, in any of the named modes of `numpy.pad`."""
    x = as_tensor("pad", array)
    keyword, default = _KEYWORDS[as_option("pad", "mode", mode, tuple(_KEYWORDS))]
    if unknown := kwargs.keys() - {keyword}:
        raise DTypeError(f"pad: the mode {mode!r} does not take {', '.join(sorted(unknown))}.")
    setting = kwargs.get(keyword or "", default)
    if keyword == "reflect_type":
        as_option("pad", keyword, setting, ("even", "odd"))
    if x.dtype.kind == "c" and mode in ("maximum", "minimum"):
        raise DTypeError(f"pad: complex numbers have no {mode}. Use another mode.")
    result = x
    for axis, widths in enumerate(_widths(pad_width, x.ndim).tolist()):
        if not any(widths):
            continue
        if mode not in ("constant", "empty"):
            if not x.shape[axis]:
                raise ShapeError(f"pad: axis {axis} is empty, so only a constant can extend it.")
            require("pad", x.shape[axis], 1)
        if keyword == "reflect_type" and setting == "odd":
            result = _reflected_oddly(result, axis, widths, repeats_edge=mode == "symmetric")
        elif mode in ("edge", "wrap", "reflect", "symmetric"):
            result = take(result, _sources(x.shape[axis], widths, mode), axis)
        else:
            result = _extended(result, axis, widths, mode, setting)
    return copy(x) if result is x else result


def _widths(pad_width: Any, ndim: int) -> Array:
    if isinstance(pad_width, dict):  # by axis
        given = {as_axis("pad", axis, ndim): width for axis, width in pad_width.items()}
        return np.array([_widths(given.get(axis, 0), 1)[0] for axis in range(ndim)])
    if _has_name(pad_width):
        named: Array = _per_side("pad_width", np.array(pad_width, object), ndim)
        for width in named.flat:
            require("pad", as_size("pad", "a width", width), 0)
        return named
    widths = host_array("pad", pad_width)
    if widths.dtype.kind not in "iu" and widths.size:
        raise ArgumentError(f"pad: expected integers as the widths; got {pad_width!r}.")
    if np.any(widths < 0):
        raise ShapeError(f"pad: a width cannot be negative; got {pad_width!r}. Slice to crop.")
    pairs: Array = _per_side("pad_width", widths, ndim)
    return pairs


def _has_name(widths: Any) -> bool:
    return any(map(_has_name, widths)) if isinstance(widths, tuple | list) else type(widths) is Dim


def _sources(size: Any, widths: list[Any], mode: Any) -> Tensor | Array:
    """Return the place along the axis that each element of the result is copied from."""
    if Dim not in map(type, (size, *widths)):
        return np.asarray(np.pad(np.arange(size), widths, mode))
    places: Tensor = arange(size + widths[0] + widths[1]) - widths[0]
    if mode == "edge":
        return clip(places, 0, size - 1)
    if mode == "wrap":
        return remainder(places, size)
    period = 2 * size if mode == "symmetric" else maximum(2 * size - 2, 1)
    places = places % period
    return where(places < size, places, period - (mode == "symmetric") - places)


def _per_side(name: str, value: Any, ndim: int) -> Any:
    """Return one entry for each axis and side."""
    try:
        return np.broadcast_to(value, (ndim, 2))
    except ValueError:
        raise ShapeError(
            f"pad: expected a scalar, a pair, or one pair for each of the {ndim} axes as {name}; "
            f"got the shape {value.shape}."
        ) from None


def _extended(x: Tensor, axis: int, widths: list[int], mode: str, setting: Any) -> Tensor:
    settings = [None, None] if setting is None else _pair_for(axis, setting, mode, x.ndim)
    ends = []
    for side, (width, value) in enumerate(zip(widths, settings, strict=True)):
        shape = resized(x.shape, axis, width)
        if mode in ("constant", "empty"):
            ends.append(full(shape, value, x.dtype))
        elif mode == "linear_ramp":
            edge = squeeze(_end(x, axis, side, 1), axis)
            ramp = moveaxis(linspace(value, edge, width, dtype=x.dtype, endpoint=False), 0, axis)
            ends.append(flip(ramp, axis) if side else ramp)
        else:
            ends.append(broadcast_to(_statistic(_end(x, axis, side, value), axis, mode), shape))
    return concat([ends[0], x, ends[1]], axis)


def _pair_for(axis: int, setting: Any, mode: str, ndim: int) -> list[Any]:
    name = str(_KEYWORDS[mode][0])
    if not holds_tensor("pad", [setting]):
        pair: list[Any] = _per_side(name, host_array("pad", setting), ndim)[axis].tolist()
        return pair
    values = asarray(setting)
    _per_side(name, np.empty(values.shape), ndim)
    return list(broadcast_to(values, (ndim, 2))[axis])


def _end(x: Tensor, axis: int, side: int, length: int | None) -> Tensor:
    if length is not None and not (type(length) is int and length > 0):
        raise ShapeError(f"pad: expected a stat_length of 1 or more; got {length!r}.")
    return part(x, axis, length and -length, None) if side else part(x, axis, None, length)


def _statistic(x: Tensor, axis: int, mode: str) -> Tensor:
    reductions: dict[str, Callable[..., Tensor]] = {"maximum": max, "minimum": min}
    if mode == "median":
        size, ordered = x.shape[axis], sort(x, axis)
        middle = mean(part(ordered, axis, (size - 1) // 2, size // 2 + 1), axis, keepdims=True)
        last = part(ordered, axis, -1, None)
        middle[last != last] = np.nan
        value = middle
    else:
        value = reductions.get(mode, mean)(x, axis, keepdims=True)
    return cast(round(value) if x.dtype.kind in "iu" else value, x.dtype)


def _reflected_oddly(x: Tensor, axis: int, widths: list[int], *, repeats_edge: bool) -> Tensor:
    """Mirror the elements through the point at each end, again and again if they are too few."""
    skip = 0 if repeats_edge else 1
    period = x.shape[axis] - skip
    if x.shape[axis] == 1:
        return take(x, np.zeros(sum(widths) + 1, np.int64), axis)
    for width in widths:  # the far end is the near one of the flipped tensor
        while width:
            if _has_name([width, period]):  # a named size allows one reflection only
                require("pad", period, count := width)
            else:
                count = width if width < period else period
            mirrored = flip(between(x, axis, skip, skip + count), axis)
            turned = cast(2 * part(x, axis, None, 1) - mirrored, x.dtype)
            x, width = concat([turned, x], axis), width - count
        x = flip(x, axis)
    return x
