"""Values and gradients of NumPy's functions at zeros, ties, NaN and in the tails."""

import math

import mpmath
import numpy as np
import pytest
from scipy import special

import unified as un
from tests.unified.numpy_calls.support import assert_same
from unified._numpy.table import FUNCTIONS

inf, nan = math.inf, math.nan
EDGES = np.array([-inf, -1e300, -27, -3, -1, -0.5, 0, 1e-300, 1e-9, 0.5, 1, 2, 64, 1e300, inf, nan])

# Each expectation is worked out by hand.
GRADIENTS = {
    "sinc at 0": (np.sinc, [0], [0]),
    "norm at 0": (np.linalg.norm, [0, 0], [0, 0]),
    "fabs at 0": (np.fabs, [0, -2], [0, -1]),
    "angle at 0": (lambda x: np.angle(x * 1j), [0], [0]),
    "cbrt": (np.cbrt, [0, -8], [inf, 1 / 12]),
    "fmod at 0": (lambda x: np.fmod(x, 3), [0, -4], [1, 1]),
    "fmax shares a tie": (lambda x: np.fmax(x, [1, nan, 0]), [1, 2, nan], [0.5, 1, 0]),
    "logaddexp2 of huge numbers": (lambda x: np.logaddexp2(*x), [1e17, 1e17], [0.5, 0.5]),
    "nansum": (lambda x: np.nansum(np.sqrt(x)), [4, -1, nan], [0.25, 0, 0]),
    "nanprod": (np.nanprod, [0, nan, 3], [3, 0, 0]),
    "nanmean": (lambda x: np.nanmean(x) ** 2, [1, nan, 3], [2, 0, 2]),
    "nanmax shares a tie": (np.nanmax, [2, nan, 2, 1], [0.5, 0, 0.5, 0]),
    "nanstd of equal elements": (np.nanstd, [0.1, nan, 0.1, 0.1], [0, 0, 0, 0]),
    "nanvar": (np.nanvar, [1, nan, 3], [-1, 0, 1]),
    "nanmedian": (np.nanmedian, [4, nan, 1, 2, 9], [0.5, 0, 0, 0.5, 0]),
    "a row of NaN": (
        lambda x: np.nansum(np.nanmean(x, 1)), [[nan, nan], [1, 2]], [[0, 0], [0.5, 0.5]]
    ),
    "nan_to_num": (lambda x: np.nan_to_num(np.log(x)), [-1, 0, 2], [0, 0, 0.5]),
    "where= masks": (lambda x: np.sum(np.log(x), where=x > 0), [-1, 0, 2], [0, 0, 0.5]),
    "a ufunc's where=": (
        lambda x: np.divide(1, x, out=np.zeros_like(x), where=x != 0), [0, 2], [0, -0.25]
    ),
    "max with initial": (lambda x: np.max(x, initial=2, where=x < 5), [2, 7], [0.5, 0]),
    "select": (lambda x: np.select([x > 0], [np.sqrt(x)], x), [-1, 4], [1, 0.25]),
    "piecewise": (lambda x: np.piecewise(x, [x > 0], [np.log, 3]), [0, 2], [0, 0.5]),
    "interp at knots": (
        lambda x: np.interp(x, [0, 1, 2], [0, 1, 4]), [-1, 0, 1, 2, 3], [0, 1, 3, 3, 0]
    ),
    "vander at 0": (lambda x: np.vander(x, 3), [0, 2], [1, 5]),
    "xlog1py at 0": (lambda x: special.xlog1py(*x), [0, math.e - 1], [1, 0]),
    "rgamma at poles": (special.rgamma, [0, -1, -2], [1, -1, 2]),
    "log_expit in the tails": (special.log_expit, [-800, 40], [1, math.exp(-40)]),
    "boxcox at the power 0": (lambda x: special.boxcox(math.e, x), [0], [0.5]),
}  # fmt: skip


@pytest.mark.parametrize("compile_", [lambda fn: fn, un.function], ids=["eager", "compiled"])
@pytest.mark.parametrize(("fn", "x", "expected"), GRADIENTS.values(), ids=GRADIENTS)
def test_a_gradient_at_an_edge(fn, x, expected, compile_):
    gradient = compile_(un.grad(lambda t: np.sum(fn(t))))(np.array(x, float))
    np.testing.assert_allclose(gradient.numpy(), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("fn", "exact", "points"),
    [
        (np.sinc, mpmath.sincpi, [0, 1e-9, 1e-3, 0.318, 0.319]),
        (special.exprel, lambda x: mpmath.hyp1f1(1, 2, x), [0, 1e-9, 0.99, -1.01]),
        (special.ndtri, lambda p: mpmath.sqrt(2) * mpmath.erfinv(2 * p - 1), [1e-12, 0.019, 0.5]),
        (lambda x: np.logaddexp2(x, 1.0), lambda x: mpmath.log(2**x + 2, 2), [1, -50]),
    ],
)
def test_four_orders_of_derivatives(fn, exact, points):
    for order in range(1, 5):
        fn = un.grad(fn)
        with mpmath.workdps(50):
            expected = [float(mpmath.diff(exact, x, order)) for x in points]
        np.testing.assert_allclose([fn(float(x)).item() for x in points], expected, 1e-10, 1e-30)


