"""Hyperparameters. Each is a number or a scalar tensor, and some may be functions of the step."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from unified._errors import ArgumentError, DomainError, DTypeError, ShapeError
from unified._interface.dtypes import real_dtype
from unified._tensor.conversion import as_number, is_array, is_python_scalar
from unified._tensor.dispatch import cast, copy
from unified._tensor.tensor import Tensor

Scalar: TypeAlias = float | Tensor
Schedule: TypeAlias = Callable[[Tensor], Scalar]


def as_scalar(op: str, name: str, value: Any, *, below: float | None = math.inf) -> Scalar:
    """Return a number from 0 up to `below` as a float, and a scalar tensor as it is.

    A tensor is not read: it may be traced, or be a variable that changes between steps.
    """
    if isinstance(value, Tensor):
        if value.ndim:
            raise ShapeError(f"{op}: expected a scalar as {name}; got the shape {value.shape}.")
        if value.dtype.kind == "c":
            raise DTypeError(f"{op}: expected a real number as {name}; got {value.dtype}.")
        return value
    if isinstance(value, bool) or not (is_python_scalar(value) or is_array(value)):
        raise ArgumentError(f"{op}: expected a number or a tensor as {name}; got {value!r:.60}.")
    number = float(as_number(op, name, value))
    if not (number >= 0 and (below is None or number < below)):
        limit = "" if below is None else " and finite" if below == math.inf else f", below {below}"
        raise DomainError(f"{op}: expected {name} to be 0 or more{limit}; got {number}.")
    return number


def as_scheduled(op: str, name: str, value: Any) -> Scalar | Schedule:
    """Like `as_scalar`, where a function of the step will do too."""
    return value if callable(value) else as_scalar(op, name, value)


def at_step(op: str, name: str, setting: Scalar | Schedule, count: Tensor) -> Scalar:
    """Return the value of a setting after `count` steps."""
    if not callable(setting):
        return setting
    # A copy, or a schedule that says `step += 1` would change the caller's state.
    return as_scalar(op, f"the result of {name}", setting(copy(count)))


def beside(x: Tensor, setting: Scalar) -> Scalar:
    """Return a setting in a form that leaves the precision of `x` as it is."""
    return cast(setting, real_dtype(x.dtype)) if isinstance(setting, Tensor) else setting
