"""Primitives that read and write parts of a tensor. Each write returns a new value.

A window has one `start`, `stop` and `step` per axis, with 0 <= start <= stop <= size and step > 0.
Index tensors are int64, in range and not negative; they broadcast together, and address the leading
axes, as in NumPy's `x[i, j]`.
"""

from collections.abc import Sequence

from unified._errors import BoundsError, DTypeError, ShapeError
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import int64
from unified._interface.promotion import ANY_DTYPE, NUMBERS
from unified._interface.shapes import Shape, broadcast
from unified._interface.spec import Shaped
from unified._interface.traits import Linear, traits
from unified._primitives.layout import COPYING, VIEWING
from unified._primitives.primitive import Primitive, common_dtype

_WINDOW = {"start": tuple[int, ...], "stop": tuple[int, ...], "step": tuple[int, ...]}


@traits(arity=1)
def _slice_rule(op: Definition, x: Shaped, *, start: Shape, stop: Shape, step: Shape) -> Result:
    if not len(start) == len(stop) == len(step) == len(x.shape):
        raise ShapeError(f"{op.name}: expected a start, stop and step per axis of {x.shape}.")
    shape = []
    for size, first, end, stride in zip(x.shape, start, stop, step, strict=True):
        known = type(size) is type(first) is type(end) is int
        if stride < 1 or (known and not 0 <= first <= end <= size):
            raise BoundsError(f"{op.name}: {first}:{end}:{stride} is outside a size of {size}.")
        shape.append((end - first + stride - 1) // stride)
    return tuple(shape), x.dtype


@traits(arity=2, updates_first=True)
def _update_slice_rule(
    op: Definition, x: Shaped, values: Shaped, *, start: Shape, stop: Shape, step: Shape
) -> Result:
    return _written(op, x, values, _slice_rule(op, x, start=start, stop=stop, step=step)[0])


@traits(fits_any_size=True)
def _gather_rule(op: Definition, x: Shaped, index: Shaped, *more: Shaped) -> Result:
    return _selected(op, x, (index, *more)), x.dtype


@traits(updates_first=True, fits_any_size=True)
def _scatter_rule(
    op: Definition, x: Shaped, values: Shaped, index: Shaped, *more: Shaped
) -> Result:
    return _written(op, x, values, _selected(op, x, (index, *more)))


def _selected(op: Definition, x: Shaped, indices: Sequence[Shaped]) -> Shape:
    if len(indices) > len(x.shape):
        raise BoundsError(f"{op.name}: {len(indices)} indices are too many for {x.shape}.")
    for index in indices:
        if index.dtype != int64:
            raise DTypeError(f"{op.name}: an operation takes int64 indices; got {index.dtype}.")
    return broadcast(op.name, *[index.shape for index in indices]) + x.shape[len(indices) :]


def _written(op: Definition, x: Shaped, values: Shaped, shape: Shape) -> Result:
    if values.shape != shape:
        raise ShapeError(f"{op.name}: expected values of the shape {shape}; got {values.shape}.")
    return x.shape, common_dtype(op, x, values)


SLICE = Primitive("slice", _slice_rule, ANY_DTYPE, _WINDOW, **VIEWING)
UPDATE_SLICE = Primitive("update_slice", _update_slice_rule, ANY_DTYPE, _WINDOW, **COPYING)
GATHER = Primitive("gather", _gather_rule, **VIEWING)
SCATTER = Primitive(
    "scatter", _scatter_rule, **COPYING
)  # where an index repeats, the last value stays
SCATTER_ADD = Primitive("scatter_add", _scatter_rule, NUMBERS, linear=Linear.TOGETHER)
