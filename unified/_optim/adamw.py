"""Adam with decoupled weight decay."""

import math
from typing import Any

import numpy as np

from unified._errors import ArgumentError, ShapeError
from unified._interface.dtypes import DType, real_dtype
from unified._ops.complex_numbers import squared_magnitude
from unified._ops.creation import zeros_like
from unified._ops.transcendental import expm1, sqrt
from unified._optim.leaves import FloatLeaves, narrowed, zero_average
from unified._optim.optimiser import Optimiser, count_in, first_count, next_count
from unified._optim.settings import Scalar, Schedule, as_scalar, as_scheduled, at_step, beside
from unified._support.trees import spread, tree_leaves
from unified._tensor.dispatch import cast
from unified._tensor.tensor import Tensor


def adamw(
    learning_rate: Scalar | Schedule,
    *,
    b1: Scalar = 0.9,
    b2: Scalar = 0.999,
    eps: Scalar = 1e-8,
    weight_decay: Scalar | Schedule = 1e-4,
    mask: Any = None,
) -> Optimiser:
    """Return Adam with weight decay. The rate may be a function of the step, which starts at 0.

    `b1` and `b2` are the decays of the averages of the gradient and of its square. `mask` says
    which parameters decay: a tree of bools, which may be cut short, or a function that makes one
    from the parameters.
    """
    return AdamW(learning_rate, b1, b2, eps, weight_decay, mask)


class AdamW:
    """Its state has the running averages of the gradients, `mu`, and of their squares, `nu`."""

    def __init__(self, rate: Any, b1: Any, b2: Any, eps: Any, weight_decay: Any, mask: Any) -> None:
        self._rate = as_scheduled("adamw", "learning_rate", rate)
        self._b1 = as_scalar("adamw", "b1", b1, below=1)
        self._b2 = as_scalar("adamw", "b2", b2, below=1)
        self._eps = as_scalar("adamw", "eps", eps)
        self._weight_decay = as_scheduled("adamw", "weight_decay", weight_decay)
        self._mask = mask

    def init(self, params: Any) -> Any:
        """Return the state before the first step."""
        leaves = FloatLeaves("adamw", "params", params)
        _which_decay(self._mask, leaves.rebuilt(leaves.tensors))  # to report a wrong mask early
        means = [zero_average(x) for x in leaves.tensors]
        squares = [zeros_like(x, real_dtype(x.dtype)) for x in means]
        return {"count": first_count(), "mu": leaves.rebuilt(means), "nu": leaves.rebuilt(squares)}

    def update(self, grads: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        """Return what to add to the parameters, and the next state."""
        count = count_in("adamw", state, "mu", "nu")
        gradients = FloatLeaves("adamw", "grads", grads)
        if params is None and gradients.tensors:
            raise ArgumentError(
                "adamw: weight decay needs the parameters. Call update(grads, state, params)."
            )
        weights = gradients.partners("params", params)
        weights.check_holds(gradients)
        old_means = gradients.partners("state['mu']", state["mu"]).tensors
        old_squares = gradients.partners("state['nu']", state["nu"]).tensors
        decaying = _which_decay(self._mask, weights.rebuilt(weights.tensors))
        rate = at_step("adamw", "learning_rate", self._rate, count)
        decay = at_step("adamw", "weight_decay", self._weight_decay, count)
        count = next_count(count)
        shares = {
            dtype: (_share_seen(self._b1, count, dtype), _share_seen(self._b2, count, dtype))
            for dtype in dict.fromkeys([x.dtype for x in old_squares])
        }

        updates, means, squares = [], [], []
        for g, weight, mean, square, decays in zip(
            gradients.tensors, weights.tensors, old_means, old_squares, decaying, strict=True
        ):
            g, (mean_share, square_share) = cast(g, mean.dtype), shares[square.dtype]
            means.append(_averaged(mean, g, self._b1))
            squares.append(_averaged(square, squared_magnitude(g), self._b2))
            size = sqrt(squares[-1] / square_share) + beside(g, self._eps)
            direction = means[-1] / mean_share / size
            if decays and (isinstance(decay, Tensor) or decay):
                direction = direction + beside(g, decay) * cast(weight, g.dtype)
            updates.append(narrowed(-beside(g, rate) * direction, weight))
        state = {"count": count, "mu": gradients.rebuilt(means), "nu": gradients.rebuilt(squares)}
        return gradients.rebuilt(updates), state


def _averaged(average: Tensor, new: Tensor, decay: Scalar) -> Tensor:
    return beside(new, 1 - decay) * new + beside(new, decay) * average


def _share_seen(decay: Scalar, count: Tensor, dtype: DType) -> Tensor:
    """Return `1 - decay**count`: how much of an average is gradients, not its start at zero."""
    if isinstance(decay, Tensor):
        return cast(1 - decay ** cast(count, dtype), dtype)
    # In float32, the difference 1 - 0.999 would keep only five digits.
    return -expm1(cast(count, dtype) * (math.log(decay) if decay else -math.inf))


def _which_decay(mask: Any, params: Any) -> list[bool]:
    """Return a bool for each leaf of the parameters."""
    if mask is None:
        return [True] * len(tree_leaves(params))
    if callable(mask) and type(mask) is not type(params):  # a model of bools may be callable too
        mask = mask(params)
    try:
        entries = spread(mask, params)
    except ValueError as error:
        raise ShapeError(f"adamw: the mask differs from params in structure: {error}.") from None
    for entry in entries:
        if not isinstance(entry, bool | np.bool):
            raise ArgumentError(
                f"adamw: expected True or False in the mask, for a whole tensor or branch; got "
                f"{entry!r:.60}."
            )
    return entries
