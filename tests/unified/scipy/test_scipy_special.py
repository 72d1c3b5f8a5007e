"""`unified.scipy.special` at hard points. Its records cover the ordinary ones."""

from functools import partial
from itertools import combinations_with_replacement

import mpmath as mp
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import unified as un
from unified._scipy.special.incomplete import log_betainc, log_gammainc
from unified.scipy import special


def derivative(fn, point, *by):
    for i in by:
        fn = un.grad(fn, argnums=i)
    return fn(*[un.asarray(float(x)) for x in point]).item()


def assert_two_derivatives(ours, exact, point, rtol=1e-11):
    places = range(len(point))
    for by in [(), *[(i,) for i in places], *combinations_with_replacement(places, 2)]:
        with mp.workdps(25):
            expected = float(mp.diff(exact, point, [by.count(i) for i in places]))
        assert_allclose(derivative(ours, point, *by), expected, rtol, err_msg=str(by))


def lower_gamma(a, x):
    return x**a * mp.exp(-x) * mp.rgamma(a + 1) * mp.hyp1f1(1, a + 1, x)


def upper_gamma(a, x):
    return mp.gammainc(a, x, regularized=True)


def lower_beta(a, b, x):
    return x**a * (1 - x) ** b / (a * mp.beta(a, b)) * mp.hyp2f1(a + b, 1, a + 1, x)


def student(df, t):
    height = mp.rf(df / 2, 0.5) / mp.sqrt(mp.pi * df)
    return 0.5 + t * height * mp.hyp2f1(0.5, (df + 1) / 2, 1.5, -t * t / df)


def voigt(x, sigma, gamma):
    z = mp.mpc(x, gamma) / sigma / mp.sqrt(2)
    return (mp.exp(-z * z) * mp.erfc(-1j * z)).real / sigma / mp.sqrt(2 * mp.pi)


def scaled(bessel, sign, v):
    return lambda x: bessel(v, x) * mp.exp(sign * abs(x))


def log_of(fn):
    return lambda *args: mp.log(fn(*args))


HARD_POINTS = {
    "gamma of a large shape": (special.gammainc, lower_gamma, (3000, 3010)),
    "gamma of a tiny shape": (special.gammaincc, lambda *x: 1 - lower_gamma(*x), (1e-3, 1e-3)),
    "gamma far above": (partial(log_gammainc, upper=True), log_of(upper_gamma), (2.5, 2000)),
    "gamma far below": (partial(log_gammainc, upper=False), log_of(lower_gamma), (900, 30)),
    "beta of large shapes": (special.betainc, lower_beta, (500, 700, 0.42)),
    "beta of tiny shapes": (special.betainc, lower_beta, (1e-3, 2e-3, 0.4)),
    "beta far below": (partial(log_betainc, upper=False), log_of(lower_beta), (1e5, 0.5, 0.3)),
    "beta far above": (
        partial(log_betainc, upper=True),
        lambda a, b, x: mp.log(lower_beta(b, a, 1 - x)),
        (3, 900, 0.75),
    ),
    "stdtr": (special.stdtr, student, (3.3, -40)),
    "i0e": (special.i0e, scaled(mp.besseli, -1, 0), (-1e7,)),
    "i1e": (special.i1e, scaled(mp.besseli, -1, 1), (-1e10,)),
    "ive": (partial(special.ive, 2.5), scaled(mp.besseli, -1, 2.5), (120,)),
    "kve": (partial(special.kve, 2.5), scaled(mp.besselk, 1, 2.5), (1e6,)),
    "erfcx": (special.erfcx, lambda x: mp.exp(x * x) * mp.erfc(x), (1e4,)),
    "dawsn": (special.dawsn, lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x), (-300,)),
    "voigt_profile": (special.voigt_profile, voigt, (40, 0.5, 0.1)),
    "ellipk": (special.ellipk, mp.ellipk, (1e-9,)),
    "ellipe": (special.ellipe, mp.ellipe, (1e-9,)),
    "poch of a large number": (special.poch, mp.rf, (1e9, 0.5)),
    "poch at a zero": (special.poch, mp.rf, (-1, 3.5)),
    "binom at a zero": (special.binom, mp.binomial, (2, 4)),
    "binom below": (special.binom, mp.binomial, (2.5, -1)),
}


@pytest.mark.parametrize("name", HARD_POINTS)
def test_two_derivatives_at_a_hard_point(name):
    assert_two_derivatives(*HARD_POINTS[name])


@pytest.mark.parametrize(
    ("fn", "x", "first", "second"),
    [
        (partial(special.gammainc, 1), 0, 1, -1),
        (partial(special.gammainc, 2), 0, 0, 1),
        (partial(special.gammainc, 2.5), 0, 0, 0),
        (partial(special.gammaincc, 2.5), np.inf, 0, 0),
        (partial(special.betainc, 1, 3), 0, 3, -6),
        (partial(special.betaincc, 3, 2), 1, 0, 12),
        (lambda a: special.gammainc(a, 0), 2.5, 0, 0),
        (lambda a: special.betainc(a, 2, 1), 2.5, 0, 0),
        (lambda a: log_gammainc(a, 0, upper=True), 2.5, 0, 0),
        (lambda a: special.gammaincinv(a, 0), 2.5, 0, 0),
        (lambda a: special.gammainc(a, 1), -1, np.nan, np.nan),
        (lambda x: special.sici(x)[0], 0, 1, 0),
        (lambda x: un.real(special.lambertw(x)), 0, 1, -2),
        (lambda z: special.poch(z, 2), -3, -5, 2),
        (lambda sigma: special.voigt_profile(0, sigma, 1), 0, 0, -2 / np.pi),
        (partial(special.hyp1f1, -1, -1), 0.5, 1, 0),
    ],
)
def test_derivatives_at_a_special_point(fn, x, first, second):
    found = [derivative(fn, [x], 0), derivative(fn, [x], 0, 0)]
    assert_allclose(found, [first, second], 1e-13)


