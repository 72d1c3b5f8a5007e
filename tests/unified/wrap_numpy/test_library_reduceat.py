"""The method `reduceat` of ufuncs, against NumPy."""

import numpy as np
import pytest

import unified as un
from unified._wrap_numpy.library import reduceat

X = 3 * np.random.default_rng(0).normal(size=(2, 11))
UFUNCS = [np.add, np.multiply, np.maximum, np.minimum, np.logical_and, np.logical_or]


def assert_same(found, expected):
    tolerance = 10 * np.finfo(expected.dtype).eps if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(found.numpy(), expected, tolerance, strict=True)


@pytest.mark.parametrize("dtype", ["float64", "int8", "bool"])
@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_values(ufunc, dtype):
    x = X.astype(int).astype(dtype) if dtype == "bool" else X.astype(dtype)
    for indices in ([1, 1, 4, 10], [0, 9, 2, 7, 7, 0], []):
        assert_same(reduceat(ufunc, x, indices, -1), ufunc.reduceat(x, indices, -1))


def test_traced_indices(backend):
    run = un.function(lambda x, indices: reduceat(np.add, x, indices, dtype="float32"))
    indices = np.array([0, 4, 1])
    assert_same(run(X[0, :5], indices), np.add.reduceat(X[0, :5], indices, dtype="float32"))
    with pytest.raises(un.BoundsError):
        run(X[0, :5], indices + 1).numpy()


@pytest.mark.parametrize("indices", [[0, 2], [1, 0, 2]])
def test_a_segment_feels_nothing_of_the_others(indices):
    assert reduceat(np.add, [1e30, np.nan, 1, 2], indices)[-1].item() == 3


@pytest.mark.parametrize(
    ("ufunc", "x", "expected"),
    [
        (np.add, [1, 2, 3, 4, 5], [2, 2, 2, 2, 1]),
        (np.multiply, [0, 2, 3, 4, np.inf], [6, 0, 0, 1, 0]),
        (np.maximum, [2, 2, 2, 1, 5], [1 / 3, 1 / 3, 1 / 3, 1, 1]),
    ],
)
def test_gradient(ufunc, x, expected):
    count = 2 if ufunc is np.multiply else 3
    total = un.grad(lambda x: un.sum(reduceat(ufunc, x, [0, 3, 0])[:count]))
    np.testing.assert_allclose(total(np.array(x, float)), expected)


def test_a_negative_index_raises():
    with pytest.raises(un.BoundsError):
        reduceat(np.add, X, [-1])
