"""Deciding what to run in place of whatever a wrapped program calls."""

import dataclasses
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from unified._errors import GradientError, TraceError
from unified._numpy.table import Function
from unified._wrap_numpy.arrays import conversion, functions, methods
from unified._wrap_numpy.calls import (
    libraries,
    numpy_functions,
    python_functions,
    random_draws,
    scipy_functions,
)
from unified._wrap_numpy.calls.origins import is_of_another_package, is_programs_class, origin_of
from unified._wrap_numpy.calls.vectorizing import vectorized
from unified._wrap_numpy.session import session
from unified._wrap_numpy.syntax.source import is_rewritten, rewritten
from unified._wrap_numpy.syntax.trees import HOOKS

# These look at the frame that calls them.
_LEFT_ALONE = frozenset({locals, globals, vars, dir, super, eval, exec, isinstance, issubclass, id})
_NUMPY_WITH_EFFECTS = ("numpy.testing", "numpy.lib._npyio")
_NUMPY_IO = frozenset({"save", "savez", "savetxt", "load", "loadtxt", "seterr", "set_printoptions"})


class Unwrapping:
    """The base of what `wrap_numpy` returns. Inside a wrapped program, its `original` runs."""

    original: Function


def callee(fn: Any) -> Any:
    """Return the function to call for `fn`."""
    kind = type(fn)
    if kind is FunctionType:
        return _for_function(fn)
    if kind is np.ufunc:
        return partial(functions.call, fn)
    if kind is MethodType and type(fn.__func__) is not np.ufunc and _is_programs(fn.__func__):
        return partial(callee(fn.__func__), fn.__self__)
    if kind is partial:
        if fn.func is methods.call:
            return fn
        return partial(callee(fn.func), *fn.args, **fn.keywords)
    if isinstance(fn, Unwrapping):
        return callee(fn.original)
    if kind is np.vectorize and hasattr(fn, "pyfunc") and callable(fn.pyfunc):
        return partial(vectorized, fn, callee(fn.pyfunc))
    if issubclass(kind, type) and is_programs_class(fn):
        return partial(_construct, fn)
    if not callable(fn):
        return fn
    if hasattr(kind, "cache_info") and _is_programs(fn.__wrapped__):
        return partial(_call_cached, fn)
    if is_programs_class(kind) and type(kind.__call__) is FunctionType:
        return partial(callee(kind.__call__), fn)
    return _for_library(fn)


def _is_programs(fn: Any) -> bool:
    if type(fn) is not FunctionType:
        return isinstance(fn, Unwrapping)
    return origin_of(str(fn.__globals__.get("__name__"))) != "library"


def _for_function(fn: FunctionType) -> Function:
    if is_rewritten(fn.__code__):
        return fn
    if hasattr(fn, "dispatch") and hasattr(fn, "registry"):  # from `functools.singledispatch`
        return lambda x, *args, **kwargs: callee(fn.dispatch(x.__class__))(x, *args, **kwargs)
    module = str(fn.__globals__.get("__name__"))
    if origin_of(module) == "library":
        # SciPy's decorators give a function the module of what they wrap.
        return _for_library(fn, None if module.startswith("scipy.") else module)
    if is_of_another_package(module):
        return partial(_call_installed, fn, module)
    return converted(fn)


def _call_cached(fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    """An `lru_cache` holds no gradients, so values go past it."""
    if conversion.is_concrete((args, kwargs)):
        with suppress(GradientError, TraceError):  # it closes over values
            return fn(*args, **kwargs)
    return callee(fn.__wrapped__)(*args, **kwargs)


def _call_installed(fn: FunctionType, module: str, /, *args: Any, **kwargs: Any) -> Any:
    """Another package is rewritten only if it is given something that NumPy cannot take."""
    state = vars(args[0]) if args and hasattr(args[0], "__dict__") else {}
    values = conversion.leaves((args, kwargs, dict(state)))
    if all(x._found() is not None for x in values):
        return libraries.call_foreign(fn, module, *args, **kwargs)
    return converted(fn)(*args, **kwargs)


def converted(fn: FunctionType) -> Function:
    """Return a function of the program, rewritten, or else run without its source."""
    from unified._wrap_numpy import hooks
    from unified._wrap_numpy.calls import sourceless

    code = rewritten(fn.__code__, fn.__globals__)
    if code is None:
        return partial(sourceless.call, fn)
    cells = dict(zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True))
    closure = tuple([CellType(hooks) if x == HOOKS else cells[x] for x in code.co_freevars])
    new = FunctionType(code, fn.__globals__, fn.__name__, fn.__defaults__, closure)
    new.__kwdefaults__ = fn.__kwdefaults__
    return new


