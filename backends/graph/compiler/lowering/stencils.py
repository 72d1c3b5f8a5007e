"""Convolutions with few channels in a group, such as depthwise ones: sums of shifted slices.

`windows` have the axes (group, sample, *places, channel, *window), and `filters` have (group,
filter, channel, *window).
"""

from collections.abc import Sequence
from itertools import product
from math import prod

from ...._shared.types import Size
from ..loops.expressions import is_at_most
from .builder import Builder
from .layout import overlaid
from .reductions import MAX_NARROW_PRODUCTS, in_one_nest, reduced
from .values import (
    ORIGIN,
    Sizes,
    Stored,
    Value,
    applied,
    filled,
    inverse,
    permuted,
    picked,
    sliced,
    split,
    total_of,
)
from .windows import MAX_TAPS, Ints, Tap, in_phases

_MAX_ACCUMULATORS = 9


def conv(builder: Builder, masks: bool, windows: Stored, filters: Stored) -> Value:
    """Return the result with the axes (sample, group, filter, *places), and some of size 1."""
    count = len(filters.shape) - 3
    window, places = filters.shape[3:], windows.shape[2 : count + 2]
    # The axes are (*window, sample, group, filter, channel, *places).
    sample, group, filter, channel, *later = range(count, 2 * count + 4)
    shape = (*window, windows.shape[1], *filters.shape[:3], *places)
    x = _placed(windows, shape, [group, sample, *later, channel, *range(count)])
    weight = _placed(
        _like(builder, filters, windows), shape, [group, filter, channel, *range(count)]
    )
    terms, looped = _product(masks, x, weight), count - _short_end(window, MAX_TAPS)
    terms = permuted(terms, [*range(looped, count), *range(looped), *range(count, len(shape))])
    total = total_of([picked(terms, at) for at in product(*map(range, window[looped:]))])
    return reduced(builder, "add", total, [*range(looped), looped + 3], MAX_NARROW_PRODUCTS)


def conv_weight(builder: Builder, masks: bool, windows: Stored, y: Stored) -> Value:
    """Return the filters, with further axes of size 1. `y` is (group, sample, *places, filter)."""
    count = len(y.shape) - 3
    window = windows.shape[count + 3 :]
    # The axes are (group, filter, channel, *window, sample, *places).
    offsets, summed = range(3, count + 3), range(count + 3, 2 * count + 4)
    shape = (y.shape[0], y.shape[-1], windows.shape[count + 2], *window, *y.shape[1:-1])
    x = _placed(windows, shape, [0, *summed, 2, *offsets])
    terms = _product(masks, x, _placed(y, shape, [0, *summed, 1]))
    # The last axes are added up in float32, as far as that stays accurate.
    first = summed.stop - _short_end(y.shape[1:-1], MAX_NARROW_PRODUCTS)
    if first > summed.start:
        terms = split(terms, first - 1, _blocks(shape[first - 1], prod(shape[first:])))
    narrow = [axis for axis in range(first, len(terms.shape)) if terms.shape[axis] != 1]
    if narrow:
        unrolled = offsets[count - _short_end(window, _MAX_ACCUMULATORS) :]
        terms = in_one_nest(builder, "add", terms, narrow, unrolled)
    return reduced(builder, "add", terms, range(summed.start, first))


def conv_transpose(
    builder: Builder, y: Value, filters: Stored, shape: Sizes, stride: Ints, dilation: Ints
) -> Value:
    """Return the input's gradient. Zero beats infinity and NaN in each term."""
    window, groups = filters.shape[3:], filters.shape[0]
    # Each element of a phase reads so many places back, and as many ahead as the phase is long.
    axes = zip(window, dilation, stride, strict=True)
    before = [(int(size) - 1) * gap // step for size, gap, step in axes]
    sizes = [n - (-size // step) for n, size, step in zip(before, shape[2:], stride, strict=True)]
    frame = filled((*y.shape[:2], *sizes), 0, y.dtype)
    padded = split(builder.stored(overlaid(frame, builder.stored(y), (0, 0, *before))), 1, groups)
    filters = _like(builder, filters, permuted(padded, [1, 0, *range(2, len(padded.shape))]))
    weights = permuted(filters, [*range(3, len(filters.shape)), 0, 1, 2])

    def phase(taps: Sequence[Tap], own: Sizes) -> Value:
        # The axes are (sample, group, filter, channel, *places).
        full = (shape[0], *filters.shape[:3], *own[3:])
        terms = []
        for at, by in taps:
            start = (0, 0, 0, *map(int.__sub__, before, by))
            part = sliced(padded, (*full[:3], *full[4:]), start, (1,) * len(start))
            x = _placed(part, full, [0, 1, 2, *range(4, len(full))])
            terms.append(_product(True, x, _placed(picked(weights, at), full, [1, 2, 3])))
        total = reduced(builder, "add", total_of(terms), [2], MAX_NARROW_PRODUCTS)
        return builder.reshaped(total, own)

    by_group = (shape[0], groups, filters.shape[2], *shape[2:])
    return builder.reshaped(in_phases(builder, phase, by_group, window, stride, dilation), shape)


def _product(masks: bool, a: Value, b: Value) -> Value:
    return applied("multiply_no_nan" if masks else "multiply", a.dtype, a, b)


def _placed(x: Value, shape: Sizes, axes: Sequence[int]) -> Value:
    """Return `x` with its axes at some of those of `shape`, and repeated along the others."""
    return x.viewed(shape, [(ORIGIN, {axis: 1}) for axis in axes])


def _like(builder: Builder, filters: Stored, x: Stored) -> Stored:
    """If the groups, the first axis of `x`, are neighbours in memory, make them so in `filters`."""
    if x.view.strides[0] != 1:
        return filters
    order = [*range(1, len(filters.shape)), 0]
    return permuted(builder.contiguous(permuted(filters, order)), inverse(order))


def _short_end(sizes: Sizes, limit: int) -> int:
    """Return how many of the last axes together have at most `limit` elements."""
    return sum(is_at_most(prod(sizes[first:]), limit) for first in range(len(sizes)))


def _blocks(size: Size, each: Size) -> Size:
    """Return into how few equal blocks an axis splits whose sums may stay in float32."""
    if type(size) is not int:
        return size
    return size // next(n for n in range(MAX_NARROW_PRODUCTS // int(each), 0, -1) if size % n == 0)
