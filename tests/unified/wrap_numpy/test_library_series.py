"""The functions and classes of `np.polynomial`, and `np.poly1d`, against NumPy."""

import numpy as np
import pytest

import unified as un
from unified._wrap_numpy.library import NUMPY_FUNCTIONS, counterpart
from unified._wrap_numpy.library.bases import BASES

RNG = np.random.default_rng(0)
C, X, TABLE = RNG.normal(size=4), RNG.normal(size=6), RNG.normal(size=(3, 6))
EACH_BASIS = pytest.mark.parametrize("basis", BASES, ids=lambda basis: basis.prefix)

ARGUMENTS = {
    "val": [(X, C), (0.3, [2]), (X, C[:1]), (X, TABLE * 1j), (X, TABLE, False)],
    "der": [(C,), (C, 5), (TABLE, 2, 0.5, 1)],
    "int": [(C,), (TABLE, 2, [1.0], 0.3, 2.0, -1)],
    "vander": [(TABLE, 3), (2, 0)],
    "fit": [(X, TABLE.T, 2), (X, TABLE[0], [0, 3], None, False, X * X)],
    "add": [(C, X), (C, [1, 0, 0, 0, 0])],
    "sub": [(C, X), (C, C)],
    "mul": [(C, X), (C, 2j)],
}


def assert_same(found, expected):
    for ours, theirs in zip(un.tree_leaves(found), un.tree_leaves(expected), strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs, 1e-11, 1e-12, strict=True)


def with_series(basis, look_up, c, x):
    kind = look_up(basis.kind)
    p, fitted = kind(c, domain=[0, 3]), look_up(basis.kind.fit)(x, x**3, 2)
    other = basis.kind([1, 2], domain=[0, 3])
    made = [p.deriv(), p.integ(2, [1], 0.5), 1 - other * p + p**2 / 2, p(other), fitted.convert()]
    return [p(x), fitted(0.2), *[series.coef for series in made]]


@EACH_BASIS
def test_functions(basis):
    for theirs in basis.functions():
        for args in ARGUMENTS[theirs.__name__.removeprefix(basis.prefix)]:
            assert_same(NUMPY_FUNCTIONS[theirs](*args), theirs(*args))


@EACH_BASIS
def test_classes(basis):
    expected = with_series(basis, lambda theirs: theirs, C, X)
    assert_same(with_series(basis, NUMPY_FUNCTIONS.get, un.asarray(C), un.asarray(X)), expected)
    constant = basis.kind(C, [1, 2], [0, 3])
    assert_same(counterpart(constant)(X), constant(X))


def test_compiled_with_a_gradient(backend):
    def loss(look_up, c, x):
        p = look_up(np.polynomial.Legendre)(c, domain=[0, 3])
        return np.sum((p * p.deriv()).integ()(x))

    gradient = un.function(un.grad(lambda c: loss(NUMPY_FUNCTIONS.get, c, X[:2])))(C[:3])
    expected = [loss(lambda f: f, C[:3] + 1e-20j * e, X[:2]).imag / 1e-20 for e in np.eye(3)]
    assert_same(gradient, np.array(expected))


def test_poly1d():
    def use(kind):
        p, other = kind(C), np.poly1d([1.0, 2])
        made = [p.deriv(), p.deriv(4), p.integ(2, 1), 3 - p * other + p**2, p(other), kind(C, True)]
        return [p(X), p[1], *[one.coeffs for one in made]]

    assert_same(use(NUMPY_FUNCTIONS[np.poly1d]), use(np.poly1d))
    assert_same(counterpart(np.poly1d(C))(X), np.polyval(C, X))
    assert counterpart(C) is None


def test_a_trailing_zero_keeps_its_gradient():
    multiply = NUMPY_FUNCTIONS[np.polynomial.polynomial.polymul]
    assert un.grad(lambda c: un.sum(multiply(c, [1, 2])))(np.array([1.0, 0])).tolist() == [3, 3]


@pytest.mark.parametrize("other", [np.polynomial.Legendre(C), np.polynomial.Chebyshev(C, [0, 1])])
def test_series_of_other_kinds_or_domains_do_not_mix(other):
    with pytest.raises(un.UnifiedError, match="differ"):
        NUMPY_FUNCTIONS[np.polynomial.Chebyshev](C) + other
