"""What happens when NumPy is handed a tensor. All but the commonest calls go to `_numpy`."""

from collections.abc import Callable
from typing import Any

import numpy as np

import unified._upward as upward
from unified._errors import DTypeError, GradientError, TraceError
from unified._tensor.tensor import Tensor
from unified._upward import namespace as un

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
    return upward.call_numpy_ufunc(ufunc, method, args, kwargs)


def call_function(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], caller: str
) -> Any:
    """Run one of NumPy's functions for the module named `caller`."""
    if caller.startswith(_NEED_ARRAYS) and "out" not in kwargs:
        try:
            host_args, host_kwargs = on_host(args), on_host(kwargs)
        except (GradientError, TraceError):
            pass  # only our own function can keep the gradient, or be traced
        else:
            return writable(function(*host_args, **host_kwargs))
    return upward.call_numpy_function(function, args, kwargs)


def on_host(value: Any) -> Any:
    """Return some arguments with a read-only array in place of each tensor."""
    if isinstance(value, Tensor):
        return value.__array__(copy=False)
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(on_host, value))
    if type(value) is dict:
        return {key: on_host(item) for key, item in value.items()}
    return value


def writable(result: Any) -> Any:
    """Replace the views of tensors' values in a result by arrays of their own."""
    if type(result) in (list, tuple):
        return type(result)(map(writable, result))
    # Asking `flags` would warn about the results of np.broadcast_arrays.
    is_read_only = isinstance(result, np.ndarray) and result.__array_interface__["data"][1]
    return result.copy() if is_read_only else result
