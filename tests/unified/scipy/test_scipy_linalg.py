"""`unified.scipy.linalg` and `matrix_function`: repeated eigenvalues, options and failures."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import unified as un
from unified.scipy import linalg

RNG = np.random.default_rng(0)
GENERAL, DIRECTION = RNG.normal(size=(2, 3, 3))
SYMMETRIC = DIRECTION + DIRECTION.T
COMPLEX = 0.3 * GENERAL + 0.2j * DIRECTION + 2 * np.eye(3)
VECTOR = np.array([0.5, -1.0, 2.0])
BASIS = np.linalg.qr(GENERAL)[0]
JORDAN = 2 * np.eye(3) + np.eye(3, k=1)
INDEFINITE = np.diag([-1.0, 2.0, 3.0])


def along(fn, direction):
    return lambda x: un.jvp(fn, (x,), (direction,))[1]


def with_gap(gap, centre):
    return BASIS * [centre, centre + gap, centre + 1] @ BASIS.T


def assert_close(actual, expected, tolerance=1e-12):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    assert_allclose(actual, expected, rtol=0, atol=tolerance * abs(expected).max(initial=0))


def assert_like_scipy(use, x):
    """The value is SciPy's, and the gradient is right along one direction."""
    expected = use(scipy.linalg, x)
    value, pullback = un.vjp(lambda x: use(linalg, x), x)
    assert_close(value, expected)
    weights = np.cos(np.arange(expected.size)).reshape(expected.shape).astype(expected.dtype)
    step = 1e-6 * np.sin(np.arange(1, x.size + 1)).reshape(x.shape)
    step = step * (1 + 0.7j) if np.iscomplexobj(x) else step
    change = (use(scipy.linalg, x + step) - use(scipy.linalg, x - step)) / 2
    found = np.vdot(pullback(weights)[0].numpy(), step).real
    assert_allclose(found, np.vdot(weights, change).real, rtol=1e-6)


def exponential_series(a, direction):
    """Return the first and the second derivative of the exponential."""
    blocks = scipy.linalg.expm(np.kron(np.eye(3), a) + np.kron(np.eye(3, k=1), direction))
    return blocks[:3, 3:6], 2 * blocks[:3, 6:]


@pytest.mark.parametrize("inverse", [linalg.logm, linalg.sqrtm])
@pytest.mark.parametrize("a", [np.eye(3), JORDAN, with_gap(1e-12, 1), COMPLEX])
def test_inverse_functions_cancel_to_third_order(inverse, a):
    def identity(x):
        y = inverse(x)
        return linalg.expm(y) if inverse is linalg.logm else y @ y

    first = along(identity, DIRECTION)
    assert_close(first(a), DIRECTION)
    assert_allclose(along(along(first, GENERAL), SYMMETRIC)(a).numpy(), 0, atol=1e-11)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_size_of_a_cotangent_does_not_matter(scale):
    (found,) = un.vjp(linalg.expm, JORDAN)[1](scale * DIRECTION)
    assert_close(found / scale, scipy.linalg.expm_frechet(JORDAN.T, DIRECTION)[1])


def test_expm_of_a_triangular_matrix_with_close_eigenvalues():
    assert_close(linalg.expm([[5, 1], [0, 5 + 1e-13]]), np.exp(5) * np.triu(np.ones((2, 2))))


@pytest.mark.parametrize("name", ["logm", "sqrtm"])
def test_a_complex_result_of_a_real_matrix(name):
    a = INDEFINITE + 0.1 * GENERAL
    assert_like_scipy(lambda module, x: getattr(module, name)(x), a)
    assert np.isnan(un.function(getattr(linalg, name))(a).numpy()).all()
    bad, good = un.vmap(getattr(linalg, name))(np.stack([a, JORDAN])).numpy()
    assert np.isnan(bad).all()
    assert_close(good, getattr(scipy.linalg, name)(JORDAN))


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("structure", ["sym", "her", "pos", "tridiagonal", "upper triangular"])
def test_solve_reads_what_scipy_reads(structure, lower):
    def solved(module, a):
        return module.solve(a, VECTOR, lower=lower, assume_a=structure)

    assert_like_scipy(solved, GENERAL + 4 * np.eye(3))
    a = COMPLEX - 1j * np.diag(np.diag(COMPLEX).imag)
    assert_close(solved(linalg, a), solved(scipy.linalg, a))


