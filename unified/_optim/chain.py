"""Running optimisers one after another."""

from typing import Any

from unified._errors import ArgumentError, ShapeError
from unified._optim.optimiser import Optimiser


def chain(*optimisers: Optimiser) -> Optimiser:
    """Return an optimiser in which each of these takes the updates of the one before as gradients.

    Any object with `init(params)` and `update(grads, state, params)` can be one of them.
    """
    for optimiser in optimisers:
        if not all(callable(getattr(optimiser, name, None)) for name in ("init", "update")):
            raise ArgumentError(
                "chain: expected optimisers, each as its own argument, as in "
                f"chain(clip_by_global_norm(1.0), adamw(1e-3)); got {optimiser!r:.60}."
            )
    return Chain(optimisers)


class Chain:
    """Its state is a tuple with the state of each optimiser."""

    def __init__(self, optimisers: tuple[Optimiser, ...]) -> None:
        self._optimisers = optimisers

    def init(self, params: Any) -> Any:
        """Return the state before the first step."""
        return tuple([optimiser.init(params) for optimiser in self._optimisers])

    def update(self, grads: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        """Return what to add to the parameters, and the next state."""
        is_sequence = isinstance(state, tuple | list)
        if not is_sequence or len(state) != len(self._optimisers):
            raise ShapeError(
                "chain: expected the state that its `init` or `update` returned, a tuple of "
                f"{len(self._optimisers)}; got a {type(state).__name__}"
                f"{f' of {len(state)}' if is_sequence else ''}. Call update(grads, state, params)."
            )
        updates, next_states = grads, []
        for optimiser, own_state in zip(self._optimisers, state, strict=True):
            updates, next_state = optimiser.update(updates, own_state, params)
            next_states.append(next_state)
        return updates, tuple(next_states)
