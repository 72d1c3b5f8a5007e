"""A loss through `as_jax` inside `jax.jit`, beside the same loss written in JAX."""

from functools import partial

import jax
import jax.numpy as jnp

import unified as un
from examples import shared_loss

from . import workloads as work
from .rows import Row
from .timing import best_times, check_agreement, waiting


def robust_loss_in_jax(params, x, targets):
    predicted = jnp.tanh(x @ params["w1"] + params["b1"]) @ params["w2"]
    is_known = ~jnp.isnan(targets)
    errors = jnp.where(is_known, predicted - targets, 0)
    return jnp.sum(jnp.log1p(errors**2)) / jnp.sum(is_known)


def times(ours, theirs, inputs):
    arrays = jax.tree.map(jnp.asarray, inputs())
    steps = [jax.jit(jax.value_and_grad(loss)) for loss in (un.as_jax(ours), theirs)]
    calls = [lambda step=step: jax.tree.leaves(step(*arrays)) for step in steps]
    check_agreement(*[call() for call in calls])
    return best_times(*map(waiting, calls))


MLP = partial(work.mlp_loss, un), partial(work.mlp_loss, jnp)
LOSSES = {
    "robust loss": (shared_loss.robust_loss, robust_loss_in_jax, shared_loss.problem),
    "small MLP": (*MLP, partial(work.mlp_inputs, *work.SMALL_MLP)),
    "large MLP": (*MLP, partial(work.mlp_inputs, *work.LARGE_MLP)),
}
ROWS = [Row("jax", "as_jax", name, "jax.jit", partial(times, *x)) for name, x in LOSSES.items()]
