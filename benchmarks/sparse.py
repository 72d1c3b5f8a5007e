"""The gradient of a sparse solve with 100,000 unknowns, beside SciPy's solve alone."""

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

import unified as un
from unified.scipy import sparse

from .rows import Row
from .timing import best_single_times, waiting

ROUNDS = 5


def _line(size):
    return scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(size, size))


def tridiagonal():
    return _line(100_000).tocsc()


def laplacian():
    return scipy.sparse.kronsum(_line(250), _line(400), format="csc")


def solves(matrix):
    ones = np.ones(matrix.shape[0])
    values, b = un.asarray(matrix.data), un.asarray(ones)

    def loss(values, b):
        a = sparse.csc_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
        return un.sum(sparse.linalg.spsolve(a, b) ** 2)

    gradient = un.function(un.grad(loss, argnums=(0, 1)))

    def ours():
        nonlocal values
        values = values * 1.001  # or the factors of the last call would serve again
        return gradient(values, b)

    return waiting(ours), lambda: scipy.sparse.linalg.spsolve(matrix, ones)


ROWS = [
    Row(
        "graph",
        "compiled",
        f"sparse solve, {build.__name__}, gradient",
        "SciPy's solve",
        lambda build=build: best_single_times(*solves(build()), rounds=ROUNDS),
    )
    for build in (laplacian, tridiagonal)
]
