"""`unified.scipy.sparse`: SciPy's layouts, trees, solvers that fail, and what the work costs."""

import threading
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from scipy.sparse.linalg import MatrixRankWarning

import unified as un
from unified._scipy.sparse import counterpart, factors, ownership
from unified.scipy import sparse
from unified.scipy.sparse import linalg

PLACES = np.array([2, 0, 1, 0, 1, 0, 3, 3]), np.array([2, 0, 1, 2, 0, 0, 3, 1])
VALUES = np.array([3.0, 1.5, 2.5, -0.4, 0.7, 0.6, 2.0, 0.9])
X = np.array([0.3, -1.1, 0.8, 2.0])
DENSE = np.cos(np.arange(16.0)).reshape(4, 4)
FREE = np.array([3, 0, 1])
THEIRS = scipy.sparse.csr_array(np.triu(DENSE))
KINDS = [f"{format}_{kind}" for format in ("csr", "csc", "coo") for kind in ("array", "matrix")]


def matrix(values=VALUES):
    return sparse.csr_array((values, PLACES), shape=(4, 4))


def line(size):
    return scipy.sparse.diags_array([-1.0, 2.5, -1.0], offsets=[-1, 0, 1], shape=(size, size))


def assert_close(ours, theirs):
    np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), 1e-12, 1e-14, strict=True)


LAYOUTS = {
    "itself": lambda sp, a: a,
    "transposed": lambda sp, a: a.T,
    "by_columns": lambda sp, a: a.tocsc(),
    "listed": lambda sp, a: a.tocoo(),
    "sum": lambda sp, a: sum([a, a.T, THEIRS]),
    "difference": lambda sp, a: THEIRS - a / 2,
    "elementwise": lambda sp, a: a.multiply(THEIRS),
    "reduced": lambda sp, a: a.tocsc()[FREE][:, FREE],
    "crossed": lambda sp, a: a.tocsr()[np.ix_(FREE, FREE)],
    "sliced": lambda sp, a: a.tocsr()[1:, :-1],
    "stacked": lambda sp, a: sp.vstack([a, a]),
    "blocks": lambda sp, a: sp.bmat([[a, None], [THEIRS, a]], format="csr"),
    "kron": lambda sp, a: sp.kron(a, sp.eye(3), format="csc"),
    "unsorted": lambda sp, a: sp.csr_array((X, [2, 0, 1, 1], [0, 2, 4])),
    "constant_zeros": lambda sp, a: sp.diags([[1.0, 0, 2], [3.0, 4]], [0, 1], format="csr"),
    "dense": lambda sp, a: type(a)(np.tril(DENSE)),
    "empty": lambda sp, a: type(a)((2, 3)),
}

RESULTS = {
    "star": lambda a: a * DENSE,
    "star_from_left": lambda a: X * a,
    "products": lambda a: DENSE[:2] @ a @ (a @ X),
    "sparse_products": lambda a: THEIRS @ a @ a.T,
    "plus_dense": lambda a: DENSE - (a + DENSE.T),
    "flags": lambda a: a.astype(bool) + a.T.astype(bool),
    "row_sums": lambda a: a.sum(1),
    "diagonal": lambda a: a.diagonal(-2),
    "element": lambda a: a.tocsr()[0, 0] + a.tocsr()[0, -1],
    "pairs": lambda a: a.tocsr()[FREE, FREE[::-1]],
    "row": lambda a: a.tocsr()[1],
    "row_product": lambda a: a.tocsr()[1] @ X,
    "rounded": lambda a: a.astype(np.int32),
}


@pytest.mark.parametrize("kind", KINDS)
def test_layouts_and_results_are_scipys(kind):
    def both(fn):
        return [fn(sp, getattr(sp, kind)((VALUES, PLACES))) for sp in (sparse, scipy.sparse)]

    for name, fn in LAYOUTS.items():
        ours, theirs = both(fn)
        assert (type(ours).__name__, ours.shape) == (type(theirs).__name__, theirs.shape), name
        assert_close(ours.data, theirs.data)
        for part in ("row", "col") if ours.format == "coo" else ("indices", "indptr"):
            np.testing.assert_array_equal(getattr(ours, part), getattr(theirs, part), name)
    for fn in RESULTS.values():
        results = both(lambda sp, a, fn=fn: fn(a))
        assert_close(*[x.toarray() if sparse.issparse(x) else x for x in results])


