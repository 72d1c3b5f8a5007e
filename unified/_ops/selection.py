"""Reading an index expression: which elements does `x[key]` name?"""

from typing import Any

import numpy as np

from unified._errors import BoundsError, DomainError, DTypeError, ShapeError
from unified._interface.dim import Dim
from unified._interface.dtypes import Array, int64
from unified._interface.shapes import Shape, as_int, broadcast, check_rank
from unified._ops import sizes
from unified._ops.checks import in_range
from unified._primitives.checks import check_array, range_error
from unified._tensor.access import values_for_shape
from unified._tensor.conversion import as_tensor, holds_tensor, host_array, is_array
from unified._tensor.dispatch import cast
from unified._tensor.tensor import Tensor


class _IndexShapeError(ShapeError, BoundsError):
    """Index arrays do not broadcast, which for NumPy is an `IndexError`."""


class Selection:
    """A NumPy index expression, taken apart into steps that primitives can do.

    First a window of the tensor is cut out, flipped along `flips` and reshaped to `view_shape`.
    Then `indices`, if there are any, pick from the axes `picked` of that view. The axes that they
    broadcast to come at `position` among those that are left.
    """

    def __init__(self, op: str, shape: Shape, key: Any) -> None:
        self.flips: list[int] = []
        self.picked: list[int] = []
        self.indices: list[Tensor] = []
        self._op = op
        self._source_shape = shape
        self._spans: list[tuple[Any, Any, int]] = []
        self._view: list[Any] = []

        items = [_as_item(op, item) for item in (key if isinstance(key, tuple) else (key,))]
        spare = self._spare_axes(items)
        starts = []  # of each item, in the view
        for item in items:
            starts.append(len(self._view))
            self._add(item, spare)
        self._keep(len(shape) - len(self._spans))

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
    def window(self) -> dict[str, Shape] | None:
        """The attributes for the primitive `slice`, or None for the whole tensor."""
        if self._spans == [(0, size, 1) for size in self._source_shape]:
            return None
        return dict(zip(("start", "stop", "step"), zip(*self._spans, strict=True), strict=True))

    @property
    def window_shape(self) -> Shape:
        """The shape of the window, before it is reshaped."""
        return tuple([(stop - start + step - 1) // step for start, stop, step in self._spans])

    def _spare_axes(self, items: list[Any]) -> int:
        """Return the number of axes that `...` stands for."""
        if sum(item is Ellipsis for item in items) > 1:
            raise BoundsError(f"{self._op}: an index may hold `...` only once.")
        used = sum(
            item.ndim if _is_mask(item) else item is not None and item is not Ellipsis
            for item in items
        )
        if used > len(self._source_shape):
            raise BoundsError(
                f"{self._op}: {used} indices are too many for the shape {self._source_shape}."
            )
        return len(self._source_shape) - int(used)

    def _add(self, item: Any, spare: int) -> None:
        if item is None:
            self._view.append(1)
        elif item is Ellipsis:
            self._keep(spare)
        elif type(item) is slice:
            self._add_slice(item)
        elif type(item) is Dim or (type(item) is int and type(self._next_size()) is Dim):
            front = sizes.position(self._op, item, self._next_size())
            self._spans.append((front, front + 1, 1))
        elif type(item) is int:
            size = self._next_size()
            if not -size <= item < size:
                raise range_error(item, low=-size, high=size, op=self._op, what="index")
            self._spans.append((item % size, item % size + 1, 1))
        elif _is_mask(item):
            self._add_mask(item)
        else:
            self._pick(checked_index(self._op, item, self._next_size()))
            self._keep(1)

    def _next_size(self) -> Any:
        return self._source_shape[len(self._spans)]

    def _keep(self, count: int) -> None:
        for _ in range(count):
            self._view.append(self._next_size())
            self._spans.append((0, self._next_size(), 1))

    def _pick(self, index: Tensor) -> None:
        self.picked.append(len(self._view))
        self.indices.append(index)

    def _add_slice(self, item: slice) -> None:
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
            self.flips.append(len(self._spans))
            span = span[::-1]
        step = span.step if len(span) > 1 else 1
        self._spans.append((span[0], span[-1] + 1, step) if span else (0, 0, 1))
        self._view.append(len(span))

    def _add_named_slice(self, start: Any, stop: Any, step: Any) -> None:
        first, end = sizes.span(self._op, self._next_size(), start, stop, step)
        if step < 0:
            self.flips.append(len(self._spans))
        self._spans.append((first, end, abs(step)))
        self._view.append((end - first + abs(step) - 1) // abs(step))

    def _add_mask(self, mask: Tensor | Array) -> None:
        covered = self._source_shape[len(self._spans) :][: mask.ndim]
        if mask.shape != covered:
            raise BoundsError(
                f"{self._op}: expected a mask of the shape {covered}; got {mask.shape}."
            )
        if isinstance(mask, Tensor):
            mask = values_for_shape(self._op, mask)
        for positions in np.nonzero(np.atleast_1d(mask)):
            self._pick(as_tensor(self._op, positions, int64))
            if mask.ndim:
                self._keep(1)
            else:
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
