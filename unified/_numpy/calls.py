"""Running our function for a call that NumPy hands us, or else NumPy's own on the host."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from unified._errors import DTypeError, UnifiedError
from unified._numpy import ufunc_methods
from unified._numpy.host import INTO_ARRAY, call_on_host
from unified._numpy.table import FUNCTIONS, SCIPY_UFUNCS, Function, Lacking, is_scipys, scipys
from unified._ops.creation import asarray
from unified._tensor.boxes import as_view
from unified._tensor.plans import planned
from unified._tensor.tensor import Tensor
from unified._tensor.updates import refuse_slice, update


def call_numpy_function(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run a function of NumPy that has been given a tensor."""
    name = f"{function.__module__}.{function.__name__}"
    run = partial(_run_function, function, args, kwargs)
    return _ours_or_host(name, run, partial(call_on_host, name, function, args, kwargs))


def call_numpy_ufunc(
    ufunc: np.ufunc, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Run a ufunc, or one of its methods, that has been given a tensor."""
    module = "scipy.special" if is_scipys(ufunc) else getattr(ufunc, "__module__", "ufunc")
    name = f"{module}.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    written = args[0] if method == "at" else None
    run = partial(ufunc_methods.run, ufunc, method, args, kwargs)
    on_host = partial(call_on_host, name, getattr(ufunc, method), args, kwargs, written=written)
    return _ours_or_host(name, run, on_host)


def _ours_or_host(name: str, run: Callable[[], Any], on_host: Callable[[str], Any]) -> Any:
    try:
        return run()
    except Lacking as lack:
        reason = str(lack)
    except DTypeError as error:  # NumPy may know better, as for strings and masked arrays
        try:
            return on_host("this mix of dtypes")
        except (TypeError, ValueError):
            raise _naming(name, error) from None
    except UnifiedError as error:
        _naming(name, error)
        raise
    return on_host(reason)


def _naming(name: str, error: UnifiedError) -> UnifiedError:
    """Make the message open with the function that the user called, and not an op inside it."""
    if not str(error).startswith(f"{name.rpartition('.')[2]}:"):
        error.args = (f"{name}: {error}",)
    return error


def _run_function(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    ours = FUNCTIONS.get(function)
    if ours is None:
        raise Lacking("this function")
    place = _place_of_out(ours)
    out = args[place] if place is not None and place < len(args) else kwargs.get("out")
    if out is not None and not isinstance(out, Tensor):
        raise Lacking(INTO_ARRAY)
    result = _with_plans(ours)(*args, **kwargs)
    if out is not None:
        refuse_slice(out)
        update(function.__name__, out, lambda _: result)
        return out
    if isinstance(result, Tensor) and (
        result._is_slice or any(result is x for x in (*args, *kwargs.values()))
    ):
        # A copy, so that it can be assigned into with no effect on an argument.
        return as_view(result.copy(), result)
    return result


_with_plans = cache(planned)


@cache
def _place_of_out(ours: Function) -> int | None:
    parameters = inspect.signature(ours).parameters
    if "out" not in parameters or parameters["out"].kind is inspect.Parameter.KEYWORD_ONLY:
        return None
    return list(parameters).index("out")


def scipy_ufunc(name: str) -> Callable[..., Tensor]:
    """Return a ufunc of `scipy.special` that dispatches to us, or raise `AttributeError`."""
    ufunc = scipys(name)
    if ufunc is None or ufunc.__name__ not in SCIPY_UFUNCS:
        raise AttributeError(f"module 'unified.special' has no attribute {name!r}")
    return lambda *args, **kwargs: asarray(ufunc(*args, **kwargs))