def test_a_tensor_on_the_left_reaches_the_matrix():
    assert_close(un.asarray(X) @ matrix(), X @ matrix().toarray())
    assert_close((un.asarray(2.0) * matrix()).data, 2 * matrix().data)


def test_a_zero_of_a_tensor_is_stored_and_has_a_gradient():
    assert un.grad(lambda x: sparse.csr_array(x).sum())(np.eye(2)).tolist() == [[1, 1], [1, 1]]
    assert un.grad(lambda x: sparse.diags(x).sum())(np.zeros(2)).tolist() == [1, 1]


def test_data_is_assigned_to_one_matrix_alone():
    values, (row, col) = un.asarray(VALUES), map(np.copy, PLACES)
    a = sparse.coo_array((values, (row, col)))
    other = a.T
    values *= 0
    row[:] = 0
    a.data *= 2
    assert_close(a.toarray(), 2 * matrix().toarray())
    assert_close(other.data, VALUES)


def test_a_matrix_is_a_tree_whose_pattern_decides_the_trace():
    traces = []

    @un.function
    def gradient(a):
        traces.append(a)
        return un.grad(lambda a: un.sum(a @ X))(a)

    for a in (matrix(), matrix(2 * VALUES), matrix().T):
        assert_close(gradient(a).toarray(), (a.toarray() != 0) * X)
    assert len(traces) == 2


def test_counterpart():
    assert_close(counterpart(THEIRS.tolil()) @ X, THEIRS @ X)
    assert isinstance(counterpart(scipy.sparse.csc_matrix(THEIRS)), sparse.csc_matrix)
    assert counterpart(DENSE) is None


@pytest.mark.filterwarnings("ignore:Matrix is exactly singular")
@pytest.mark.parametrize("b", [X, DENSE])
@pytest.mark.parametrize("apply", [linalg.spsolve, lambda a, b: a @ b])
def test_a_zero_cotangent_masks_nan(apply, b):
    for gradient in un.grad(lambda v, b: 0 * un.sum(apply(matrix(v), b)), argnums=(0, 1))(
        VALUES * [1, 1, 0, 1, 1, 1, 1, np.nan], b * 0 + np.where(b > 0.9, np.inf, b)
    ):
        assert not un.any(gradient)


def test_a_singular_matrix_is_not_quiet():
    singular = sparse.csc_array(np.ones((4, 4)))
    with pytest.warns(MatrixRankWarning, match="exactly"):
        assert un.all(un.isnan(linalg.spsolve(singular, X)))
    with pytest.raises(RuntimeError, match="singular"):
        linalg.splu(singular)
    with pytest.raises(RuntimeError, match="singular"):
        un.function(lambda a: linalg.factorized(a)(X))(singular)


def test_nor_is_one_that_rounding_hides():
    springs = scipy.sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(29, 30))
    floating = springs.T @ scipy.sparse.diags_array(2 + np.sin(np.arange(29))) @ springs
    with pytest.warns(MatrixRankWarning, match="working precision"):
        linalg.spsolve(floating, np.ones(30))
    held = floating + scipy.sparse.coo_array(([1e30], ([0], [0])), (30, 30))
    assert un.all(linalg.spsolve(held, np.ones(30)) >= 0)


@pytest.mark.parametrize("solve", [linalg.cg, linalg.bicgstab, linalg.gmres])
def test_not_converging_shows_in_info_and_stops_a_gradient(solve):
    a, b = line(200), np.ones(200)
    assert solve(a, b)[1] == 0
    assert solve(a, b, rtol=1e-14, maxiter=1)[1] == 1
    with pytest.raises(un.DomainError, match="did not converge"):
        un.grad(lambda b: un.sum(solve(a, b, rtol=1e-14, maxiter=1)[0]))(b)


