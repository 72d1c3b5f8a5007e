"""The commonest indexing for which no plan is found: by a loop's counter, or by a mask.

Each function returns None for a key that it does not serve, and `_ops/indexing.py` does the rest.
"""

from typing import Any

from unified._interface.eager import dtype_of, shape_of
from unified._interface.stack import Stack, active_stack, others_are_transforming
from unified._tensor.boxes import SCALAR, as_view, box, is_plain
from unified._tensor.gate import own_handle


def read_part(x: Any, key: Any) -> Any:
    """Return `x[key]`."""
    stack = active_stack()
    handle = _eager_handle(x, stack)
    if handle is None:
        return None
    if is_plain(key):
        return _read_by_mask(handle, _eager_handle(key, stack), stack)
    found = _block(shape_of(handle), key)
    if found is None:
        return None
    block, shape = found
    outputs = stack.run_op("slice", (handle,), block, None)
    if len(shape) < len(shape_of(handle)):
        outputs = stack.run_op("reshape", outputs, {"shape": shape}, None)
    result = as_view(box(outputs[0]), x)
    result._is_slice = True
    if not shape:
        result._origin = SCALAR
    return result


def with_part(x: Any, key: Any, values: Any) -> Any:
    """Return what `x[key] = values` makes of `x`, for values that fit as they are."""
    stack = active_stack()
    handle, new = _eager_handle(x, stack), _eager_handle(values, stack)
    if handle is None or new is None or dtype_of(new) is not dtype_of(handle):
        return None
    found = _block(shape_of(handle), key)
    if found is None or found[1] != shape_of(new):
        return None
    block, shape = found
    if len(shape) < len(shape_of(handle)):
        sizes = tuple([b - a for a, b in zip(block["start"], block["stop"], strict=True)])
        (new,) = stack.run_op("reshape", (new,), {"shape": sizes}, None)
    return box(stack.run_op("update_slice", (handle, new), block, None)[0])


def _eager_handle(x: Any, stack: Stack) -> Any:
    return None if stack.plans is None or others_are_transforming() else own_handle(x, stack)


def _block(sizes: tuple[int, ...], key: Any) -> Any:
    """Return the attributes of `slice` and the shape of the result, for ints and plain slices.

    It must be a part: neither empty nor the whole.
    """
    items = key if type(key) is tuple else (key,)
    if len(items) > len(sizes):
        return None
    starts, stops, shape, is_part = [], [], [], False
    for axis in range(len(sizes)):
        size, item = sizes[axis], items[axis] if axis < len(items) else slice(None)
        if type(size) is not int:
            return None
        if type(item) is int and -size <= item < size:
            start = item % size
            stop = start + 1
        elif type(item) is slice and _is_bound(item.start) and _is_bound(item.stop):
            if item.step is not None:
                return None
            start, stop, _ = item.indices(size)
            shape.append(stop - start)
        else:
            return None
        if stop <= start:
            return None
        starts.append(start)
        stops.append(stop)
        is_part = is_part or stop - start < size
    block = {"start": tuple(starts), "stop": tuple(stops), "step": (1,) * len(sizes)}
    return (block, tuple(shape)) if is_part else None


def _is_bound(value: Any) -> bool:
    return value is None or type(value) is int


def _read_by_mask(handle: Any, mask: Any, stack: Stack) -> Any:
    if mask is None or dtype_of(mask).kind != "b" or not shape_of(mask):
        return None
    if shape_of(mask) != shape_of(handle)[: len(shape_of(mask))]:
        return None
    indices = [stack.constant(index) for index in mask.numpy().nonzero()]
    return box(stack.run_op("gather", (handle, *indices), {}, None)[0])
