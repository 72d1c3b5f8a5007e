"""Gradient workloads, written once for any array library.

Those up to `particle_rr` follow the mathematical descriptions of GradBench's evals
(github.com/gradbench/gradbench); the rest are shapes that scientists bring. Each takes a `Library`
and returns the function to time and its NumPy arguments, in float64.
"""

import math

import numpy as np

WORKLOADS = {}
NESTED = "particle", "particle_rr"  # derivatives in loops in loops; means leave them out


def workload(build):
    WORKLOADS[build.__name__] = build
    return build


def _normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape) for shape in shapes]


def _logsumexp(xp, x):
    top = xp.max(x, axis=-1, keepdims=True)
    return top[..., 0] + xp.log(xp.sum(xp.exp(x - top), axis=-1))


@workload
def gmm(lib, n=1000, d=20, k=25):
    """The gradient of a Gaussian mixture's log posterior, less constants (m = 0, gamma = 1)."""
    xp = lib.xp
    columns, rows = np.triu_indices(d, 1)

    def log_posterior(params, x):
        alpha, mu, q, lower = params
        factor = lib.assign(xp.zeros((k, d, d), dtype=x.dtype), np.s_[:, rows, columns], lower)
        factor = factor + xp.exp(q)[:, :, None] * xp.eye(d, dtype=x.dtype)
        whitened = (x - mu[:, None, :]) @ factor.mT
        beta = alpha + xp.sum(q, axis=1) - 0.5 * xp.sum(whitened**2, axis=2).T
        return xp.sum(_logsumexp(xp, beta)) - n * _logsumexp(xp, alpha) - 0.5 * xp.sum(factor**2)

    x, alpha, mu, q, lower = _normal((n, d), k, (k, d), (k, d), (k, len(rows)))
    return lib.grad(log_posterior), ((alpha, mu, 0.1 * q, 0.1 * lower), x)


@workload
def lse(lib, n=320_000):
    """The gradient of log-sum-exp, from its parts."""
    x = np.random.default_rng(0).uniform(-100, 100, n)
    return lib.grad(lambda x: _logsumexp(lib.xp, x)), (x,)


@workload
def lstm(lib, layers=2, length=1024, width=14):
    """The gradient of ADBench's LSTM with diagonal weights, which predicts the next bits."""
    xp = lib.xp

    def sigmoid(x):
        return 1 / (1 + xp.exp(-x))

    def loss(params, state, text):
        weights, biases, extra = params

        def step(state, pair):
            x, after = pair[0] * extra[0], []
            for layer, (hidden, cell) in enumerate(state):
                w, b = weights[layer], biases[layer]
                forget, let_in = sigmoid(x * w[0] + b[0]), sigmoid(hidden * w[1] + b[1])
                let_out, change = sigmoid(x * w[2] + b[2]), xp.tanh(hidden * w[3] + b[3])
                cell = cell * forget + let_in * change
                x = let_out * xp.tanh(cell)
                after.append((x, cell))
            y = x * extra[1] + extra[2]
            return tuple(after), xp.sum(pair[1] * (y - xp.log(xp.sum(xp.exp(y)) + 2)))

        return -xp.mean(lib.scan(step, state, (text[:-1], text[1:]))[1]) / width

    gates = (layers, 4, width)
    *params, state, text = _normal(gates, gates, (3, width), (layers, 2, width), (length, width))
    return lib.grad(loss), (tuple(params), tuple(map(tuple, state)), (text > 0).astype(float))


@workload
def ode(lib, n=1000, steps=100):
    """The gradient through Runge-Kutta steps of y[0]' = x[0], y[i]' = x[i] y[i-1].

    It is of the sum of y, since the last element alone is zero for so few steps.
    """
    xp, h = lib.xp, 2 / steps

    def total(x):
        def slope(y):
            return xp.concat([x[:1], x[1:] * y[:-1]])

        def step(y, _):
            k1 = slope(y)
            k2 = slope(y + h / 2 * k1)
            k3 = slope(y + h / 2 * k2)
            k4 = slope(y + h * k3)
            return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4), None

        return xp.sum(lib.scan(step, xp.ones_like(x), None, steps)[0])

    return lib.grad(total), (np.random.default_rng(0).uniform(0, 1, n),)


@workload
def det(lib, size=6):
    """The gradient of a determinant by expansion in minors: many scalar ops."""

    def determinant(a):
        entries = [[a[i, j] for j in range(size)] for i in range(size)]
        known = {}

        def minor(columns):
            row = entries[size - len(columns)]
            if len(columns) == 1:
                return row[columns[0]]
            if columns not in known:
                total = row[columns[0]] * minor(columns[1:])
                for i in range(1, len(columns)):
                    term = row[columns[i]] * minor(columns[:i] + columns[i + 1 :])
                    total = total - term if i % 2 else total + term
                known[columns] = total
            return known[columns]

        return minor(tuple(range(size)))

    return lib.grad(determinant), tuple(_normal((size, size)))