@pytest.mark.parametrize("solve", [linalg.cg, linalg.bicgstab])
def test_a_tiny_cotangent_is_solved_for_in_full(solve):
    a, b = line(30), np.ones(30)
    settings = {"x0": b, "rtol": 1e-14, "atol": 1e-3, "M": sparse.eye(30) / 2.5}
    gradient = un.grad(lambda b: 1e-30 * un.sum(solve(a, b, **settings)[0]))(b)
    assert_close(1e30 * gradient, linalg.spsolve(a, b))


def test_derivatives_use_the_one_factorisation(monkeypatch):
    calls = []
    monkeypatch.setattr(factors, "splu", lambda a: calls.append(a) or scipy.sparse.linalg.splu(a))
    slope = un.grad(lambda v: un.sum(linalg.spsolve(matrix(v), X) ** 2))
    curvature = un.function(un.grad(lambda v: un.sum(slope(v) ** 2)))
    for count in range(1, 12):
        curvature(VALUES + count / 77)
        assert len(calls) == count
    assert len(factors._recent) == factors._MAX_COUNT


def test_factors_die_on_the_thread_that_made_them():
    threads, died, owners = [], threading.Event(), []

    class Thing:
        def __init__(self):
            threads.append(threading.get_ident())

        def __del__(self):
            threads.append(threading.get_ident())
            died.set()

    worker = threading.Thread(target=lambda: owners.append(ownership.Owned(Thing)))
    worker.start()
    worker.join()
    owners.clear()
    assert died.wait(10)
    assert threads[0] == threads[1]


def test_memory_follows_the_entries_to_second_order():
    a, b = counterpart(line(5000)), np.ones((5000, 2))
    slope = un.grad(lambda a: un.sum((a @ a) @ linalg.spsolve(a, b) ** 2))
    tracemalloc.start()
    try:
        un.grad(lambda a: linalg.norm(slope(a)))(a)
        assert tracemalloc.get_traced_memory()[1] < 20e6  # a tenth of the dense matrix
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("ord", "axis"), [(1, None), (-np.inf, None), (1, (1, 0)), (3, 1)])
def test_norms(ord, axis):
    assert_close(linalg.norm(THEIRS, ord, axis), scipy.sparse.linalg.norm(THEIRS, ord, axis))


def test_indices_may_be_tensors_unless_they_are_traced():
    def build(row):
        return sparse.csr_array((VALUES, (row, PLACES[1]))).toarray()

    assert_close(build(un.asarray(PLACES[0])), matrix().toarray())
    with pytest.raises(un.TraceError, match="pattern of a sparse matrix is fixed"):
        un.function(build)(PLACES[0])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: sparse.csr_array((VALUES, PLACES), (3, 3)), un.ShapeError, "exceeds"),
        (lambda a: sparse.csr_array((X, PLACES)), un.ShapeError, "same length"),
        (lambda a: sparse.csr_array(([1], [5], [0, 1]), (1, 2)), un.ShapeError, "indices"),
        (lambda a: sparse.coo_array(([1], ([0.5], [0]))), un.DTypeError, "whole numbers"),
        (lambda a: setattr(a, "data", X), un.ShapeError, "fixed"),
        (lambda a: a[4, 0], un.BoundsError, "out of range"),
        (lambda a: a @ X[:3], un.ShapeError, "inner sizes"),
        (lambda a: a + a[1:], un.ShapeError, "one shape"),
        (lambda a: a.multiply(X[:3]), un.ShapeError, "broadcasts"),
        (lambda a: linalg.spsolve(a[1:], X), un.ShapeError, "square"),
        (lambda a: linalg.spsolve(a, X[1:]), un.ShapeError, "right side"),
        (lambda a: linalg.cg(a, X, maxiter=0), un.DomainError, "maxiter"),
        (lambda a: a + 1, un.UnsupportedOpError, "scalar"),
        (lambda a: a == a, un.UnsupportedOpError, "comparing"),
        (lambda a: a.asformat("lil"), un.UnsupportedOpError, "lil"),
        (lambda a: linalg.cg(a, X, callback=print), un.UnsupportedOpError, "callback"),
        (lambda a: linalg.norm(a, 2), un.UnsupportedOpError, "ord=2"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(matrix())
