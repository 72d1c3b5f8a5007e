"""Reading an index expression: which elements does `x[key]` name?"""

from typing import Any, NamedTuple

import numpy as np

from unified._errors import BoundsError, DomainError, DTypeError, ShapeError, TraceError
from unified._interface.dim import Dim
from unified._interface.dtypes import Array, int64
from unified._interface.shapes import Shape, as_int, broadcast, check_rank
from unified._interface.spec import describe
from unified._interface.stack import active_stack
from unified._ops import sizes
from unified._ops.checks import in_range
from unified._primitives.checks import check_array, range_error
from unified._support.source import at, or_wrap_numpy
from unified._tensor.access import present_handle, values_for_shape
from unified._tensor.conversion import as_tensor, holds_tensor, host_array, is_array
from unified._tensor.dispatch import cast
from unified._tensor.tensor import Tensor


class _IndexShapeError(ShapeError, BoundsError):
    """Index arrays do not broadcast, which for NumPy is an `IndexError`."""


class Window(NamedTuple):
    """A slice whose place is traced: the positions `start + arange(0, extent, step)`."""

    start: Tensor
    extent: Any
    step: int


class Selection:
    """A NumPy index expression, taken apart into steps that primitives can do.

    First a block of the tensor is cut out by `spans`, flipped along `flips` and reshaped to
    `view_shape`, which lacks the axes `dropped` and has the new axes `inserted`. Then `indices`, if
    there are any, pick from the axes `picked` of that view. The axes that they broadcast to come at
    `position` among those that are left.

    No `slice` can cut out the axes that have `windows`. With those, see `direct_indices.py`.
    """

    def __init__(self, op: str, shape: Shape, key: Any) -> None:
        self.flips: list[int] = []
        self.picked: list[int] = []
        self.indices: list[Tensor] = []
        self.dropped: list[int] = []
        self.inserted: list[int] = []
        self.windows: dict[int, Window] = {}
        self.source_shape = shape
        self.spans: list[tuple[Any, Any, int]] = []  # a start, stop and step per axis
        self._op = op
        self._view: list[Any] = []

        items = [_as_item(op, item) for item in (key if isinstance(key, tuple) else (key,))]
        spare = self._spare_axes(items)
        starts = []  # of each item, in the view
        for item in items:
            starts.append(len(self._view))
            self._add(item, spare)
        self._keep(len(shape) - len(self.spans))

        # As in NumPy: beside an index array an int counts as one, and they stay in place only if
        # nothing stands between them.
        places = [i for i, x in enumerate(items) if type(x) in (int, Dim) or is_array(x)]
        together = bool(places) and places[-1] - places[0] == len(places) - 1
        self.position = starts[places[0]] if together else 0
        self.view_shape: Shape = tuple(self._view)
        try:
            self.index_shape = broadcast(op, *[index.shape for index in self.indices])
        except ShapeError as error:
            raise _IndexShapeError(*error.args) from None
        rest = [size for axis, size in enumerate(self._view) if axis not in self.picked]
        self.shape = (*rest[: self.position], *self.index_shape, *rest[self.position :])
        check_rank(op, max(len(self.shape), len(self._view)))

    @property
    def block(self) -> dict[str, Shape] | None:
        """The attributes for the primitive `slice`, or None for the whole tensor."""
        if self.spans == [(0, size, 1) for size in self.source_shape]:
            return None
        return dict(zip(("start", "stop", "step"), zip(*self.spans, strict=True), strict=True))

    @property
    def block_shape(self) -> Shape:
        """The shape of the block, before it is reshaped."""
        return tuple([(stop - start + step - 1) // step for start, stop, step in self.spans])

    def _spare_axes(self, items: list[Any]) -> int:
        """Return the number of axes that `...` stands for."""
        if sum(item is Ellipsis for item in items) > 1:
            raise BoundsError(f"{self._op}: an index may hold `...` only once.")
        used = sum(
            item.ndim if _is_mask(item) else item is not None and item is not Ellipsis
            for item in items
        )
        if used > len(self.source_shape):
            raise BoundsError(
                f"{self._op}: {used} indices are too many for the shape {self.source_shape}."
            )
        return len(self.source_shape) - int(used)

    def _add(self, item: Any, spare: int) -> None:
        if item is None:
            self.inserted.append(len(self._view))
            self._view.append(1)
        elif item is Ellipsis:
            self._keep(spare)
        elif type(item) is slice:
            self._add_slice(item)
        elif type(item) is Dim or (type(item) is int and type(self._next_size()) is Dim):
            front = sizes.position(self._op, item, self._next_size())
            self.dropped.append(len(self.spans))
            self.spans.append((front, front + 1, 1))
        elif type(item) is int:
            size = self._next_size()
            if not -size <= item < size:
                raise range_error(item, low=-size, high=size, op=self._op, what="index")
            self.dropped.append(len(self.spans))
            self.spans.append((item % size, item % size + 1, 1))
        elif _is_mask(item):
            self._add_mask(item)
        else:
            self._pick(checked_index(self._op, item, self._next_size()))
            self._keep(1)

    def _next_size(self) -> Any:
        return self.source_shape[len(self.spans)]

    def _keep(self, count: int) -> None:
        for _ in range(count):
            self._view.append(self._next_size())
            self.spans.append((0, self._next_size(), 1))

    def _pick(self, index: Tensor) -> None:
        self.picked.append(len(self._view))
        self.indices.append(index)

    def _add_slice(self, item: slice) -> None:
        has_tensor = isinstance(item.start, Tensor) or isinstance(item.stop, Tensor)
        if has_tensor and (_is_unknown(item.start) or _is_unknown(item.stop)):
            self._add_window(item)
            return
        parts = [
            n if n is None or type(n) is Dim else as_int(self._op, "each part of a slice", n)
            for n in (item.start, item.stop, item.step)
        ]
        if parts == [None, None, None]:
            self._keep(1)
            return
        if parts[2] == 0:
            raise ShapeError(f"{self._op}: the step of a slice cannot be 0.")
        if Dim in map(type, (self._next_size(), *parts)):
            self._add_named_slice(parts[0], parts[1], parts[2] or 1)
            return
        span = range(self._next_size())[slice(*parts)]
        if span.step < 0 and len(span) > 1:
            self.flips.append(len(self.spans))
            span = span[::-1]
        step = span.step if len(span) > 1 else 1
        self.spans.append((span[0], span[-1] + 1, step) if span else (0, 0, 1))
        self._view.append(len(span))

    def _add_window(self, item: slice) -> None:
        window = _checked_window(self._op, item, self._next_size())
        self.windows[len(self.spans)] = window
        self.spans.append((0, self._next_size(), 1))
        extent, step = window.extent if window.step > 0 else -window.extent, abs(window.step)
        count = (extent + step - 1) // step
        self._view.append(max(count, 0) if type(count) is int else count)

    def _add_named_slice(self, start: Any, stop: Any, step: Any) -> None:
        first, end = sizes.span(self._op, self._next_size(), start, stop, step)
        if step < 0:
            self.flips.append(len(self.spans))
        self.spans.append((first, end, abs(step)))
        self._view.append((end - first + abs(step) - 1) // abs(step))

    def _add_mask(self, mask: Tensor | Array) -> None:
        covered = self.source_shape[len(self.spans) :][: mask.ndim]
        if mask.shape != covered:
            raise BoundsError(
                f"{self._op}: expected a mask of the shape {covered}; got {mask.shape}."
            )
        if isinstance(mask, Tensor):
            mask = values_for_shape(self._op, mask, is_idiom=True)
        for positions in np.nonzero(np.atleast_1d(mask)):
            self._pick(as_tensor(self._op, positions, int64))
            if mask.ndim:
                self._keep(1)
            else:
                self.inserted.append(len(self._view))
                self._view.append(1)


def as_index_array(op: str, value: Any) -> Tensor | Array:
    """Return integers or bools as a tensor if they hold one, and otherwise on the host."""
    if isinstance(value, Tensor) or (isinstance(value, list | tuple) and holds_tensor(op, value)):
        index: Tensor | Array = as_tensor(op, value)
    else:
        try:
            index = host_array(op, value)
        except DomainError:
            raise BoundsError(f"{op}: the index {value!r:.60} is out of range.") from None
        if not index.size and not is_array(value):
            index = index.astype(int64)
    if index.dtype.kind not in "biu":
        raise DTypeError(f"{op}: expected integers or bools as an index; got {index.dtype}.")
    return index


def checked_index(op: str, index: Tensor | Array, size: Any) -> Tensor:
    """Return positions along an axis of `size` as int64, in range, and counted from the front."""
    if type(size) is Dim:
        index = as_tensor(op, index)
    if not isinstance(index, Tensor):
        check_array(index, low=-size, high=size, op=op, what="index")
        return as_tensor(op, index.astype(int64) % max(size, 1))
    checked = cast(in_range(index, -size, size, op, "index"), int64)
    return checked if index.dtype.kind == "u" else checked % size


def _checked_window(op: str, item: slice, size: Any) -> Window:
    """Return a slice with traced bounds. Both must lie in the axis, counted from the front."""
    step = 1 if item.step is None else as_int(op, "the step of a slice", item.step)
    if step == 0:
        raise ShapeError(f"{op}: the step of a slice cannot be 0.")
    from unified._ops.slice_bounds import distance  # here, for a quick start

    start, stop = (None if n is None else _as_bound(op, n) for n in (item.start, item.stop))
    found = None if start is None or stop is None else distance(start, stop)
    if start is None or stop is None or found is None or (type(found.size) is Dim and step < 0):
        raise TraceError(
            f"{op}: the length of this slice depends on values, which a traced or mapped function "
            "does not have. Write both bounds from one value, as in x[i : i + 4] or "
            "x[4 * i : 4 * (i + 1)]. For a length that varies, keep the whole axis and mask it, as "
            f"in un.where(un.arange(n) < i, x, 0).{or_wrap_numpy()}{at()}"
        )
    extent: Any = found.size
    before: Any  # the room that the window needs on each side of its start
    after: Any
    if type(extent) is Dim:
        sizes.require(op, extent, 0)
        before, after = 0, extent
    else:
        before, after = max(-extent, 0), max(extent, int(step < 0 and extent < 0))
    if Dim in (type(size), type(extent)):
        sizes.require(op, size, before + after)
    checked = cast(in_range(start, before, size - after + 1, op, "window"), int64)
    if not found.is_certain:
        in_range(cast(stop, int64) - cast(start, int64), extent, extent + 1, op, "window length")
    return Window(checked, extent, step)


def _as_bound(op: str, bound: Any) -> Tensor:
    if not isinstance(bound, Tensor | Dim):
        bound = as_int(op, "each part of a slice", bound)
    tensor = as_tensor(op, bound)
    if tensor.shape or tensor.dtype.kind not in "iu":
        raise DTypeError(
            f"{op}: expected an integer scalar for each part of a slice; got {describe(tensor)}."
        )
    return tensor


def _as_item(op: str, item: Any) -> Any:
    if item is None or item is Ellipsis or type(item) in (int, slice, Dim):
        return item
    if is_array(item) or isinstance(item, bool | list | tuple | range):
        index = as_index_array(op, item)
        is_int = not isinstance(index, Tensor) and not index.ndim and not _is_mask(index)
        return int(index) if is_int else index
    return as_int(op, "an index (or a slice, None, ..., or an array)", item)


def _is_mask(item: Any) -> bool:
    return is_array(item) and item.dtype.kind == "b"


def _is_unknown(bound: Any) -> bool:
    """Tell whether a bound is a tensor without one value: it is traced, or a batch of `vmap`."""
    if not isinstance(bound, Tensor):
        return False
    stack = active_stack()
    return stack.trace is not None or present_handle(bound).context._is_within(stack)