USES = {
    "transposed": lambda m, a: m.solve(a.real, VECTOR, transposed=True),
    "unit_diagonal": lambda m, a: m.solve_triangular(a, VECTOR, "C", True, True),
    "cho_solve": lambda m, a: m.cho_solve(m.cho_factor(a, lower=True), GENERAL),
    "lu_solve": lambda m, a: m.lu_solve(m.lu_factor(a[::-1]), VECTOR),
    "lu_solve_adjoint": lambda m, a: m.lu_solve(m.lu_factor(a[[1, 2, 0]]), VECTOR, trans=2),
    "tall_lu": lambda m, a: m.lu(a[::-1, :2], permute_l=True)[0],
    "wide_lu": lambda m, a: m.lu_factor(a[1::-1])[0],
    "lopsided_band": lambda m, a: m.solve_banded((2, 0), a + 1, GENERAL),
    "lower_band": lambda m, a: m.solveh_banded(a + np.array([[9], [0], [0]]), VECTOR, lower=True),
    "sylvester": lambda m, a: m.solve_sylvester(a, a[:2, :2], a[:, 1:]),
    "discrete_lyapunov": lambda m, a: m.solve_discrete_lyapunov(a, a.T),
    "eigh_type_3": lambda m, a: abs(m.eigh(a.T, a, type=3, subset_by_index=(0, 1))[1]),
    "pinv_atol": lambda m, a: m.pinv(a, atol=2.0),
    "stack": lambda m, a: m.expm(a * np.array([1, -1])[:, None, None]),
    "toeplitz": lambda m, a: m.toeplitz(a[0]),
}


@pytest.mark.parametrize("name", USES)
def test_options_with_complex_matrices(name):
    assert_like_scipy(USES[name], COMPLEX)


