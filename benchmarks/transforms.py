"""What a transform or a feature costs, beside the same work without it."""

from itertools import count

import unified as un

from . import workloads as work
from .memory import traced_peak
from .rows import Row
from .timing import best_times, waiting

LINKS = 200


def _chain(size):
    x, a, b = map(un.asarray, work.vectors(3, size))

    def chain(x):
        for _ in range(LINKS):
            x = un.sin(x) * a + b
        return x

    return lambda: un.jvp(chain, (x,), (a,))[1], lambda: un.vjp(chain, x)[1](a)


def chain_times():
    return best_times(*map(waiting, _chain(16)))


def chain_peaks():
    return [traced_peak(waiting(fn)) for fn in _chain(100_000)]


def step_times(rates):
    x, u, w = map(un.asarray, work.vectors(3, 16))
    first, second, rate = un.Variable(u), un.Variable(w), un.asarray(0.1)

    @un.function
    def step(x, rate):
        return first.assign_sub(rate * x), second.assign_sub(rate * x)

    @un.function
    def plain(u, w, x, rate):
        return u - rate * x, w - rate * x

    return best_times(waiting(lambda: step(x, next(rates))), waiting(lambda: plain(u, w, x, rate)))


STEPS = {"step with variables": 0.0, "step with variables and a new float": 1e-9}

ROWS = [
    Row("numpy", "eager", "chain, jvp", "vjp", chain_times),
    Row("numpy", "eager", "chain, jvp, memory", "vjp", chain_peaks, "B"),
    *[
        Row(backend, "compiled", label, "a pure one", lambda x=change: step_times(count(0.1, x)))
        for label, change in STEPS.items()
        for backend in ("numpy", "graph", "jax")
    ],
]
