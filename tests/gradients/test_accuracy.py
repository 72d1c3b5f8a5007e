"""Derivatives keep their digits, and stay finite, far out and close to singular points.

The oracle is mpmath's numerical differentiation, with hundreds of digits.
"""

import mpmath
import numpy as np
import pytest

import unified as un

TINY, HUGE = [1e-100, 1e-9], [1e9, 1e100]
BELOW_ONE = [0.0, *TINY, -0.5, 1 - 1e-15, -1 + 1e-12]
FAR = [0.0, *TINY, -0.7, 44.0, -44.0, 700.0, -700.0]

UNARY = {
    "expm1": (un.expm1, mpmath.expm1, FAR),
    "log1p": (un.log1p, mpmath.log1p, [*TINY, -1 + 1e-15, *HUGE]),
    "log2": (un.log2, lambda x: mpmath.log(x, 2), [*TINY, 1.0, *HUGE]),
    "log10": (un.log10, mpmath.log10, [*TINY, 1.0, *HUGE]),
    "reciprocal": (un.reciprocal, lambda x: 1 / x, [*TINY, -3.0, *HUGE]),
    "tan": (un.tan, mpmath.tan, [0.0, *TINY, np.pi / 2, -3.0, 1e5]),
    "asin": (un.asin, mpmath.asin, BELOW_ONE),
    "acos": (un.acos, mpmath.acos, BELOW_ONE),
    "atanh": (un.atanh, mpmath.atanh, BELOW_ONE),
    "atan": (un.atan, mpmath.atan, [0.0, *TINY, 1.0, -1.0, -3.0, *HUGE]),
    "sinh": (un.sinh, mpmath.sinh, FAR),
    "cosh": (un.cosh, mpmath.cosh, FAR),
    "asinh": (un.asinh, mpmath.asinh, [0.0, *TINY, -3.0, *HUGE]),
    "acosh": (un.acosh, mpmath.acosh, [1 + 1e-15, 2.0, *HUGE]),
    "sigmoid": (un.nn.sigmoid, lambda x: 1 / (1 + mpmath.exp(-x)), FAR),
    "softplus": (un.nn.softplus, lambda x: mpmath.log1p(mpmath.exp(x)), FAR),
    "logaddexp": (
        lambda x: un.logaddexp(x, 3.0),
        lambda x: mpmath.log(mpmath.exp(x) + mpmath.exp(3)),
        [3.0, *FAR],
    ),
    "hypot": (lambda x: un.hypot(x, 2.0), lambda x: mpmath.hypot(x, 2), [0.0, *TINY, -3.0, *HUGE]),
    "atan2": (lambda x: un.atan2(2.0, x), lambda x: mpmath.atan2(2, x), [*TINY, -3.0, *HUGE]),
}


def gradient(fn):
    return un.grad(lambda x: un.sum(fn(x)))


def exact(fn, x, order):
    with mpmath.workdps(400):
        return float(mpmath.diff(fn, mpmath.mpf(x), order))


@pytest.mark.parametrize("name", UNARY)
def test_first_and_second_derivatives(mode, name):
    ours, theirs, points = UNARY[name]
    found = mode(lambda x: (gradient(ours)(x), gradient(gradient(ours))(x)))(un.asarray(points))
    for order, actual in enumerate(found, start=1):
        expected = [exact(theirs, x, order) for x in points]
        np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-13, atol=1e-307)


