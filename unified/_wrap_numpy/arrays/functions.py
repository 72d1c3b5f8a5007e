"""Calling a function of NumPy on values: in NumPy itself if they are all its own, or on tensors."""

import inspect
from collections import deque
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from unified._errors import GradientError, TraceError
from unified._numpy.calls import call_numpy_function, call_numpy_ufunc
from unified._numpy.table import FUNCTIONS, Function, Lacking, is_scipys
from unified._tensor.numpy_calls import call_ufunc
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays import conversion, failures, indexing, layout, ragged
from unified._wrap_numpy.arrays.knowledge import snapshot
from unified._wrap_numpy.arrays.matrices import Matrix, as_array
from unified._wrap_numpy.arrays.values import Array, Container, Ragged, Value
from unified._wrap_numpy.library import NUMPY_FUNCTIONS, reduceat

# What stands for a function of NumPy, if it is given a value that NumPy cannot take.
OVERRIDES: dict[Function, Function] = {}

_WRITE_FIRST = frozenset(
    {np.copyto, np.put, np.putmask, np.place, np.put_along_axis, np.fill_diagonal}
)
# These give an array without axes where others give a scalar.
_GIVE_ARRAYS = frozenset({
    np.array, np.asarray, np.asanyarray, np.copy, np.where, np.full, np.full_like, np.reshape,
    np.squeeze, np.astype, np.broadcast_to, np.select, np.tensordot,
})  # fmt: skip
_KEEP_ORDER = frozenset(
    {np.array, np.asarray, np.copy, np.astype, np.where, np.clip, np.round, np.full_like}
)
_KEEP_MATRICES = (np.dot, np.transpose, np.linalg.inv, np.linalg.pinv, np.linalg.matrix_power)
_MIN_SHARED_SIZE = 64


