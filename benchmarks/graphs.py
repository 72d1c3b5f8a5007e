"""How graphs scale. The peer is the same work: smaller, done before, or without a checkpoint."""

import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

import unified as un

from . import workloads as work
from .memory import traced_peak, xla_peak
from .rows import Row, timed
from .timing import best_single_times

LAYERS, BLOCK, BATCH, WIDTH = 50, 5, 2048, 64
NODES = 100_000, 10_000
COMPILED_NODES = 10_000, 1_000
NEW_BATCHES = range(17, 48)
TOP = 50


def scan_compile_times():
    def first_call(steps):
        def total(xs):
            return un.scan(lambda state, x: (un.sin(state) * x + 1, None), 0.0, xs)[0]

        xs = un.asarray(work.vectors(1, steps)[0])
        return lambda: un.function(un.grad(total))(xs).numpy()

    return best_single_times(first_call(10_000), first_call(10), rounds=10)


def checkpoint_peaks(peak, transform):
    def block(x, weights):
        for w in weights:
            x = un.tanh(x @ w)
        return x

    def gradient(block):
        def loss(weights, x):
            for start in range(0, LAYERS, BLOCK):
                x = block(x, weights[start : start + BLOCK])
            return un.sum(x)

        return partial(transform(un.grad(loss)), weights, x)

    rng = np.random.default_rng(0)
    weights = un.unstack(rng.normal(0, WIDTH**-0.5, (LAYERS, WIDTH, WIDTH)).astype(np.float32))
    x = un.asarray(rng.normal(size=(BATCH, WIDTH)), un.float32)
    return peak(gradient(un.checkpoint(block))), peak(gradient(block))


def new_batch_times():
    """Return the first and the second call at a batch size: the pair with the median difference."""

    def inputs(batch):
        return un.tree_map(un.asarray, work.mlp_inputs(batch, [WIDTH] * (LAYERS + 1)))

    params, *known = inputs(16)
    rows = un.TensorSpec(("batch", WIDTH), un.float32)
    graph = un.make_graph(un.grad(partial(work.mlp_loss, un)), params, rows, rows)
    graph(params, *known)
    calls = [partial(graph, params, *inputs(batch)[1:]) for batch in NEW_BATCHES]
    pairs = [best_single_times(call, call, rounds=1) for call in calls]
    return sorted(pairs, key=lambda pair: pair[0] - pair[1])[len(pairs) // 2]


def _chain(nodes):
    def chain(x, a, b):
        for _ in range(nodes // 3):
            x = un.sin(x) * a + b
        return x

    return chain


def _trace(nodes):
    return un.make_graph(_chain(nodes), *work.vectors(3, 16))


def first_calls_per_node():
    def first_call(nodes):
        un.function(_chain(nodes))(*inputs).numpy()

    inputs = un.tree_map(un.asarray, work.vectors(3, 16))
    times = best_single_times(*[partial(first_call, nodes) for nodes in COMPILED_NODES], rounds=3)
    return [seconds / nodes for seconds, nodes in zip(times, COMPILED_NODES, strict=True)]


def times_per_node(step):
    with tempfile.TemporaryDirectory() as folder:
        path, graph = (lambda nodes: Path(folder, str(nodes))), cache(_trace)
        steps = {
            "trace": _trace,
            "optimise": lambda nodes: graph(nodes).optimize(),
            "save": lambda nodes: graph(nodes).save(path(nodes)),
            "load": lambda nodes: un.load_graph(path(nodes)),
        }
        for nodes in NODES if step != "trace" else ():
            steps["save"](nodes)
        times = best_single_times(*[partial(steps[step], nodes) for nodes in NODES], rounds=3)
    return [seconds / nodes for seconds, nodes in zip(times, NODES, strict=True)]


def top_of_a_vocabulary():
    logits = np.random.default_rng(0).standard_normal((8, work.VOCABULARY), np.float32)
    ours = un.function(lambda x: un.top_k(x, TOP).values)
    return partial(ours, un.asarray(logits)), lambda: -np.sort(np.partition(-logits, TOP)[:, :TOP])


SAVING = "50 layers with checkpoints, memory", "without"

# fmt: off
ROWS = [
    Row("jax", "compiled", "first call, scan of 10,000", "of 10", scan_compile_times),
    Row("graph", "compiled", "first call, 10,000 nodes", "of 1,000", first_calls_per_node, "s/op"),
    Row("graph", "compiled", "50 layers, new batch size", "a known one", new_batch_times),
    Row("numpy", "eager", *SAVING, partial(checkpoint_peaks, traced_peak, lambda f: f), "B"),
    Row("numpy", "compiled", *SAVING, partial(checkpoint_peaks, traced_peak, un.function), "B"),
    Row("jax", "compiled", *SAVING, partial(checkpoint_peaks, xla_peak, un.function), "B"),
    *[
        Row("graph", step, "100,000 nodes", "10,000 nodes", partial(times_per_node, step), "s/op")
        for step in ("trace", "optimise", "save", "load")
    ],
    *[
        timed(backend, "compiled", "top_k of a vocabulary", "np.partition", top_of_a_vocabulary)
        for backend in ("numpy", "graph", "jax")
    ],
]
# fmt: on
