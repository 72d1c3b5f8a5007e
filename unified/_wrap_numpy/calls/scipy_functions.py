"""Sending calls of SciPy to `unified.scipy`, where SciPy itself cannot take the values.

The classes of `np.polynomial` go the same way, to `library`.
"""

import sys
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import numpy as np

import unified.scipy
from unified._errors import GradientError, TraceError
from unified._interface.stack import active_stack
from unified._numpy.table import Function
from unified._scipy.options import lacks
from unified._wrap_numpy import library
from unified._wrap_numpy.arrays import conversion, failures
from unified._wrap_numpy.arrays.knowledge import is_plain
from unified._wrap_numpy.arrays.matrices import Matrix, as_array
from unified._wrap_numpy.arrays.values import Array, Ragged, Value
from unified._wrap_numpy.calls import libraries

_POLYNOMIALS = "numpy.polynomial."
# What these return is dear to turn into ours, and may yet be given a right side that is followed.
_FACTORISING = ("splu", "factorized")


def is_scipys(thing: Any) -> bool:
    """Tell whether something is an object of one of SciPy's classes, or a polynomial of NumPy."""
    kind = type(thing)
    is_named = kind is np.poly1d or (kind.__module__, kind.__name__) == ("builtins", "SuperLU")
    return is_named or kind.__module__.startswith(("scipy.", _POLYNOMIALS))


def counterpart(thing: Any) -> Any:
    """Return ours for one of SciPy's objects, such as a sparse matrix, or else None."""
    family = "sparse" if type(thing).__name__ == "SuperLU" else _family(type(thing).__module__)
    if type(thing).__module__.startswith(np.__name__):
        return library.counterpart(thing)
    if _holds_values(thing):
        pattern = (thing.coords,) if thing.format == "coo" else (thing.indices, thing.indptr)
        kind = getattr(unified.scipy.sparse, type(thing).__name__)
        return libraries.call_our_scipy(kind, (thing.data, *pattern), thing.shape)
    convert = family and getattr(import_module(f"unified._scipy.{family}"), "counterpart", None)
    return convert(thing) if convert else None


def ours_for(fn: Any, module: str) -> Function | None:
    """Return what stands for a function, a class, a callable object or a method of SciPy."""
    owner = getattr(fn, "__self__", None)
    if is_scipys(owner):
        return getattr(counterpart(owner), fn.__name__, None)
    if module.startswith("scipy.fft") and hasattr(np.fft, fn.__name__):
        return partial(_transform, getattr(np.fft, fn.__name__))
    named = library.NUMPY_FUNCTIONS.get(fn) if isinstance(fn, type) else None
    named = named or _by_identity(_family(module)).get(id(fn))
    return counterpart(fn) if named is None and is_scipys(fn) else named


def _transform(fn: Function, x: Any, *args: Any, workers: Any = None, **options: Any) -> Any:
    options.pop("overwrite_x", None)
    return fn(x, *args, **options)


def _holds_values(thing: Any) -> bool:
    """Tell whether the program has assigned followed values to the `data` of a sparse matrix."""
    return is_scipys(thing) and isinstance(getattr(thing, "__dict__", {}).get("data"), Value)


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
    stack, owner, args = active_stack(), getattr(fn, "__self__", None), tuple(map(as_array, args))
    everything = (*args, *kwargs.values())
    if libraries.is_our_object(owner):
        return _call_ours(fn, owner, args, kwargs)
    is_needed_later = getattr(fn, "__name__", "") in _FACTORISING and (stack.tapes or stack.trace)
    is_pending = is_needed_later or _is_pending((owner, *everything))
    if is_pending and (ours := ours_for(fn, module)):
        return _call_ours(ours, getattr(ours, "__self__", None), args, kwargs)
    if _has_our_objects((owner, *everything)):
        raise libraries.refusal(fn, module, TraceError if stack.is_building else GradientError)
    try:
        return libraries.call_foreign(fn, module, *args, **kwargs)
    except (GradientError, TraceError):  # a function that it was given closes over values
        if is_pending or (ours := ours_for(fn, module)) is None:
            raise
    return _call_ours(ours, None, args, kwargs)


def _call_ours(fn: Function, owner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    inputs = [counterpart(x) if _holds_values(x) else x for x in args]
    found = libraries.call_our_scipy(fn, *inputs, **kwargs)
    if getattr(fn, "__module__", "").startswith("unified._scipy.linalg"):
        failures.check_traced(fn.__name__, found)
    gives_matrix = getattr(fn, "__name__", "") in ("todense", "sum")
    return _as_matrix_of(found, owner) if gives_matrix else found


def _as_matrix_of(found: Any, *sources: Any) -> Any:
    is_old_kind = any(getattr(x, "_is_matrix", False) for x in sources)
    return Matrix(found) if is_old_kind and type(found) is Array and found.ndim == 2 else found


def is_object(thing: Any) -> bool:
    """Tell whether something is one of SciPy's objects, or of those that stand for them."""
    return is_scipys(thing) or libraries.is_our_object(thing)


def replaces(target: Any, other: Any) -> bool:
    """Tell whether an update such as `A += B` must make one of our objects in place of SciPy's."""
    return is_scipys(target) and _is_pending((other,))


def operate(fn: Function, *operands: Any) -> Any:
    """Apply an operator, to operands of which one is such an object."""
    if not _is_pending((getattr(fn, "__self__", None), *operands)):
        return conversion.result(fn(*conversion.mapped(lambda x: x._found(), operands)))
    return libraries.call_our_scipy(fn, *[_ours_or_same(x) for x in operands])


def binary(name: str, fn: Function, left: Any, right: Any) -> Any:
    """Like `operate`, for the operator `name`. A tensor on the left would not give way."""
    if not _is_pending((as_array(left), as_array(right))):
        return operate(fn, left, right)
    operands = [_ours_or_same(as_array(x)) for x in (left, right)]
    own, other, side = (*operands, "") if is_object(left) else (*operands[::-1], "r")
    method = getattr(own, f"__{side}{name}__", None) if libraries.is_our_object(own) else None
    if method is None and not libraries.is_our_object(other):
        lacks(type(own).__name__, f"the operator `{name}`")
    found = operate(method, other) if side and method else operate(fn, *operands)
    if Matrix in (type(left), type(right)) and type(found) is Array:
        return Matrix(found)
    return _as_matrix_of(found, *operands) if name in ("add", "sub") else found


def _ours_or_same(thing: Any) -> Any:
    ours = counterpart(thing) if is_scipys(thing) else None
    return thing if ours is None else ours


def _has_our_objects(arguments: tuple[Any, ...]) -> bool:
    nested = [y for x in arguments for y in (x if type(x) in (list, tuple) else [x])]
    return any(libraries.is_our_object(x) or _holds_values(x) for x in nested)


def _is_pending(arguments: tuple[Any, ...]) -> bool:
    """Tell whether any argument is something that SciPy itself cannot take."""
    if _has_our_objects(arguments):
        return True
    values = conversion.leaves(arguments)
    return any(
        type(x) is Ragged or (x._at_hand() is None and not is_plain(x._read())) for x in values
    )


def refuse_item_assignment(matrix: Any, value: Any) -> None:
    """Raise before a followed value is put into one of SciPy's sparse matrices."""
    if is_scipys(matrix) and hasattr(matrix, "nnz") and _is_pending((value,)):
        lacks(type(matrix).__name__, "item assignment. Build it from (data, (row, col)) instead")
