"""The default float: the dtype of a float that neither an argument nor an operand decides."""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from unified._interface.dtypes import DType, complex64, complex128, float32, float64
from unified._interface.stack import active_stack

Result = TypeVar("Result")

# The choices of the open `default_float` blocks, with the innermost last.
chosen_floats: ContextVar[tuple[DType, ...]] = ContextVar("unified.floats", default=())

_NARROWED = {float64: float32, complex128: complex64}


def default_real() -> DType:
    """Return the innermost block's choice, or else the widest float that the backend has."""
    chosen = chosen_floats.get()
    return chosen[-1] if chosen else active_stack().widest_float


def inexact_dtype(dtype: DType) -> DType:
    """Return the default float for integers and bools, and any other dtype as it is."""
    return default_real() if dtype.kind in "biu" else dtype


def widest_real() -> DType:
    """Return the float to work in where digits count: float64, if the backend has it."""
    return active_stack().widest_float


def in_widest_float(fn: Callable[..., Result], /, *args: Any) -> Result:
    """Call `fn` as if no `default_float` block were open."""
    if not chosen_floats.get():
        return fn(*args)
    context = copy_context()
    context.run(chosen_floats.set, ())
    return context.run(fn, *args)


def within_default(dtype: DType, *sources: object) -> DType:
    """Return the dtype for a result that NumPy would give in `dtype`, from operands of `sources`.

    Under a default of float32, only an operand with 64-bit floats leads to a result with those.
    """
    if dtype not in _NARROWED or default_real() is float64:
        return dtype
    return dtype if any(x in _NARROWED for x in sources) else _NARROWED[dtype]


def weak_dtype(dtype: DType) -> DType:
    """Return the dtype that holds a Python number of `dtype` until it meets a tensor."""
    return dtype if active_stack().widest_float is float64 else _NARROWED.get(dtype, dtype)


def weak_dtype_of(number: object) -> DType:
    """Return the `weak_dtype` of a Python float or complex number."""
    return weak_dtype(complex128 if isinstance(number, complex) else float64)
