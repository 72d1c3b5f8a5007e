"""The comparisons. Each builds two functions of no arguments that give the same answer."""

from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import scipy.optimize
import torch

import unified as un

from . import workloads as work
from .rows import timed

torch_xp = SimpleNamespace(
    sin=torch.sin, tanh=torch.tanh, exp=torch.exp, log=torch.log, sum=torch.sum, max=torch.amax
)


def _jax_layer_norm(x, weight, bias):
    return jax.nn.standardize(x, epsilon=1e-5) * weight + bias


def _jax_cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], -1)[:, 0]


jax_nn = SimpleNamespace(
    softmax=jax.nn.softmax,
    gelu=jax.nn.gelu,
    layer_norm=_jax_layer_norm,
    cross_entropy=_jax_cross_entropy,
)


def _ours(fn, inputs):
    return partial(fn, *un.tree_map(un.asarray, inputs))


def _jax(fn, inputs):
    return partial(fn, *jax.tree.map(jnp.asarray, inputs))


def _torch_gradient(loss, inputs):
    source, *rest = un.tree_map(torch.tensor, inputs)
    leaves = [leaf.requires_grad_() for leaf in un.tree_leaves(source)]
    return lambda: torch.autograd.grad(loss(torch_xp, source, *rest), leaves)


def _chain_total(xp, *inputs):
    return xp.sum(work.chain(xp, *inputs))


def chain():
    inputs = work.vectors(3, 16)
    theirs = partial(work.chain, torch_xp, *map(torch.tensor, inputs))
    return _ours(partial(work.chain, un), inputs), theirs


def taped_against_torch(loss, make_inputs):
    inputs = make_inputs()
    return _ours(un.grad(partial(loss, un)), inputs), _torch_gradient(loss, inputs)


def taped_against_jax(loss, make_inputs):
    inputs = make_inputs()
    return _ours(un.grad(partial(loss, un)), inputs), _jax(jax.grad(partial(loss, jnp)), inputs)


def compiled_against_jax(loss, make_inputs):
    inputs = make_inputs()
    ours = un.function(un.grad(partial(loss, un)))
    return _ours(ours, inputs), _jax(jax.jit(jax.grad(partial(loss, jnp))), inputs)


def compiled_against_numpy(loss, make_inputs, by_hand):
    inputs = make_inputs()
    return _ours(un.function(un.grad(partial(loss, un))), inputs), partial(by_hand, *inputs)


def elementwise():
    inputs = work.vectors(2, work.LONG)
    ours = un.function(partial(work.elementwise, un))
    return _ours(ours, inputs), partial(work.elementwise, np, *inputs)


def call():
    inputs = work.vectors(1, 16)
    return _ours(un.function(lambda x: x + x), inputs), _jax(jax.jit(lambda x: x + x), inputs)


def per_example():
    def gradients(xp, grad, vmap):
        def loss(params, x, targets):
            return work.mlp_loss(xp, params, x[None], targets[None])

        return vmap(grad(loss), (None, 0, 0))

    inputs = work.mlp_inputs(*work.SMALL_MLP)
    ours, theirs = gradients(un, un.grad, un.vmap), gradients(jnp, jax.grad, jax.vmap)
    return _ours(un.function(ours), inputs), _jax(jax.jit(theirs), inputs)


def gpt2():
    def flat(fn):
        return lambda *inputs: un.tree_leaves(fn(*inputs))

    inputs = work.gpt2_inputs()
    ours = un.function(flat(un.value_and_grad(partial(work.gpt2_loss, un, un.nn))))
    theirs = jax.jit(flat(jax.value_and_grad(partial(work.gpt2_loss, jnp, jax_nn))))
    return _ours(ours, inputs), _jax(theirs, inputs)


CHAIN = _chain_total, partial(work.vectors, 3, 16)
SMALL = work.mlp_loss, partial(work.mlp_inputs, *work.SMALL_MLP)
LARGE = work.mlp_loss, partial(work.mlp_inputs, *work.LARGE_MLP)
ROSENBROCK = work.rosenbrock, partial(work.vectors, 1, work.LONG)
OPS = work.CHAIN_OPS

# fmt: off
ROWS = [
    timed("numpy", "eager", "chain", "PyTorch", chain, OPS),
    timed("numpy", "eager", "chain, taped", "PyTorch", partial(taped_against_torch, *CHAIN), OPS),
    timed("numpy", "eager", "small MLP", "PyTorch", partial(taped_against_torch, *SMALL)),
    timed("numpy", "eager", "large MLP", "PyTorch", partial(taped_against_torch, *LARGE)),
    timed("graph", "compiled", "small MLP", "NumPy by hand",
          partial(compiled_against_numpy, *SMALL, work.mlp_gradient_by_hand)),
    timed("graph", "compiled", "Rosenbrock", "rosen_der",
          partial(compiled_against_numpy, *ROSENBROCK, scipy.optimize.rosen_der)),
    timed("graph", "compiled", "elementwise", "NumPy", elementwise),
    timed("jax", "compiled", "large MLP", "jax.jit", partial(compiled_against_jax, *LARGE)),
    timed("jax", "compiled", "small MLP", "jax.jit", partial(compiled_against_jax, *SMALL)),
    timed("jax", "compiled", "Rosenbrock", "jax.jit", partial(compiled_against_jax, *ROSENBROCK)),
    timed("jax", "compiled", "GPT-2", "jax.jit", gpt2),
    timed("jax", "compiled", "small MLP, per example", "jax.jit", per_example),
    timed("jax", "compiled", "call", "jax.jit", call),
    timed("jax", "eager", "chain, taped", "jax.grad", partial(taped_against_jax, *CHAIN), OPS),
]
# fmt: on
