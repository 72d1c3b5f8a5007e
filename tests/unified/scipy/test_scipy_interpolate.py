"""Splines and other interpolants, against SciPy."""

import numpy as np
import pytest
import scipy.interpolate as theirs

import unified as un
from unified._scipy.interpolate import counterpart
from unified.conformance import check_gradients
from unified.scipy import interpolate as ours

X = np.array([0.0, 0.7, 1.5, 2.6, 3.0, 4.1])
Y = np.random.default_rng(0).normal(size=(2, 6))
POINTS = np.array([[-0.5, 0.0, 0.7, 1.2], [2.9, 4.1, 9.0, np.nan]])
PAIR = np.array([0.4, -1.0])


def assert_same(found, expected):
    for a, b in zip(un.tree_leaves(found), un.tree_leaves(expected), strict=True):
        np.testing.assert_allclose(a.numpy(), b, 1e-11, 1e-12, strict=True)


def assert_agrees(use):
    assert_same(use(ours), use(theirs))


def uses(p):
    integrals = [p.integrate(*ends) for ends in ((0.6, 0.2), (-3.0, 11.0))]
    return [p.c, p.x, p(POINTS), p(0.3, 2), p(POINTS, 4), p.antiderivative(2)(POINTS), integrals]


@pytest.mark.parametrize("size", [2, 3, 6])
@pytest.mark.parametrize(
    "bc_type",
    [
        "not-a-knot",
        "periodic",
        ("natural", "clamped"),
        ((1, PAIR), (2, PAIR)),
        ((2, PAIR), "not-a-knot"),
    ],
)
def test_cubic_spline(size, bc_type):
    y = (Y + 1j * Y[::-1])[:, :size]
    if bc_type == "periodic":
        y[:, -1] = y[:, 0]
    assert_agrees(lambda sp: uses(sp.CubicSpline(X[:size], y, -1, bc_type)))


@pytest.mark.parametrize("y", [Y, np.round(Y), Y[:, :2]])
def test_local_splines(y):
    x = X[: y.shape[1]]
    assert_agrees(lambda sp: uses(sp.PchipInterpolator(x, y, 1)))
    assert_agrees(lambda sp: sp.pchip_interpolate(x, y, POINTS, [0, 1], 1))
    assert_agrees(lambda sp: uses(sp.Akima1DInterpolator(x, y, 1)))
    assert_agrees(lambda sp: uses(sp.Akima1DInterpolator(x, y, 1, method="makima")))


@pytest.mark.parametrize("extrapolate", [True, False])
def test_falling_breakpoints(extrapolate):
    assert_agrees(lambda sp: sp.PPoly(Y[:, 1:], X[::-1], extrapolate)(POINTS))


def test_an_integral_is_not_spoilt_by_pieces_outside_it():
    assert ours.PPoly([[1e30, 1, 1]], [0, 1, 2, 3]).integrate(1.5, 2.5).item() == 1


def test_a_periodic_spline_differentiates():
    def use(x, y, t):
        spline = ours.CubicSpline(x, un.concat([y, y[:1]]), bc_type="periodic")
        return spline(t) + spline.integrate(-0.2, t)

    check_gradients(use, X[:4], Y[0, :3], np.array(5.5), backends=["numpy"])


@pytest.mark.parametrize("kind", ["PchipInterpolator", "Akima1DInterpolator"])
@pytest.mark.parametrize("y", [[1.0] * 6, [0, 1, 0, 0, 1, 1.0], [0, 1e-200, 2e-200, 1, 2, 3]])
def test_gradients_on_flat_and_turning_data(kind, y):
    gradients = un.grad(lambda x, y: un.sum(getattr(ours, kind)(x, y)(X[1:] - 0.2)), (0, 1))
    in_x, in_y = gradients(X, np.array(y))
    assert np.isfinite(in_x).all()
    assert un.sum(in_y).item() == pytest.approx(5)  # raising all values raises the curve


