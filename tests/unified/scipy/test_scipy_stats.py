"""Distributions: their tails, edges, call conventions and errors."""

import copy
import inspect
from math import inf, nan

import mpmath as mp
import numpy as np
import pytest
import scipy.stats

import unified as un
from unified._scipy.stats import counterpart
from unified.scipy import stats

COV = np.array([[2.0, 0.6, 0.1], [0.6, 1.0, -0.3], [0.1, -0.3, 1.5]])
MEAN = np.array([0.1, 0.5, -0.4])


def assert_same(ours, theirs, rtol=1e-12):
    np.testing.assert_allclose(np.asarray(ours), theirs, rtol=rtol, strict=True)


def student_cdf(x, df):
    if x < -1:
        return mp.betainc(df / 2, 0.5, 0, df / (df + x * x), regularized=True) / 2
    return 0.5 + x * mp.hyp2f1(0.5, (df + 1) / 2, 1.5, -x * x / df) / mp.beta(df / 2, 0.5) / df**0.5


def far_gamma_logsf(x, a):
    series = mp.fsum(mp.fprod((a - j) / x for j in range(1, k + 1)) for k in range(12))
    return (a - 1) * mp.log(x) - x - mp.loggamma(a) + mp.log(series)


def extreme_sf(x, c):
    return -mp.expm1(-mp.exp(mp.log1p(-c * x) / c if c else -x))


HARD_POINTS = [
    (stats.norm.logcdf, lambda x: mp.log(mp.ncdf(x)), [-40]),
    (stats.gamma.logsf, far_gamma_logsf, [800, 3]),
    (stats.t.logcdf, lambda x, df: mp.log(student_cdf(x, df)), [-1e6, 4]),
    (stats.t.logcdf, lambda x, df: mp.log(student_cdf(x, df)), [-1e12, 3]),
    (stats.t.cdf, student_cdf, [0, 4]),
    (stats.t.cdf, student_cdf, [0.02, 50]),
    (stats.cauchy.logcdf, lambda x: mp.log(mp.acot(-x) / mp.pi), [-1e12]),
    (stats.cauchy.cdf, lambda x: 0.5 + mp.atan(x) / mp.pi, [0]),
    (stats.gumbel_r.logsf, lambda x: mp.log(extreme_sf(x, 0)), [800]),
    (stats.genextreme.sf, extreme_sf, [1, 0]),
    (stats.weibull_min.logcdf, lambda x, c: mp.log(-mp.expm1(-(x**c))), [1e-12, 30]),
    (stats.halfnorm.logcdf, lambda x: mp.log(mp.erf(x / mp.sqrt(2))), [9]),
    (
        lambda x, a: stats.truncnorm.logsf(x, a, inf),
        lambda x, a: mp.log(mp.ncdf(-x) / mp.ncdf(-a)),
        [41, 40],
    ),
    (
        stats.vonmises.pdf,
        lambda x, k: mp.exp(k * mp.cos(x)) / (2 * mp.pi * mp.besseli(0, k)),
        [1, 0],
    ),
    (lambda p: stats.binom.pmf(1, 5, p), lambda p: 5 * p * (1 - p) ** 4, [0]),
    (lambda mu: stats.poisson.pmf(1, mu), lambda mu: mu * mp.exp(-mu), [0]),
    (lambda p: stats.geom.cdf(2, p), lambda p: 1 - (1 - p) ** 2, [1]),
]


@pytest.mark.parametrize(("ours", "exact", "point"), HARD_POINTS)
def test_two_derivatives_at_hard_points(ours, exact, point):
    def fn(v):
        return ours(*v)

    def derivative(orders):
        return float(mp.diff(exact, at, orders.tolist(), h=mp.mpf(10) ** -30))

    axes, v = np.eye(len(point), dtype=int), np.array(point, float)
    with mp.workdps(100):
        at = [mp.mpf(x) for x in point]
        value, slopes = float(exact(*at)), [derivative(i) for i in axes]
        curvatures = [derivative(i + axes[0]) for i in axes]
    assert_same(fn(v), value)
    np.testing.assert_allclose(un.grad(fn)(v), slopes, rtol=1e-11, atol=1e-35)
    second = un.grad(lambda v: un.grad(fn)(v)[0])(v)
    np.testing.assert_allclose(second, curvatures, rtol=1e-9, atol=1e-35)


@pytest.mark.parametrize(("name", "shapes"), [("t", [4.0]), ("laplace", []), ("cauchy", [])])
def test_the_median_has_its_slope(name, shapes):
    family = getattr(stats, name)
    assert_same(un.grad(family(*shapes).ppf)(0.5), 1 / family.pdf(0.0, *shapes).item())


