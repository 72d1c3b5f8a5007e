"""Sums, products and windows have the same values in the forms that suit XLA.

The values are small whole numbers, so that every order of a sum gives the same bits.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import unified as un


def whole(*shape, dtype="float64", seed=0):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def assert_same_gradient(loss, *arrays):
    """`loss` takes the namespace and then the arrays."""
    found = un.function(un.grad(lambda xs: loss(un, *xs)))(tuple(map(un.asarray, arrays)))
    with jax.enable_x64(True):
        expected = jax.jit(jax.grad(lambda xs: loss(jnp, *xs)))(arrays)
    for x, y in zip(found, expected, strict=True):
        np.testing.assert_array_equal(x.numpy(), np.asarray(y), strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(20_000, 2), (7, 1600, 3), (9001, 4), (130, 66, 4)])
def test_sums_of_short_rows(backend, shape, dtype):
    x = whole(*shape, dtype=dtype)
    x[..., 0, :], x[..., 1, 0] = -0.0, np.inf

    def sums(xp, x):
        return [xp.sum(x, axis=i, keepdims=keeps) for i in (-1, -2) for keeps in (False, True)]

    expected = [y.astype(dtype) for y in sums(np, x.astype(float))]
    for found, wanted in zip(un.function(lambda x: sums(un, x))(x), expected, strict=True):
        np.testing.assert_array_equal(found.numpy(), wanted, strict=True)
        np.testing.assert_array_equal(np.signbit(found.numpy()), np.signbit(wanted))


@pytest.mark.parametrize("factor", [-1.0, 2.0, 3.0, 0.5])
def test_the_gradient_of_a_scaled_broadcast(backend, factor):
    def loss(xp, centres, x):
        return xp.sum((x[:, None] - factor * centres) ** 2) + xp.sum((x - x[0]) * factor * x)

    assert_same_gradient(loss, whole(20, 5), whole(900, 5, seed=1))


def test_a_users_sum_overflows_with_its_terms(backend):
    x = np.zeros(5000)
    x[:2] = 1e308, -9e307 / 2
    assert un.function(lambda x: un.sum(2 * x))(x).item() == np.inf


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_a_long_maximum_shares_its_gradient_among_ties(backend, axis):
    x = whole(70, 80)
    is_top = x == x.max(axis, keepdims=True)
    found = un.function(un.grad(lambda x: un.sum(un.max(x, axis=axis))))(x)
    np.testing.assert_array_equal(found.numpy(), is_top / is_top.sum(axis, keepdims=True))


def test_only_a_guarded_product_with_a_mask_drops_nan(backend):
    x, mask = np.array([np.nan, np.inf, np.nan, 2.0]), np.array([False, False, True, True])
    plain, guarded = un.function(lambda x, m: (x * m, un.multiply_no_nan(x, m)))(x, mask)
    np.testing.assert_array_equal(plain.numpy(), [np.nan, np.nan, np.nan, 2])
    np.testing.assert_array_equal(guarded.numpy(), [0, 0, np.nan, 2])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        pytest.param((50, 30), (30, 70), id="left copied"),
        pytest.param((50, 120), (120, 7), id="right copied"),
        pytest.param((3, 50, 30), (3, 30, 20), id="batch"),
        pytest.param((3, 50, 90), (90, 5), id="shared weight"),
        pytest.param((50, 90), (3, 90, 5), id="shared input"),
        pytest.param((300, 130), (130,), id="vector"),
    ],
)
def test_the_gradient_of_a_product(backend, left, right, dtype):
    a, b = whole(*left, dtype=dtype), whole(*right, dtype=dtype, seed=1)
    assert_same_gradient(lambda xp, a, b: xp.sum((a @ b) ** 2), a, b)


@pytest.mark.parametrize("columns", [7, 200])
def test_a_transposed_product_masks_a_nan(backend, columns):
    x, is_used = whole(50, 120), np.arange(50)[:, None] != 9
    expected = x.T @ np.broadcast_to(is_used, (50, columns))
    x[9, 60] = np.nan
    gradient = un.function(un.grad(lambda w, x: un.sum(un.where(is_used, x @ w, 0.0))))
    np.testing.assert_array_equal(gradient(np.ones((120, columns)), x).numpy(), expected)


def laplacian(u):
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] - 3 * u[1:-1, :-2] - 4 * u[1:-1, 1:-1]


@pytest.mark.parametrize("shape", [(5, 6), (40, 50)])
@pytest.mark.parametrize(
    "windows",
    [
        pytest.param(laplacian, id="laplacian"),
        pytest.param(lambda u: u[1:, 1:] * u[:-1, :-1] - u[1:, :-1], id="products"),
        pytest.param(lambda u: u[1:-2, 3:] - u[2:-1, 1:-2], id="inside"),
        pytest.param(lambda u: u[1::2, 1:][:2] - u[:-1:2, :-1][:2], id="strided"),
    ],
)
def test_the_gradient_of_shifted_windows(backend, windows, shape):
    assert_same_gradient(lambda xp, u: xp.sum(windows(u) ** 2) + xp.sum(u * u), whole(*shape))


@pytest.mark.parametrize("factor", [3.0, np.inf])
def test_an_infinity_stays_inside_its_windows(backend, factor):
    g = np.ones((39, 49))
    g[0, 0] = np.inf
    expected = np.zeros((40, 50))
    expected[1:, 1:] += factor * g
    expected[:-1, :-1] += g
    gradient = un.function(un.grad(lambda u, g: un.sum((factor * u[1:, 1:] + u[:-1, :-1]) * g)))
    np.testing.assert_array_equal(gradient(np.ones((40, 50)), g).numpy(), expected)


@pytest.mark.parametrize("size", [512, 700], ids=["one kernel", "several"])
def test_a_loop_that_joins_long_arrays(backend, size):
    def loss(xp, x, y):
        def step(y, _):
            return y - xp.concat([x[:1], x[1:] * y[:-1]]), None

        return xp.sum((un.scan if xp is un else jax.lax.scan)(step, y, None, length=4)[0])

    assert_same_gradient(loss, whole(size), whole(size, seed=1))


@pytest.mark.parametrize("width", [2, 3, 16])
def test_the_forces_among_all_pairs(backend, width):
    def energy(xp, x):
        squares = xp.sum((x[:, None] - x) ** 2, axis=-1)
        return xp.sum(xp.where(squares < 150, squares * squares, 0.0))

    assert_same_gradient(energy, whole(70, width))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("reduction", ["sum", "max", "min"])
def test_a_reduction_that_is_broadcast(backend, reduction, dtype):
    def fn(xp, x):
        return x - 2 * getattr(xp, reduction)(x, axis=1, keepdims=True)

    x = whole(64, 100, dtype=dtype)
    x[0, 50], x[1, 99], x[2, 0] = np.nan, np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        expected = fn(np, x)
    np.testing.assert_array_equal(un.function(lambda x: fn(un, x))(x).numpy(), expected)
