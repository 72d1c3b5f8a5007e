"""Sending calls of SciPy to `unified.scipy`, where SciPy itself cannot take the values.

The classes of `np.polynomial` go the same way, to `library`.
"""

import sys
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

import unified.scipy
from unified._errors import GradientError, TraceError
from unified._interface.stack import active_stack
from unified._numpy.table import Function
from unified._wrap_numpy import library
from unified._wrap_numpy.arrays import conversion
from unified._wrap_numpy.arrays.knowledge import is_plain
from unified._wrap_numpy.arrays.values import Ragged
from unified._wrap_numpy.calls import libraries

_POLYNOMIALS = "numpy.polynomial."
# What these return has no counterpart, and may yet be given a right side that is followed.
_FACTORISING = ("splu", "factorized")


def is_scipys(thing: Any) -> bool:
    """Tell whether something is an object of one of SciPy's classes, or a polynomial of NumPy."""
    return type(thing) is np.poly1d or type(thing).__module__.startswith(("scipy.", _POLYNOMIALS))


def counterpart(thing: Any) -> Any:
    """Return ours for one of SciPy's objects, such as a sparse matrix, or else None."""
    family = _family(type(thing).__module__)
    if type(thing).__module__.startswith(np.__name__):
        return library.counterpart(thing)
    convert = family and getattr(import_module(f"unified._scipy.{family}"), "counterpart", None)
    return convert(thing) if convert else None


def ours_for(fn: Any, module: str) -> Function | None:
    """Return what stands for a function, a class, a callable object or a method of SciPy."""
    owner = getattr(fn, "__self__", None)
    if is_scipys(owner):
        return getattr(counterpart(owner), fn.__name__, None)
    named = library.NUMPY_FUNCTIONS.get(fn) if isinstance(fn, type) else None
    named = named or _by_identity(_family(module)).get(id(fn))
    return counterpart(fn) if named is None and is_scipys(fn) else named


def _family(module: str) -> str | None:
    family = module.removeprefix("scipy.").partition(".")[0]
    return family if family in unified.scipy.__all__ else None


def _by_identity(family: str | None) -> dict[int, Function]:
    names = [family, "sparse.linalg"] if family == "sparse" else [family]
    return _table(*[name for name in names if f"scipy.{name}" in sys.modules])


@lru_cache(16)
def _table(*names: str) -> dict[int, Function]:
    table = {}
    for name in names:
        ours, theirs = import_module(f"unified.scipy.{name}"), sys.modules[f"scipy.{name}"]
        known = [x for x in ours.__all__ if hasattr(theirs, x)]
        table.update({id(getattr(theirs, x)): getattr(ours, x) for x in known})
    return table


def call(fn: Any, module: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call SciPy itself if that can work, and else ours."""
    stack = active_stack()
    is_needed_later = getattr(fn, "__name__", "") in _FACTORISING and (stack.tapes or stack.trace)
    is_pending = is_needed_later or _is_pending((*args, *kwargs.values()))
    if is_pending and (ours := ours_for(fn, module)):
        return libraries.call_our_scipy(ours, *args, **kwargs)
    try:
        return libraries.call_foreign(fn, module, *args, **kwargs)
    except (GradientError, TraceError):  # a function that it was given closes over values
        if is_pending or (ours := ours_for(fn, module)) is None:
            raise
    return libraries.call_our_scipy(ours, *args, **kwargs)


def is_object(thing: Any) -> bool:
    """Tell whether something is one of SciPy's objects, or of those that stand for them."""
    return is_scipys(thing) or libraries.is_our_object(thing)


def replaces(target: Any, other: Any) -> bool:
    """Tell whether an update such as `A += B` must make one of our objects in place of SciPy's."""
    return is_scipys(target) and _is_pending((other,))


def operate(fn: Function, *operands: Any) -> Any:
    """Apply an operator, to operands of which one is such an object."""
    if not _is_pending(operands):
        return conversion.result(fn(*conversion.mapped(lambda x: x._found(), operands)))
    return libraries.call_our_scipy(fn, *[_ours_or_same(x) for x in operands])


def binary(name: str, fn: Function, left: Any, right: Any) -> Any:
    """Like `operate`, for the operator `name`. A tensor on the left would not give way."""
    if is_object(left) or not _is_pending((left, right)):
        return operate(fn, left, right)
    return operate(lambda a, b: getattr(b, f"__r{name}__")(a), left, right)


def _ours_or_same(thing: Any) -> Any:
    ours = counterpart(thing) if is_scipys(thing) else None
    return thing if ours is None else ours


def _is_pending(arguments: tuple[Any, ...]) -> bool:
    """Tell whether any argument is something that SciPy itself cannot take."""
    nested = [y for x in arguments for y in (x if type(x) in (list, tuple) else [x])]
    if any(map(libraries.is_our_object, nested)):
        return True
    values = conversion.leaves(arguments)
    return any(
        type(x) is Ragged or (x._at_hand() is None and not is_plain(x._read())) for x in values
    )
