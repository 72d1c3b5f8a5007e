"""Timing a workload in a process of its own, where no cache can shorten its first call."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

import unified as un

from ..timing import best_times
from .libraries import activated
from .workloads import WORKLOADS

ROUNDS = 5


class Timing(NamedTuple):
    answer: list
    first: float
    best: float


def in_new_process(name, runner):
    """Return the `Timing` of a workload, compiled by `jax.jit` or on one of our backends."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["jax", "unified"])  # so that they are imported once
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_timing, name, runner).result()


def _timing(name, runner):
    lib = activated(runner)
    # A process starts its compiler once, so that is no cost of the workload.
    np.asarray(lib.compile(lib.grad(lambda x: lib.xp.sum(x * x)))(lib.xp.asarray(np.ones(3))))
    fn, arguments = WORKLOADS[name](lib)
    fn, arguments = lib.compile(fn), un.tree_map(lib.xp.asarray, arguments)

    def call():
        return _arrays(fn(*arguments))

    start = time.perf_counter()
    answer = call()
    first = time.perf_counter() - start
    return Timing(answer, first, *best_times(call, rounds=ROUNDS))


def _arrays(tree):
    if isinstance(tree, tuple | list):
        return [array for branch in tree for array in _arrays(branch)]
    return [np.asarray(tree)]
