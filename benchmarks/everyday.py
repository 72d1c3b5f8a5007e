"""Everyday eager ops on small float64 arrays, beside PyTorch's: alone, and with their gradients."""

from functools import cache, partial
from statistics import geometric_mean
from types import SimpleNamespace

import numpy as np
import torch

import unified as un

from .rows import Row, ratio
from .timing import best_single_times, check_agreement

REPEATS = 20  # of an op under one tape
CALLS = 100  # of an op between two readings of the clock


def _written(m, v):
    result = m * m
    result[0, 2:5] = v[:3]
    return result


def _added_to(m, v):
    result = m * m
    result += v
    return result


# `m` is a matrix, `v` a vector and `k` a vector of indices. `xp` is the library.
_EXPRESSIONS = """
    v * v; 0.5 * v; v ** 2; m + v; -v; xp.exp(v); xp.tanh(v); xp.where(v > 0, v, 0.0)
    xp.clip(v, -0.5, 0.5); xp.maximum(v, m); nn.relu(v); nn.sigmoid(v); nn.softmax(m)
    v[2]; m[3, 1]; v[2:5]; m[:, 1]; v[:, None]; v[k]; m[k]; written(m, v); added_to(m, v)
    m.T; m.reshape(2, 32); xp.stack([v, v]); xp.concat([v, v])
    xp.sum(m); m.sum(axis=1); xp.mean(m, axis=0); xp.max(m); xp.std(v, correction=1)
    m @ v; m @ m; v @ v; xp.einsum("ij,i->j", m, v); xp.linalg.norm(v); xp.linalg.solve(m, v)
"""
EXPRESSIONS = [x.strip() for line in _EXPRESSIONS.strip().splitlines() for x in line.split(";")]

_TORCH_NN = SimpleNamespace(
    relu=torch.relu, sigmoid=torch.sigmoid, softmax=partial(torch.softmax, dim=-1)
)


def _function(expression, xp, nn):
    names = {"xp": xp, "nn": nn, "written": _written, "added_to": _added_to}
    return eval(f"lambda m, v, k: {expression}", names)


def _total(xp, op, m, v, k):
    return xp.sum(sum((op(m, v, k) for _ in range(REPEATS - 1)), op(m, v, k)))


def _best_times(calls, *functions):
    def batch(fn):
        for _ in range(calls):
            fn()

    batches = [partial(batch, fn) for fn in functions]
    return [seconds / calls for seconds in best_single_times(*batches, rounds=15)]


@cache  # the rows of one run share their timings
def times(expression, is_taped):
    """Return the seconds that an expression takes here, and in PyTorch."""
    rng = np.random.default_rng(0)
    arrays = rng.normal(size=(8, 8)), rng.normal(size=8), np.array([5, 0, 2, 2])
    ours, theirs = _function(expression, un, un.nn), _function(expression, torch, _TORCH_NN)
    tensors, (m, v, k) = list(map(un.asarray, arrays)), map(torch.tensor, arrays)
    check_agreement(ours(*tensors), theirs(m, v, k))
    if not is_taped:
        return _best_times(CALLS, partial(ours, *tensors), partial(theirs, m, v, k))

    def their_gradient():
        return torch.autograd.grad(_total(torch, theirs, m, v, k), sources, allow_unused=True)

    sources = m.requires_grad_(), v.requires_grad_()
    gradient = partial(un.grad(partial(_total, un, ours), (0, 1)), *tensors)
    return [x / REPEATS for x in _best_times(CALLS // REPEATS, gradient, their_gradient)]


def _mean(is_taped):
    pairs = [times(expression, is_taped) for expression in EXPRESSIONS]
    return [geometric_mean(side) for side in zip(*pairs, strict=True)]


def _worst(is_taped):
    return max((times(expression, is_taped) for expression in EXPRESSIONS), key=ratio)


def _rows(title, is_taped):
    def row(name, measure):
        return Row("numpy", "eager", f"{title}: {name}", "PyTorch", partial(measure, is_taped))

    each = [row(expression, partial(times, expression)) for expression in EXPRESSIONS]
    return [*each, row("geometric mean", _mean), row("the worst", _worst)]


ROWS = [*_rows("everyday, alone", False), *_rows("everyday, taped", True)]
MEANS = [row for row in ROWS if row.measure.func is _mean]
