"""Work on a small part of an array. The peer is the same work on an array a sixteenth the size."""

from functools import partial

import numpy as np

import unified as un

from .rows import Row
from .timing import best_single_times

STEPS, WIDTH, LENGTHS = 256, 64, (4096, 256)


def fill(x, value=1.0):
    x = x.copy()
    for i in range(STEPS):
        x[i] = value
    return x


def fill_columns(x):
    x = x.T + 0
    for i in range(STEPS):
        x[:, [i]] = 1.0
    return x


def gradient_of_fill(x):
    return un.grad(lambda value: un.sum(fill(x, value) ** 2))(1.0)


def sweep(x):
    """Each step reads one row and writes the next, as a solver or a decoder's cache does."""

    def step(state):
        i, x = state
        x[i + 1] = un.tanh(x[i] + 1)
        return i + 1, x

    return un.while_loop(lambda state: state[0] < STEPS - 1, step, (0, x))[1][STEPS - 1]


def lookups(table):
    rows = un.arange(STEPS)
    return un.sum(un.scan(lambda h, i: (un.tanh(h + table[i]), None), table[0], rows)[0])


def times(fn):
    calls = [partial(lambda x: fn(x).numpy(), un.asarray(np.zeros((n, WIDTH)))) for n in LENGTHS]
    return best_single_times(*calls, rounds=7)


EAGER = {"rows": fill, "columns": fill_columns, "gradient of rows": gradient_of_fill}
COMPILED = {
    "while_loop": sweep,
    "gradient of while_loop": un.grad(lambda x: un.sum(sweep(x))),
    "gradient of lookups": un.grad(lookups),
}
ROWS = [
    Row(backend, mode, f"growth, {label}", "a small array", partial(times, wrap(fn)))
    for mode, wrap, work, backends in [
        ("eager", lambda fn: fn, EAGER, ("numpy", "graph")),
        ("compiled", un.function, COMPILED, ("numpy", "graph", "jax")),
    ]
    for label, fn in work.items()
    for backend in backends
]