def _construct(kind: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Make an object of one of the program's classes, with its `__init__` rewritten."""
    init = kind.__init__
    is_usual = type(kind).__call__ is type.__call__ and kind.__new__ is object.__new__
    if not is_usual or type(init) is not FunctionType:
        return session().made(kind(*args, **kwargs))
    if is_of_another_package(kind.__module__) and conversion.is_concrete((args, kwargs)):
        return libraries.call_foreign(kind, kind.__module__, *args, **kwargs)
    is_generated = dataclasses.is_dataclass(kind) and "<string" in init.__code__.co_filename
    instance = session().made(object.__new__(kind))
    if not is_generated or not hasattr(kind, "__post_init__"):
        (init if is_generated else callee(init))(instance, *args, **kwargs)
        return instance
    calls: list[Any] = []
    fields = SimpleNamespace(__post_init__=lambda *others: calls.append(others))
    init(fields, *args, **kwargs)
    del fields.__post_init__
    for name, value in vars(fields).items():
        object.__setattr__(instance, name, value)
    callee(kind.__post_init__)(instance, *calls[0])
    return instance


def _for_library(fn: Any, module: str | None = None) -> Function:
    owner = getattr(fn, "__self__", None)
    if type(owner) is np.ndarray:
        return getattr(conversion.lifted(owner), fn.__name__)  # type: ignore[no-any-return]
    if isinstance(owner, tuple):  # a named one, whose class may be the program's
        module = "builtins"
    elif owner is not None and type(owner) is not ModuleType:
        module = (owner if isinstance(owner, type) else type(owner)).__module__
    elif module is None:
        is_named = hasattr(fn, "__name__") and type(fn).__module__.partition(".")[0] != "unified"
        module = str(getattr(fn if is_named else type(fn), "__module__", None) or "builtins")
    package = module.partition(".")[0]
    if package == "scipy" or scipy_functions.is_object(owner) or scipy_functions.is_scipys(fn):
        return partial(scipy_functions.call, fn, module)
    if module.startswith(libraries.OUR_SCIPY):
        return partial(libraries.call_our_scipy, fn)
    if package in libraries.TRANSPARENT_PACKAGES:
        return fn if fn in _LEFT_ALONE else partial(_call_python, fn)
    if package in ("math", "cmath"):
        return partial(python_functions.call_math, fn)
    if module.startswith("unified._wrap_numpy"):
        return fn  # type: ignore[no-any-return]
    if package == "unified":
        return partial(libraries.call_ours, fn)
    if module.startswith("numpy.random"):
        return partial(random_draws.call, fn)
    if fn is np.fromiter:
        return numpy_functions.from_iterable
    has_effects = module.startswith(_NUMPY_WITH_EFFECTS) or getattr(fn, "__name__", "") in _NUMPY_IO
    if package == np.__name__ and not has_effects:
        return partial(_call_numpy, fn)
    return partial(libraries.call_foreign, fn, module)


def _call_numpy(fn: Function, /, *args: Any, **kwargs: Any) -> Any:
    if fn is not np.vectorize:  # which keeps its function for later
        args = tuple(
            [callee(x) if type(x) is FunctionType and _is_programs(x) else x for x in args]
        )
    found = functions.call(fn, *args, **kwargs)
    return session().made(found) if hasattr(found, "__next__") else found


def iterable(thing: Any) -> Any:
    """Return what a loop runs over: for one of the program's objects, its rewritten iterator."""
    method = getattr(type(thing), "__iter__", None) if is_programs_class(type(thing)) else None
    return session().made(callee(method)(thing)) if type(method) is FunctionType else thing


def _call_python(fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    if callable(kwargs.get("key")):
        kwargs["key"] = callee(kwargs["key"])
    if fn in libraries.ITERATING:
        args = tuple(map(iterable, args))
    if fn in python_functions.BUILT_INS:
        return python_functions.BUILT_INS[fn](*args, **kwargs)
    if fn is dataclasses.replace:
        kept = {x.name: getattr(args[0], x.name) for x in dataclasses.fields(args[0]) if x.init}
        return callee(type(args[0]))(**kept | kwargs)
    if fn is abs and len(args) == 1 and is_programs_class(type(args[0])):
        return callee(type(args[0]).__abs__)(args[0])
    if fn in libraries.HIGHER_ORDER and args:
        args = callee(args[0]), *args[1:]
    elif fn is setattr or fn is getattr:
        from unified._wrap_numpy.calls.objects import attributes

        args = attributes(args[0]), *args[1:]
    return libraries.call_transparent(fn, *args, **kwargs)
