"""Limiting the size of gradients."""

from typing import Any

from unified._ops.comparison import where
from unified._ops.creation import ones_like
from unified._ops.manipulation import stack
from unified._ops.statistics import root_of_squares
from unified._optim.leaves import FloatLeaves, narrowed
from unified._optim.optimiser import Optimiser
from unified._optim.settings import Scalar, as_scalar, beside
from unified._tensor.dispatch import widened


def clip_by_global_norm(max_norm: Scalar) -> Optimiser:
    """Return a step for `chain` that shrinks all gradients alike, to a norm of at most `max_norm`.

    The norm is that of all their elements together, and is found without overflow.
    """
    return GlobalNormClipping(max_norm)


class GlobalNormClipping:
    """It has nothing to remember, so its state is an empty dict."""

    def __init__(self, max_norm: Any) -> None:
        self._max_norm = as_scalar("clip_by_global_norm", "max_norm", max_norm, below=None)

    def init(self, params: Any) -> Any:
        """Return the state before the first step."""
        return {}

    def update(self, grads: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        """Return the clipped gradients, and the state."""
        gradients = FloatLeaves("clip_by_global_norm", "grads", grads)
        if not gradients.tensors:
            return gradients.rebuilt([]), state
        wide = [widened(g) for g in gradients.tensors]
        norm = root_of_squares(stack([root_of_squares(g) for g in wide]))
        limit = beside(norm, self._max_norm)
        # Two factors, since their quotient may underflow. A NaN norm does not fit, and spreads.
        fits = norm <= limit
        old, new = where(fits, 1, norm), where(fits, ones_like(norm), limit)
        clipped = [
            narrowed(g / beside(g, old) * beside(g, new), given)
            for g, given in zip(wide, gradients.tensors, strict=True)
        ]
        return gradients.rebuilt(clipped), state
