"""Turning a selection into the indices of one `gather` or `scatter` on the whole tensor.

These primitives index the leading axes. So `x[:, i]` becomes `x[arange(n), i]`, and `x[i : i + 4]`
becomes `x[i + arange(4)]`. That costs only the selected part, whereas moving the indexed axes to
the front, or slicing first, costs all of `x` in a write or in a gradient.
"""

from math import prod
from typing import Any

import numpy as np

from unified._interface.dim import Dim
from unified._interface.dtypes import int64
from unified._interface.shapes import Shape
from unified._interface.stack import active_stack
from unified._ops.creation import arange
from unified._ops.selection import Selection
from unified._primitives.layout import BROADCAST_TO, RESHAPE
from unified._tensor.conversion import as_tensor
from unified._tensor.dispatch import apply
from unified._tensor.tensor import Tensor, box

# Direct indices are used if the tensor is this many times larger than the part. An index for each
# element is several times slower than copying rows, but compilers turn a block's back into a slice.
_MIN_RATIO = 32
_MIN_RATIO_FOR_A_BLOCK = 4
_GUESS_FOR_A_NAMED_SIZE = 1024


def goes_direct(selection: Selection, *, is_read: bool) -> bool:
    """Tell whether a selection needs `direct_indices`, or is quicker with them."""
    if selection.windows:
        return True
    picked, stack = selection.picked, active_stack()
    if not picked or (picked[-1] == len(picked) - 1 and selection.block is None):
        return False  # the indices, if any, are on the leading axes already
    if is_read and stack.wrapper is None and not stack.is_building:
        return False  # no gradient will follow, and NumPy moves axes for free
    is_block = stack.is_building and all(index.size == 1 for index in selection.indices)
    return is_small_part(selection.shape, selection.source_shape, is_block=is_block)


def is_small_part(part: Shape, whole: Shape, *, is_block: bool) -> bool:
    """Tell whether a part is so small that it pays to give each of its elements an index."""
    size, total = (
        prod([_GUESS_FOR_A_NAMED_SIZE if type(n) is Dim else n for n in shape])
        for shape in (part, whole)
    )
    return bool(0 < size * (_MIN_RATIO_FOR_A_BLOCK if is_block else _MIN_RATIO) <= total)


def direct_indices(selection: Selection) -> list[Tensor]:
    """Return an index for each axis of the tensor, up to the last one that is not taken whole.

    They select the elements in their order. Only axes of size 1 may differ from the selection's.
    """
    shape, position = selection.shape, selection.position
    after_indices = position + len(selection.index_shape)
    view_axes = [n for n in range(len(selection.view_shape)) if n not in selection.inserted]
    sliced = [n for n in range(len(selection.view_shape)) if n not in selection.picked]
    in_result = dict(
        zip(sliced, [*range(position), *range(after_indices, len(shape))], strict=True)
    )
    picks = dict(zip(selection.picked, selection.indices, strict=True))
    kept = [n for n in range(len(selection.spans)) if n not in selection.dropped]
    in_view = dict(zip(kept, view_axes, strict=True))
    has_scalar_mask = any(n in picks for n in selection.inserted)

    count, rank = len(selection.spans), len(shape)  # of the indices, and of what they broadcast to
    while not has_scalar_mask and _is_whole(selection, count - 1) and count - 1 in in_view:
        if in_view[count - 1] in picks:
            break
        count, rank = count - 1, in_result[in_view[count - 1]]

    indices = []
    for axis in range(count):
        if axis not in in_view:
            indices.append(as_tensor("getitem", selection.spans[axis][0], int64))
        elif in_view[axis] in picks:
            indices.append(_padded(picks[in_view[axis]], rank - after_indices))
        else:
            indices.append(_along(selection, axis, rank - in_result[in_view[axis]] - 1))
    if has_scalar_mask:  # it indexes no axis, and if it is False, it selects nothing
        indices[0] = apply(BROADCAST_TO, indices[0], shape=shape)
    return indices


def _is_whole(selection: Selection, axis: int) -> bool:
    is_plain = axis not in selection.windows and axis not in selection.flips
    return is_plain and selection.spans[axis] == (0, selection.source_shape[axis], 1)


def _along(selection: Selection, axis: int, trailing: int) -> Tensor:
    """Return the positions of a slice or a window, ahead of some axes of size 1."""
    if axis in selection.windows:
        start, extent, step = selection.windows[axis]
        return start + _counting(0, extent, step, trailing)
    first, stop, step = selection.spans[axis]
    if axis in selection.flips:
        return _counting(first + (stop - first - 1) // step * step, first - 1, -step, trailing)
    return _counting(first, stop, step, trailing)


def _counting(start: Any, stop: Any, step: int, trailing: int) -> Tensor:
    """Return a range ahead of some axes of size 1."""
    if Dim in (type(start), type(stop)):
        return _padded(arange(start, stop, step), trailing)
    values = np.arange(start, stop, step, dtype=int64)
    return box(active_stack().constant(values.reshape(len(values), *[1] * trailing)))


def _padded(index: Tensor, trailing: int) -> Tensor:
    if not trailing or not index.ndim:
        return index
    return apply(RESHAPE, index, shape=(*index.shape, *[1] * trailing))
