"""The one op that can fail on values: a check that integers lie in a range."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from unified._errors import BoundsError, DomainError, UnifiedError
from unified._interface.context import Context, Handles, Operation, OperationFrom
from unified._interface.definitions import Definition, Result
from unified._interface.dtypes import Array
from unified._interface.promotion import INTEGERS
from unified._interface.spec import Shaped
from unified._interface.traits import stacked
from unified._primitives.primitive import Primitive, common_dtype

# The kinds of check that are not of an index, and so stay with `check_bounds=False`.
NOT_BOUNDS = frozenset({"exponent", "empty range", "number", "condition"})

_MAX_LISTED = 32


def range_error(value: int | None, *, low: int, high: int, op: str, what: str) -> UnifiedError:
    """Return the error for a `value` outside `low <= value < high`."""
    if what == "condition":  # `op` holds the whole message
        return DomainError(op)
    if what == "exponent":
        return DomainError(
            f"{op}: an integer cannot be raised to the negative power {value}. "
            "Convert the base to a float first."
        )
    if what == "number":
        return DomainError(f"the Python integer {value} does not fit {op}. Use a wider dtype.")
    if what == "empty range":
        return DomainError(f"{op}: expected low < high everywhere, since high is left out.")
    if what == "window length":
        return BoundsError(
            f"{op}: the bounds of a window were traced {low} apart, and are {value} apart now. "
            "Compute both from one value, as in x[i : i + 4], in a dtype that can hold them."
        )
    if what == "window" and low >= high:
        return BoundsError(f"{op}: the window is longer than its axis. Use a shorter one.")
    if what == "window":
        return BoundsError(
            f"{op}: a window that starts at {value} leaves its axis. "
            f"Start it anywhere from {low} to {high - 1}."
        )
    if low >= high:
        return BoundsError(f"{op}: any {what} is out of range for a size of 0.")
    return BoundsError(
        f"{op}: {what} {value} is out of range for a size of {high}. "
        f"Use one from {low} to {high - 1}."
    )


def check_array(x: Array, *, low: int, high: int, op: str, what: str) -> Array:
    """Return `x`, or raise for its first element outside `low <= element < high`."""
    if 0 < x.size <= _MAX_LISTED:  # two reductions would take ten times as long
        listed = x.ravel().tolist()
        if low <= min(listed) and max(listed) < high:
            return x
    if x.size and (x.min() < low or x.max() >= high):
        value = int(x[(x < low) | (x >= high)].flat[0])
        raise range_error(value, low=low, high=high, op=op, what=what)
    return x


def limits_in_dtype(x: Shaped, attrs: Mapping[str, Any]) -> tuple[int, int]:
    """Return the least and the greatest value of the dtype of `x` that pass a check."""
    info = np.iinfo(x.dtype)
    return max(attrs["low"], info.min), min(attrs["high"] - 1, info.max)


@stacked()
def _check_rule(definition: Definition, x: Shaped, **attrs: Any) -> Result:
    return x.shape, common_dtype(definition, x)


class _RangeCheck(Primitive):
    required = False

    def host_kernel(self, backend: str) -> Callable[..., Any]:
        return check_array

    def _portable(self, backend: Context) -> Operation:
        return OperationFrom(self.name, _check_on_host)


def _check_on_host(inputs: Handles, attrs: Mapping[str, Any]) -> Handles:
    check_array(inputs[0].numpy(), **attrs)
    return (inputs[0].new_alias(),)


# Returns its input. Whatever uses the checked value takes it from here, so it runs afterwards.
CHECK_RANGE = _RangeCheck(
    "check_range",
    _check_rule,
    INTEGERS,
    {"low": int, "high": int, "op": str, "what": str},
    must_run=True,
    may_be_view=True,
)
