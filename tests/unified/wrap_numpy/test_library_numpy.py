"""The functions of NumPy that only `wrap_numpy` offers, against NumPy."""

import numpy as np
import pytest

import unified as un
from unified._numpy.table import FUNCTIONS, Lacking
from unified._wrap_numpy.library import NUMPY_FUNCTIONS
from unified._wrap_numpy.library.series import POLYNOMIAL_FUNCTIONS

RNG = np.random.default_rng(0)
X, Y, W = RNG.normal(size=(3, 12))
ON_EDGES = np.linspace(-0.7, 2.3, 31)
LABELS = np.array([0, 3, 3, 1])
EDGES = np.array([-1.0, 0.0, 0.0, 0.5, 2.0])

# Each case gets a function that stands for one of NumPy's, and then its arrays.
CASES = {
    "histogram": (np.histogram, lambda f, x: f(x), X),
    "on edges": (np.histogram, lambda f, x: f(x, 30), ON_EDGES),
    "on edges, float32": (np.histogram, lambda f, x: f(x, 30), ON_EDGES.astype("f")),
    "range": (np.histogram, lambda f, x: f(x, 10, (0, 1)), np.r_[ON_EDGES, np.nan].astype("f")),
    "one value": (np.histogram, lambda f, x: f(x, 4), np.full(3, 7, np.int8)),
    "no value": (np.histogram, lambda f, x: f(x, 2), np.zeros(0)),
    "one bin": (np.histogram, lambda f, x: f(x, [0, 3]), LABELS),
    "density": (np.histogram, lambda f, x, w: f(x, 3, None, True, w), X, W),
    "edges": (np.histogram, lambda f, x, e: f(x, e, weights=x), np.r_[X, EDGES].astype("f"), EDGES),
    "bin edges": (np.histogram_bin_edges, lambda f, x: f(x, 3), X),
    "2d": (np.histogram2d, lambda f, x, y, w: f(x, y, [2, [-1, 0, 2]], None, True, w), X, Y, W),
    "2d edges": (np.histogram2d, lambda f, x, y: f(x, y, EDGES), X, Y),
    "dd": (np.histogramdd, lambda f, x: f(x, 2, [None, (0, 1), None]), X.reshape(4, 3)),
    "dd of columns": (np.histogramdd, lambda f, x, y: f([x, y], (2, 3)), X, Y),
    "bincount": (np.bincount, lambda f, x: f(x, minlength=5), LABELS),
    "weighted bincount": (np.bincount, lambda f, x, w: f(x, w, 4), LABELS, W[:4]),
    "polymul": (np.polymul, lambda f, p: f(p, [0, 2, 1]), X[:3]),
    "polydiv": (np.polydiv, lambda f, p, q: f(p, q), X[:5], Y[:3]),
    "polydiv by more": (np.polydiv, lambda f, p: f(p, [1, 2, 3]), LABELS[1:3]),
    "polydiv by a number": (np.polydiv, lambda f, p: f(p, 2), X[:2]),
    "poly": (np.poly, lambda f, x: f(x), X[:3]),
    "poly of a matrix": (np.poly, lambda f, x: f(x), X[:9].reshape(3, 3)),
    "roots": (np.roots, lambda f, p: f(p), np.array([1.0, 2, 5, 0])),
    "place": (np.place, lambda f, x, v: (f(y := x.copy(), x > 0, v), y)[1], X.reshape(3, 4), Y[:2]),
    "ravel": (np.ravel_multi_index, lambda f, i: f((i, i), (4, 2), ("raise", "wrap"), "F"), LABELS),
    "over axes": (np.apply_over_axes, lambda f, x: f(np.sum, x, [0, -1]), X.reshape(2, 3, 2)),
    "sort_complex": (np.sort_complex, lambda f, x: f(x), X),
    "i0": (np.i0, lambda f, x: f(x), np.array([0, 0.3, -5, 19.99, 20, -40, 700])),
}


def assert_same(found, expected):
    for ours, theirs in zip(un.tree_leaves(found), un.tree_leaves(expected), strict=True):
        tolerance = 50 * np.finfo(theirs.dtype).eps if theirs.dtype.kind in "fc" else 0
        np.testing.assert_allclose(ours.numpy(), theirs, tolerance, tolerance, strict=True)


def prepared(name):
    function, call, *arrays = CASES[name]
    return lambda *x: call(NUMPY_FUNCTIONS[function], *x), lambda *x: call(function, *x), arrays