def test_infinitely_many_degrees_of_freedom_are_normal():
    for method in ["logpdf", "logcdf", "isf"]:
        assert_same(getattr(stats.t, method)(0.2, inf), getattr(scipy.stats.norm, method)(0.2))


@pytest.mark.parametrize(
    ("name", "shapes"),
    [("gamma", [0.5]), ("beta", [0.5, 2]), ("lognorm", [1]), ("weibull_min", [0.5]), ("f", [1, 3])],
)
@pytest.mark.parametrize("method", ["pdf", "logpdf", "logcdf", "sf"])
def test_gradients_are_zero_outside_the_support(name, shapes, method):
    slopes = un.grad(lambda v: getattr(getattr(stats, name), method)(*v))
    v = np.array([-1.0, *shapes, 0, 1])
    assert not slopes(v).numpy().any()
    assert not un.grad(lambda v: un.sum(slopes(v)))(v).numpy().any()


def test_invalid_parameters_give_nan_and_so_do_their_gradients():
    assert np.isnan(stats.gamma.cdf([-1.0, 1.0], -2.0).numpy()).all()
    assert np.isnan(stats.binom.pmf(1, [2.5, 3], [0.5, 1.5]).numpy()).all()
    assert np.isnan(stats.norm.ppf([-0.1, 1.1, nan]).numpy()).all()
    assert np.isnan(un.grad(lambda s: stats.norm.logpdf(1.0, scale=s))(-2.0).item())


def test_parameters_go_by_position_or_keyword_and_broadcast():
    x, a, scale = np.array([[0.5], [2.0]]), np.array([1, 2, 3]), 1.5
    expected = scipy.stats.gamma.pdf(x, a, 0.1, scale)
    assert_same(stats.gamma.pdf(x, a, 0.1, scale), expected)
    assert_same(stats.gamma.pdf(x=x, scale=scale, a=a, loc=0.1), expected)
    assert_same(copy.deepcopy(stats.gamma(a, 0.1, scale=scale)).pdf(x=x), expected)
    assert_same(stats.poisson(a, loc=1).cdf(k=2.5), scipy.stats.poisson.cdf(2.5, a, 1))
    assert_same(stats.norm.std(a, 2), scipy.stats.norm.std(a, 2))
    for method, args in [("interval", [0.9]), ("support", []), ("median", [])]:
        ours, theirs = (getattr(sp.pareto(a, 1, 2), method)(*args) for sp in (stats, scipy.stats))
        assert_same(ours, theirs)


def test_results_are_float64_unless_the_default_is_narrower():
    assert stats.norm.pdf(np.float32(1)).dtype == un.float64
    with un.default_float(un.float32):
        assert stats.gamma.logpdf(un.ones(2), 2, scale=0.5).dtype == un.float32
        assert stats.multivariate_normal.logpdf(un.ones(2), un.ones(2)).dtype == un.float32


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: stats.gamma.pdf(1.0), un.ArgumentError, r"gamma.pdf: .*\(a, loc=0, scale=1\)"),
        (lambda: stats.norm(0, loc=1), un.ArgumentError, "loc by keyword"),
        (lambda: stats.poisson.pmf(1, 2, scale=1), un.ArgumentError, "scale by keyword"),
        (lambda: stats.norm().pdf(1, 2), un.ArgumentError, r"parameters \(x\)"),
        (lambda: stats.norm.pdf(1j), un.DTypeError, "real numbers"),
        (lambda: stats.norm.pdf([1, 2], [1, 2, 3]), un.ShapeError, "norm.pdf: .* broadcast"),
        (lambda: stats.norm.fit([1.0]), un.UnsupportedOpError, "norm.fit"),
        (lambda: stats.norm(1).rvs(size=3), un.UnsupportedOpError, "norm.rvs"),
        (lambda: stats.skewnorm.cdf(1, 2), un.UnsupportedOpError, "skewnorm.cdf"),
        (lambda: stats.multivariate_normal().cdf(1), un.UnsupportedOpError, "normal.cdf"),
        (lambda: stats.norm.pmf, AttributeError, "pmf"),
        (lambda: stats.multivariate_normal(MEAN, np.ones((3, 3))), ValueError, "allow_singular"),
        (lambda: stats.multivariate_normal(MEAN, -COV, True), ValueError, "semidefinite"),
        (lambda: stats.multivariate_normal(MEAN, np.eye(2)), un.ShapeError, r"\(2, 2\)"),
        (lambda: stats.multivariate_normal.pdf([1, 2], MEAN), un.ShapeError, "length 3"),
        (lambda: stats.dirichlet.pdf([0.5, 0.6], [1, 2]), ValueError, "add up to 1"),
        (lambda: stats.dirichlet.pdf([0, 1], [0.5, 2]), ValueError, "share of 0"),
        (lambda: stats.dirichlet.mean([0, 2]), ValueError, "above 0"),
        (lambda: stats.multinomial.pmf([1, 2], 3, [1.0]), un.ShapeError, "a count for each"),
        (lambda: stats.skew([1.0], nan_policy="omit"), un.UnsupportedOpError, "nan_policy"),
    ],
)
def test_errors(call, error, text):
    with pytest.raises(error, match=text):
        call()