def call(fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Return `fn(*args, **kwargs)`, for a function of NumPy, a ufunc or a method of one."""
    if any(type(x) is Matrix for x in args):
        found = call(fn, *map(as_array, args), **kwargs)
        return Matrix(found) if type(fn) is np.ufunc or fn in _KEEP_MATRICES else found
    args = tuple([list(x) if type(x) is deque else conversion.lifted(x) for x in args])
    values = list(conversion.leaves((args, kwargs)))
    written = _written(fn, args, kwargs)
    is_concrete = all(x._at_hand() is not None for x in values)
    if is_concrete and not any(x._storage.dependents for x in written):
        for x in written:
            x._storage.before_write()
        try:
            return conversion.result(fn(*conversion.on_host(args), **conversion.on_host(kwargs)))
        except (GradientError, TraceError):  # a function that it was given closes over tensors
            if fn not in FUNCTIONS:
                raise
    try:
        if any(type(x) is Ragged for x in values):
            return _on_ragged(fn, args, kwargs, written)
        found = OVERRIDES[fn](*args, **kwargs) if fn in OVERRIDES else NotImplemented
        if found is NotImplemented and fn in layout.VIEWING:
            found = _as_view(fn, args, kwargs)
        return on_tensors(fn, args, kwargs, written) if found is NotImplemented else found
    except TraceError:
        # Some of them may depend on constants alone, as a size that a rolled loop has counted does.
        known = conversion.mapped(_with_found_values, (args, kwargs))
        if written or list(map(id, conversion.leaves(known))) == list(map(id, values)):
            raise
    return call(fn, *known[0], **known[1])


def _with_found_values(value: Value) -> Any:
    found = None if value._at_hand() is not None else value._found()
    return ragged.settled(value) if found is None else found


def _ufunc_of(fn: Function) -> np.ufunc | None:
    owner = getattr(fn, "__self__", fn)
    return owner if type(owner) is np.ufunc else None


def _written(fn: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """Return the arrays that a call writes to."""
    ufunc = _ufunc_of(fn)
    if fn is ufunc:
        given = args[ufunc.nin :]
    elif ufunc is not None:
        given = args[:1] if fn.__name__ == "at" else args[3:4]
    elif fn in _WRITE_FIRST or (fn is np.nan_to_num and kwargs.get("copy") is False):
        given = args[:1] or tuple(kwargs.values())[:1]
    else:
        given = args[_place_of_out(fn) :][:1] if fn in FUNCTIONS else ()
    return [x for x in conversion.leaves((given, kwargs.get("out"))) if isinstance(x, Container)]


@cache
def _place_of_out(fn: Function) -> int:
    parameters = inspect.signature(FUNCTIONS[fn]).parameters
    positional = [name for name, x in parameters.items() if x.kind <= x.POSITIONAL_OR_KEYWORD]
    return positional.index("out") if "out" in positional else 2**31


def _as_view(fn: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not args or type(args[0]) is not Array or not conversion.is_concrete((args[1:], kwargs)):
        return NotImplemented
    if fn is np.diag and args[0].ndim == 1:  # which would fill a matrix
        return NotImplemented
    others, options = conversion.on_host((args[1:], kwargs))
    found = layout.viewed(args[0], lambda x: fn(x, *others, **options))
    if fn in (np.reshape, np.ravel) and found is not None and not args[0]._storage.is_row_major:
        # In NumPy it is a view on some paths and a copy on others.
        return Array(found._storage, found._view, is_writeable=False)
    return NotImplemented if found is None else found


def on_tensors(
    fn: Function, args: tuple[Any, ...], kwargs: dict[str, Any], written: Any = ()
) -> Any:
    """Run our version of a function, and give its results as values."""
    targets = {id(x): snapshot(x._read()) for x in written}

    def converted(value: Value) -> Any:
        host = value._at_hand()
        if id(value) in targets:
            return targets[id(value)]
        is_setting = host is not None and (host.dtype.kind != "f" or host.size < _MIN_SHARED_SIZE)
        return host if is_setting else conversion.operand(value)

    inputs, options = conversion.mapped(converted, (args, kwargs))
    found = _run(fn, tuple(map(_for_tensors, inputs)), options)
    failures.check(fn, inputs, found)
    for x in written:
        indexing.assign(x, found if fn is np.nan_to_num else targets[id(x)])
    if written and found is not None:
        return written[0] if len(written) == 1 else tuple(written)
    if not isinstance(found, Tensor) or not (found.shape or fn in _GIVE_ARRAYS):
        return conversion.result(found)
    return conversion.new_array(found, _order(fn, args, kwargs, found.shape))


def _run(fn: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    ufunc = _ufunc_of(fn)
    if ufunc is not None:
        if fn is ufunc and len(args) > ufunc.nin:
            args, kwargs = args[: ufunc.nin], {**kwargs, "out": args[ufunc.nin :]}
        if isinstance(kwargs.get("out"), Tensor):
            kwargs = {**kwargs, "out": (kwargs["out"],)}
        kwargs = {key: x for key, x in kwargs.items() if key != "out" or x is not None}
        if fn is ufunc and not kwargs and is_scipys(ufunc):
            ours = vars(import_module("unified.scipy.special")).get(ufunc.__name__)
            return ours(*args) if ours else call_ufunc(ufunc, "__call__", args, kwargs)
        if fn is ufunc:
            return call_ufunc(ufunc, "__call__", args, kwargs)
        if fn.__name__ == "reduceat" and "out" not in kwargs:
            with suppress(Lacking):
                return reduceat(ufunc, *args, **kwargs)
        return call_numpy_ufunc(ufunc, fn.__name__, args, kwargs)
    if fn in NUMPY_FUNCTIONS:
        with suppress(Lacking):
            return NUMPY_FUNCTIONS[fn](*args, **kwargs)
    return call_numpy_function(fn, args, kwargs)


def _for_tensors(argument: Any) -> Any:
    """A function that is passed in, as to `np.piecewise`, gets tensors and must give them."""
    if type(argument) is list and any(map(callable, argument)):
        return list(map(_for_tensors, argument))
    if not callable(argument) or isinstance(argument, type):
        return argument
    return lambda *args, **kwargs: conversion.mapped(
        conversion.operand, argument(*map(conversion.result, args), **kwargs)
    )


def _order(fn: Function, args: Any, kwargs: dict[str, Any], shape: Any) -> list[int] | None:
    if not (fn in _KEEP_ORDER or (type(fn) is np.ufunc and fn.signature is None)):
        return None
    order = kwargs.get("order") or "K"
    if order == "F":
        return list(range(len(shape)))[::-1]
    return layout.kept_order(args, shape) if order == "K" else None


def _on_ragged(fn: Function, args: tuple[Any, ...], kwargs: dict[str, Any], written: Any) -> Any:
    first = next(x for x in conversion.leaves((args, kwargs)) if type(x) is Ragged)
    ours = ragged.FUNCTIONS.get(fn)
    if ours is None and type(fn) is np.ufunc and fn.signature is None and "where" not in kwargs:
        ours, args = partial(ragged.elementwise, fn), args[: fn.nin]
    if (
        fn in (np.asarray, np.asanyarray, np.atleast_1d)
        and len(args) == 1
        and args[0] is first
        and not kwargs
    ):
        return first
    is_nested = any(type(x) in (list, tuple) and not conversion.is_concrete(x) for x in args)
    if ours is None or is_nested or len(written) > 1:
        first._read()  # raises
    try:
        found = ours(*args, **{key: x for key, x in kwargs.items() if key != "out"})
    except TypeError as error:
        if type(error) is not TypeError:
            raise
        first._read()
    if written:
        indexing.assign(written[0], found)
    return written[0] if written else found
