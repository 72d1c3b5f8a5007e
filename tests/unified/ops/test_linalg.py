import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unified as un
from unified import linalg

GOOD = np.array([[4.0, 1.0], [1.0, 3.0]])
SINGULAR = np.array([[1.0, 2.0], [2.0, 4.0]])
RNG = np.random.default_rng(0)
REAL = RNG.normal(size=(5, 3))
COMPLEX = REAL + 1j * RNG.normal(size=(5, 3))


def test_a_failure_gives_nan_for_its_own_matrix_alone(mode):
    stack = np.stack([GOOD, [[1, 0], [np.inf, 1]], [[np.nan, 0], [0, 1]], [[1, 0], [1, 0]]])
    refusing = [linalg.cholesky, linalg.inv, lambda x: linalg.solve_triangular(x, x, lower=True)]
    others = [linalg.det, linalg.slogdet, linalg.eig, linalg.eigh, linalg.qr, linalg.svd]
    found = mode(lambda x: [[fn(x) for fn in group] for group in (refusing, others)])(stack)
    for results, fails in zip(found, ([0, 1, 1, 1], [0, 1, 1, 0]), strict=True):
        for result in un.tree_leaves(results):
            is_nan = np.isnan(result.numpy()).reshape(4, -1)
            assert_array_equal(is_nan, np.broadcast_to(np.array(fails)[:, None], is_nan.shape))
    assert_allclose(found[0][1].numpy()[0], np.linalg.inv(GOOD))


@pytest.mark.parametrize("upper", [False, True])
def test_the_other_triangle_is_not_read(backend, upper):
    x = np.array([[4.0, np.nan], [1.0, 3.0]])
    x = x.T if upper else x
    assert_allclose(linalg.cholesky(x, upper=upper).numpy(), np.linalg.cholesky(GOOD, upper=upper))
    assert_allclose(linalg.eigvalsh(x, "LU"[upper]).numpy(), np.linalg.eigvalsh(GOOD))


def test_a_determinant_survives_partial_products_that_overflow(backend):
    assert linalg.det(np.diag([1e200, 1e200, -1e-200, 1e-200])).item() == pytest.approx(-1)


def test_a_singular_matrix_has_a_sign_of_zero(backend):
    assert [part.item() for part in linalg.slogdet(SINGULAR)] == [0, -np.inf]


@pytest.mark.parametrize("x", [REAL, REAL.T, COMPLEX, COMPLEX.T, np.ones((4, 2)), np.ones((3, 0))])
def test_a_full_svd_is_unitary_and_gives_the_matrix_back(x):
    u, s, vh = (part.numpy() for part in linalg.svd(x))
    for basis, size in zip((u, vh), x.shape, strict=True):
        assert_allclose(basis @ basis.conj().T, np.eye(size), atol=1e-14)
    assert_allclose(u[:, : s.size] * s @ vh[: s.size], x, atol=1e-14)


def test_results_have_the_standards_names():
    assert linalg.svd(GOOD)._fields == ("U", "S", "Vh")
    assert linalg.qr(GOOD)._fields == ("Q", "R")
    assert linalg.slogdet(GOOD)._fields == ("sign", "logabsdet")
    assert linalg.eig(GOOD)._fields == linalg.eigh(GOOD)._fields == ("eigenvalues", "eigenvectors")


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("qr", (REAL, "r")),
        ("svd", (REAL, True, False)),
        ("svd", (COMPLEX[:3], True, False, True)),
        ("pinv", (REAL, 0.5)),
        ("pinv", (REAL[:3], None, True)),
        ("matrix_rank", (np.stack([GOOD, SINGULAR]), np.array([3.0, 0.1]))),
        ("norm", (np.stack([REAL, -2 * REAL]), "nuc", (2, 0), True)),
    ],
)
def test_numpys_own_arguments(name, args):
    assert_allclose(getattr(linalg, name)(*args).numpy(), getattr(np.linalg, name)(*args))


@pytest.mark.parametrize("scale", [1e-300, 1e300])
@pytest.mark.parametrize("ord", [2, 3, 40, -2, 0.5])
def test_a_norm_neither_overflows_nor_underflows(ord, scale):
    x = np.array([3.0, -4.0])
    value, gradient = un.value_and_grad(lambda x: linalg.vector_norm(x, ord=ord))(x * scale)
    expected = np.linalg.norm(x, ord)
    assert_allclose(value.numpy(), expected * scale)
    assert_allclose(gradient.numpy(), np.sign(x) * (abs(x) / expected) ** (ord - 1))


@pytest.mark.parametrize("name", ["cholesky", "det", "eigh", "inv", "matrix_norm", "pinv", "trace"])
def test_an_error_opens_with_the_name_of_the_function(name):
    with pytest.raises(un.ShapeError, match=rf"^{name}: expected a matrix .* \(3,\)"):
        getattr(linalg, name)(np.ones(3))


def test_shape_rules_take_named_sizes():
    primitives = un.primitives()
    square, tall = un.TensorSpec(("b", "n", "n"), "f8"), un.TensorSpec(("n", 3), "f8")
    assert primitives["svd"].infer(square)[1].shape == square.shape[:2]
    assert str(primitives["svd"].infer(tall)[1].shape) == "(min(3, n),)"


def test_large_stacks_keep_their_axes_on_xla():
    stacks = list(np.random.default_rng(1).normal(size=(2, 20, 10, 3, 3)))
    with un.backend("jax"):
        found = un.function(lambda xs: [linalg.svdvals(x) for x in xs])(stacks)
    assert_allclose([s.numpy() for s in found], np.linalg.svdvals(stacks), atol=1e-13)
