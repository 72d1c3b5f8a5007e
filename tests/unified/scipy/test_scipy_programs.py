"""SciPy's own functions and objects under `wrap_numpy`. The oracle is the same program in SciPy."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from numpy.polynomial import Chebyshev, Polynomial
from scipy import fft, integrate, interpolate, linalg, optimize, signal, sparse, special, stats
from scipy.linalg import expm
from scipy.sparse.linalg import cg, splu, spsolve

import unified as un

X = np.array([0.3, 0.9, 0.6, 0.45])
GRID = np.arange(4.0)
STIFFNESS = sparse.diags_array([-1.0, 2.5, -1.0], offsets=[-1, 0, 1], shape=(4, 4)).tocsr()
FACTORS = splu(sparse.csc_array(STIFFNESS + np.eye(4)[::-1] * 9))
PRIOR = stats.gamma(2.0, scale=0.5)
CURVE = interpolate.CubicSpline(GRID, np.cos(GRID))


def spd(x):
    return np.outer(x, x) + np.diag(1 + x)


def assembled(x):
    rows, columns, values = [], [], []
    for i in range(3):
        rows += [i, i, i + 1, i + 1]
        columns += [i, i + 1, i, i + 1]
        values += [x[i], -x[i], -x[i], x[i]]
    matrix = sparse.coo_matrix((values, (rows, columns))).tocsr() + x[3] * STIFFNESS
    return spsolve(matrix[1:, 1:], GRID[1:])


def time_steps(x):
    u, matrix = np.ones(4), sparse.eye_array(4) + 0.1 * sparse.diags_array(x) @ STIFFNESS
    for _ in range(8):
        u = spsolve(matrix.tocsc(), u) + 0.01 * (STIFFNESS @ u)
    return u


def scaled_data(x):
    matrix = STIFFNESS.copy()
    matrix.data = matrix.data * x[0]
    return spsolve(matrix, x) + matrix @ GRID


def old_matrices(x):
    matrix = sparse.csr_matrix(STIFFNESS) * x[0]
    return (matrix.todense() * (matrix + np.eye(4)))[1].A1 + matrix.sum(axis=1).A1


def likelihood(x):
    total = 0.0
    for i in range(8):
        total += stats.norm(x[0], x[1]).logpdf(i / 4) + stats.poisson.logpmf(i, x[2])
    return total + PRIOR.logpdf(x[3])


PROGRAMS = {
    "assembled": assembled,
    "time steps": time_steps,
    "likelihood": likelihood,
    "constant matrix": lambda x: x @ STIFFNESS + STIFFNESS.dot(x) + STIFFNESS @ GRID,
    "one factorisation": lambda x: splu(STIFFNESS.tocsc()).solve(x),
    "scaled polynomial": lambda x: (x[0] * Chebyshev(GRID) - x[1])(x),
    "scaled data": scaled_data,
    "old matrices": old_matrices,
    "constant factorisation": lambda x: FACTORS.solve(x),
    "partial": lambda x: optimize.brentq(partial(lambda a, y: y**3 - a, x[0]), 0, 2, xtol=1e-15),
    "fft": lambda x: np.abs(fft.rfft(x, workers=1)),
    "cg": lambda x: cg(STIFFNESS + sparse.diags_array(x), x, rtol=1e-14)[0],
    "multivariate": lambda x: stats.multivariate_normal(x, spd(x)).logpdf(GRID),
    "special": lambda x: special.jv(1, x) + special.gammainc(x, 2) + special.logsumexp(GRID, b=x),
    "matrix functions": lambda x: expm(spd(x)) + linalg.logm(spd(x)) + linalg.sqrtm(spd(x)),
    "factors": lambda x: linalg.cho_solve(linalg.cho_factor(spd(x)), GRID),
    "constant factors": lambda x: linalg.lu_solve(linalg.lu_factor(spd(X)), x),
    "splines": lambda x: interpolate.PchipInterpolator(GRID, x)([0.5, 2.5], 1) + CURVE(x[:2]),
    "convolution": lambda x: signal.fftconvolve(x, GRID, "same"),
    "root": lambda x: optimize.root(lambda y: y**3 + y - x, np.ones(4), tol=1e-14).x,
    "ode": lambda x: integrate.solve_ivp(
        lambda t, y: -x * y, (0, 1), np.ones(4), "DOP853", rtol=1e-11, atol=1e-12
    ).y[:, -1],
    "polynomials": lambda x: (Polynomial(x) * Polynomial(GRID)).deriv()(0.5) + Chebyshev(GRID)(x),
    "poly1d": lambda x: np.poly1d(x)(GRID) + np.polynomial.legendre.legval(GRID, x),
    "reduceat": lambda x: np.add.reduceat(x, [0, 2]),
}


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    fn = PROGRAMS[name]
    expected = np.asarray(fn(X))
    weights = np.cos(np.arange(expected.size)).reshape(expected.shape)

    def total(x):
        return np.sum(fn(x) * weights)

    slopes = [(total(X + h) - total(X - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
    both = un.value_and_grad(un.wrap_numpy(total))
    with un.backend("graph"):
        compiled = un.function(both)(X)
    for value, gradient in (both(X), compiled):
        np.testing.assert_allclose(value, total(X), rtol=1e-10)
        np.testing.assert_allclose(gradient, slopes, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    ("fn", "name"),
    [
        (lambda x: sparse.triu(STIFFNESS * x[0]), "scipy.sparse.triu"),
        (lambda x: stats.rice.logpdf(x, 1), "scipy.stats.rice.logpdf"),
    ],
)
def test_a_function_that_we_lack_is_named(fn, name):
    with pytest.raises(un.TraceError, match=rf"{name} .*define_op"):
        un.function(un.wrap_numpy(fn))(X)


def test_a_saved_graph_loads_the_ops_that_it_names(tmp_path):
    def program(x):
        banded = linalg.solve_banded((0, 0), x[None], GRID)
        return special.j0(x) + expm(np.diag(x))[0] + spsolve(STIFFNESS, banded)

    un.make_graph(un.wrap_numpy(program), X).save(tmp_path / "graph")
    code = f"import unified as un; print(un.load_graph('graph')(un.asarray({X.tolist()})).tolist())"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    )
    np.testing.assert_allclose(eval(done.stdout), program(X))
