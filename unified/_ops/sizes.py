"""Axes whose sizes are known by name only: what they must hold, and how they are indexed.

Indexing assumes that a named size is at least 1, and that a position computed from one lies within
its axis. The graph checks both when it is called.
"""

from __future__ import annotations

from collections.abc import Iterable

from unified._errors import TraceError
from unified._interface.dim import Dim, Size, bounds, minimum
from unified._interface.shapes import Axes, resized
from unified._primitives.indexing import SLICE
from unified._primitives.layout import BROADCAST_TO, CONCAT
from unified._primitives.reductions import SUM
from unified._primitives.sizes import CHECK_SIZE, SizeError
from unified._support.source import at
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply
from unified._tensor.tensor import Tensor


def require(op: str, size: Size, least: Size) -> None:
    """Make sure that `size >= least`: now if that can be told, or else when the graph is called."""
    if type(size) is int and type(least) is int and size >= least:
        return
    low, high = bounds(size - least)
    if low < 0:
        problem = f"{op}: expected {size} to be at least {least}."
        if high < 0:
            raise SizeError(problem)
        apply(CHECK_SIZE, size=size - least, problem=problem)


def between(x: Tensor, axis: int, start: Size, stop: Size) -> Tensor:
    """Return a slice along one axis, for limits that are known to be in order and within it."""
    origin, steps = (0,) * x.ndim, (1,) * x.ndim
    window = {"start": resized(origin, axis, start), "stop": resized(x.shape, axis, stop)}
    return apply(SLICE, x, **window, step=steps)


def leading(x: Tensor, axes: Axes) -> Tensor:
    """Return the first element along `axes`, keeping them; 0 if a named axis turns out empty."""
    stop = tuple([minimum(n, 1) if axis in axes else n for axis, n in enumerate(x.shape)])
    first = apply(SLICE, x, start=(0,) * x.ndim, stop=stop, step=(1,) * x.ndim)
    unsure = tuple([axis for axis in sorted(axes) if type(stop[axis]) is Dim])
    return apply(SUM, first, axis=unsure, keepdims=True) if unsure else first


def never_empty(x: Tensor, axes: Iterable[int], filler: float) -> Tensor:
    """Return `x` with one `filler` along each of `axes` that is named and turns out empty."""
    for axis in [axis % x.ndim for axis in axes if type(x.shape[axis]) is Dim]:
        shape = resized(x.shape, axis, 1 - minimum(x.shape[axis], 1))
        spare = apply(BROADCAST_TO, as_tensor("full", filler, x.dtype), shape=shape)
        x = apply(CONCAT, x, spare, axis=axis)
    return x


def position(op: str, index: Size, size: Size) -> Size:
    """Return an index counted from the front."""
    front = _from_front(op, index, size)
    require(op, size, front + 1)
    return front


def span(
    op: str, size: Size, start: Size | None, stop: Size | None, step: Size
) -> tuple[Size, Size]:
    """Return a slice's limits, counted from the front. For a negative step, the caller flips."""
    if isinstance(step, Dim):
        raise TraceError(f"{op}: the step of a slice must be a number; got {step}.{at()}")
    if step > 0:
        return _limits(op, size, start, stop)
    first, end = _limits(op, size, *[n if n is None else -1 - n for n in (start, stop)])
    last = first + (end - first - 1) // -step * -step
    # The window starts at the last element that is taken. An empty one must not start past its end.
    front = size - 1 - last
    return front if step == -1 else minimum(front, size - first), size - first


def _limits(op: str, size: Size, start: Size | None, stop: Size | None) -> tuple[Size, Size]:
    first = 0 if start is None else _limit(op, start, size)
    if stop is None:
        return first, size
    if type(start) is int and type(stop) is int:
        if start >= 0 > stop:  # in this form, x[1:-1] is as long as x[2:]
            return first, first + size - _clamped(op, start - stop, size)
        if (start < 0) == (stop < 0):
            return first, _limit(op, max(start, stop), size)
    end = _limit(op, stop, size)
    if start is None:
        return 0, end
    if type(start) is int and type(stop) is int:
        return minimum(first, end), end
    require(op, end, first)
    return first, end


def _limit(op: str, limit: Size, size: Size) -> Size:
    if isinstance(limit, int):
        return _clamped(op, limit, size) if limit >= 0 else size - _clamped(op, -limit, size)
    front = _from_front(op, limit, size)
    require(op, size, front)
    return front


def _clamped(op: str, count: int, size: Size) -> Size:
    if bounds(size, smallest=1)[0] < count:
        return minimum(count, size)
    require(op, size, count)
    return count


def _from_front(op: str, index: Size, size: Size) -> Size:
    if index == 0 or bounds(index)[1] > 0:
        require(op, index, 0)
        return index
    require(op, -index, 1)
    require(op, size, -index)
    return size + index