def test_every_function_has_a_case_and_stays_out_of_the_released_table():
    assert {case[0] for case in CASES.values()} | set(POLYNOMIAL_FUNCTIONS) == set(NUMPY_FUNCTIONS)
    assert not set(NUMPY_FUNCTIONS.values()) & set(FUNCTIONS.values())


@pytest.mark.parametrize("name", CASES)
def test_eager_and_batched(name):
    ours, theirs, arrays = prepared(name)
    assert_same(ours(*map(un.asarray, arrays)), theirs(*arrays))
    batched = un.vmap(ours)(*[un.stack([x, x]) for x in arrays])
    assert_same(un.tree_map(lambda x: x[1], batched), theirs(*arrays))


def test_compiled(backend):
    cases = [prepared(name) for name in CASES]
    run = un.function(lambda inputs: [c[0](*x) for c, x in zip(cases, inputs, strict=True)])
    results = run([[un.asarray(x) for x in arrays] for _, _, arrays in cases])
    for found, (_, theirs, arrays) in zip(results, cases, strict=True):
        assert_same(found, theirs(*arrays))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_values_on_and_beside_edges_fall_in_numpys_bins(mode, dtype):
    histogram = mode(lambda x: NUMPY_FUNCTIONS[np.histogram](x, 30))
    for low, high in np.sort(np.random.default_rng(1).normal(size=(10, 2))).astype(dtype):
        edges = np.linspace(low, high, 31)
        x = np.r_[edges, np.nextafter(edges[1:], low), np.nextafter(edges[:9], high)]
        for ours, theirs in zip(histogram(un.asarray(x)), np.histogram(x, 30), strict=True):
            np.testing.assert_array_equal(ours.numpy(), theirs)


@pytest.mark.parametrize(
    "name", ["density", "2d", "polymul", "polydiv", "poly", "poly of a matrix", "roots", "place"]
)
def test_gradient(name):
    ours, theirs, arrays = prepared(name)
    if name == "roots":  # away from the root 0, whose place in the order jumps
        arrays = [arrays[0] + 1]

    def loss(function, *x):
        return sum(np.sum(np.sin(np.abs(y))) for y in un.tree_leaves(function(*x)))

    steps = [1e-6 * np.random.default_rng(2).normal(size=x.shape) for x in arrays]
    gradients = un.grad(lambda x: loss(ours, *x))([un.asarray(x) for x in arrays])
    up, down = (loss(theirs, *map(move, arrays, steps)) for move in (np.add, np.subtract))
    change = sum(np.vdot(g.numpy(), step) for g, step in zip(gradients, steps, strict=True))
    assert change == pytest.approx((up - down) / 2, rel=1e-5)


def test_i0_curves_at_zero():
    assert un.grad(un.grad(NUMPY_FUNCTIONS[np.i0]))(un.asarray(0.0)).item() == 0.5


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (np.bincount, ([0, 5], None, 2)),
        (np.polymul, ([0, 1, 2], [0, 0])),
        (np.polydiv, ([1, 3, 3, 1], [1, 2, 1])),
        (np.roots, ([0, 1, -3, 2, 0],)),
        (np.roots, ([0, 0],)),
        (np.poly, ([1j, -1j],)),
    ],
)
def test_known_values_decide_the_shape_and_dtype(function, args):
    assert_same(NUMPY_FUNCTIONS[function](un.asarray(args[0]), *args[1:]), function(*args))


def test_a_leading_zero_keeps_its_gradient():
    total = un.grad(lambda p: un.sum(NUMPY_FUNCTIONS[np.polymul](p, [1, 2])))
    assert total(un.asarray([0.0, 1.0])).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("function", "x", "args", "error"),
    [
        (np.histogram, [0, np.nan], (), un.DomainError),
        (np.histogram, [0.0], ([1, 0],), un.DomainError),
        (np.histogram, [0.0], (2, (1, 0)), un.DomainError),
        (np.histogram, [0.0], ("auto",), Lacking),
        (np.bincount, [0, 2], (None, 2), un.BoundsError),
        (np.bincount, [0, 2], (), un.TraceError),
        (np.roots, [0.0, 1, 2], (), un.DomainError),
        (np.ravel_multi_index, [0, 2], ((2, 2),), un.BoundsError),
    ],
)
def test_a_compiled_function_refuses(function, x, args, error):
    with pytest.raises(error):
        un.function(lambda x: NUMPY_FUNCTIONS[function](x, *args))(un.asarray(x))
