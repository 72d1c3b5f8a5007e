"""The gradient of an adaptive solve, beside SciPy's solve alone."""

from functools import partial

import numpy as np
from scipy import integrate

import unified as un

from .rows import Row
from .timing import best_times, waiting

RATES = np.array([1.5, 1.0, 1.0, 3.0])
END = 52  # which takes about 1,000 steps


def predators_and_prey(t, y, rates):
    meetings = y[0] * y[1]
    return np.array([rates[0] * y[0] - rates[1] * meetings, rates[2] * meetings - rates[3] * y[1]])


def last_prey(rates):
    options = {"args": (rates,), "rtol": 1e-8, "atol": 1e-8}
    return integrate.solve_ivp(predators_and_prey, (0, END), [1.0, 1.0], **options).y[0, -1]


def gradient_and_solve():
    gradient = un.function(un.grad(un.wrap_numpy(last_prey)))
    return best_times(waiting(partial(gradient, un.asarray(RATES))), partial(last_prey, RATES))


ROWS = [
    Row(backend, "compiled", "gradient of solve_ivp", "SciPy's solve", gradient_and_solve)
    for backend in ("graph", "jax")
]
