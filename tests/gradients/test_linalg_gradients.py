"""Derivatives at singular matrices and repeated values, against differences of NumPy's values."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unified as un
from unified import linalg
from unified.conformance import check_gradients

FIELDS = pytest.mark.parametrize("field", [float, complex])


def noise(shape, field, seed):
    real, imag = np.random.default_rng(seed).normal(size=(2, *shape))
    return real + 1j * imag if field is complex else real


def unitary(size, field, seed=0):
    return np.linalg.qr(noise((size, size), field, seed))[0]


def with_singular_values(values, shape, field):
    left, right = unitary(shape[0], field, 1), unitary(shape[1], field, 2)
    return left[:, : len(values)] * values @ right[: len(values)]


def outer(xp, a, b):
    return a @ xp.conj(b.mT)


def assert_derivative(fn, x, order, step=1e-2, atol=1e-7):
    """Compare a mixed derivative of `fn(xp, x)` along random directions."""
    field = complex if x.dtype.kind == "c" else float
    weights = noise(np.shape(fn(np, x)), field, 3)
    directions = [noise(x.shape, field, 4 + index) / 4 for index in range(order)]

    def scalar(x, xp=un):
        return xp.real(xp.sum(fn(xp, x) * weights))

    def along(inner, direction):
        return lambda x: un.real(un.sum(un.grad(inner)(x) * direction.conj()))

    ours = scalar
    for direction in directions:
        ours = along(ours, direction)
    stencil = {1: 8 / 12, -1: -8 / 12, 2: -1 / 12, -2: 1 / 12}
    expected = sum(
        np.prod([stencil[k] for k in ks]) * scalar(x + step * np.tensordot(ks, directions, 1), np)
        for ks in product(stencil, repeat=order)
    )
    assert_allclose(ours(un.asarray(x)).item(), expected / step**order, rtol=1e-6, atol=atol)


@FIELDS
@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(("size", "rank"), [(1, 0), (3, 1), (4, 3), (5, 2), (5, 4), (6, 4), (6, 6)])
def test_det_at_any_rank(size, rank, order, field):
    x = with_singular_values(np.arange(1.0, rank + 1), (size, size), field)
    assert_derivative(lambda xp, x: xp.linalg.det(x), x, order)


def test_det_of_small_whole_numbers_has_an_exact_gradient(mode):
    x = np.array([[1.0, 2, 3], [4, 5, 6], [7, 8, 9]])
    expected = [[-3, 6, -3], [6, -12, 6], [-3, 6, -3]]
    assert_array_equal(mode(un.grad(linalg.det))(x).numpy(), expected)


def test_det_keeps_rows_of_very_different_sizes():
    x = noise((6, 6), float, 0) * np.logspace(-50, 50, 6)[:, None]
    assert_allclose(un.grad(linalg.det)(x).numpy(), np.linalg.det(x) * np.linalg.inv(x).T)


def test_det_of_a_large_matrix_whose_partial_products_overflow():
    x = with_singular_values(np.repeat([100, 0.01], 160), (320, 320), float)
    expected = np.linalg.det(x) * np.linalg.inv(x).T
    assert_allclose(un.grad(linalg.det)(x).numpy(), expected, atol=1e-8)


@FIELDS
@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("columns", [slice(3), slice(3, 4)])
def test_an_eigenspace_beside_repeated_eigenvalues(columns, order, field):
    def projection(xp, x):
        vectors = xp.linalg.eigh(x)[1][:, columns]
        return outer(xp, vectors, vectors)

    basis = unitary(4, field)
    assert_derivative(projection, outer(np, basis * [1, 1, 1, 5], basis), order)


def test_a_simple_eigenvector_beside_exactly_equal_eigenvalues(backend):
    def entry(x):
        vectors = linalg.eigh((x + x.mT) / 2).eigenvectors
        return vectors[0, 2] * vectors[2, 2]

    found = un.function(un.grad(entry))(np.diag([1.0, 1.0, 5.0]))
    assert_allclose(found.numpy(), [[0, 0, 0.125], [0, 0, 0], [0.125, 0, 0]], atol=1e-15)


def test_one_vector_of_a_repeated_eigenvalue_has_no_finite_gradient():
    gradient = un.grad(lambda x: linalg.eigh(x)[1][:, 0].sum())(np.diag([1.0, 1.0, 5.0]))
    assert not np.isfinite(gradient.numpy()).all()


def test_a_gap_far_below_the_largest_eigenvalue_still_counts():
    gradient = un.grad(lambda x: linalg.eigh(x)[1][1, 0])(np.diag([1e-20, 2e-20, 1.0]))
    assert abs(gradient[1, 0].item()) == pytest.approx(1e20)


@pytest.mark.parametrize("order", [1, 2])
def test_a_simple_eigenvalue_of_a_general_matrix_beside_repeated_ones(order):
    basis = noise((4, 4), float, 0) + 3 * np.eye(4)
    x = basis * [1, 1, 1, 5] @ np.linalg.inv(basis)
    assert_derivative(lambda xp, x: xp.max(xp.real(xp.linalg.eigvals(x))), x, order)


@FIELDS
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("shape", [(3, 3), (5, 3), (3, 4)])
class TestSingularValues:
    @pytest.mark.parametrize("values", [[5, 1, 1], [5, 2, 0], [5, 0, 0]])
    def test_the_leading_vectors(self, values, shape, order, field):
        def leading(xp, x):
            u, _, vh = xp.linalg.svd(x)
            return u[:, :1] @ vh[:1]

        assert_derivative(leading, with_singular_values(values, shape, field), order)

    def test_what_is_smooth_where_all_are_equal(self, shape, order, field):
        def smooth(xp, x):
            u, _, vh = xp.linalg.svd(x, full_matrices=False)
            return u @ vh + xp.linalg.pinv(x).mT + xp.linalg.matrix_norm(x, ord="nuc")

        assert_derivative(smooth, with_singular_values([2, 2, 2], shape, field), order)

    def test_a_pseudo_inverse_that_drops_some(self, shape, order, field):
        x = with_singular_values([4, 4, 1], shape, field)
        assert_derivative(lambda xp, x: xp.linalg.pinv(x, rtol=0.5), x, order)

    def test_qr_up_to_the_rank(self, shape, order, field):
        def leading(xp, x):
            q, r = xp.linalg.qr(x)
            return q[:, :1] + r[:1]

        assert_derivative(leading, with_singular_values([9], shape, field), order, step=1e-3)


@pytest.mark.parametrize("fn", [linalg.eigh, linalg.svd, lambda x: linalg.svd(x[:, :2])])
def test_phases_and_completed_bases_have_the_gradient_of_what_is_computed(fn):
    check_gradients(fn, noise((4, 4), complex, 0), backends=["numpy"])


@pytest.mark.parametrize("ord", ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf])
def test_a_matrix_norm_has_a_gradient_of_zero_at_zero(ord):
    x = np.stack([np.zeros((2, 3)), noise((2, 3), float, 0)])
    gradient = un.grad(lambda x: linalg.matrix_norm(x, ord=ord).sum())(x).numpy()
    assert not gradient[0].any()
    assert np.sum(gradient[1] * x[1]) == pytest.approx(np.linalg.norm(x[1], ord))


def test_kinks_of_singular_values_get_the_least_gradient(backend):
    rotation, pair = unitary(3, float), np.array([1.0, 2.0, 2.0]) / 3
    spectral = un.function(un.grad(lambda x: linalg.matrix_norm(x, ord=2)))
    nuclear = un.function(un.grad(lambda x: linalg.matrix_norm(x, ord="nuc")))
    assert_allclose(spectral(rotation).numpy(), rotation / 3)
    assert_allclose(nuclear(7 * np.outer(pair, pair)).numpy(), np.outer(pair, pair))


def test_a_vector_that_a_stack_of_systems_shares():
    a, b = np.array([[[2.0, 0], [0, 4]], [[1, 1], [0, 1]]]), np.array([2.0, 4.0])
    for_a, for_b = un.grad(lambda a, b: linalg.solve(a, b).sum(), (0, 1))(a, b)
    assert_allclose(for_a.numpy(), [[[-0.5, -0.5], [-0.25, -0.25]], [[2, -4], [0, 0]]])
    assert_allclose(for_b.numpy(), [1.5, 0.25])


@FIELDS
@pytest.mark.parametrize("kind", ["stack", "hermitian", "lstsq"])
def test_second_derivatives_of_a_pseudo_inverse_at_a_constant_rank(kind, field):
    def of_rank_one(t, seed, by_formula):
        u, v, du, dv, b = noise((5, 6, 5), field, seed)
        u, v = u + t * du, v + t * dv
        x = u[..., None] * (un.conj(u) if kind == "hermitian" else v)[..., None, :]
        if by_formula:
            y = un.conj(x.mT) / un.sum(un.real(x * un.conj(x)), (1, 2), keepdims=True) @ b[0]
        elif kind == "lstsq":
            y = un.stack([np.linalg.lstsq(matrix, b[0])[0] for matrix in un.unstack(x)])
        else:
            y = linalg.pinv(x, hermitian=kind == "hermitian") @ b[0]
        return un.real(un.sum(y * y * b))

    curvature = un.grad(un.grad(of_rank_one))
    for seed in range(6):
        assert_allclose(curvature(0.0, seed, False).item(), curvature(0.0, seed, True).item(), 1e-9)