FAILURES = {
    "cholesky": lambda a: linalg.cholesky(a),
    "inv": lambda a: linalg.inv(a),
    "solve": lambda a: linalg.solve(a, VECTOR),
    "solve_triangular": lambda a: linalg.solve_triangular(a, VECTOR),
    "lu_solve": lambda a: linalg.lu_solve(linalg.lu_factor(a), VECTOR),
    "solve_banded": lambda a: linalg.solve_banded((1, 1), a, VECTOR),
    "solveh_banded": lambda a: linalg.solveh_banded(a, VECTOR),
    "solve_sylvester": lambda a: linalg.solve_sylvester(a, a, GENERAL),
    "solve_discrete_lyapunov": lambda a: linalg.solve_discrete_lyapunov(a + np.eye(3), GENERAL),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_raises_or_is_nan_and_can_be_masked(name):
    fn, zeros = FAILURES[name], np.zeros((3, 3))
    with pytest.raises(np.linalg.LinAlgError, match=name):
        fn(zeros)
    assert np.isnan(un.function(fn)(zeros).numpy()).any()
    masked = un.grad(lambda a: un.sum(un.where(False, un.vmap(fn)(a), 0)))
    assert not masked(zeros[None]).numpy().any()


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: linalg.expm(GENERAL[:2]), un.ShapeError, "expm"),
        (lambda: linalg.solve(GENERAL, VECTOR[:2]), un.ShapeError, "3 unknowns"),
        (lambda: linalg.solve(GENERAL * np.nan, VECTOR), ValueError, "finite"),
        (lambda: linalg.solve(GENERAL, VECTOR, assume_a="odd"), ValueError, "assume_a"),
        (lambda: linalg.solve_banded((1, 2), GENERAL, VECTOR), un.ShapeError, "rows"),
        (lambda: linalg.lu_solve((GENERAL, [0, 1, 3]), VECTOR), un.BoundsError, "pivots"),
        (lambda: linalg.eigh(GENERAL, INDEFINITE), np.linalg.LinAlgError, "`b`"),
        (lambda: linalg.eigh(GENERAL, subset_by_value=(0, 1)), un.UnsupportedOpError, "by_value"),
        (lambda: linalg.eig(GENERAL, GENERAL), un.UnsupportedOpError, "`b`"),
        (lambda: linalg.qr(GENERAL, pivoting=True), un.UnsupportedOpError, "pivoting"),
        (lambda: un.linalg.matrix_function(un.sum, GENERAL), un.ShapeError, "elementwise"),
    ],
)
def test_refusals(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_a_band_is_never_made_dense():
    band = np.array([[1.0], [4.0], [1.0]]) * np.ones(200_000)
    gradient = un.grad(lambda ab: un.sum(linalg.solve_banded((1, 1), ab, band[0])))(band)
    assert_close(gradient[:, 1000], np.full(3, -1 / 36))


@pytest.mark.parametrize("gap", [0, 1e-12, 1e-8, 1e-6, 1e-4, 1e-2])
@pytest.mark.parametrize(
    ("f", "centre", "unit"),
    [(np.exp, 1, 1), (lambda x: un.exp(x) - 1, 0, 1), (lambda x: un.exp(1e9 * x), 1, 1e-9)],
    ids=["plain", "cancelling", "steep"],
)
def test_matrix_function_at_close_eigenvalues(f, centre, unit, gap):
    def fn(a):
        return un.linalg.matrix_function(f, a * unit)

    a = with_gap(gap, centre)
    first, second = un.jvp(along(fn, SYMMETRIC), (a,), (SYMMETRIC,))
    expected = exponential_series(a, SYMMETRIC)
    assert_close(first, expected[0], 1e-11)
    assert_close(second, expected[1], 1e-7)


@pytest.mark.parametrize("time", [0.0, 0.7])
def test_matrix_function_in_reverse_with_a_closure_and_complex_values(time):
    def hessian(evolve):
        def total(x):
            return un.sum(un.imag(evolve(x[0], with_gap(0, 1) + x[1] * SYMMETRIC) * COMPLEX))

        gradient = un.grad(total)
        return un.grad(lambda x: gradient(x) @ VECTOR[:2])(np.array([time, 0.0]))

    assert_close(
        hessian(lambda t, a: un.linalg.matrix_function(lambda x: un.exp(-1j * t * x), a)),
        hessian(lambda t, a: linalg.expm(-1j * t * a)),
    )


def test_matrix_function_sees_a_jump_between_close_eigenvalues():
    projector = along(lambda a: un.linalg.matrix_function(lambda x: x > 0, a), np.ones((2, 2)))
    assert_close(projector(np.diag([-1e-9, 1e-9])), [[0, 5e8], [5e8, 0]])


def test_matrix_function_masks_an_infinite_slope():
    corner = un.value_and_grad(lambda a: un.linalg.matrix_function(un.sqrt, a)[1, 1])
    value, gradient = corner(np.diag([0.0, 4.0]))
    assert (value.item(), gradient.tolist()) == (2, [[0, 0], [0, 0.25]])


@pytest.mark.parametrize("derive", [un.grad, lambda fn: along(fn, 1.0)])
def test_matrix_function_refuses_a_third_order(derive):
    third = derive(derive(derive(lambda t: un.linalg.matrix_function(un.exp, t * GENERAL)[0, 0])))
    with pytest.raises(un.GradientError, match="matrix_function"):
        third(1.0)


def test_a_saved_matrix_function_keeps_its_two_orders(tmp_path):
    spec, path = un.TensorSpec((), un.float64), tmp_path / "function.graph"
    un.make_graph(lambda t: un.linalg.matrix_function(un.exp, t * np.eye(2))[0, 0], spec).save(path)
    second = un.grad(un.grad(un.load_graph(path)))
    assert_close(second(1.0), np.e)
    with pytest.raises(un.GradientError, match="matrix_function"):
        un.grad(second)(1.0)