def _descend(lib, f, gradient, x):
    """Pearlmutter and Siskind's gradient descent with an adaptive step. Returns the argmin."""
    xp = lib.xp

    def goes_on(state):
        _, _, slope, rate, _ = state
        norm = xp.sqrt(xp.sum(slope * slope))
        return (norm > 1e-5) & (rate * norm > 1e-5)

    def step(state):
        x, value, slope, rate, streak = state
        trial = x - rate * slope
        reached = f(trial)

        def accept():
            is_tenth = streak == 9
            faster = xp.where(is_tenth, 2 * rate, rate)
            return trial, reached, gradient(trial), faster, xp.where(is_tenth, 0.0, streak + 1)

        return lib.cond(reached < value, accept, lambda: (x, value, slope, rate / 2, 0 * streak))

    zero = xp.zeros((), dtype=x.dtype)
    return lib.while_loop(goes_on, step, (x, f(x), gradient(x), zero + 1e-5, zero), 1000)[0]


def _miss(lib, w, dt=0.1):
    """The squared distance from the origin at which a charged particle crosses the x axis."""
    xp = lib.xp

    def vector(*values):
        return xp.asarray(values, dtype=w.dtype)

    charges = vector(10.0, 10.0) - w * vector(0.0, 1.0), vector(10.0, 0.0)

    def potential(x):
        return sum(1 / xp.sqrt(xp.sum((x - charge) ** 2)) for charge in charges)

    def is_above(state):
        return (state[0] + dt * state[1])[1] > 0

    def step(state):
        x, v = state
        return x + dt * v, v - dt * lib.grad(potential)(x)

    x, v = lib.while_loop(is_above, step, (vector(0.0, 8.0), vector(0.75, 0.0)), 1000)
    return (x[0] - x[1] / v[1] * v[0]) ** 2


def _particle(lib, derivative):
    def miss(w):
        return _miss(lib, w)

    return lambda w: _descend(lib, miss, derivative(miss), w), (np.array(0.0),)


@workload
def particle(lib):
    """Descent on a trajectory with a loop of unknown length: forward mode over reverse mode."""
    return _particle(lib, lambda f: lambda w: lib.jvp(f, (w,), (lib.xp.ones_like(w),))[1])


@workload
def particle_rr(lib):
    """The same with reverse mode over reverse mode, which JAX cannot do through a while loop."""
    return _particle(lib, lib.grad)


@workload
def stencil(lib, n=128, steps=50):
    """The gradient of a 2-D heat equation's misfit, in the start and the conductivity."""
    xp, inner = lib.xp, np.s_[1:-1, 1:-1]

    def misfit(params, target):
        start, kappa = params

        def step(u, _):
            around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
            return lib.assign(u, inner, u[inner] + kappa * (around - 4 * u[inner])), None

        return xp.sum((lib.scan(step, start, None, steps)[0] - target) ** 2)

    start, kappa, target = _normal((n, n), (n - 2, n - 2), (n, n))
    return lib.grad(misfit), ((start, 0.1 + 0.01 * kappa), target)


@workload
def lennard_jones(lib, side=8):
    """The forces among all pairs of atoms in a periodic box, with a cutoff."""
    xp, n, box = lib.xp, side**3, 1.1 * side

    def energy(x):
        apart = x[:, None, :] - x[None, :, :]
        apart = apart - box * xp.round(apart / box)
        square = xp.sum(apart**2, axis=-1)
        counts = (square < 2.5**2) & (xp.arange(n)[:, None] != xp.arange(n))
        sixth = 1 / xp.where(counts, square, 1.0) ** 3
        return 2 * xp.sum(xp.where(counts, sixth**2 - sixth, 0.0))

    lattice = 1.1 * np.indices((side,) * 3).reshape(3, n).T
    return lib.grad(energy), (np.ascontiguousarray(lattice + 0.05 * _normal((n, 3))[0]),)


@workload
def hierarchical(lib, n=5000, groups=100, features=4):
    """The gradient of the log density of a regression with group effects and Student's t noise."""
    xp = lib.xp

    def normal(x, scale=1.0):
        return xp.sum(-0.5 * (x / scale) ** 2 - math.log(scale))

    def log_density(params, x, z, group, y):
        mean, log_scales, raw_level, raw_slope, beta = params
        scales = xp.exp(log_scales)
        level, slope = mean[0] + scales[0] * raw_level, mean[1] + scales[1] * raw_slope
        error = (y - level[group] - slope[group] * z - x @ beta) / scales[2]
        likelihood = xp.sum(-2.5 * xp.log1p(error**2 / 4) - log_scales[2])
        prior = normal(mean, 5.0) + normal(raw_level) + normal(raw_slope) + normal(beta, 2.0)
        return likelihood + prior + xp.sum(log_scales - xp.log1p(scales**2))

    *params, x, z, y = _normal(2, 3, groups, groups, features, (n, features), n, n)
    group = np.random.default_rng(1).integers(groups, size=n)
    return lib.grad(log_density), (tuple(params), x, z, group, y)
