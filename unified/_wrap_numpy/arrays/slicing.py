"""Basic indexing, which gives a view. Its integers and the bounds of its slices may be traced."""

from collections.abc import Sequence
from math import inf
from typing import Any

import unified as un
from unified._errors import BoundsError, TraceError
from unified._ops.checks import ensure
from unified._ops.selection import checked_index
from unified._primitives.checks import range_error
from unified._support.source import at
from unified._wrap_numpy.arrays.conversion import linear_of
from unified._wrap_numpy.arrays.extents import Extent, Span
from unified._wrap_numpy.arrays.linear import Linear, floor_divided, maximum, minimum, symbol
from unified._wrap_numpy.arrays.values import Scalar
from unified._wrap_numpy.arrays.views import Shift, View
from unified._wrap_numpy.session import session

_ZERO = Linear(0)


def expanded(items: Sequence[Any], rank: int, used: int) -> list[Any]:
    """Return the items of an index that take up `used` axes, with slices for the other axes."""
    places = [index for index, item in enumerate(items) if item is Ellipsis]
    if len(places) > 1:
        raise BoundsError("getitem: an index may hold `...` only once.")
    if used > rank:
        raise BoundsError(f"getitem: {used} indices are too many for an array with {rank} axes.")
    place = places[0] if places else len(items)
    return [*items[:place], *[slice(None)] * (rank - used), *items[place + 1 :]]


class Slicing:
    """The view, and its extents, that ints, expressions, slices and None select from another."""

    def __init__(self, view: View, spans: Sequence[Any] | None, items: Sequence[Any]) -> None:
        self._offset, self._shifts = view.offset, list(view.shifts)
        self._axes: list[tuple[int, int]] = []
        self.extents: list[Extent | None] = []
        axes = iter(zip(view.shape, view.strides, spans or [None] * len(view.shape), strict=True))
        used = sum(item is not None and item is not Ellipsis for item in items)
        for item in expanded(items, len(view.shape), used):
            if item is None:
                self._keep(1, 0)
            elif type(item) is slice:
                self._slice(item, *next(axes))
            else:
                self._pick(item, *next(axes))
        shape, strides = zip(*self._axes, strict=True) if self._axes else ((), ())
        self.view = View(shape, strides, self._offset, tuple(self._shifts), view.part)

    def _keep(self, size: int, stride: int, extent: Extent | None = None) -> None:
        self._axes.append((size, stride))
        self.extents.append(extent)

    def _advance(self, position: Linear, stride: int, choices: int) -> None:
        if position.terms:
            self._shifts.append(Shift(position, stride, choices))
        else:
            self._offset += position.constant * stride

    def _pick(self, index: int | Linear, size: int, stride: int, span: Span | None) -> None:
        if isinstance(index, int) and span is None:
            if not -size <= index < size:
                raise range_error(index, low=-size, high=size, op="getitem", what="index")
            self._offset += index % size * stride
            return
        if not size:
            raise range_error(None, low=0, high=0, op="getitem", what="index")
        index = Linear(index) if isinstance(index, int) else index
        length = span.length if span else Linear(size)
        if index.least >= 0 and (length - index).least > 0:
            position = index
        elif index.greatest < 0 and (length + index).least >= 0:
            position = length + index
        elif span is None:
            position = symbol(checked_index("getitem", index.tensor(), size))
        else:
            i, n = index.tensor(), length.tensor()
            ensure((-n <= i) & (i < n), "getitem: an index is out of range.")
            position = _from_front(index, length)
        self._advance(position + (span.first if span else 0), stride, size)

    def _slice(self, item: slice, size: int, stride: int, span: Extent | None) -> None:
        if item == slice(None):
            self._keep(size, stride, span)
            return
        step = 1 if item.step is None else item.step.__index__()
        start, stop = map(_bound, (item.start, item.stop))
        if span is None and not (start and start.terms) and not (stop and stop.terms):
            low, high = [None if x is None else x.constant for x in (start, stop)]
            chosen = range(size)[low:high:step]
            self._offset += chosen.start * stride * bool(chosen)
            self._keep(len(chosen), stride * step)
            return
        assert span is None or type(span) is Span
        first, length = (span.first, span.length) if span else (_ZERO, Linear(size))
        if step < 0:  # the same, in the reversed axis
            start, stop = (x and _from_front(x, length) * -1 + length - 1 for x in (start, stop))
            start, stop = (x and maximum(x, _ZERO) for x in (start, stop))
            self._offset += max(size - 1, 0) * stride
            first, stride, step = Linear(size) - first - length, -stride, -step
        begin, count = _clipped(start, stop, length)
        is_window = bool(start and stop and (stop - start) == Linear(int(count.greatest)))
        self._window(first + begin, count, step, size, stride, is_window)

    def _window(
        self, start: Linear, count: Linear, step: int, size: int, stride: int, is_window: bool
    ) -> None:
        """Keep every `step`th of the `count` positions from `start`, which are all in range."""
        if not count.terms:
            self._advance(start if count.constant else _ZERO, stride, size - count.constant + 1)
            self._keep(-(-count.constant // step), stride * step)
            return
        low = int(min(max(start.least, 0), size))
        high = int(max(min((start + count).greatest, size), low))
        self._offset += low * stride * (low < high)
        start, size = start - low, high - low
        if step > 1:
            if start.terms:
                raise TraceError(
                    "wrap_numpy: a slice with a step cannot have both a traced start and a traced "
                    f"length.{at()}"
                )
            count, size, stride = (
                floor_divided(count + step - 1, step),
                -(-size // step),
                stride * step,
            )
        elif (
            0 < count.greatest * (1 if is_window else 2) <= size
        ):  # it moves, to cost only its part
            width = int(count.greatest)
            origin = minimum(start, Linear(size - width))
            self._advance(origin, stride, size - width + 1)
            start, size = start - origin, width
        self._keep(
            size,
            stride,
            Span(start, count, size, is_window and step == 1 and size == count.greatest),
        )


def _bound(bound: Any) -> Linear | None:
    if bound is None:
        return None
    linear = linear_of(bound)
    if linear is None:
        return Linear(bound.__index__())
    if type(bound) is Scalar and linear.greatest == inf and not session().regions:
        found = bound._found()  # such as a count that a rolled loop has kept
        return linear if found is None else Linear(int(found))
    return linear


def _from_front(index: Linear, length: Linear) -> Linear:
    if index.least >= 0:
        return index
    if index.greatest < 0:
        return index + length
    i = index.tensor()
    return symbol(un.where(i < 0, i + length.tensor(), i))


def _clipped(start: Linear | None, stop: Linear | None, length: Linear) -> tuple[Linear, Linear]:
    """Return where a slice with a positive step starts, and how far it reaches."""
    begin, end = (
        default if x is None else minimum(maximum(_from_front(x, length), _ZERO), length)
        for x, default in ((start, _ZERO), (stop, length))
    )
    count = maximum(end - begin, _ZERO)
    reach = stop - start if start and stop else count
    if reach.least >= 0 and reach.greatest < count.greatest:  # clipping only makes it shorter
        count = symbol(count.tensor() + 0, [0], [reach])
    return begin, count