def test_many_knots():
    x = np.linspace(0, 1, 50_000)
    gradient = un.grad(lambda y: ours.CubicSpline(x, y)(0.123456))(np.sin(x))
    assert un.vecdot(gradient, x**3).item() == pytest.approx(0.123456**3, rel=1e-12)


@pytest.mark.parametrize(
    "kind", ["linear", "nearest", "nearest-up", "previous", "next", "zero", "slinear", "cubic"]
)
def test_interp1d(kind):
    points = np.array([-0.5, 0.0, 0.35, 0.7, 1.2, 4.1, 9.0])
    for options in (
        {"fill_value": "extrapolate"},
        {"bounds_error": False, "fill_value": (PAIR, 2)},
    ):
        assert_same(*[sp.interp1d(X[::-1], Y, kind, **options)(points) for sp in (ours, theirs)])


@pytest.mark.parametrize("method", ["linear", "nearest"])
@pytest.mark.parametrize("fill", [None, 3.0])
def test_regular_grid(method, fill):
    def use(sp):
        f = sp.RegularGridInterpolator(([1, -1], X), np.stack([Y, Y * Y], -1), method, False, fill)
        return f((0.3, POINTS)), f([0.5, 1.0])

    assert_agrees(use)


@pytest.mark.parametrize(
    "thing",
    [
        theirs.CubicSpline(X, Y, axis=1),
        theirs.BPoly(Y[:, 1:], X),
        theirs.make_interp_spline(X, Y, k=2, axis=1),
        theirs.BSpline(np.arange(-2.0, 7), Y[0], 2, extrapolate=False),
        theirs.UnivariateSpline(X, Y[0], s=0.1, ext="const"),
        theirs.interp1d(X, Y, "cubic", bounds_error=False, fill_value=PAIR),
        theirs.RegularGridInterpolator([X], Y[0], bounds_error=False),
    ],
    ids=lambda thing: type(thing).__name__,
)
def test_counterpart(thing):
    points = POINTS.ravel()[:-1]
    assert_same(counterpart(thing)(points), thing(points))
    for name in {"integrate", "integral"} & set(dir(thing)):
        found = getattr(counterpart(thing), name)(-1.0, 3.5)
        assert_same(found, np.asarray(getattr(thing, name)(-1.0, 3.5)))


def test_a_subclass_with_its_own_call_has_no_counterpart():
    class Doubled(theirs.CubicSpline):
        def __call__(self, x):
            return 2 * super().__call__(x)

    assert counterpart(Doubled(X, Y[0])) is None


def test_compiled_code_refuses_unsorted_knots(backend):
    run = un.function(lambda x: ours.PchipInterpolator(x, Y[0, :2])(0.5))
    with pytest.raises(un.DomainError, match="strictly increasing"):
        run(un.asarray([1.0, 0.0])).numpy()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ours.CubicSpline(X, Y), "as many values"),
        (lambda: ours.CubicSpline(X, X + np.inf), "finite"),
        (lambda: ours.CubicSpline(X, X, bc_type="periodic"), "first and last"),
        (lambda: ours.CubicSpline(X, X, bc_type=("periodic", "natural")), "bc_type"),
        (lambda: ours.CubicSpline(X, X, bc_type=((3, 0), "natural")), "order of 1 or 2"),
        (lambda: ours.PchipInterpolator(X, 1j * X), "real"),
        (lambda: ours.PPoly(Y, X), "each interval"),
        (lambda: ours.interp1d(X, X)(5.0), "outside"),
        (lambda: ours.interp1d(X, X, "quadratic"), "quadratic"),
        (lambda: ours.interp1d(-X, X, assume_sorted=True), "sorted"),
        (lambda: ours.RegularGridInterpolator([X], X)([5.0]), "outside"),
        (lambda: ours.RegularGridInterpolator([Y[0]], X), "rise or fall"),
        (lambda: ours.RegularGridInterpolator([X], X, "cubic"), "cubic"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(un.UnifiedError, match=message):
        call()
