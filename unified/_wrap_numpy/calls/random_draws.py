"""`np.random` with parameters that are followed or traced. Each takes the same draws as NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unified._interface.stack import active_stack
from unified._support.source import user_source, warn_user
from unified._wrap_numpy.arrays import conversion, functions
from unified._wrap_numpy.calls.libraries import call_foreign
from unified._wrap_numpy.session import session


def call(fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a function of `np.random`, or a method of a generator."""
    state, generator = session(), getattr(fn, "__self__", None)
    state.before_side_effect("drawing from np.random")
    is_generator = isinstance(generator, np.random.Generator | np.random.RandomState)
    is_frozen = is_generator and active_stack().is_building and state.birth_of(generator) < 0
    if fn.__name__ == "seed":
        state.made(generator or np.random.random.__self__)  # type: ignore[attr-defined]
    elif is_frozen and state.is_first("frozen", user_source()):
        warn_user(
            "wrap_numpy: these random numbers are drawn once, when the function is traced, and are "
            "the same at each call. Pass them in as an argument."
        )
    if is_generator and fn.__name__ in _DRAWS and not conversion.is_concrete((args, kwargs)):
        return _DRAWS[fn.__name__](generator, *args, **kwargs)
    found = call_foreign(fn, "numpy.random", *args, **kwargs)
    return state.made(found) if type(found).__module__.startswith("numpy.random") else found


def _standard(draw: Callable[..., Any], size: Any, *parameters: Any) -> Any:
    shape = np.broadcast_shapes(*map(np.shape, parameters)) if size is None else size
    return conversion.result(draw(size=None if size is None and not shape else shape))


def _normal(generator: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return loc + scale * _standard(generator.standard_normal, size, loc, scale)


def _lognormal(generator: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return np.exp(_normal(generator, mean, sigma, size))


def _uniform(generator: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    return low + (high - low) * _standard(generator.random, size, low, high)


def _exponential(generator: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return scale * _standard(generator.standard_exponential, size, scale)


def _permutation(generator: Any, x: Any, axis: int = 0) -> Any:
    return np.take(x, generator.permutation(np.shape(x)[axis]), axis)


def _shuffle(generator: Any, x: Any, axis: int = 0) -> None:
    if isinstance(x, list):
        generator.shuffle(x)
    else:
        x[...] = _permutation(generator, x, axis)


def _choice(generator: Any, a: Any, *args: Any, **kwargs: Any) -> Any:
    if conversion.is_concrete(a):
        return call_foreign(generator.choice, "numpy.random", a, *args, **kwargs)
    axis = kwargs.pop("axis", 0)
    drawn = call_foreign(generator.choice, "numpy.random", np.shape(a)[axis], *args, **kwargs)
    return functions.call(np.take, a, drawn, axis)


_DRAWS: dict[str, Callable[..., Any]] = {
    "normal": _normal,
    "lognormal": _lognormal,
    "uniform": _uniform,
    "exponential": _exponential,
    "permutation": _permutation,
    "shuffle": _shuffle,
    "choice": _choice,
}