# Each is of moderate size, as is its gradient, though a naive rule leaves the range of floats.
SCALED = {
    "asinh": (lambda x: un.asinh(1e200 * x), lambda x: 1 / x),
    "acosh": (lambda x: un.acosh(1e200 * x), lambda x: 1 / x),
    "atan": (lambda x: 1e200 * un.atan(1e200 * x), lambda x: 1 / x**2),
    "atan2": (lambda x: un.atan2(1e-200 * x, 1e-200), lambda x: 1 / (1 + x * x)),
    "hypot": (lambda x: 1e-200 * un.hypot(1e200 * x, 12e200), lambda x: x / np.hypot(x, 12)),
    "abs": (lambda x: 1e200 * abs(1e-200 * x + 12e-200j), lambda x: x / np.hypot(x, 12)),
    "divide": (lambda x: 1e-200 / (1e-200 * x), lambda x: -1 / x**2),
    "reciprocal": (lambda x: 1e200 * un.reciprocal(1e200 * x), lambda x: -1 / x**2),
    "small base": (lambda x: 1e-200 * (1e-200 * x) ** -1.0, lambda x: -1 / x**2),
    "large base": (lambda x: 1e200 * (1e200 * x) ** -1.0, lambda x: -1 / x**2),
    "subnormal slope": (lambda x: 1e160 * (1e160 * x) ** -1.0, lambda x: -1 / x**2),
    "prod": (
        lambda x: 1e-200 * un.prod(un.stack([x * 1e-200, x * 1e200, x * 1e200]), 0),
        lambda x: 3 * x * x,
    ),
    "std": (lambda x: 1e-200 * un.std(1e200 * x), lambda x: np.sign(x - x.mean()) / 2),
}


@pytest.mark.parametrize("name", SCALED)
def test_no_rule_overflows_on_the_way(mode, name):
    fn, formula = SCALED[name]
    x = np.array([2.0, 5.0])
    np.testing.assert_allclose(mode(gradient(fn))(un.asarray(x)).numpy(), formula(x), rtol=1e-13)


def test_logaddexp_at_ties_and_infinities(mode):
    x, y = np.array([[1.5, -np.inf, -np.inf, np.inf], [1.5, -np.inf, 3.0, 0.0]])
    both = mode(un.grad(lambda x, y: un.sum(un.logaddexp(x, y)), (0, 1)))(x, y)
    assert [g.tolist() for g in both] == [[0.5, 0, 0, 1], [0.5, 0, 1, 0]]


def test_infinite_logits_share_the_gradient_of_logsumexp(mode):
    assert mode(un.grad(un.nn.logsumexp))(np.array([np.inf, 0, np.inf])).tolist() == [0.5, 0, 0.5]


@pytest.mark.parametrize(
    ("fn", "failing", "slope"),
    [
        (un.linalg.inv, 0.0, -1 / 16),
        (lambda a: un.linalg.solve(a, un.ones((1, 1))), 0.0, -1 / 16),
        (un.linalg.cholesky, -1.0, 1 / 4),
        (lambda a: un.linalg.eigh(a).eigenvalues, np.nan, 1),
        (lambda a: un.linalg.svd(a).S, np.nan, 1),
    ],
)
def test_a_failed_matrix_that_is_masked_out_poisons_nothing(mode, fn, failing, slope):
    found = mode(gradient(lambda a: fn(a)[1]))(np.array([[[failing]], [[4.0]]]))
    assert found.numpy().ravel().tolist() == [0, slope]


@pytest.mark.parametrize("fn", [un.hypot, un.atan2, lambda x, y: abs(x + 1j * y)])
def test_at_the_origin_the_gradient_is_zero(mode, fn):
    assert [g.item() for g in mode(un.grad(fn, (0, 1)))(np.array(0.0), np.array(0.0))] == [0, 0]


@pytest.mark.parametrize("value", [2.0, 0.1, 1e9 + 0.1])
def test_the_spread_of_equal_elements_is_flat(mode, value):
    rows = np.array([[value] * 3, [1.0, 3.0, 5.0]])
    found = mode(gradient(lambda x: un.std(x, axis=1, correction=1)))(rows)
    np.testing.assert_array_equal(found.numpy(), [[0, 0, 0], [-0.5, 0, 0.5]])


def test_the_variance_is_smooth_at_equal_elements(mode):
    curvature = mode(un.grad(lambda x: un.grad(un.var)(x)[0]))(np.full(4, 0.1))
    np.testing.assert_allclose(curvature.numpy(), np.array([3, -1, -1, -1]) / 8)
