"""What every optimiser offers, and the state that ours keep."""

import reprlib
from typing import Any, Protocol

from unified._errors import ShapeError
from unified._interface.dtypes import int32
from unified._ops.arithmetic import minimum
from unified._ops.creation import zeros
from unified._tensor.conversion import as_tensor
from unified._tensor.tensor import Tensor

_LAST_COUNT = 2**31 - 1


class Optimiser(Protocol):
    """Two functions that change none of their arguments. A state is a tree of tensors."""

    def init(self, params: Any) -> Any:
        """Return the state before the first step."""

    def update(self, grads: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        """Return what to add to the parameters, and the next state."""


def first_count() -> Tensor:
    """Return a count of steps. As a tensor, it can change without a new trace."""
    return zeros((), int32)


def next_count(count: Tensor) -> Tensor:
    """Count one more step. The count stays at its limit, since a negative one would give NaN."""
    return minimum(count, _LAST_COUNT - 1) + 1


def count_in(op: str, state: Any, *others: str) -> Tensor:
    """Return the count of a state, which must be a dict of that and the `others`."""
    keys = ["count", *others]
    if not isinstance(state, dict) or state.keys() != set(keys):
        got = f"the keys {reprlib.repr(list(state))}" if isinstance(state, dict) else None
        raise ShapeError(
            f"{op}: expected the state that its `init` or `update` returned, a dict with the keys "
            f"{keys}; got {got or f'a {type(state).__name__}'}. Call update(grads, state, params)."
        )
    count = as_tensor(op, state["count"], int32)
    if count.ndim:
        raise ShapeError(
            f"{op}: expected a scalar as the state's count; got the shape {count.shape}. For a "
            "stack of states, use un.vmap."
        )
    return count
