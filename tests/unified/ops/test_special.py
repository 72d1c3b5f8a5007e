"""Special functions against mpmath in the tails, and against SciPy at the edges."""

from functools import cache

import mpmath as mp
import numpy as np
import pytest
import scipy.special

import unified as un
from tests.unified.ops.support import assert_same, quietly

UNARY = ["erf", "erfc", "erfinv", "gammaln", "digamma", "expit", "logit", "ndtr", "log_ndtr"]
ORDERS = 4


def log_ndtr(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


# Six points each, so that XLA compiles for one shape.
TAILS = {
    "erf": (mp.erf, [-8, -1e-12, 1e-5, 0.3, 3, 7]),
    "erfc": (mp.erfc, [-6, -1e-9, 0.3, 5, 12, 26]),
    "erfinv": (mp.erfinv, [-1 + 2**-53, -1e-10, 0.3, 0.9, 1 - 1e-6, 1 - 1e-13]),
    "ndtr": (mp.ncdf, [-37, -12, -3, 1e-9, 2, 10]),
    "log_ndtr": (log_ndtr, [-1e5, -37.6, -4.01, -3.5, 0.3, 30]),
    "gammaln": (lambda x: mp.loggamma(x).real, [-20.3, -2.6, -1e-9, 1e-9, 2 + 1e-9, 1e9]),
    "digamma": (mp.digamma, [-300.5, -3 + 1e-11, -1 - 1e-9, -0.504, 1.46163214496836, 1e9]),
    "expit": (lambda x: 1 / (1 + mp.exp(-x)), [-700, -40, -1e-9, 0.5, 40, 60]),
    "logit": (
        lambda p: mp.log(p / (1 - p)),
        [1e-30, 0.27, 0.5 - 1e-9, 0.5 + 2**-53, 0.9, 1 - 1e-15],
    ),
}


@cache
def exact_derivatives(name):
    fn, points = TAILS[name]
    with mp.workdps(50):
        return np.array([list(mp.diffs(fn, mp.mpf(x), ORDERS - 1)) for x in points], float).T


def derivatives(fn, x, count):
    found = []
    for _ in range(count):
        found.append(fn(x))
        fn = un.grad(lambda x, fn=fn: un.sum(fn(x)))
    return found


@pytest.mark.parametrize("name", TAILS)
def test_values_and_three_derivatives_in_the_tails(backend, name):
    fn, x = getattr(un.special, name), un.asarray(TAILS[name][1], un.float64)
    found = un.function(lambda x: derivatives(fn, x, ORDERS))(x)
    for order, (actual, exact) in enumerate(zip(found, exact_derivatives(name), strict=True)):
        np.testing.assert_allclose(actual.numpy(), exact, 5e-12 if order == 3 else 3e-13, 0)


def test_poles_and_infinities_are_scipys(backend):
    x = np.array([-np.inf, -1e30, -2, -1, -0.0, 0, 1, 2, 1e30, np.inf, np.nan])
    found = un.function(lambda x: [getattr(un.special, name)(x) for name in UNARY])(un.asarray(x))
    for name, actual in zip(UNARY, found, strict=True):
        assert_same(actual, quietly(getattr(scipy.special, name), x), ulps=8, label=name)


def test_derivatives_at_infinity_are_the_limits():
    x = un.asarray([-np.inf, np.inf])
    for name in ("erf", "erfc", "ndtr", "expit"):
        for actual in derivatives(getattr(un.special, name), x, 3)[1:]:
            assert_same(actual, [0.0, 0.0], label=name)
    _, first, second = derivatives(un.special.log_ndtr, x, 3)
    assert_same(first, [np.inf, 0])
    assert_same(second, [-1.0, 0])


def test_xlogy_of_zero(mode):
    x, y = np.zeros(6), np.array([0, 2, np.inf, -1, np.nan, 0.5])

    def fn(x, y):
        for_y = un.grad(lambda x, y: un.sum(un.special.xlogy(x, y)), 1)
        for_x = un.grad(lambda x: un.sum(un.special.xlogy(x, y)))(x)
        mixed = un.grad(lambda x: un.sum(for_y(x, y)))(x)
        return un.special.xlogy(x, y), for_x, for_y(x, y), mixed

    value, for_x, for_y, mixed = mode(fn)(un.asarray(x), un.asarray(y))
    assert_same(value, scipy.special.xlogy(x, y))
    assert_same(for_x, quietly(np.log, y), ulps=2)
    assert_same(for_y, np.zeros(6))
    assert_same(mixed, quietly(np.divide, 1, y))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize("name", UNARY)
def test_a_narrow_float_keeps_its_dtype_and_its_digits(name, dtype):
    narrow = un.asarray([0.05, 0.4, 0.7, 0.99], dtype)
    expected = derivatives(getattr(un.special, name), un.astype(narrow, un.float64), 2)
    for actual, wide in zip(
        derivatives(getattr(un.special, name), narrow, 2), expected, strict=True
    ):
        assert actual.dtype == narrow.dtype
        np.testing.assert_allclose(actual.numpy().astype(float), wide, 4 * un.finfo(dtype).eps)


def test_every_name_is_one_of_scipys():
    public = {name for name in dir(un.special) if not name.startswith("_")}
    assert public == set(un.special.__all__) <= set(scipy.special.__all__)
    assert un.special.psi is un.special.digamma
