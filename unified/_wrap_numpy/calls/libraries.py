"""Calling code that is not rewritten: Python's own, this library's, and any other."""

import functools
import itertools
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from unified._errors import GradientError, TraceError
from unified._interface.stack import active_stack
from unified._numpy.table import Function
from unified._support.source import at
from unified._tensor.idioms import as_scalar
from unified._wrap_numpy.arrays import conversion
from unified._wrap_numpy.arrays.knowledge import snapshot
from unified._wrap_numpy.arrays.ragged import settled
from unified._wrap_numpy.arrays.values import Array, Scalar, Value
from unified._wrap_numpy.calls.origins import origin_of
from unified._wrap_numpy.control.regions import attempted
from unified._wrap_numpy.session import session
from unified._wrap_numpy.syntax.source import is_rewritten

OUR_SCIPY = ("unified._scipy", "unified._wrap_numpy.library")

# These only pass values around, so they get them as they are.
TRANSPARENT_PACKAGES = frozenset({
    "builtins", "abc", "collections", "_collections", "contextlib", "copy", "dataclasses", "enum",
    "functools", "_functools", "itertools", "operator", "_operator", "types", "typing",
})  # fmt: skip
# These call their first argument, or their `key`.
HIGHER_ORDER = frozenset(
    {map, filter, functools.reduce, itertools.starmap, itertools.takewhile, itertools.dropwhile}
)
ITERATING = frozenset({list, tuple, iter, zip, enumerate, map, sum, sorted, any, all})

_WITH_EFFECTS = frozenset({"print", "open", "input", "exec", "eval", "breakpoint"})
_IN_PLACE_OPERATORS = frozenset({"setitem", "delitem", "iadd", "iconcat", "imul", "ior", "iand"})
_READING_METHODS = frozenset(
    {
        "copy",
        "count",
        "get",
        "index",
        "items",
        "keys",
        "values",
        "union",
        "intersection",
        "_replace",
    }
)
_IMMUTABLE = (str, bytes, tuple, int, float, complex, frozenset, range, slice, type)
_PURE_MODULES = ("scipy.special", "scipy.linalg", "scipy.fft", "fractions", "statistics")


def name_of(fn: Any) -> str:
    """Return the name of a callable, for a message."""
    return f"calling {getattr(fn, '__name__', type(fn).__name__)}()"


