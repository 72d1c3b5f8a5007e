"""The comparisons. Each builds two functions of no arguments that give the same answer."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import scipy.optimize
import torch
from torch.nn import functional

import unified as un

from . import workloads as work
from .memory import arena_peak, torch_peak, traced_peak, xla_peak
from .rows import Row, timed
from .timing import best_single_times

_SAME_IN_TORCH = "sin", "tanh", "exp", "log", "sum", "mean", "arange", "reshape", "where", "inf"
torch_xp = SimpleNamespace(
    **{name: getattr(torch, name) for name in _SAME_IN_TORCH},
    max=torch.amax,
    permute_dims=torch.permute,
    unstack=torch.unbind,
)
torch_nn = SimpleNamespace(
    softmax=partial(torch.softmax, dim=-1),
    gelu=lambda x, approximate: functional.gelu(x, approximate="tanh"),
    layer_norm=lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias),
    cross_entropy=partial(functional.cross_entropy, reduction="none"),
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


def _flat(fn):
    return lambda *inputs: un.tree_leaves(fn(*inputs))


def _our_gpt2():
    return un.function(_flat(un.value_and_grad(partial(work.gpt2_loss, un, un.nn))))


def _their_gpt2():
    return jax.jit(_flat(jax.value_and_grad(partial(work.gpt2_loss, jnp, jax_nn))))


def gpt2():
    inputs = work.gpt2_inputs()
    return _ours(_our_gpt2(), inputs), _jax(_their_gpt2(), inputs)


def first_calls_of_gpt2():
    """Each call traces and compiles a new function, with JAX's caches emptied."""
    inputs = work.gpt2_inputs()

    def first(make, *inputs):
        jax.clear_caches()
        np.asarray(make()(*inputs)[0])

    ours, theirs = partial(first, _our_gpt2), partial(first, _their_gpt2)
    return best_single_times(_ours(ours, inputs), _jax(theirs, inputs), rounds=4)


def gpt2_against_torch():
    inputs = work.gpt2_inputs()
    ours = _flat(un.grad(partial(work.gpt2_loss, un, un.nn)))
    theirs = _torch_gradient(lambda xp, *inputs: work.gpt2_loss(xp, torch_nn, *inputs), inputs)
    return _ours(ours, inputs), theirs


def eager_peaks(build):
    ours, theirs = build()
    return traced_peak(ours), torch_peak(theirs)


def compiled_peaks(peak, build):
    ours, theirs = build()
    return peak(ours), xla_peak(lambda: theirs.func.lower(*theirs.args).compile())


def start_up():
    """Both have their bytecode cached, as an installed package does."""
    gradient = "import unified as un; un.grad(lambda x: un.sum(un.tanh(x) * x))(un.ones(3))"
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        commands = [[sys.executable, "-c", code] for code in (gradient, "import numpy")]
        runs = [partial(subprocess.run, command, env=env, check=True) for command in commands]
        return best_single_times(*runs, rounds=20)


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
    timed("numpy", "compiled", "small MLP", "NumPy by hand",
          partial(compiled_against_numpy, *SMALL, work.mlp_gradient_by_hand)),
    timed("numpy", "compiled", "Rosenbrock", "rosen_der",
          partial(compiled_against_numpy, *ROSENBROCK, scipy.optimize.rosen_der)),
    timed("numpy", "compiled", "elementwise", "NumPy", elementwise),
    timed("graph", "compiled", "small MLP", "jax.jit", partial(compiled_against_jax, *SMALL)),
    timed("graph", "compiled", "large MLP", "jax.jit", partial(compiled_against_jax, *LARGE)),
    timed("graph", "compiled", "Rosenbrock", "jax.jit", partial(compiled_against_jax, *ROSENBROCK)),
    timed("graph", "compiled", "GPT-2", "jax.jit", gpt2),
    timed("graph", "compiled", "call", "jax.jit", call),
    timed("jax", "compiled", "large MLP", "jax.jit", partial(compiled_against_jax, *LARGE)),
    timed("jax", "compiled", "small MLP", "jax.jit", partial(compiled_against_jax, *SMALL)),
    timed("jax", "compiled", "Rosenbrock", "jax.jit", partial(compiled_against_jax, *ROSENBROCK)),
    timed("jax", "compiled", "GPT-2", "jax.jit", gpt2),
    timed("jax", "compiled", "small MLP, per example", "jax.jit", per_example),
    timed("jax", "compiled", "call", "jax.jit", call),
    timed("jax", "eager", "chain, taped", "jax.grad", partial(taped_against_jax, *CHAIN), OPS),
    Row("jax", "compiled", "first call of GPT-2", "jax.jit", first_calls_of_gpt2),
    Row("numpy", "start-up", "to a first gradient", "import numpy", start_up),
    Row("numpy", "eager", "large MLP, memory", "PyTorch",
        partial(eager_peaks, partial(taped_against_torch, *LARGE)), "B"),
    Row("numpy", "eager", "GPT-2, memory", "PyTorch",
        partial(eager_peaks, gpt2_against_torch), "B"),
    Row("graph", "compiled", "large MLP, memory", "jax.jit",
        partial(compiled_peaks, arena_peak, partial(compiled_against_jax, *LARGE)), "B"),
    Row("graph", "compiled", "GPT-2, memory", "jax.jit",
        partial(compiled_peaks, arena_peak, gpt2), "B"),
    Row("jax", "compiled", "large MLP, memory", "jax.jit",
        partial(compiled_peaks, xla_peak, partial(compiled_against_jax, *LARGE)), "B"),
    Row("jax", "compiled", "GPT-2, memory", "jax.jit",
        partial(compiled_peaks, xla_peak, gpt2), "B"),
]
# fmt: on
