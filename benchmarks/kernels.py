"""The layers that models lean on, in float32: each one's value and gradients, beside PyTorch."""

from collections.abc import Callable
from functools import cache, partial
from statistics import geometric_mean
from typing import NamedTuple

import jax
import numpy as np
import torch
from torch.nn import functional

import unified as un

from .rows import Row
from .timing import best_times, check_agreement, waiting

ROUNDS = 5
NORMALS = 1024, 1024


class Layer(NamedTuple):
    ours: Callable
    theirs: Callable
    shapes: list  # of the inputs that get a gradient
    given: tuple = ()  # further inputs
    is_random: bool = False  # then the two draw other numbers


def _alike(ours, theirs, shapes, **settings):
    return Layer(partial(ours, **settings), partial(theirs, **settings), shapes)


def _pool(name, shape, window, **settings):
    ours, theirs = getattr(un.nn, name), getattr(functional, f"{name}2d")
    return Layer(
        lambda x: ours(x, window, **settings), lambda x: theirs(x, window, **settings), [shape]
    )


def _conv(x, weight, **settings):
    return _alike(un.nn.conv, functional.conv2d, [x, weight], padding=weight[-1] // 2, **settings)


# The sizes are those of GPT-2, ResNet-50, DenseNet, MobileNet and ConvNeXt.
LAYERS = {
    "layer_norm": Layer(
        un.nn.layer_norm,
        lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias),
        [(4, 512, 768), (768,), (768,)],
    ),
    "gelu": _alike(un.nn.gelu, functional.gelu, [(1024, 3072)]),
    "gelu by tanh": Layer(
        partial(un.nn.gelu, approximate=True),
        partial(functional.gelu, approximate="tanh"),
        [(1024, 3072)],
    ),
    "dropout": Layer(
        lambda x, key: un.nn.dropout(key, x, 0.1),
        lambda x, key: functional.dropout(x, 0.1),
        [(4, 512, 768)],
        (np.array([0, 1]),),
        is_random=True,
    ),
    "cross_entropy": Layer(
        un.nn.cross_entropy,
        partial(functional.cross_entropy, reduction="none"),
        [(128, 50257)],
        (np.arange(128) * 389,),
    ),
    "max_pool 3x3, stride 2": _pool("max_pool", (8, 64, 112, 112), 3, stride=2, padding=1),
    "avg_pool 2x2": _pool("avg_pool", (8, 128, 56, 56), 2),
    "conv 3x3": _conv((8, 64, 56, 56), (64, 64, 3, 3)),
    "conv 3x3, stride 2": _conv((8, 256, 28, 28), (256, 256, 3, 3), stride=2),
    "conv 1x1": _conv((8, 512, 28, 28), (128, 512, 1, 1)),
    "conv 7x7 of an image": _conv((8, 3, 224, 224), (64, 3, 7, 7), stride=2),
    "conv 3x3, depthwise": _conv((8, 144, 56, 56), (144, 1, 3, 3), groups=144),
    "conv 7x7, depthwise": _conv((8, 384, 14, 14), (384, 1, 7, 7), groups=384),
}


def with_gradients(layer, prepare):
    """Return two functions that give a layer's value, and its gradients for one cotangent."""
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape, np.float32) for shape in layer.shapes]
    sources = [torch.tensor(x, requires_grad=True) for x in arrays]
    given = list(map(torch.tensor, layer.given))
    cotangent = rng.standard_normal(layer.theirs(*sources, *given).shape, np.float32)

    def ours(sources, given, cotangent):
        value, pull_back = un.vjp(lambda *inputs: layer.ours(*inputs, *given), *sources)
        return [value, *pull_back(cotangent)]

    def theirs(cotangent):
        value = layer.theirs(*sources, *given)
        return [value.detach(), *torch.autograd.grad(value, sources, cotangent)]

    inputs = un.tree_map(un.asarray, (arrays, layer.given, cotangent))
    return partial(prepare(ours), *inputs), partial(theirs, torch.tensor(cotangent))


def _our_normals(prepare):
    draw = prepare(lambda key: un.random.normal(key, NORMALS, dtype=un.float32))
    return partial(draw, un.random.key(0))


def functions(name, mode):
    """Return our function and PyTorch's, having checked that they agree where they can."""
    prepare = un.function if mode == "compiled" else lambda fn: fn
    if name not in LAYERS:
        return _our_normals(prepare), partial(torch.randn, NORMALS)
    ours, theirs = with_gradients(LAYERS[name], prepare)
    if not LAYERS[name].is_random:
        check_agreement(ours(), theirs())
    return ours, theirs


@cache  # the rows of one run share their timings
def timing_of(name, backend, mode):
    return best_times(*map(waiting, functions(name, mode)), rounds=ROUNDS)


def means(backend, mode):
    pairs = [timing_of(name, backend, mode) for name in NAMES]
    return [geometric_mean(side) for side in zip(*pairs, strict=True)]


def normals_against_jax():
    theirs = jax.jit(lambda key: jax.random.normal(key, NORMALS, "float32"))
    both = _our_normals(un.function), partial(theirs, jax.random.key(0))
    return best_times(*map(waiting, both), rounds=ROUNDS)


def _rows(backend, mode):
    measures = {name: partial(timing_of, name, backend, mode) for name in NAMES}
    measures["geometric mean"] = partial(means, backend, mode)
    return [Row(backend, mode, f"kernels: {name}", "PyTorch", x) for name, x in measures.items()]


NAMES = [*LAYERS, "random.normal"]
ROWS = [
    *_rows("numpy", "eager"),
    *_rows("graph", "compiled"),
    *_rows("jax", "compiled"),
    Row("jax", "compiled", "kernels: random.normal", "jax.jit", normals_against_jax),
]