def call_transparent(fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call a built-in, a method of a container, or the like."""
    state, name = session(), getattr(fn, "__name__", "")
    owner = getattr(fn, "__self__", None)
    if args and (hasattr(fn, "__objclass__") or name in _IN_PLACE_OPERATORS):
        owner = None if isinstance(args[0], Value) else args[0]  # as in `list.append(x, y)`
    is_method = owner is not None and type(owner) is not ModuleType
    if is_method and not isinstance(owner, _IMMUTABLE) and name not in _READING_METHODS:
        state.before_change(owner, name_of(fn))
    elif name in _WITH_EFFECTS:
        state.before_side_effect(name_of(fn))
    if state.regions:
        for iterator in [x for x in args if isinstance(x, Iterator)]:
            state.before_change(iterator, "advancing an iterator")
    found = fn(*args, **kwargs)
    is_new = isinstance(fn, type) or name in ("copy", "deepcopy", "sorted", "iter", "replace")
    if type(found) is np.ndarray and is_new:
        return conversion.result(found)
    return state.made(found) if is_new and not any(found is x for x in args) else found


def call_ours(fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call a function of this library, which takes tensors and may update them in place."""
    given: list[tuple[Any, Any, Any]] = []

    def converted(value: Value) -> Any:
        tensor = to_tensor(value)
        given.append((value, tensor, tensor._handle))
        return tensor

    args, kwargs = conversion.mapped(converted, (args, kwargs), keeps_tensors=True)
    found = fn(*map(_on_tensors, args), **{key: _on_tensors(x) for key, x in kwargs.items()})
    for value, tensor, handle in given:
        if (
            type(value) is Array
            and tensor._handle is not handle
            and tensor is not value._storage.tensor
        ):
            value[...] = tensor
    return _from_tensors(found)


def is_our_object(thing: Any) -> bool:
    """Tell whether something is a sparse matrix, a distribution or the like, that holds tensors."""
    return type(thing).__module__.startswith(OUR_SCIPY)


def call_our_scipy(fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call a function of `unified.scipy`. Constants stay NumPy's, as it may need their values."""

    def converted(value: Value) -> Any:
        known = value._found() if value.dtype.kind in "biu" else value._at_hand()
        return to_tensor(settled(value)) if known is None else known

    def run(*_: Any) -> Any:
        inputs, options = conversion.mapped(converted, (args, kwargs), keeps_tensors=True)
        return fn(*map(_on_tensors, inputs), **{k: _on_tensors(x) for k, x in options.items()})

    # A solver traces the function that it is given, as the body of a loop.
    is_region = active_stack().is_building and any(map(_is_function, (*args, *kwargs.values())))
    return _from_tensors(attempted([], [], run) if is_region else run())


def to_tensor(value: Value) -> Any:
    """Return a value as the tensor that the library, or the caller of a wrapped function, gets."""
    if type(value) is Scalar:
        return conversion.operand(value) if value._is_python else as_scalar(snapshot(value._tensor))
    tensor = value._read()
    is_callers = type(value) is Array and value._storage.root is tensor and value._storage.born < 0
    return tensor if is_callers and not value._storage.dependents else snapshot(tensor)


def _from_tensors(found: Any) -> Any:
    if type(found) is dict:
        return {key: _from_tensors(x) for key, x in found.items()}
    return found if getattr(found, "_is_variable", False) else conversion.result(found)


def _is_function(thing: Any) -> bool:
    is_ours = type(thing).__module__.startswith("unified.")
    is_operator = hasattr(thing, "matvec")
    return callable(thing) and not (is_ours or is_operator or isinstance(thing, type | np.ufunc))


def _on_tensors(argument: Any) -> Any:
    """A function of the program that a transform calls must give it tensors."""
    if not _is_function(argument):
        return argument
    from unified._wrap_numpy.calls.callees import callee

    @functools.wraps(argument, updated=())
    def of_tensors(*args: Any, **kwargs: Any) -> Any:
        return conversion.mapped(to_tensor, callee(argument)(*args, **kwargs), keeps_tensors=True)

    return of_tensors


def call_foreign(fn: Function, module: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call any other library with NumPy's own arrays. A value that has none goes as it is."""
    state = session()
    if not module.startswith(_PURE_MODULES):
        state.before_side_effect(name_of(fn))
    copies: list[tuple[Array, Any, Any]] = []

    def converted(value: Value) -> Any:
        found = value._found()
        if type(value) is Array and found is not None and value._at_hand() is None:
            copies.append((value, found, found.tobytes()))
        return value if found is None else found

    given = args
    args, kwargs = conversion.mapped(converted, (args, kwargs))
    lists = [(x, new, list(new)) for x, new in zip(given, args, strict=True) if type(x) is list]
    try:
        found = fn(*map(_on_host, args), **{key: _on_host(x) for key, x in kwargs.items()})
    except (GradientError, TraceError) as error:
        raise refusal(fn, module, type(error)) from error
    finally:
        state.foreign_calls += 1
    for own, new, old in lists:  # the function got a copy of a list that holds values
        if new is not own and list(map(id, new)) != list(map(id, old)):
            originals = dict(zip(map(id, old), own, strict=True))
            own[:] = [originals.get(id(item), item) for item in new]
    for value, copy, before in copies:
        if copy.tobytes() != before:  # as after a shuffle
            value[...] = copy
    return conversion.result(found)


def refusal(fn: Any, module: str, error: type[Exception]) -> Exception:
    """Return the error for another library's function that needs a followed or traced value."""
    owner = getattr(fn, "__self__", None)
    owners = [] if owner is None or type(owner) is ModuleType else [getattr(owner, "dist", owner)]
    path = [
        *itertools.takewhile(lambda part: not part.startswith("_"), module.split(".")),
        *[str(getattr(x, "name", type(x).__name__)) for x in owners],
        str(getattr(fn, "__name__", getattr(fn, "name", type(fn).__name__))),
    ]
    what = "is being traced" if issubclass(error, TraceError) else "a tape is following"
    return error(
        f"wrap_numpy: {'.'.join(path)} cannot run on a value that {what}. Make it an op with "
        f"un.define_op, which can give it a gradient too.{at()}"
    )


def _on_host(argument: Any) -> Any:
    """A function of the program that another library calls must give it NumPy's own arrays."""
    inner = argument.func if type(argument) is functools.partial else argument
    inner = getattr(inner, "__func__", inner)
    module = inner.__module__ if type(inner) is FunctionType else type(inner).__module__
    is_converted = type(inner) is FunctionType and is_rewritten(inner.__code__)
    if not is_converted and not (callable(inner) and origin_of(str(module)) == "program"):
        return argument

    @functools.wraps(argument, updated=())
    def of_arrays(*args: Any, **kwargs: Any) -> Any:
        found = argument(*(conversion.result(args) if is_converted else args), **kwargs)
        return conversion.mapped(lambda x: x._needed("returning to another library"), found)

    return of_arrays
