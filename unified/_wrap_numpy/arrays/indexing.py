"""`x[key]` and `x[key] = value`."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._errors import BoundsError, ShapeError, TraceError
from unified._interface.shapes import broadcasts_to
from unified._support.source import at
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays import conversion, ragged
from unified._wrap_numpy.arrays.extents import Mask
from unified._wrap_numpy.arrays.knowledge import is_plain, snapshot
from unified._wrap_numpy.arrays.linear import Linear
from unified._wrap_numpy.arrays.slicing import Slicing, expanded
from unified._wrap_numpy.arrays.values import Array, Container, Ragged, Value
from unified._wrap_numpy.arrays.views import whole


def get_item(x: Container, key: Any) -> Any:
    """Return `x[key]`: a view for a basic index, as in NumPy."""
    host = x._at_hand()
    if host is not None and conversion.is_concrete(key):
        return conversion.result(host[conversion.on_host(key)])
    items = _items(key)
    if all(map(_is_basic, items)):
        part = _view(x, items)
        is_element = not part.ndim and not any(item is Ellipsis for item in items)
        return conversion.scalar(snapshot(part._read())) if is_element else part
    if _has_traced_mask(x, items):
        part, axis, mask = _masked(x, items)
        flat, extents = _flattened(part, axis, mask)
        return ragged.made(flat, extents)
    if any(type(item) is Ragged for item in items):
        indices, extent = _padded_indices(items)
        found = x._read()[indices]
        return ragged.made(found, _extents_of(found, items, extent))
    found = x._read()[_tensor_key(items)]
    order = _memory_order(found, items)
    return conversion.result(found) if order is None else conversion.new_array(found, order)


def set_item(x: Container, key: Any, value: Any) -> None:
    """Do `x[key] = value`."""
    if type(x) is Array and x._at_hand() is not None and conversion.is_concrete(key):
        if x._storage.owner != "program":  # it stays NumPy's if it can
            value = conversion.mapped(_plain_on_host, value)
        if conversion.is_concrete(value) and not x._storage.dependents:
            x._storage.before_write()
            x._at_hand()[conversion.on_host(key)] = conversion.on_host(value)  # type: ignore[index]
            return
    items = _items(key)
    if all(map(_is_basic, items)):
        assign(_view(x, items), value)
    elif _has_traced_mask(x, items):
        part, axis, mask = _masked(x, items)
        old, extents = _flattened(part, axis, mask)
        new = un.where(ragged.validity(extents), _fitted(value, extents, old), old)
        assign(part._padded if type(part) is Ragged else part, un.reshape(new, _padded_shape(part)))
    elif any(type(item) is Ragged for item in items):
        _scatter_valid(x, items, value)
    elif type(x) is Array and x._storage.tensor is not None and _is_all_of_its_storage(x):
        _check_writeable(x)
        x._storage.before_write()
        x._storage.tensor[_tensor_key(items)] = conversion.tensor_of(value, x.dtype)
    else:
        changed = snapshot(x._read())
        changed[_tensor_key(items)] = conversion.tensor_of(value, x.dtype)
        assign(x, changed)


def assign(x: Container, value: Any) -> None:
    """Give all the elements of an array new values."""
    if isinstance(value, Container) and _is_same_view(x, value):  # as after `x[1:] += y`
        return
    if type(x) is Ragged:
        old = x._padded._read()
        assign(
            x._padded, un.where(ragged.validity(x._extents), _fitted(value, x._extents, old), old)
        )
        return
    assert type(x) is Array
    _check_writeable(x)
    if type(value) is Ragged:
        value = ragged.aligned(value, (None,) * x.ndim, x.shape)
    is_tensor = isinstance(value, Tensor)
    new = (
        un.astype(value, x.dtype, copy=False) if is_tensor else conversion.tensor_of(value, x.dtype)
    )
    new = _broadcast(new, x.shape)
    host = x._at_hand()
    if host is not None and x._storage.owner != "program" and is_plain(new):
        x._storage.before_write()
        host[...] = new.numpy()
    else:
        x._storage.write(x._view, new)


def _plain_on_host(value: Value) -> Any:
    is_at_hand = type(value) is not Ragged and value._at_hand() is None and is_plain(value._read())
    return value._found() if is_at_hand else value


def _is_all_of_its_storage(x: Array) -> bool:
    storage = x._storage
    return x._view == whole(storage.shape) and not storage.links and not storage.dependents


def _check_writeable(x: Array) -> None:
    if not x._is_writeable:
        if not x._storage.is_row_major:
            raise TraceError(
                "wrap_numpy: this is a view or a copy, by the path through a traced loop or branch "
                f"that its array came from. Take a .copy() before reshaping.{at()}"
            )
        raise ValueError("assignment destination is read-only")


def _is_same_view(a: Container, b: Container) -> bool:
    if type(a) is Ragged and type(b) is Ragged and _is_same_view(a._padded, b._padded):
        pairs = zip(a._extents, b._extents, strict=True)
        return all(x is y or (x and y and x.is_like(y)) for x, y in pairs)
    return type(a) is Array and type(b) is Array and a._storage is b._storage and a._view == b._view


def _broadcast(values: Tensor, shape: tuple[int, ...]) -> Tensor:
    if values.shape == shape:
        return values
    spare = max(values.ndim - len(shape), 0)
    if not broadcasts_to(values.shape, (1,) * spare + shape):
        raise ShapeError(
            f"setitem: values of the shape {values.shape} do not broadcast to the shape {shape}."
        )
    return un.broadcast_to(un.reshape(values, values.shape[spare:]) if spare else values, shape)


def _fitted(value: Any, extents: ragged.Extents, like: Tensor) -> Tensor:
    new = un.asarray(ragged.aligned(value, extents, like.shape), like.dtype)
    return _broadcast(new, like.shape)


def _items(key: Any) -> list[Any]:
    """Return the parts of an index, with each integer as an int or an expression."""
    items = []
    for item in key if type(key) is tuple else (key,):
        if type(item) is not int and type(item) is not slice:
            item = conversion.lifted(item)
            linear = conversion.linear_of(item)
            if linear is not None:
                item = linear if linear.terms else linear.constant
        items.append(item)
    return items


def _is_basic(item: Any) -> bool:
    return item is None or item is Ellipsis or type(item) in (int, slice, Linear)


def _view(x: Container, items: Sequence[Any]) -> Container:
    spans = None
    if type(x) is Ragged:
        used = sum(item is not None and item is not Ellipsis for item in items)
        taken = [item for item in expanded(items, x.ndim, used) if item is not None]
        pairs = zip(x._extents, taken, strict=True)
        if any(type(extent) is Mask and item != slice(None) for extent, item in pairs):
            x = ragged.compacted(x)
        x, spans = x._padded, x._extents
    assert type(x) is Array
    if x._host is not None and x._located() is None:
        x = conversion.lifted(np.array(x._needed("indexing")))
    slicing = Slicing(x._view, spans, items)
    part = Array(x._storage, slicing.view, x._is_writeable)
    return Ragged(part, tuple(slicing.extents)) if any(slicing.extents) else part


def _tensor_key(items: Sequence[Any]) -> tuple[Any, ...]:
    def converted(value: Value) -> Any:
        host = value._at_hand()
        is_mask = host is None and value.dtype == bool
        return value._needed("a mask") if is_mask else value._read() if host is None else host

    return tuple(
        [x.tensor() if type(x) is Linear else conversion.mapped(converted, x) for x in items]
    )


def _memory_order(found: Tensor, items: Sequence[Any]) -> list[int] | None:
    """NumPy puts the axis that an index array makes first in memory, as in `x[:, [0, 2]]`."""
    lead = next(i for i, item in enumerate(items) if item is not None and type(item) is not slice)
    if not lead or found.ndim != 2 or len(items) != 2:
        return None
    return [1, 0]


def _is_mask(item: Any) -> bool:
    return isinstance(item, Container) and item.dtype == bool and item.ndim > 0


def _has_traced_mask(x: Container, items: Sequence[Any]) -> bool:
    """Tell whether the one item that is not basic is a mask without values."""
    others = [item for item in items if not _is_basic(item)]
    if len(others) != 1 or not _is_mask(mask := others[0]):
        return False
    places = [i for i, item in enumerate(items) if type(item) not in (slice, type(None), type(...))]
    if places[-1] - places[0] >= len(places) and items[0] is not mask:  # its axis would move
        return False
    return type(mask) is Ragged or (mask._at_hand() is None and not is_known(mask._read()))


def _masked(x: Container, items: Sequence[Any]) -> tuple[Container, int, Container]:
    """Return the view with the axes of the mask kept whole, the first of those, and the mask."""
    mask = next(filter(_is_mask, items))
    used = sum(item is not None and item is not Ellipsis for item in items) + mask.ndim - 1
    items = expanded(items, x.ndim, used)
    place = next(i for i, item in enumerate(items) if item is mask)
    part = _view(x, [*items[:place], *[slice(None)] * mask.ndim, *items[place + 1 :], ...])
    return part, sum(item is None or type(item) is slice for item in items[:place]), mask


def _padded_shape(x: Container) -> tuple[int, ...]:
    return (x._padded if type(x) is Ragged else x).shape


def _flattened(x: Container, axis: int, mask: Container) -> tuple[Tensor, ragged.Extents]:
    """Return an array with the axes of a mask as one, and its extents."""
    padded, extents = ragged.parts(x)
    end = axis + mask.ndim
    covered = padded.shape[axis:end]
    chosen = ragged.aligned(mask, extents[axis:end], covered)
    if chosen.shape != covered:
        raise BoundsError(f"getitem: expected a mask of the shape {covered}; got {chosen.shape}.")
    if any(extents[axis:end]):
        chosen = chosen & ragged.validity(extents[axis:end])
    flat = un.reshape(padded, (*padded.shape[:axis], prod(covered), *padded.shape[end:]))
    extent = Mask(snapshot(un.reshape(chosen, (prod(covered),))))
    return flat, (*extents[:axis], extent, *extents[end:])


def _padded_indices(items: Sequence[Any]) -> tuple[tuple[Any, ...], Any]:
    """Return an index for tensors with 0 in the padding of ragged vectors, and their extent."""
    first = next(item for item in items if type(item) is Ragged)
    arrays = [item for item in items if not _is_basic(item)]
    if any(np.ndim(x) != 1 or x.dtype == bool for x in arrays) or _has_gaps(items):
        first._read()  # raises
    valid = ragged.validity(first._extents)
    key = [
        _tensor_key([item])[0]
        if _is_basic(item)
        else un.where(valid, ragged.aligned(item, first._extents), 0)
        for item in items
    ]
    return tuple(key), first._extents[0]


def _has_gaps(items: Sequence[Any]) -> bool:
    places = [i for i, item in enumerate(items) if type(item) is not slice]
    return places[-1] - places[0] >= len(places) or any(x is None or x is ... for x in items)


def _extents_of(found: Tensor, items: Sequence[Any], extent: Any) -> ragged.Extents:
    axis = next(i for i, item in enumerate(items) if type(item) is not slice)
    return tuple([extent if index == axis else None for index in range(found.ndim)])


def _scatter_valid(x: Container, items: Sequence[Any], value: Any) -> None:
    """The padding of the indices is sent to one spare element past the end."""
    indices, extent = _padded_indices(items)
    old = x._read()
    places = un.reshape(un.arange(old.size), old.shape)[indices]
    extents = _extents_of(places, items, extent)
    flat = un.concat([un.reshape(old, (old.size,)), un.zeros(1, old.dtype)])
    flat[un.where(ragged.validity(extents), places, old.size)] = _fitted(
        value, extents, un.astype(places, old.dtype)
    )
    assign(x, un.reshape(flat[:-1], old.shape))
