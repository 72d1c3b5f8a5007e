"""Python's built-in functions and `math`, for values that are followed or traced."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

import unified as un
from unified._control.branches import is_known
from unified._numpy.table import Lacking
from unified._tensor.tensor import Tensor
from unified._wrap_numpy.arrays import conversion, failures, functions
from unified._wrap_numpy.arrays.arithmetic import is_python_number
from unified._wrap_numpy.arrays.knowledge import snapshot
from unified._wrap_numpy.arrays.linear import maximum, minimum
from unified._wrap_numpy.arrays.values import Container, Ragged, Scalar, Value
from unified._wrap_numpy.control import branches, steps
from unified._wrap_numpy.control.slots import common_slot
from unified._wrap_numpy.library import MATH_FUNCTIONS
from unified._wrap_numpy.session import session


def call_math(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function of `math` or `cmath`. With values at hand, it raises what Python would."""
    args = tuple([list(x) if hasattr(x, "__next__") else x for x in args])
    if conversion.is_concrete((args, kwargs)):
        return fn(*conversion.on_host(args), **kwargs)
    if fn not in MATH_FUNCTIONS:
        return fn(*args, **kwargs)
    if all(is_known(x._read()) for x in conversion.leaves((args, kwargs))):
        plain, options = conversion.mapped(lambda x: x._found(may_cut=True), (args, kwargs))
        fn(*plain, **options)
    inputs, options = conversion.mapped(lambda x: x._read(), (args, kwargs))
    try:
        found = MATH_FUNCTIONS[fn](*inputs, **options)
    except Lacking:
        return fn(*args, **kwargs)
    if isinstance(found, Tensor) and any(map(failures.is_caught, (ValueError, OverflowError))):
        failures.check_as_handled(
            un.isfinite(found), f"math.{fn.__name__}: the result is not finite"
        )
    if isinstance(found, Tensor):
        return conversion.scalar(snapshot(found), True)
    return tuple([conversion.scalar(snapshot(x), True) for x in found])


def _is_pending(thing: Any) -> bool:
    return isinstance(thing, Value) and thing._at_hand() is None


def _number(kind: type, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) != 1 or not _is_pending(x := args[0]):
        return kind(*conversion.on_host(args) if conversion.is_concrete(args) else args, **kwargs)
    kind(np.ones(x.shape, x.dtype) if x.ndim else x.__class__(1) if type(x) is Scalar else 1)
    if kind is int and is_known(x._read()):
        return int(x)
    if kind is int and x.dtype.kind in "iu":
        return x.item()
    element = un.reshape(x._read(), ()) if x.ndim else x._read()
    return conversion.scalar(snapshot(un.astype(element, np.dtype(kind), copy=False)), True)


def _complex(*args: Any, **kwargs: Any) -> Any:
    parts = [*args, *[kwargs[name] for name in ("real", "imag") if name in kwargs]]
    if len(parts) == 2 and any(map(_is_pending, parts)):
        return _number(complex, parts[0]) + _number(complex, parts[1]) * 1j
    return _number(complex, *args, **kwargs)


def _extreme(fn: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    key = options.get("key")
    x = args[0] if len(args) == 1 and key is None else None
    is_vector = isinstance(x, Container) and x.ndim == 1 and _is_pending(x)
    if x is not None and is_vector and (type(x) is Ragged or not is_known(x._read())):
        ranked = np.where(x != x, x[0], x)  # in Python, only a NaN that comes first wins
        return x[np.argmax(ranked) if fn is max else np.argmin(ranked)]
    items = list(args[0] if len(args) == 1 else args)
    keys = items if key is None else list(map(key, items))
    if not any(_is_pending(x) and not is_known(x._read()) for x in keys):
        order = fn(range(len(items)), key=keys.__getitem__) if items else None
        return fn(items, **options) if order is None else items[order]
    if key is None:
        return reduce(partial(_better, fn), items)
    best = keys[0], items[0]
    for pair in zip(keys[1:], items[1:], strict=True):
        holds = branches.truth(pair[0] > best[0] if fn is max else pair[0] < best[0])
        best = branches.either(holds, lambda: pair, lambda: best)  # noqa: B023
    return best[1]


def _better(fn: Callable[..., Any], old: Any, new: Any) -> Any:
    """As in Python, the first stays unless the second beats it."""
    if is_python_number(old) and is_python_number(new):
        a, b = map(conversion.linear_of, (old, new))
        if a is not None and b is not None:
            return conversion.integer((maximum if fn is max else minimum)(a, b))
    holds, slot = branches.truth(new > old if fn is max else new < old), common_slot(old, new)
    if type(holds) is not Scalar or slot is None or slot.kind == "array":
        return branches.either(holds, lambda: new, lambda: old)
    choices = [conversion.tensor_of(x, slot.dtype) for x in (new, old)]
    return Scalar(un.where(holds._tensor, *choices), slot.kind == "python")


def _sum(iterable: Any, /, start: Any = 0) -> Any:
    if isinstance(iterable, Container) and _is_pending(iterable) and iterable.ndim:
        dtype = np.result_type(iterable.dtype, 0)  # Python adds in the dtype of the elements
        return start + np.sum(iterable.astype(dtype, copy=False), axis=0).astype(dtype)
    return sum(map(conversion.lifted, iterable), start)


def _quantified(is_any: bool, iterable: Any, /) -> Any:
    if isinstance(iterable, Container) and _is_pending(iterable) and iterable.ndim == 1:
        return branches.truth(np.any(iterable) if is_any else np.all(iterable))
    found: Any = not is_any
    for item in iterable:
        holds = branches.truth(item)
        if holds is is_any:
            return holds
        found = (found | holds if is_any else found & holds) if type(holds) is Scalar else found
    return found


def _sorted(iterable: Any, /, **options: Any) -> Any:
    items = list(iterable)
    is_traced = any(type(x) is Scalar and not is_known(x._read()) for x in items)
    if options.get("key") or not is_traced:
        return session().made(sorted(items, **options))
    ordered = np.sort(functions.call(np.array, items))
    return session().made(list(ordered[::-1] if options.get("reverse") else ordered))


def _type(*args: Any, **kwargs: Any) -> Any:
    return (
        args[0].__class__
        if len(args) == 1 and isinstance(args[0], Value)
        else type(*args, **kwargs)
    )


def _len(thing: Any, /) -> Any:
    return thing.shape[0] if type(thing) is Ragged else len(thing)


BUILT_INS: dict[Any, Callable[..., Any]] = {
    float: partial(_number, float),
    int: partial(_number, int),
    complex: _complex,
    bool: lambda value=False, /: branches.truth(value),
    max: partial(_extreme, max),
    min: partial(_extreme, min),
    sum: _sum,
    any: partial(_quantified, True),
    all: partial(_quantified, False),
    sorted: _sorted,
    len: _len,
    type: _type,
    range: steps.counted,
}