def test_an_inverse_differentiates_far_in_the_tail():
    def round_trip(a):
        return log_gammainc(a, special.gammainccinv(a, 1e-280), upper=True)

    assert_allclose([derivative(round_trip, [3], *by) for by in [[0], [0, 0]]], 0, atol=1e-12)


def test_a_masked_element_leaves_no_nan():
    def total(a, x):
        return un.sum(un.where(x > 0, special.gammainc(a, x) + special.k0(x), 0))

    by_a, by_x = un.grad(total, argnums=(0, 1))(2.0, np.array([-1.0, 0.0, 1.0]))
    assert np.isfinite(by_a.item())
    assert by_x.tolist()[:2] == [0, 0]


def test_logsumexp_at_a_weight_of_zero():
    a, b = np.array([1.0, 3.0, -np.inf, 0.0]), np.array([2.0, 0.0, 1.0, -1.0])

    def fn(a, b):
        return special.logsumexp(a, b=b)

    shares = np.exp(a) / (2 * np.e - 1)
    assert_allclose(un.grad(fn)(a, b), b * shares, 1e-14)
    assert_allclose(un.grad(fn, argnums=1)(a, b), shares, 1e-14)
    mixed = un.jacobian(un.grad(fn), argnums=1)(a, b)
    assert_allclose(mixed, np.diag(shares) - np.outer(b * shares, shares), 1e-13)


@pytest.mark.parametrize("ignored", [1e4, np.inf, np.nan])
def test_a_weight_of_zero_hides_any_term(ignored):
    fn = partial(special.logsumexp, b=[1.0, 0.0, 1.0])
    a = np.array([0.0, ignored, 0.0])
    assert fn(a).item() == np.log(2)
    assert un.grad(fn)(a).tolist() == [0.5, 0, 0.5]
    assert_allclose(un.hessian(fn)(a), np.outer([1, 0, -1], [1, 0, -1]) / 4)


@pytest.mark.parametrize(
    ("a", "options"),
    [
        ([0.0, -40.0], {"b": 1.0}),
        ([1.0, 2.0], {"b": [1, -1]}),
        ([1.0, 2.0], {"b": [0, 0]}),
        ([np.inf, 8.0], {"b": [-1, 1], "return_sign": True}),
        ([-np.inf, -np.inf], {"return_sign": True}),
        (3, {"keepdims": True}),
        (np.zeros((2, 0)), {"b": 2, "axis": 1}),
        (np.ones((2, 3, 1), np.float32), {"b": 0.5, "axis": (0, -1), "keepdims": True}),
        ([1 + 2j, 3 - 4j], {}),
        ([1 + 2j, 3 - 4j], {"b": [1, -2], "return_sign": True}),
    ],
)
def test_logsumexp_is_scipys(a, options):
    ours, theirs = special.logsumexp(a, **options), scipy.special.logsumexp(a, **options)
    pairs = zip(ours, theirs, strict=True) if "return_sign" in options else [(ours, theirs)]
    for found, expected in pairs:
        assert_allclose(found.numpy(), expected, 4 * np.finfo(expected.dtype).eps, strict=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda sp: sp.gammainc(2, np.float32([1, 2])),
        lambda sp: sp.jv([[0], [1]], [1, 2]),
        lambda sp: sp.hankel1(0.5, np.float32(2)),
        lambda sp: sp.polygamma(1, np.float32([2])),
        lambda sp: sp.zeta(np.float32([2, 3])),
        lambda sp: sp.lambertw(-0.2, [0, -1]),
        lambda sp: sp.factorial([-1, 0, 20]),
        lambda sp: sp.comb([5, 2, 3], [2, 3, 0], repetition=True),
        lambda sp: sp.spherical_yn([0, 1], 0.0, derivative=True),
        lambda sp: sp.jvp(1, 2.0, 0),
        lambda sp: sp.betainc(np.ones((0, 2)), 1, 0.5),
    ],
)
def test_values_shapes_and_dtypes_are_scipys(call):
    assert_array_equal(call(special).numpy(), call(scipy.special), strict=True)


@pytest.mark.parametrize(
    ("fn", "by", "words"),
    [
        (lambda v: special.jv(v, 1.0), [0], "jv: .* in the order"),
        (lambda a: special.hyp1f1(a, 2.0, 1.0), [0], "hyp1f1: .* in a"),
        (special.zeta, [0], "zeta: .* in x"),
        (lambda a: special.gammainc(a, 1.0), [0, 0, 0], "third derivative"),
    ],
)
def test_a_derivative_that_we_lack_raises(fn, by, words):
    with pytest.raises(un.MissingGradientError, match=words):
        derivative(fn, [2.5], *by)


def test_bad_arguments_raise():
    with pytest.raises(un.UnsupportedOpError, match=r"comb: .*`exact`"):
        special.comb(5, 2, exact=True)
    with pytest.raises(un.DTypeError, match="gammainc"):
        special.gammainc(1, 1j)
    with pytest.raises(un.DTypeError, match="polygamma"):
        special.polygamma(1, 1j)
    with pytest.raises(un.ShapeError):
        special.jv([1, 2], [1, 2, 3])
    with pytest.raises(un.DomainError, match="jvp"):
        special.jvp(1, 1.0, -1)
    with pytest.raises(un.DomainError, match="multigammaln"):
        special.multigammaln(3.0, 1.5)
    with pytest.raises(un.DomainError, match="multigammaln"):
        special.multigammaln([3.0, 0.9], 3)