@pytest.mark.parametrize(
    ("shape", "mean", "cov"),
    [
        ((), None, 1),
        ((4,), 0.5, [[2.0]]),
        ((3,), MEAN, 2.0),
        ((1, 3), MEAN, [1.0, 2.0, 3.0]),
        ((2, 1, 4, 3), None, COV),
        ((0, 3), MEAN, np.tril(COV)),
        ((), MEAN, scipy.stats.Covariance.from_diagonal([1.0, 2.0, 3.0])),
    ],
)
def test_multivariate_normal_takes_scipy_s_shapes(shape, mean, cov):
    x = np.random.default_rng(0).normal(size=shape)
    ours, theirs = stats.multivariate_normal, scipy.stats.multivariate_normal
    assert_same(ours.pdf(x, mean, cov), theirs.pdf(x, mean, cov))
    assert_same(ours.entropy(mean, cov), theirs.entropy(mean, cov))
    assert_same(ours(mean, cov).entropy(), theirs.entropy(mean, cov))


def test_a_singular_normal_differentiates_within_its_rank():
    def logpdf(factor, z, sp=stats):
        return sp.multivariate_normal.logpdf(MEAN + factor @ z, MEAN, factor @ factor.T, True)

    z = np.array([0.3, -0.8])
    for factor in [COV[:, :2], np.eye(3, 2)]:  # the second repeats an eigenvalue
        assert_same(logpdf(factor, z), logpdf(factor, z, scipy.stats))
    for fn in [logpdf, lambda *args: un.sum(un.grad(logpdf)(*args) * COV[:, 1:])]:
        step, at = 1e-5 * COV[:, :2], np.eye(3, 2)
        change = (fn(at + step, z) - fn(at - step, z)) / 2
        assert_same(un.sum(un.grad(fn)(at, z) * step), change.item(), rtol=1e-7)
    assert stats.multivariate_normal.pdf([0, 1], [0, 0], [1, 0], allow_singular=True).item() == 0


def test_a_compiled_normal_refuses_an_indefinite_covariance():
    logpdf = un.function(lambda cov: stats.multivariate_normal.logpdf(MEAN, cov=cov))
    assert_same(logpdf(COV), scipy.stats.multivariate_normal.logpdf(MEAN, cov=COV))
    with pytest.raises(ValueError, match="positive definite"):
        logpdf(-COV)


def test_multinomial_needs_probabilities_that_add_up():
    assert np.isnan(stats.multinomial.pmf([1, 2], 3, [0.5, 0.6]).item())


def test_a_constant_sample_has_no_scores():
    assert np.isnan(stats.zscore([0.1] * 3).numpy()).all()
    assert np.isnan(stats.skew([0.1] * 3).item())


def test_counterparts():
    theirs = scipy.stats
    for name in stats.__all__:
        if not inspect.isfunction(getattr(stats, name)):
            assert counterpart(getattr(theirs, name)) is getattr(stats, name)
    for frozen, method, x in [
        (theirs.gamma(2, scale=3), "cdf", 1.5),
        (theirs.poisson(mu=2), "pmf", 1),
        (theirs.multivariate_normal(MEAN, COV), "pdf", np.ones(3)),
        (theirs.multivariate_normal([0, 0], [1, 0], allow_singular=True), "pdf", [1, 0]),
        (theirs.dirichlet([1, 2]), "pdf", [0.3, 0.7]),
        (theirs.multinomial(3, [0.3, 0.7]), "pmf", [1, 2]),
    ]:
        assert_same(getattr(counterpart(frozen), method)(x), getattr(frozen, method)(x))

    class norm_gen(type(theirs.norm)):
        pass

    lacking = [theirs.levy, theirs.levy(), theirs.erlang, theirs.vonmises_line, theirs.wishart]
    assert all(counterpart(x) is None for x in [*lacking, norm_gen(), norm_gen()(), 1.0])