@pytest.mark.parametrize(
    "fn",
    [
        *[np.cbrt, np.exp2, np.fabs, np.frexp, np.modf, np.rint, np.nan_to_num, np.angle],
        *[special.entr, special.erfcinv, special.exprel, special.gamma, special.gammasgn],
        *[special.log_expit, special.ndtri, special.rgamma, special.exp10],
    ],
)
def test_special_values_of_one_argument(fn):
    with np.errstate(all="ignore"):
        expected = fn(EDGES)
    np.testing.assert_allclose(np.array(fn(un.asarray(EDGES))), expected, rtol=1e-13)


@pytest.mark.parametrize(
    "fn",
    [
        *[np.fmax, np.fmin, np.fmod, np.heaviside, np.logaddexp2, np.float_power, np.isclose],
        *[special.rel_entr, special.xlog1py, special.huber],
    ],
)
def test_special_values_of_two_arguments(fn):
    with np.errstate(all="ignore"):
        expected = fn(EDGES[:, None], EDGES)
    np.testing.assert_allclose(fn(un.asarray(EDGES[:, None]), EDGES).numpy(), expected, rtol=1e-13)


def test_whole_results_are_exact():
    n = un.arange(1.0, 15.0)
    assert np.cbrt(n**3).tolist() == n.tolist()
    assert special.gamma(n).tolist() == [math.factorial(k) for k in range(14)]
    assert np.ldexp(un.asarray([2.0**-1000, 1.0]), [2000, -(2**40)]).tolist() == [2.0**1000, 0]


@pytest.mark.parametrize("fn", [np.exp2, np.sinc, np.nanmean, np.median, np.gradient, np.cumsum])
def test_half_precision_stays(fn):
    x = np.array([0.25, 1.5, 2.5])
    for dtype in (un.float16, un.bfloat16):
        result = fn(un.asarray(x, dtype))
        assert result.dtype == dtype
        np.testing.assert_allclose(result.astype(float).numpy(), fn(x), rtol=0.02)


def test_nan_spreads_no_further_than_in_numpy():
    x, kernel = np.array([1, 2, nan, 4, 5, 6, 7]), np.array([nan, 1.0])
    for fn in (np.gradient, lambda a: np.convolve(a, [1, 2]), lambda a: np.convolve(a[3:], kernel)):
        assert_same(fn(un.asarray(x)), fn(x))


def test_interpolation_beside_an_infinity():
    x, knots, heights = np.arange(0, 4, 0.5), np.arange(5.0), [-inf, -inf, 1, inf, -inf]
    assert_same(np.interp(un.asarray(x), knots, heights), np.interp(x, knots, heights))


def test_beta_at_its_poles():
    a, b = np.meshgrid([-3, -2, 0, 1, 3, 0.5], [-2, 0, 1, 2, 2.5])
    np.testing.assert_allclose(abs(special.beta(un.asarray(a), b)), abs(special.beta(a, b)))


def test_a_long_convolution_goes_in_parts():
    x, kernel = np.split(np.random.default_rng(0).integers(-9, 9, 5000), [3000])
    assert_same(np.convolve(un.asarray(x), kernel), np.convolve(x, kernel))


def test_eigenvalues_have_numpys_dtype_if_that_can_be_known():
    x = np.array([[2.0, 1.0], [0.0, 3.0]])
    assert_same(np.linalg.eig(un.asarray(x)), np.linalg.eig(x))
    assert_same(un.function(np.linalg.eigvals)(x), np.array([2 + 0j, 3]))


@pytest.mark.parametrize(
    ("values", "order"),
    [
        (np.array([1, nan, 3, 3, -inf]), [2, 3, 0, 4, 1]),
        (np.array([0, 255, 7, 0], np.uint8), [1, 2, 0, 3]),
        (np.array([1 + 1j, complex(nan, 0), 1 + 2j, 2]), [3, 2, 0, 1]),
    ],
)
def test_a_descending_sort_keeps_ties_in_order_and_nan_last(values, order):
    """Ours are called directly, since an older NumPy refuses the keyword."""
    x = un.asarray(values)
    for by_value, by_index, *kth in [(np.sort, np.argsort), (np.partition, np.argpartition, 1)]:
        assert FUNCTIONS[by_index](x, *kth, descending=True).tolist() == order
        assert_same(FUNCTIONS[by_value](x, *kth, descending=True), values[order])


def test_least_squares_without_full_rank():
    a, b = np.array([[1.0, 2], [2, 4], [3, 6]]), np.array([1.0, 0, 2])
    assert_same(np.linalg.lstsq(un.asarray(a), b), np.linalg.lstsq(a, b))


def test_a_value_that_numpy_refuses_is_no_answer():
    x = un.asarray([[nan, nan], [1, 2]])
    with pytest.raises(ValueError, match="all NaN"):
        np.nanargmax(x, 1)
    with pytest.raises(un.BoundsError, match="nanargmax"):
        un.function(lambda a: np.nanargmax(a, 1))(x)
    with pytest.raises(ValueError, match="percentile: expected q from 0 to 100"):
        np.percentile(x[1], 101)
    assert math.isnan(un.function(np.percentile)(x[1], 101.0).item())
