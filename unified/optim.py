"""Optimisers, each with the meaning and the results of optax's function of that name.

`state = optimiser.init(params)` starts a run. `optimiser.update(grads, state, params)` returns the
updates and the next state, and `apply_updates` adds those updates to the parameters.
"""

from unified._optim.adamw import adamw
from unified._optim.chain import chain
from unified._optim.clipping import clip_by_global_norm
from unified._optim.sgd import sgd
from unified._optim.updates import apply_updates

__all__ = ["adamw", "apply_updates", "chain", "clip_by_global_norm", "sgd"]
