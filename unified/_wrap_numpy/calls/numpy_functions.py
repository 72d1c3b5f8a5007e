"""Those of NumPy's functions and objects that need more than a function of tensors.

An override that returns `NotImplemented` leaves the call to the usual path.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from unified._control.branches import is_known
from unified._wrap_numpy.arrays import conversion, functions, layout, ragged
from unified._wrap_numpy.arrays.functions import OVERRIDES
from unified._wrap_numpy.arrays.linear import Linear, maximum
from unified._wrap_numpy.arrays.values import Array, Container, Scalar, Value
from unified._wrap_numpy.control import branches, steps

_MAX_TRACED_RANGE = 1 << 20


def _blank(thing: Any) -> Any:
    """Return something of NumPy's own with the type, dtype and layout of a value."""
    if type(thing) is Scalar:
        return thing.__class__(0)
    host = thing._at_hand()
    return layout.stand_in(thing)[0] if host is None else host


def _on_blanks(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """For a function that does not look at the values of its first argument."""
    if not args or not conversion.is_concrete((args[1:], kwargs)):
        return NotImplemented
    return functions.call(fn, conversion.mapped(_blank, args[0]), *args[1:], **kwargs)


def _array(object: Any, dtype: Any = None, *, copy: Any = True, **options: Any) -> Any:
    if not copy and type(object) is Array:
        found = layout.viewed(object, lambda x: np.array(x, dtype, copy=copy, **options))
        return NotImplemented if found is None else found
    return NotImplemented


def _with_layout(fn: Callable[..., Any], order: str, a: Any, dtype: Any = None) -> Any:
    found = layout.viewed(a, lambda x: fn(x, dtype)) if type(a) is Array else None
    return functions.call(np.array, a, dtype, order=order, ndmin=1) if found is None else found


def _one_by_one(fn: Callable[..., Any], *arrays: Any) -> Any:
    return NotImplemented if len(arrays) == 1 else tuple([functions.call(fn, x) for x in arrays])


def _broadcast_arrays(*arrays: Any, subok: bool = False) -> Any:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return tuple([functions.call(np.broadcast_to, x, shape) for x in arrays])


def _einsum(*operands: Any, **options: Any) -> Any:
    if len(operands) != 2 or options or type(operands[1]) is not Array:
        return NotImplemented
    found = layout.viewed(operands[1], partial(np.einsum, operands[0]))
    return NotImplemented if found is None else found


def _shares_memory(fn: Callable[..., Any], a: Any, b: Any, **options: Any) -> Any:
    if type(a) is not Array or type(b) is not Array or a._storage is not b._storage:
        return False
    first, root = layout.stand_in(a)
    return fn(first, layout.stand_in(b, root)[0], **options)


def _is_traced(a: Any) -> bool:
    return isinstance(a, Container) and not is_known(a._read())


def _nonzero(a: Any, /, *choices: Any) -> Any:
    return ragged.nonzero(a) if not choices and _is_traced(a) else NotImplemented


def _compress(condition: Any, a: Any, axis: Any = None) -> Any:
    if not _is_traced(condition):
        return NotImplemented
    a = functions.call(np.ravel if axis is None else np.asarray, a)
    return a[(*[slice(None)] * (0 if axis is None else axis % a.ndim), condition.ravel() != 0)]


def _arange(*bounds: Any, dtype: Any = None) -> Any:
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    step = 1 if step is None else step
    known = conversion.mapped(lambda x: x._found(may_cut=True), (start, stop, step))
    if not any(x is None for x in known):
        plain = np.arange(*known, dtype=dtype)
        return (start + step * conversion.result(np.arange(len(plain)))).astype(plain.dtype)
    counted = steps.counted(start, stop, step)  # which raises unless they are ints
    if counted.length.greatest > _MAX_TRACED_RANGE:
        len(counted)  # raises
    padded = conversion.result(np.arange(max(int(counted.length.greatest), 0)))
    found = padded[: conversion.integer(maximum(counted.length, Linear(0)))] * step + start
    return found if dtype is None else found.astype(dtype)


def _allclose(a: Any, b: Any, *args: Any, **kwargs: Any) -> Any:
    return branches.truth(functions.call(np.isclose, a, b, *args, **kwargs).all())


def _shown(fn: Callable[..., Any], a: Any, *args: Any, **kwargs: Any) -> Any:
    return fn(a._needed("formatting", may_cut=True), *args, **kwargs)


def _scalar_of(kind: type, value: Any = 0) -> Any:
    array = functions.call(np.array, value, kind)
    return array if array.ndim else array[()]


_ABOUT_LAYOUT = (
    np.zeros_like, np.ones_like, np.empty_like, np.full_like, np.shape, np.ndim, np.size,
    np.isscalar, np.iterable, np.isfortran, np.iscomplexobj, np.isrealobj, np.finfo, np.iinfo,
)  # fmt: skip
_SCALAR_TYPES = {np.dtype(code).type for code in "?bBhHiIlLqQefdFD"}
_FORMATTING = (np.array2string, np.array_str, np.array_repr, np.format_float_scientific)

OVERRIDES.update({fn: partial(_on_blanks, fn) for fn in _ABOUT_LAYOUT})
OVERRIDES.update({kind: partial(_scalar_of, kind) for kind in _SCALAR_TYPES})
OVERRIDES.update({fn: partial(_shown, fn) for fn in _FORMATTING})
OVERRIDES.update(
    {fn: partial(_shares_memory, fn) for fn in (np.shares_memory, np.may_share_memory)}
)
OVERRIDES.update(
    {fn: partial(_one_by_one, fn) for fn in (np.atleast_1d, np.atleast_2d, np.atleast_3d)}
)
OVERRIDES.update(
    {
        np.array: _array,
        np.arange: _arange,
        np.allclose: _allclose,
        np.ascontiguousarray: partial(_with_layout, np.ascontiguousarray, "C"),
        np.asfortranarray: partial(_with_layout, np.asfortranarray, "F"),
        np.broadcast_arrays: _broadcast_arrays,
        np.einsum: _einsum,
        np.nonzero: _nonzero,
        np.where: _nonzero,
        np.flatnonzero: lambda a: ragged.nonzero(a.ravel())[0] if _is_traced(a) else NotImplemented,
        np.compress: _compress,
        np.extract: _compress,
        np.ndenumerate: lambda a: ((index, a[index]) for index in np.ndindex(a.shape)),
    }
)


def from_iterable(iter: Any, dtype: Any, count: int = -1) -> Any:
    """Do `np.fromiter`, whose items may be values."""
    items = [item for item, _ in zip(iter, range(count if count >= 0 else 2**62), strict=False)]
    if conversion.is_concrete(items):
        return conversion.result(np.fromiter(conversion.on_host(items), dtype, count))
    return functions.call(np.array, items, dtype)


def concatenated(joiner: Any, key: Any) -> Any:
    """Return `np.r_[key]` or `np.c_[key]`."""
    pieces = list(key) if type(key) is tuple else [key]
    axis, rank, place = joiner.axis, joiner.ndmin, joiner.trans1d
    if isinstance(pieces[0], str):
        settings = list(map(int, pieces.pop(0).split(",")))
        axis, rank, place = settings + [axis, rank, place][len(settings) :]
    pieces = list(map(_ranged, pieces))
    dtype = np.result_type(*[_blank(x) if isinstance(x, Value) else x for x in pieces])
    arrays = []
    for piece in pieces:
        array, own = functions.call(np.array, piece, dtype, ndmin=rank), np.ndim(piece)
        if place != -1 and 0 < own < rank:
            first = place if place >= 0 else place + rank - own + 1
            array = np.moveaxis(array, range(rank - own, rank), range(first, first + own))
        arrays.append(array)
    return functions.call(np.concatenate, arrays, axis)


def _ranged(piece: Any) -> Any:
    if type(piece) is not slice:
        return functions.call(np.asarray, piece) if type(piece) in (list, tuple) else piece
    start = 0 if piece.start is None else piece.start
    if type(piece.step) is complex:
        return functions.call(np.linspace, start, piece.stop, int(abs(piece.step)))
    return functions.call(np.arange, start, piece.stop, piece.step)
