"""What happens when NumPy is handed a tensor. All but the commonest calls go to `_numpy`."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from unified._errors import DTypeError, GradientError, TraceError
from unified._support.source import at
from unified._tensor.tensor import Tensor
from unified._upward import namespace as un

INTO_ARRAY = "writing into a NumPy array"

# The ufuncs that are ops of ours, and our name for each.
SAME_AS_OURS: dict[np.ufunc, str] = {
    getattr(np, name): name
    for name in (
        "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and",
        "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
        "ceil", "conj", "copysign", "cos", "cosh", "divide", "equal", "exp", "expm1", "floor",
        "floor_divide", "greater", "greater_equal", "hypot", "isfinite", "isinf", "isnan", "less",
        "less_equal", "log", "log10", "log1p", "log2", "logaddexp", "logical_and", "logical_not",
        "logical_or", "logical_xor", "matmul", "maximum", "minimum", "multiply", "negative",
        "nextafter", "not_equal", "positive", "pow", "reciprocal", "remainder", "sign", "signbit",
        "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh", "trunc", "vecdot",
    )
}  # fmt: skip

# These call np.atleast_1d and the like to get an array, and hand it to compiled code.
_NEED_ARRAYS = ("scipy.", "matplotlib.", "mpl_toolkits.")


def call_ufunc(ufunc: np.ufunc, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run a ufunc, or one of its methods."""
    if not kwargs and method == "__call__" and (name := SAME_AS_OURS.get(ufunc)):
        try:
            return getattr(un, name)(*args)
        except DTypeError:
            pass  # the general path below can also fall back to NumPy
    return _dispatcher().call_ufunc(ufunc, method, args, kwargs)


def call_function(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], caller: str
) -> Any:
    """Run one of NumPy's functions for the module named `caller`."""
    if caller.startswith(_NEED_ARRAYS) and "out" not in kwargs:
        try:
            host_args, host_kwargs = _on_host(args), _on_host(kwargs)
        except (GradientError, TraceError):
            pass  # only our own function can keep the gradient, or be traced
        else:
            return _writable(function(*host_args, **host_kwargs))
    return _dispatcher().call_function(function, args, kwargs)


def scipy_ufunc(name: str) -> Callable[..., Tensor]:
    """Return a ufunc of `scipy.special` that dispatches to us, or raise `AttributeError`."""
    ufunc = None if name.startswith("_") else _dispatcher().table.scipys(name)
    if ufunc is None or ufunc.__name__ not in _dispatcher().table.SCIPY_UFUNCS:
        raise AttributeError(f"module 'unified.special' has no attribute {name!r}")
    return lambda *args, **kwargs: un.asarray(ufunc(*args, **kwargs))


def call_on_host(
    name: str,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    lacking: str,
    written: Any = None,
) -> Any:
    """Run NumPy's own function on read-only values. `lacking` names what we do not support."""
    out = kwargs.get("out", written)
    if any(isinstance(target, Tensor) for target in (out if isinstance(out, tuple) else (out,))):
        raise DTypeError(
            f"{name}: {lacking} runs only in NumPy, which cannot write into a tensor. Assign the "
            "result with x[...] = ."
        )
    try:
        host_args, host_kwargs = _on_host(args), _on_host(kwargs)
    except (GradientError, TraceError) as error:
        raise _refusal(name, lacking, error) from None
    return _writable(function(*host_args, **host_kwargs))


@cache
def _dispatcher() -> Any:
    return import_module("unified._numpy")


def _refusal(name: str, lacking: str, error: Exception) -> Exception:
    is_traced = isinstance(error, TraceError)
    if lacking == INTO_ARRAY:
        remedy = "Write `a = a + t` for `a += t`, or make the array a tensor with un.asarray."
    elif is_traced:
        remedy = "Call it outside the compiled function, or wrap it with un.define_op."
    else:
        remedy = "Pass un.stop_gradient(t), or give it a gradient with un.define_op."
    if is_traced:
        return TraceError(
            f"{name}: {lacking} needs the values of tensors, and a function that is being traced "
            f"has none. {remedy}{at()}"
        )
    return GradientError(
        f"{name}: {lacking} runs only in NumPy, which would cut the gradient of a tensor that a "
        f"tape is following. {remedy}{at()}"
    )


def _on_host(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.__array__(copy=False)
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_on_host, value))
    if type(value) is dict:
        return {key: _on_host(item) for key, item in value.items()}
    return value


def _writable(result: Any) -> Any:
    """Replace the views of tensors' values in a result by arrays of their own."""
    if type(result) in (list, tuple):
        return type(result)(map(_writable, result))
    # Asking `flags` would warn about the results of np.broadcast_arrays.
    is_read_only = isinstance(result, np.ndarray) and result.__array_interface__["data"][1]
    return result.copy() if is_read_only else result
