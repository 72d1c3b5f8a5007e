"""Rearranging elements, and reading and writing some of them."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from unified._interface.dim import Size
from unified._interface.shapes import Axes, Shape, broadcast, resized
from unified._onnx.value import Rule, Value

_BEFORE_THE_FIRST = -(2**63)


def _sliced(x: Value, axes: Sequence[int], start: Shape, stop: Shape, step: Shape) -> Value:
    return x.apply("Slice", *map(x.builder.sizes, (start, stop, axes, step))) if axes else x


def part(x: Value, axis: int, start: Size, stop: Size, step: Size = 1) -> Value:
    """Return a slice along one axis."""
    shape = resized(x.shape, axis, (stop - start + step - 1) // step) if x.shape else ()
    return replace(_sliced(x, [axis], (start,), (stop,), (step,)), shape=shape)


def _slice(x: Value, *, start: Shape, stop: Shape, step: Shape) -> Value:
    return _sliced(x, range(len(start)), start, stop, step)


def flip(x: Value, *, axis: Axes) -> Value:
    """Reverse some axes."""
    back = (-1,) * len(axis)
    return _sliced(x, axis, back, (_BEFORE_THE_FIRST,) * len(axis), back)


def concat(first: Value, *others: Value, axis: int) -> Value:
    """Join along an axis."""
    return first.apply("Concat", *others, axis=axis)


def permute_dims(x: Value, *, axes: Axes) -> Value:
    """Put the axes in another order."""
    return x.apply("Transpose", perm=axes) if len(axes) > 1 else x


def _update_slice(
    x: Value, values: Value, *, start: Shape, stop: Shape, step: Shape, axis: int = 0
) -> Value:
    """Cut the window out along each axis in turn, and put it back with the values in it."""
    if axis == len(start):
        return values
    window = start[axis], stop[axis], step[axis]
    is_whole = window == (0, x.shape[axis], 1)
    inner = x if is_whole else part(x, axis, *window)
    inner = _update_slice(inner, values, start=start, stop=stop, step=step, axis=axis + 1)
    if is_whole:
        return inner
    if step[axis] == 1:
        before, after = part(x, axis, 0, start[axis]), part(x, axis, stop[axis], x.shape[axis])
        return concat(before, inner, after, axis=axis)
    builder, count = x.builder, values.shape[axis]
    places = builder.count(count) * builder.size(step[axis]) + builder.size(start[axis])
    places = places.unsqueeze(*range(1, len(x.shape) - axis))
    return x.apply(
        "ScatterElements", places._expand(*resized(x.shape, axis, count)), inner, axis=axis
    )


def _row_numbers(x: Value, indices: Sequence[Value]) -> Value:
    """Return one index for the leading axes of `x` taken as one."""
    number = indices[0]
    for size, index in zip(x.shape[1:], indices[1:], strict=False):
        number = number * x.builder.size(size) + index
    return number


def _gather(x: Value, *indices: Value) -> Value:
    count = len(indices)
    rows = x if count == 1 else x.reshape(prod(x.shape[:count]), *x.shape[count:])
    return rows.apply("Gather", _row_numbers(x, indices))


def _scatter(x: Value, values: Value, *indices: Value, reduction: str = "none") -> Value:
    """ScatterElements writes in order, where the threads of ScatterND race at a repeated index."""
    count = prod(broadcast("scatter", *[index.shape for index in indices]))
    rows, width = prod(x.shape[: len(indices)]), prod(x.shape[len(indices) :])
    places = _row_numbers(x, indices).reshape(count, 1)._expand(count, width)
    written = x.reshape(rows, width).apply(
        "ScatterElements", places, values.reshape(count, width), reduction=reduction
    )
    return written.reshape(*x.shape)


RULES: dict[str, Rule] = {
    "reshape": lambda x, *, shape: x.reshape(*shape),
    "permute_dims": permute_dims,
    "broadcast_to": lambda x, *, shape: x._expand(*shape),
    "flip": flip,
    "concat": concat,
    "slice": _slice,
    "update_slice": _update_slice,
    "gather": _gather,
    "scatter": _scatter,
    "scatter_add": lambda *inputs: _scatter(*inputs, reduction="add"),
}
