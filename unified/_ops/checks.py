"""The range check of indices and labels, which also works in a compiled function."""

from unified._interface.dtypes import int64
from unified._primitives.checks import CHECK_RANGE, range_error
from unified._tensor.dispatch import apply, cast
from unified._tensor.tensor import Tensor


def in_range(x: Tensor, low: int, high: int, op: str, what: str) -> Tensor:
    """Return `x`, once it is known that `low <= x < high`. An error names `op` and `what`."""
    if x.size and type(high - low) is int and low >= high:
        raise range_error(None, low=low, high=high, op=op, what=what)
    return apply(CHECK_RANGE, x, low=low, high=high, op=op, what=what)


def ensure(holds: Tensor, message: str) -> None:
    """Raise `DomainError` with a message when the code runs, unless all of some bools are true."""
    in_range(cast(holds, int64), 1, 2, message, "condition")
