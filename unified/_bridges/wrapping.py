"""What `wrap_jax` and `wrap_torch` do alike with the arguments of a call."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from unified._errors import TraceError
from unified._interface.dtypes import Array, float_info
from unified._interface.floats import weak_dtype_of
from unified._interface.spec import TensorSpec, describe
from unified._interface.stack import active_stack
from unified._support.source import at
from unified._tensor.access import present_handle
from unified._tensor.conversion import as_tensor, is_array, is_python_scalar
from unified._tensor.tensor import Tensor

MAX_SIGNATURES = 64

Wrapped = TypeVar("Wrapped", bound=Callable[..., Any])


def label_of(fn: object) -> str:
    """Return the name of a function or a module, for graphs and errors."""
    owner = getattr(fn, "__self__", None)  # as for the `apply` of an autograd function
    named = owner if isinstance(owner, type) else fn
    return str(getattr(named, "__name__", type(fn).__name__))


def named_like(fn: object) -> Callable[[Wrapped], Wrapped]:
    """Return a decorator that gives a bridge the name and the documentation of what it calls."""

    def name(bridge: Any) -> Any:
        bridge = wraps(fn, updated=())(bridge)  # type: ignore[arg-type]
        bridge.__name__ = label_of(fn)
        return bridge

    return name


def is_data(leaf: Any) -> bool:
    """Tell whether a leaf is an array of numbers, of whichever library."""
    return is_array(leaf) and not isinstance(leaf, str | bytes | type)


def is_input(leaf: Any) -> bool:
    """Tell whether a leaf is an array or a float. As in `function`, any other is fixed."""
    return is_data(leaf) or isinstance(leaf, float | complex)


def is_output(leaf: Any) -> bool:
    """Tell whether a leaf is an array or a number. Any other is the same at each call."""
    return is_data(leaf) or is_python_scalar(leaf)


def as_inputs(label: str, leaves: Sequence[Any]) -> tuple[list[Tensor], list[TensorSpec]]:
    """Return each leaf as a tensor, and its spec, which is weak for a Python number."""
    tensors, specs = [], []
    for leaf in leaves:
        is_weak = is_python_scalar(leaf) or getattr(leaf, "_is_weak", False)
        x = as_tensor(label, leaf, weak_dtype_of(leaf) if is_weak else None)
        if not all(type(size) is int for size in x.shape):
            raise TraceError(
                f"{label}: a wrapped function needs a number for each size; got {describe(x)}. "
                f"Trace it without named sizes.{at()}"
            )
        tensors.append(x)
        specs.append(TensorSpec(x.shape, x.dtype, weak=is_weak))
    return tensors, specs


def differ(first: Sequence[Array], second: Sequence[Array], *, at_any_scale: bool = False) -> bool:
    """Tell whether two lists of float arrays differ by far more than rounding.

    Unless `at_any_scale`, an array of tiny values is taken for the rounding errors of zeros.
    """
    for x, y in zip(first, second, strict=True):
        a, b = (np.nan_to_num(z.astype(complex), posinf=0, neginf=0) for z in (x, y))
        size = max(np.abs(a).max(initial=0), 0 if at_any_scale else float_info(x.dtype).eps ** 0.5)
        if np.abs(a - b).max(initial=0) > float(float_info(x.dtype).eps) ** (1 / 3) * size:
            return True
    return False


def values_at_hand(tensors: Sequence[Tensor]) -> list[Array] | None:
    """Return the values of some tensors, or None under a trace or a `vmap`."""
    try:
        return None if active_stack().trace else [present_handle(x).numpy() for x in tensors]
    except TraceError:
        return None
