"""Running NumPy's own function on the values of tensors, where we have none of our own."""

from collections.abc import Callable
from typing import Any

from unified._errors import DTypeError, GradientError, TraceError
from unified._support.source import at, or_wrap_numpy
from unified._tensor.numpy_calls import on_host, writable
from unified._tensor.tensor import Tensor

INTO_ARRAY = "writing into a NumPy array"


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
        host_args, host_kwargs = on_host(args), on_host(kwargs)
    except (GradientError, TraceError) as error:
        raise _refusal(name, lacking, error) from None
    return writable(function(*host_args, **host_kwargs))


def _refusal(name: str, lacking: str, error: Exception) -> Exception:
    is_traced = isinstance(error, TraceError)
    if lacking == INTO_ARRAY:
        remedy = "Write `a = a + t` for `a += t`, or make the array a tensor with un.asarray."
        remedy += or_wrap_numpy()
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
