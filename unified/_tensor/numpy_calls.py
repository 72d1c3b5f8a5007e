"""What happens when NumPy is handed a tensor."""

from collections.abc import Callable
from typing import Any

import numpy as np

import unified as un
from unified._errors import DTypeError
from unified._tensor.tensor import Tensor

# Where NumPy's name for a ufunc is not the standard's.
_OUR_NAMES = {"absolute": "abs", "conjugate": "conj", "invert": "bitwise_invert", "power": "pow"}


def call_ufunc(ufunc: np.ufunc, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run our op for a plain call of one of NumPy's ufuncs, and anything else on the host."""
    name = _OUR_NAMES.get(ufunc.__name__, ufunc.__name__)
    is_numpys = getattr(np, ufunc.__name__, None) is ufunc
    if method == "__call__" and not kwargs and is_numpys and name in un.__all__:
        return getattr(un, name)(*args)
    if method == "at" and isinstance(args[0], Tensor):
        raise _written_by_numpy(f"{ufunc.__name__}.at")
    return call_on_host(getattr(ufunc, method), args, kwargs, ufunc.__name__)


def call_on_host(
    function: Callable[..., Any], args: Any, kwargs: dict[str, Any], name: str | None = None
) -> Any:
    """Run a NumPy function on read-only values; that raises for a traced or followed tensor."""
    if function in (np.shape, np.ndim) and args:
        return getattr(args[0], function.__name__)
    out = kwargs.get("out")
    if any(isinstance(target, Tensor) for target in (out if isinstance(out, tuple) else (out,))):
        raise _written_by_numpy(name or function.__name__)
    return function(*_on_host(args), **{key: _on_host(value) for key, value in kwargs.items()})


def _on_host(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.__array__(copy=False)
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_on_host, value))
    return value


def _written_by_numpy(name: str) -> DTypeError:
    return DTypeError(
        f"{name}: NumPy cannot write into a tensor. Assign the result with x[...] = ."
    )
